//! A Rivet plugin with the resource type `mail_alias` and the function `mail::domain`.

use std::os::unix::fs::{MetadataExt, chown};
use std::{fs, io};

use rivet_plugin_sdk::{Attribute, Change, Error, Plugin, Resource, Result, Type};
use serde::{Deserialize, Serialize};

fn main() -> io::Result<()> {
    Plugin::new("mail", env!("CARGO_PKG_VERSION"))
        .function("domain", &[("address", Type::String)], Type::String, domain)
        .resource::<Alias>("alias")
        .serve()
}

fn domain((address,): (String,)) -> Result<String> {
    let (_, domain) = address.rsplit_once('@').ok_or(Error::new("the address has no `@`"))?;
    Ok(domain.to_lowercase())
}

/// An entry of an aliases file. With no recipients, it is removed.
#[derive(Serialize, Deserialize)]
struct Alias {
    name: String,
    to: Vec<String>,
    file: Option<String>,
}

impl Resource for Alias {
    const ATTRIBUTES: &[Attribute] =
        &[Attribute::new("to", Type::Strings).required(), Attribute::new("file", Type::String)];

    fn normalize(&mut self) {
        self.name.make_ascii_lowercase();
        self.to.sort();
        self.to.dedup();
    }

    fn validate(&self) -> Result<()> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "@._+-".contains(c);
        let is_word = |text: &String| !text.is_empty() && text.chars().all(is_plain);
        if !is_word(&self.name) {
            Err(Error::at("name", "an alias is letters, digits and `@._+-`"))
        } else if !self.to.iter().all(is_word) {
            Err(Error::at("to", "each recipient is one user or address"))
        } else if !self.path().starts_with('/') {
            Err(Error::at("file", "the path must be absolute"))
        } else {
            Ok(())
        }
    }

    fn observe(&self) -> Result<Vec<Change>> {
        let ((found, _), wanted) = (self.read()?, self.recipients());
        Ok(if found == wanted { vec![] } else { vec![Change::new("to", found, wanted)] })
    }

    fn apply(&self, _refresh: bool) -> Result<()> {
        let (_, mut text) = self.read()?;
        text.extend(self.recipients().map(|to| format!("{}: {to}\n", self.name)));
        replace(self.path(), &text)
            .map_err(|error| Error::new(format!("cannot write {}: {error}", self.path())))
    }
}

impl Alias {
    fn path(&self) -> &str {
        self.file.as_deref().unwrap_or("/etc/aliases")
    }

    fn recipients(&self) -> Option<String> {
        (!self.to.is_empty()).then(|| self.to.join(", "))
    }

    /// The recipients that the file gives this alias, and the rest of the file.
    fn read(&self) -> Result<(Option<String>, String)> {
        let text = match fs::read_to_string(self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            Err(error) => return Err(Error::new(format!("cannot read {}: {error}", self.path()))),
            Ok(text) => text,
        };
        let (mut found, mut rest, mut ours) = (Vec::new(), String::new(), false);
        for line in text.lines() {
            // A line that starts with a blank continues the entry above it.
            let (name, value) = match line.split_once(':') {
                _ if line.starts_with([' ', '\t']) => (None, line),
                Some((name, value)) => (Some(name), value),
                None => (Some(""), line),
            };
            ours = name.map_or(ours, |name| name.trim().eq_ignore_ascii_case(&self.name));
            if ours { found.push(value.trim()) } else { rest.extend([line, "\n"]) }
        }
        Ok(((!found.is_empty()).then(|| found.join(" ")), rest))
    }
}

/// Replaces a file whole, so that a crash cannot tear it, and keeps its owner and mode.
fn replace(path: &str, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let staged = path.with_added_extension("rivet-new");
    let mut file = fs::File::create_new(&staged).or_else(|_| {
        fs::remove_file(&staged)?;
        fs::File::create_new(&staged)
    })?;
    if let Ok(old) = fs::metadata(&path) {
        chown(&staged, Some(old.uid()), Some(old.gid()))?;
        file.set_permissions(old.permissions())?;
    }
    io::Write::write_all(&mut file, text.as_bytes())?;
    file.sync_all()?;
    fs::rename(staged, path)
}
