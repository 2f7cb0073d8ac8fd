//! The manifests' folder, read into YAML documents.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use rivet_config::permissions::check_protected;
use rivet_config::{Error, FilePath};
use rivet_diagnostic::without_position;
use serde::de::DeserializeOwned;

/// Each manifest file's text, or why it cannot be used.
#[derive(Clone, Default)]
pub(crate) struct Snapshot(BTreeMap<PathBuf, Result<String, Error>>);

/// One YAML document, and where it starts.
#[derive(Clone, Copy)]
pub(super) struct Document<'a> {
    path: &'a Path,
    line: u64,
    text: &'a str,
}

impl Snapshot {
    /// Reads the `.yaml` and `.yml` files. Hidden names are skipped: editors' swap files, and the
    /// `..data` folders behind a ConfigMap's links.
    pub(crate) fn read(folder: &FilePath) -> Self {
        let list = || -> Result<Vec<_>, Error> {
            check_protected(folder.path())?;
            let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<_>>);
            let path = folder.path().display();
            entries.map_err(|error| folder.error(format!("cannot list {path}: {error}")))
        };
        let entries: Vec<fs::DirEntry> = match list() {
            Ok(entries) => entries,
            Err(error) => return Self([(folder.path().to_owned(), Err(error))].into()),
        };
        let is_manifest = |entry: &&fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml"))
        };
        let read = |entry: &fs::DirEntry| {
            (entry.path(), FilePath::from(entry.path()).read_protected_text())
        };
        Self(entries.iter().filter(is_manifest).map(read).collect())
    }

    /// This reading, except that a file which differs from the `earlier` one is still being
    /// written, and stays as it is `in_force`.
    pub(crate) fn agreeing_with(self, earlier: &Self, in_force: &Self) -> Self {
        let settled = self.0.into_iter().filter_map(|(path, text)| {
            let is_settled = earlier.0.get(&path).is_some_and(|before| same(before, &text));
            let text = if is_settled { text } else { in_force.0.get(&path)?.clone() };
            Some((path, text))
        });
        Self(settled.collect())
    }

    pub(super) fn documents(&self) -> impl Iterator<Item = Result<Document<'_>, Error>> {
        self.0.iter().flat_map(|(path, text)| match text {
            Ok(text) => split(path, text).into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error.clone())],
        })
    }
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.0.keys().eq(other.0.keys())
            && self.0.values().zip(other.0.values()).all(|(a, b)| same(a, b))
    }
}

/// The text holds join tokens.
impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

impl Document<'_> {
    /// The error never shows the source, in which the next line may be a token.
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        serde_saphyr::from_str_with_options(self.text, options).map_err(|error| {
            let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let message = without_position(&message);
            // Without its space, `token:SECRET` is read as a field's name.
            let message = match message.contains("`token:") {
                true => "write a space after `token:`",
                false => message,
            };
            let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
            let line = self.line + line.saturating_sub(1);
            Error::new(format!("{}:{line}:{column}: {message}", self.path.display()))
        })
    }

    pub(super) fn error(&self, message: impl fmt::Display) -> Error {
        Error::new(format!("{}:{}: {message}", self.path.display(), self.line))
    }
}

fn same(a: &Result<String, Error>, b: &Result<String, Error>) -> bool {
    match (a, b) {
        (Ok(a), Ok(b)) => a == b,
        (Err(a), Err(b)) => a.to_string() == b.to_string(),
        _ => false,
    }
}

/// Cuts before each `---` that starts a line. YAML allows that nowhere inside a document (1.2.2,
/// 9.1.4), so a mistake in one cannot hide the next.
fn split<'a>(path: &'a Path, text: &'a str) -> Vec<Document<'a>> {
    let after_marker = |line: &'a str| {
        let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."))?;
        rest.chars().next().is_none_or(char::is_whitespace).then_some(rest)
    };
    let (mut starts, mut offset) = (vec![(0, 1)], 0);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        if line.starts_with("---") && after_marker(line).is_some() {
            starts.push((offset, number));
        }
        offset += line.len();
    }
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([text.len()]);
    let has_content = |line: &'a str| {
        let rest = after_marker(line).unwrap_or(line).trim();
        !(rest.is_empty() || rest.starts_with('#') || line.starts_with('%'))
    };
    (starts.iter().zip(ends))
        .map(|(&(start, line), end)| Document { path, line, text: &text[start..end] })
        .filter(|document| document.text.lines().any(has_content))
        .collect()
}
