//! Values that remember where they were written.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rivet_diagnostic::Source;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::Error;

/// The names by which the deserializer recognizes the two wrappers.
pub(crate) const LOCATED: &str = "$rivet_config::Located";
pub(crate) const LABELLED: &str = "$rivet_config::Labelled";

/// A value and its place in a configuration file, so that a later check can point at it.
///
/// Comparisons and `Debug` see only the value. One made by `From`, or by another format's
/// deserializer, has no place.
#[derive(Clone, Default)]
pub struct Located<T> {
    value: T,
    place: Option<Place>,
}

impl<T> Located<T> {
    /// The value alone.
    pub fn into_inner(self) -> T {
        self.value
    }

    /// Another value at the same place.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Located<U> {
        Located { value: change(self.value), place: self.place }
    }

    /// An error that points at the value.
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.blame(Error::new(message))
    }

    /// Points `error` at the value, unless it already has a place.
    pub fn blame(&self, error: Error) -> Error {
        match &self.place {
            Some(place) => error.at(place),
            None => error,
        }
    }

    /// Resolves a path found inside the value against the folder of the file that holds it.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        match &self.place {
            Some(place) => place.file.folder.join(path),
            None => path.to_owned(),
        }
    }
}

impl<T> From<T> for Located<T> {
    fn from(value: T) -> Self {
        Self { value, place: None }
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Located<T> {}

impl<T: fmt::Debug> fmt::Debug for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<T: fmt::Display> fmt::Display for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct LocatedVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for LocatedVisitor<T> {
            type Value = Located<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a value")
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(
                self,
                inner: D,
            ) -> Result<Self::Value, D::Error> {
                let place = OFFERED.take();
                Ok(Located { value: T::deserialize(inner)?, place })
            }
        }

        deserializer.deserialize_newtype_struct(LOCATED, LocatedVisitor(PhantomData))
    }
}

/// A block with one label, such as `allow "web" { … }`. Two with the same label are refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labelled<T> {
    /// The block's name.
    pub label: Located<String>,
    /// What is between its braces.
    pub body: T,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Labelled<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct LabelledVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for LabelledVisitor<T> {
            type Value = Labelled<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a block with a name")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Self::Value, A::Error> {
                let short = |length| de::Error::invalid_length(length, &self);
                let label = parts.next_element()?.ok_or_else(|| short(0))?;
                let body = parts.next_element()?.ok_or_else(|| short(1))?;
                Ok(Labelled { label, body })
            }
        }

        deserializer.deserialize_tuple_struct(LABELLED, 2, LabelledVisitor(PhantomData))
    }
}

/// A configuration file's text, and the folder at which its relative paths start.
#[derive(Debug)]
pub(crate) struct File {
    pub(crate) source: Arc<Source>,
    folder: PathBuf,
}

impl File {
    pub(crate) fn new(path: &Path, text: &str) -> Result<Arc<Self>, Error> {
        let mut folder =
            std::path::absolute(path).map_err(|error| Error::unreadable(path, &error))?;
        folder.pop();
        let source = Source::from_text_file(path.display().to_string(), text.as_bytes())?;
        Ok(Arc::new(Self { source, folder }))
    }
}

/// A span of a configuration file.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) file: Arc<File>,
    pub(crate) span: Range<usize>,
}

thread_local! {
    /// Serde can carry only its own data model from a deserializer to a type, so the place goes
    /// round it. It is set just before the visitor is called, and taken first thing there.
    static OFFERED: Cell<Option<Place>> = const { Cell::new(None) };
}

impl Place {
    pub(crate) fn new(file: &Arc<File>, span: &Range<usize>) -> Self {
        Self { file: Arc::clone(file), span: span.clone() }
    }

    /// Hands the place to the [`Located`] that is about to be visited.
    pub(crate) fn offer(self) {
        OFFERED.set(Some(self));
    }
}
