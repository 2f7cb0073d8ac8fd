//! Edits some lines of a text file, and keeps every other byte.

use std::borrow::Cow;
use std::path::Path;

use super::{Declared, Plan, WantedFile, in_the_way};
use crate::failure::{Failure, Result};
use crate::host::{Access, Content, Host, Kind};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A file to edit.
pub(crate) struct Edit<'a> {
    pub(crate) path: &'a Path,
    /// What it is made with, if it is missing and gets lines. With `None`, that is a failure.
    pub(crate) create: Option<Access>,
    /// The edit adds sensitive text.
    pub(crate) sensitive: bool,
}

impl Plan {
    /// Adds the write, if any, that `change` to the file's lines calls for.
    pub(crate) fn edit(
        &mut self,
        host: &Host<'_>,
        edit: &Edit<'_>,
        change: impl FnOnce(&mut Lines<'_>) -> Result<()>,
    ) -> Result<()> {
        let path = edit.path;
        let found = host.look(path, Kind::File)?;
        let old = match &found {
            Some(found) if found.meta.kind == Kind::Link => {
                let advice = "declare the path that it leads to";
                return Err(in_the_way(path, Kind::Link, Kind::File, advice));
            }
            Some(found) => host.bytes(path, found)?,
            None => Vec::new(),
        };
        if old.contains(&0) {
            return Err(Failure::new(format!(
                "{} has NUL bytes, as binary and UTF-16 files do, so its lines cannot be edited",
                path.display()
            )));
        }
        let mut lines = Lines::parse(&old);
        change(&mut lines).map_err(|failure| failure.within(&path.to_string_lossy()))?;
        let new = lines.into_bytes();
        if new == old {
            return Ok(());
        }
        if Declared::of(host).file(path).rewritten {
            return Err(Failure::new(format!(
                "a `file` declares all of {}, and would undo this edit in every run; give it \
                 `replace = false`, or make the edit in its content",
                path.display()
            )));
        }
        if found.is_none() && edit.create.is_none() {
            let path = path.display();
            return Err(Failure::missing(format!(
                "{path} does not exist; `create = true` makes it"
            )));
        }
        if found.is_none() {
            host.look_to_create(path, Kind::File)?;
        }
        let wanted = WantedFile {
            defaults: edit.create.unwrap_or_default(),
            edited: true,
            sensitive: edit.sensitive,
            ..WantedFile::new(path, Some(Content::Bytes(new.into())))
        };
        self.file_over(host, &wanted, found.as_ref())
    }
}

/// The lines of a file, which need not be UTF-8. New ones end as its first line does.
pub(crate) struct Lines<'a> {
    mark: &'a [u8],
    end: &'static [u8],
    /// Each line, and its own end.
    lines: Vec<(Cow<'a, [u8]>, &'a [u8])>,
}

impl<'a> Lines<'a> {
    fn parse(bytes: &'a [u8]) -> Self {
        let has_mark = bytes.starts_with(BYTE_ORDER_MARK);
        let (mark, text) = bytes.split_at(if has_mark { BYTE_ORDER_MARK.len() } else { 0 });
        let split = |line: &'a [u8]| {
            let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
            (Cow::Borrowed(text), &line[text.len()..])
        };
        let lines: Vec<_> = text.split_inclusive(|byte| *byte == b'\n').map(split).collect();
        let crlf = lines.first().is_some_and(|(_, end)| end == b"\r\n");
        Self { mark, end: if crlf { b"\r\n" } else { b"\n" }, lines }
    }

    pub(crate) fn len(&self) -> usize {
        self.lines.len()
    }

    /// A line without its end. Bytes that are not UTF-8 read as U+FFFD.
    pub(crate) fn get(&self, position: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.lines[position].0)
    }

    /// The positions of the lines that `test` accepts.
    pub(crate) fn find(&self, test: impl Fn(&str) -> bool) -> Vec<usize> {
        (0..self.len()).filter(|position| test(&self.get(*position))).collect()
    }

    pub(crate) fn set(&mut self, position: usize, line: &str) {
        self.lines[position].0 = line.as_bytes().to_vec().into();
    }

    /// Puts `lines` in the place of those in `range`.
    pub(crate) fn splice<'l>(
        &mut self,
        range: std::ops::Range<usize>,
        lines: impl IntoIterator<Item = &'l str>,
    ) {
        let end = self.end;
        let new = lines.into_iter().map(|line| (line.as_bytes().to_vec().into(), end));
        self.lines.splice(range, new);
    }

    pub(crate) fn push(&mut self, line: &str) {
        self.splice(self.len()..self.len(), [line]);
    }

    /// Removes the lines at these ascending positions.
    pub(crate) fn remove(&mut self, positions: &[usize]) {
        let mut position = 0;
        self.lines.retain(|_| {
            position += 1;
            positions.binary_search(&(position - 1)).is_err()
        });
    }

    fn into_bytes(self) -> Vec<u8> {
        let mut bytes = self.mark.to_vec();
        for (position, (text, end)) in self.lines.iter().enumerate() {
            // What was the last line may have had no end.
            let needs_end = end.is_empty() && (position + 1 < self.len() || text.is_empty());
            bytes.extend_from_slice(text);
            bytes.extend_from_slice(if needs_end { self.end } else { end });
        }
        bytes
    }
}
