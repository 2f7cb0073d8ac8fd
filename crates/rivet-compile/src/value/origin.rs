//! Which value of which data file a value is, so that a mistake in data can name its place.
//!
//! An origin is a number in the padding of a [`Value`]. It goes wherever the value goes as it is, and nothing that is
//! computed from the value has it. Only a mistake pays to turn it into a file and a key.

use std::{
    fmt::Write,
    sync::atomic::{AtomicU32, Ordering},
};

use super::{Kind, Marks, Value};

/// A value's number among those of a site's data files. Within a file they ascend in depth-first order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin(u32);

impl Origin {
    /// Of a value that is not from a data file.
    pub(crate) const NONE: Self = Self(0);
}

impl Value {
    /// Where it is from, unless it is sensitive: which file was chosen may tell a secret.
    #[inline]
    pub(crate) fn origin(&self) -> Origin {
        if self.marks.has(Marks::SENSITIVE) { Origin::NONE } else { self.origin }
    }

    /// The same value, standing for `source` in what is said of its origin.
    #[inline]
    #[must_use]
    pub(crate) fn standing_for(mut self, source: &Self) -> Self {
        self.origin = source.origin;
        self
    }

    /// Numbers a newly decoded value and all that is in it. What YAML aliases share has no one key, and is left out.
    pub(crate) fn number_from(&mut self, last: &AtomicU32) {
        self.origin = Origin(last.fetch_add(1, Ordering::Relaxed).wrapping_add(1));
        match &mut self.kind {
            Kind::List(list) => list.unshared().iter_mut().for_each(|it| it.number_from(last)),
            Kind::Map(map) => map.unshared().iter_mut().for_each(|(_, it)| it.number_from(last)),
            _ => {}
        }
    }

    /// The way from this decoded file to the value with `origin`, such as `.sites[2].port`.
    pub(crate) fn way_to(&self, origin: Origin) -> Option<String> {
        let leads_there = |it: &Self| it.origin != Origin::NONE && it.origin <= origin;
        let (mut way, mut value) = (String::new(), self);
        while value.origin != origin {
            value = if let Some(map) = value.as_map() {
                let (key, member) = map.iter().rfind(|(_, it)| leads_there(it))?;
                way.extend([".", &**key]);
                member
            } else {
                let list = value.as_list()?;
                let index = list.iter().rposition(leads_there)?;
                let _ = write!(way, "[{index}]");
                &list[index]
            };
        }
        Some(way)
    }
}
