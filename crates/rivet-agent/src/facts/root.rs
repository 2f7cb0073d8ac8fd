//! Reading the small text files that facts come from.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// The file system that facts are read from. A file that cannot be read is simply unknown.
pub(super) struct Root<'a>(&'a Path);

impl<'a> Root<'a> {
    pub(super) fn new(path: &'a Path) -> Self {
        Self(path)
    }

    /// A file's lines, read only as far as they are asked for.
    pub(super) fn lines(&self, path: &str) -> impl Iterator<Item = String> + use<> {
        File::open(self.0.join(path))
            .into_iter()
            .flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok))
            .map(|line| String::from_utf8_lossy(&line).into_owned())
    }

    /// A file's first line, trimmed, unless it is empty.
    pub(super) fn value(&self, path: &str) -> Option<String> {
        let line = self.lines(path).next()?;
        Some(line.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The value of the first `KEY : VALUE` line with one of these keys.
    pub(super) fn field(&self, path: &str, keys: &[&str]) -> Option<String> {
        self.lines(path).find_map(|line| {
            let (key, value) = line.split_once(':')?;
            keys.contains(&key.trim()).then(|| value.trim().to_owned())
        })
    }

    pub(super) fn exists(&self, path: &str) -> bool {
        self.0.join(path).exists()
    }
}
