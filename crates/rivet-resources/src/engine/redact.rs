//! The one place where sensitive values are kept out of outcomes and progress, and where text
//! from a host is made harmless to a terminal.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashSet;
use rivet_catalog::{Resource, Spec};

use super::secrets::{HIDDEN, Secrets};
use crate::host::Host;
use crate::text::{one_line, printable};
use crate::{Difference, Outcome, RunMode, types};

/// The most differences that one outcome lists.
const MAX_CHANGES: usize = 1000;

/// What is sensitive in a catalog.
pub(crate) struct Redactor {
    secrets: Secrets,
    /// The files that sensitive resources write to. No resource's diff may show them.
    files: HashSet<PathBuf>,
}

impl Redactor {
    pub(crate) fn of(host: &Host<'_>) -> Rc<Self> {
        host.memory(|| Self::new(host))
    }

    fn new(host: &Host<'_>) -> Self {
        let (mut secrets, mut files) = (Secrets::default(), HashSet::default());
        for resource in host.catalog().resources().iter().filter(|it| it.is_sensitive()) {
            for (position, value) in resource.attributes.iter() {
                if resource.attributes.is_sensitive(position) {
                    secrets.add(value);
                }
            }
            // apt and dnf print a URL in forms of their own: without its password, or escaped.
            if let Spec::Repository(repository) = resource.spec()
                && let Some(url) = repository.url.filter(|_| resource.is_sensitive_attribute("url"))
            {
                let words = url.split(|c: char| !c.is_ascii_alphanumeric()).skip(1);
                words.for_each(|word| secrets.add_text(word));
            }
            for path in types::claims(resource, host) {
                files.extend([host.real_path(&path), path]);
            }
        }
        Self { secrets, files }
    }

    /// A line of progress as it may be shown, if it may.
    pub(crate) fn progress(&self, resource: &Resource, message: &str) -> Option<String> {
        (!resource.is_sensitive())
            .then(|| one_line(&self.secrets.hide_words(message.trim())).into_owned())
    }

    pub(super) fn outcome(
        &self,
        host: &Host<'_>,
        mode: RunMode,
        index: usize,
        outcome: &mut Outcome,
    ) {
        let resource = &host.catalog().resources()[index];
        if outcome.changes.len() > MAX_CHANGES {
            let more = outcome.changes.drain(MAX_CHANGES..).count();
            outcome.notes.push(format!("{more} more changes are not listed"));
        }
        let subject = outcome.subject.as_deref();
        for change in &mut outcome.changes {
            // What a real run prints is likely to end up in a log.
            if change.private && mode == RunMode::Apply {
                change.diff = None;
            }
            let is_content = change.attribute == "content";
            let path = change.path.as_deref().or(subject);
            if resource.is_sensitive_attribute(&change.attribute)
                || (is_content && (resource.is_sensitive() || self.is_sensitive_file(host, path)))
            {
                *change = Difference {
                    path: change.path.take(),
                    ..Difference::set(&change.attribute, HIDDEN)
                };
            }
            let values = [&mut change.path, &mut change.from, &mut change.to];
            values.into_iter().flatten().for_each(|value| replace(value, one_line));
        }
        outcome.notes.iter_mut().for_each(|note| replace(note, one_line));

        let Some(error) = &mut outcome.error else { return };
        replace(&mut error.message, printable);
        // A command can print a secret in any encoding, so what it printed goes whole.
        let tainted = resource.is_sensitive() && !error.public;
        let shown =
            |text: String| if tainted { HIDDEN.into() } else { printable(&text).into_owned() };
        error.command = error.command.take().map(|it| shown(self.secrets.hide_lines(&it)));
        error.output = error.output.take().map(|it| shown(self.secrets.hide_words(&it)));
    }

    fn is_sensitive_file(&self, host: &Host<'_>, path: Option<&str>) -> bool {
        let Some(path) = path.map(Path::new).filter(|_| !self.files.is_empty()) else {
            return false;
        };
        self.files.contains(path)
            || (path.is_absolute() && self.files.contains(&host.real_path(path)))
    }
}

fn replace(text: &mut String, clean: fn(&str) -> Cow<'_, str>) {
    if let Cow::Owned(cleaned) = clean(text) {
        *text = cleaned;
    }
}
