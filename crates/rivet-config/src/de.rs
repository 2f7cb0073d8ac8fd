//! A serde deserializer over the literal tree, which pins every complaint to a place.

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Expected, Unexpected, Visitor};

use crate::Error;
use crate::located::{File, LABELLED, LOCATED, Place};
use crate::tree::{Entry, Kind, Node};

/// The key that picks an enum's variant.
const TYPE_KEY: &str = "type";

pub(crate) fn deserialize<T: DeserializeOwned>(file: &Arc<File>, root: &Node) -> Result<T, Error> {
    let context = Context { file, unknown_keys: RefCell::default(), suggested: RefCell::default() };
    let reader = Reader { node: root, context: &context, type_taken: false };
    let result = T::deserialize(reader);
    let unknown_keys = Error::all(context.unknown_keys.take());
    match (result, unknown_keys) {
        (Ok(value), unknown_keys) => unknown_keys.map(|()| value),
        (Err(fault), Ok(())) => Err(reader.pin(fault).error),
        // A misspelt key is one mistake, not an unknown key and a missing one.
        (Err(Fault { missing: Some(key), .. }), Err(unknown_keys))
            if context.suggested.borrow().contains(&key) =>
        {
            Err(unknown_keys)
        }
        (Err(fault), Err(unknown_keys)) => Err(unknown_keys.and(reader.pin(fault).error)),
    }
}

struct Context<'a> {
    file: &'a Arc<File>,
    /// Serde stops at its first error, so these are set aside to be reported together.
    unknown_keys: RefCell<Vec<Error>>,
    suggested: RefCell<Vec<&'static str>>,
}

impl Context<'_> {
    fn place(&self, span: &Range<usize>) -> Place {
        Place::new(self.file, span)
    }

    fn note_unknown(&self, entry: &Entry, known: &'static [&'static str]) {
        let near = rivet_diagnostic::closest(&entry.key, known.iter().copied());
        self.suggested.borrow_mut().extend(near);
        let what = if matches!(entry.value.kind, Kind::Blocks(_)) { "block" } else { "setting" };
        let error = Error::new(format!("unknown {what} `{}`", entry.key))
            .help(suggestion(near, known))
            .at(&self.place(&entry.key_span));
        self.unknown_keys.borrow_mut().push(error);
    }
}

fn suggestion(near: Option<&str>, known: &[&str]) -> String {
    match near {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "nothing else can be set here".to_owned(),
        None => format!("expected one of `{}`", known.join("`, `")),
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    context: &'a Context<'a>,
    /// The table's `type` key has picked a variant, and is no field of it.
    type_taken: bool,
}

impl<'a> Reader<'a> {
    fn at(self, node: &'a Node) -> Self {
        Self { node, type_taken: false, ..self }
    }

    /// Points a fault at this node, unless something narrower already has it.
    fn pin(self, fault: Fault) -> Fault {
        Fault { error: fault.error.at(&self.context.place(&self.node.span)), ..fault }
    }

    fn refuse(self, message: &str, help: &str) -> Fault {
        self.pin(Error::new(message).help(help).into())
    }

    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Fault> {
        seed.deserialize(self).map_err(|fault| self.pin(fault))
    }

    /// For a type that takes one block, and no label on it.
    fn single(self) -> Result<Self, Fault> {
        match &self.node.kind {
            Kind::Blocks(blocks) => match blocks.get(1) {
                Some(second) => {
                    Err(self.at(second).refuse("this block may appear only once", "join the two"))
                }
                None => self.at(&blocks[0]).single(),
            },
            Kind::Labelled(labels, _) => {
                Err(self.at(&labels[0]).refuse("this block takes no name", "remove the name"))
            }
            _ => Ok(self),
        }
    }

    fn entries(self, entries: &'a [Entry], known: Option<&'static [&'static str]>) -> Entries<'a> {
        Entries { table: self, entries: entries.iter(), known, value: None }
    }
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.node.kind {
            Kind::Null => visitor.visit_unit(),
            Kind::Bool(value) => visitor.visit_bool(*value),
            Kind::Number(number) => match (number.as_u64(), number.as_i64()) {
                _ if number.is_f64() => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
                (Some(unsigned), _) => visitor.visit_u64(unsigned),
                (None, signed) => visitor.visit_i64(signed.unwrap_or(i64::MIN)),
            },
            Kind::String(text) => visitor.visit_str(text),
            Kind::List(items) => visitor.visit_seq(Items(items.iter().map(|item| self.at(item)))),
            Kind::Table(entries) => visitor.visit_map(self.entries(entries, None)),
            Kind::Blocks(_) | Kind::Labelled(..) => self.single()?.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.node.kind {
            Kind::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.node.kind {
            Kind::Blocks(all) => visitor.visit_seq(Items(all.iter().map(|block| self.at(block)))),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        if name == LOCATED {
            self.context.place(&self.node.span).offer();
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _length: usize,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match &self.node.kind {
            _ if name != LABELLED => self.deserialize_any(visitor),
            Kind::Labelled(labels, body) if labels.len() == 1 => {
                visitor.visit_seq(Items([self.at(&labels[0]), self.at(body)].into_iter()))
            }
            _ => Err(self.refuse(
                "this block needs one name",
                "write it in double quotes before the opening brace",
            )),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let table = self.single()?;
        match &table.node.kind {
            Kind::Table(entries) => visitor.visit_map(table.entries(entries, Some(fields))),
            _ => Err(table.refuse("expected a block", "write its settings between `{` and `}`")),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let table = self.single()?;
        let choices = suggestion(None, variants);
        let (tag, content) = match &table.node.kind {
            Kind::Table(entries) => match entries.iter().find(|entry| entry.key == TYPE_KEY) {
                Some(tag) => (table.at(&tag.value), Some(Reader { type_taken: true, ..table })),
                None => return Err(table.refuse("this block needs a `type`", &choices)),
            },
            _ => (table, None),
        };
        match &tag.node.kind {
            Kind::String(name) => visitor.visit_enum(Variant { tag, name, content }),
            _ => Err(tag.refuse("expected a string", &choices)),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct tuple map identifier ignored_any
    }
}

struct Items<I>(I);

impl<'de, 'a, I: Iterator<Item = Reader<'a>>> de::SeqAccess<'de> for Items<I> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        self.0.next().map(|item| item.read(seed)).transpose()
    }
}

struct Entries<'a> {
    table: Reader<'a>,
    entries: std::slice::Iter<'a, Entry>,
    /// A struct's fields. A map takes any key.
    known: Option<&'static [&'static str]>,
    value: Option<&'a Node>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        let context = self.table.context;
        for entry in self.entries.by_ref() {
            match self.known {
                _ if self.table.type_taken && entry.key == TYPE_KEY => {}
                Some(known) if !known.contains(&entry.key.as_str()) => {
                    context.note_unknown(entry, known);
                }
                Some(_) if matches!(entry.value.kind, Kind::Null) => {}
                _ => {
                    self.value = Some(&entry.value);
                    let key = Node {
                        span: entry.key_span.clone(),
                        kind: Kind::String(entry.key.clone()),
                    };
                    return Reader { node: &key, context, type_taken: false }.read(seed).map(Some);
                }
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        self.table.at(self.value.take().expect("serde asks for a key first")).read(seed)
    }
}

/// An enum's variant, from a bare string or from a table's `type`.
struct Variant<'a> {
    tag: Reader<'a>,
    name: &'a str,
    content: Option<Reader<'a>>,
}

impl<'a> Variant<'a> {
    fn content(&self) -> Result<Reader<'a>, Fault> {
        self.content.ok_or_else(|| {
            self.tag.refuse("expected a block", &format!("write `{{ type = {:?} … }}`", self.name))
        })
    }
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Fault;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Fault> {
        let variant = seed.deserialize(StrDeserializer::new(self.name));
        Ok((variant.map_err(|fault| self.tag.pin(fault))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Fault;

    fn unit_variant(self) -> Result<(), Fault> {
        if let Some(Reader { node: Node { kind: Kind::Table(entries), .. }, context, .. }) =
            self.content
        {
            for entry in entries.iter().filter(|entry| entry.key != TYPE_KEY) {
                context.note_unknown(entry, &[]);
            }
        }
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Fault> {
        self.content()?.read(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _length: usize, visitor: V) -> Result<V::Value, Fault> {
        de::Deserializer::deserialize_any(self.content()?, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        de::Deserializer::deserialize_struct(self.content()?, "", fields, visitor)
    }
}

/// Serde's complaints, reworded for someone who has never heard of Rust's types.
#[derive(Debug)]
struct Fault {
    error: Error,
    missing: Option<&'static str>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, missing: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Error::new(message.to_string()).into()
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Bool(_) => "a boolean",
            Unexpected::Unsigned(_) | Unexpected::Signed(_) => "a number",
            Unexpected::Float(_) => "a fraction",
            Unexpected::Str(_) => "a string",
            Unexpected::Seq => "a list",
            Unexpected::Map => "a block or map",
            Unexpected::Unit => "null",
            _ => "something else",
        };
        Self::custom(format!("expected {}, found {found}", plain_words(expected)))
    }

    fn invalid_value(_found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format!("expected {}", plain_words(expected)))
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        let near = rivet_diagnostic::closest(name, known.iter().copied());
        Error::new(format!("{name:?} is not one of the choices"))
            .help(suggestion(near, known))
            .into()
    }

    fn missing_field(key: &'static str) -> Self {
        Self { error: Error::new(format!("`{key}` is required here")), missing: Some(key) }
    }
}

fn plain_words(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    match expected.as_str() {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number, 0 or more",
        "a nonzero u32" | "a nonzero u64" | "a nonzero usize" => "a whole number, 1 or more",
        "i32" | "i64" => "a whole number",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        _ => return expected,
    }
    .to_owned()
}
