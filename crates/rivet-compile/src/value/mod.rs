//! The language's values. They are immutable and reference-counted, so a clone is cheap and a release's constants are
//! shared by every compile.

mod collection;
mod convert;
mod facts;
mod json;
mod marks;
mod number;
mod origin;

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

pub(crate) use collection::{List, Map, position_of};
pub use facts::JsonFacts;
pub(crate) use marks::Marks;
pub(crate) use number::Number;
pub(crate) use origin::Origin;
use rivet_catalog::Asset;

use crate::budget::Budget;

/// A value of the language: null, a bool, a number, a string, a list or a map.
///
/// Make one from JSON with [`Value::from_json`], `From<&serde_json::Value>` or any serde format. `Debug` and
/// `Serialize` show `(sensitive)` in place of each sensitive part.
#[derive(Clone)]
pub struct Value {
    pub(crate) kind: Kind,
    /// The value's own marks. Those of a list or map hold for all that is in it too.
    pub(crate) marks: Marks,
    origin: Origin,
}

/// A value without its marks. Equality and hashing ignore marks at every depth.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Null,
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    List(List),
    Map(Map),
    Asset(Arc<Asset>),
    /// A resource or a module of the compile in progress.
    Reference(Reference),
}

/// A position in one of the evaluator's tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Reference {
    Resource(u32),
    Module(u32),
    /// What `resource()` gives: a resource by its identity, resolved once all are declared.
    Identity(u32),
}

impl Value {
    /// `null`.
    pub const NULL: Self = Self::new(Kind::Null);

    pub(crate) const fn new(kind: Kind) -> Self {
        Self { kind, marks: Marks::NONE, origin: Origin::NONE }
    }

    /// The same value with `marks` added.
    #[inline]
    #[must_use]
    pub(crate) fn marked(mut self, marks: Marks) -> Self {
        self.marks |= marks;
        self
    }

    #[must_use]
    pub(crate) fn sensitive_if(self, sensitive: bool) -> Self {
        self.marked(if sensitive { Marks::SENSITIVE } else { Marks::NONE })
    }

    /// The index or key and the value of each element of a list or map, with this value's marks.
    pub(crate) fn elements(&self) -> Option<impl ExactSizeIterator<Item = (Value, Value)>> {
        let (list, map) = (self.as_list(), self.as_map());
        let count = list.map(|it| it.len()).or(map.map(|it| it.len()))?;
        Some((0..count).map(move |index| {
            let (key, value) = match (list, map) {
                (_, Some(map)) => {
                    (Self::from(map[index].0.clone()).marked(self.marks), map[index].1.clone())
                }
                (list, None) => (index.into(), list.map_or(Self::NULL, |list| list[index].clone())),
            };
            (key, value.marked(self.marks))
        }))
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    /// Whether it, or anything in it, is sensitive.
    pub fn is_sensitive(&self) -> bool {
        self.deep_marks().has(Marks::SENSITIVE)
    }

    /// The string, if this is one.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            Kind::String(text) => Some(text),
            _ => None,
        }
    }

    /// The member `key`, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<Value> {
        Some(self.as_map()?.get(key)?.clone().marked(self.marks))
    }

    /// One map that shares the members of those among `values` that are maps. Of two with one key, the last is kept.
    pub fn union<'a>(values: impl IntoIterator<Item = &'a Self>) -> Self {
        let members = values.into_iter().flat_map(|value| {
            let members = value.as_map().into_iter().flat_map(|map| map.iter());
            members.map(|(key, member)| (key.clone(), member.clone().marked(value.marks)))
        });
        members.collect::<Map>().into()
    }

    /// The elements, which lack this value's own marks: add them to one that is handed on alone.
    pub(crate) fn as_list(&self) -> Option<&List> {
        match &self.kind {
            Kind::List(list) => Some(list),
            _ => None,
        }
    }

    /// The members, which lack this value's own marks: add them to one that is handed on alone.
    pub(crate) fn as_map(&self) -> Option<&Map> {
        match &self.kind {
            Kind::Map(map) => Some(map),
            _ => None,
        }
    }

    /// What kind of value this is, for messages: "a string", "null".
    pub(crate) fn describe(&self) -> &'static str {
        match self.kind {
            Kind::Null => "null",
            Kind::Bool(_) => "a bool",
            Kind::Number(_) => "a number",
            Kind::String(_) => "a string",
            Kind::List(_) => "a list",
            Kind::Map(_) => "a map",
            Kind::Asset(_) => "an asset",
            Kind::Reference(Reference::Module(_)) => "a module",
            Kind::Reference(_) => "a resource",
        }
    }

    /// About how many bytes it would take if nothing in it were shared: what it costs to compare, hash or encode.
    #[inline]
    pub(crate) fn weight(&self) -> u64 {
        Budget::ELEMENT_BYTES.saturating_add(match &self.kind {
            Kind::String(text) => text.len() as u64,
            Kind::List(list) => list.summary().weight,
            Kind::Map(map) => map.summary().weight,
            Kind::Asset(asset) => asset.blobs().size_hint().0 as u64 * 128,
            _ => 0,
        })
    }

    /// How many lists and maps lie within one another here.
    #[inline]
    pub(crate) fn nesting(&self) -> u16 {
        match &self.kind {
            Kind::List(list) => list.summary().nesting,
            Kind::Map(map) => map.summary().nesting,
            _ => 0,
        }
    }

    /// The marks that anything computed from all of this value takes.
    #[inline]
    pub(crate) fn deep_marks(&self) -> Marks {
        match &self.kind {
            Kind::List(list) => self.marks | list.summary().marks,
            Kind::Map(map) => self.marks | map.summary().marks,
            Kind::String(text) => self.marks.of_text(text),
            _ => self.marks.without(Marks::HOST_SYNTAX),
        }
    }

    /// The same value with `marks` taken off at every depth.
    #[must_use]
    pub(crate) fn unmarked(&self, marks: Marks) -> Self {
        let kind = match &self.kind {
            Kind::List(list) if list.summary().marks.has(marks) => {
                Kind::List(list.iter().map(|it| it.unmarked(marks)).collect())
            }
            Kind::Map(map) if map.summary().marks.has(marks) => Kind::Map(Map::from_sorted(
                map.iter().map(|(key, it)| (key.clone(), it.unmarked(marks))).collect(),
            )),
            same => same.clone(),
        };
        Self { kind, marks: self.marks.without(marks), origin: self.origin }
    }

    /// The same value with nothing in it sensitive, for an operator who asked to see it.
    #[must_use]
    pub fn expose(&self) -> Self {
        self.unmarked(Marks::SENSITIVE)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.kind.hash(state);
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Default for Value {
    /// An empty map, which is what a host with no facts has.
    fn default() -> Self {
        Map::from_sorted(Vec::new()).into()
    }
}

macro_rules! value_from {
    ($($from:ty => $kind:ident,)+) => {$(
        impl From<$from> for Value {
            #[inline]
            fn from(value: $from) -> Self {
                Self::new(Kind::$kind(value.into()))
            }
        }
    )+};
}

value_from! {
    bool => Bool,
    i64 => Number,
    u64 => Number,
    usize => Number,
    Number => Number,
    &str => String,
    String => String,
    Arc<str> => String,
    Vec<Value> => List,
    List => List,
    Map => Map,
    Asset => Asset,
    Reference => Reference,
}
