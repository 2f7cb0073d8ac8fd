//! The record of what a compile read, which tells what other requests its result can serve.

use std::{collections::BTreeMap, collections::BTreeSet, sync::Arc};

use rivet_catalog::{Digest, Hasher};

use crate::{
    Input,
    value::{Kind, Number, Value},
};

/// The facts, claims and secrets that a compile looked at, those that turned out to be missing included.
///
/// A compile is pure, so two inputs to one program with the same [`fingerprint`](Self::fingerprint) give the same
/// catalog.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Reads {
    pub(crate) facts: ReadTree,
    pub(crate) trusted: ReadTree,
    pub(crate) secrets: BTreeSet<Arc<str>>,
}

/// The parts of one value that were read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct ReadTree {
    whole: bool,
    members: BTreeMap<Arc<str>, ReadTree>,
}

impl Reads {
    /// A digest of what `input` has in the places that were read, and of its environment and variables.
    pub fn fingerprint(&self, input: &Input<'_>) -> Digest {
        let mut hasher = Hasher::new();
        hasher.field(input.environment.as_str());
        hasher.update(input.variables.len().to_le_bytes());
        for (name, value) in input.variables {
            hasher.field(name);
            hasher.field(value);
        }
        self.facts.hash_into(Some(input.facts.all()), &mut hasher);
        self.trusted.hash_into(input.trusted, &mut hasher);
        for name in &self.secrets {
            hasher.field(&**name);
            hash_value(input.extensions.secret(name).ok().map(Value::from).as_ref(), &mut hasher);
        }
        hasher.finish()
    }

    /// The names of the secrets that were asked for.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(|name| &**name)
    }

    /// The dotted paths of the facts and claims that were read, such as `facts.os.family`.
    pub fn paths(&self) -> Vec<String> {
        let mut paths = Vec::new();
        self.facts.list("facts".into(), &mut paths);
        self.trusted.list("trusted".into(), &mut paths);
        paths
    }
}

impl ReadTree {
    /// Notes that all of the value at `path` was read.
    pub(crate) fn record(&mut self, path: &[Arc<str>]) {
        match path {
            _ if self.whole => {}
            [] => *self = Self { whole: true, members: BTreeMap::new() },
            [first, rest @ ..] => match self.members.get_mut(first) {
                Some(member) => member.record(rest),
                None => self.members.entry(first.clone()).or_default().record(rest),
            },
        }
    }

    fn hash_into(&self, value: Option<&Value>, hasher: &mut Hasher) {
        match value.and_then(Value::as_map) {
            Some(map) if !self.whole => {
                hasher.update(b"p");
                hasher.update(self.members.len().to_le_bytes());
                for (key, member) in &self.members {
                    hasher.field(&**key);
                    member.hash_into(map.get(key), hasher);
                }
            }
            _ => hash_value(value, hasher),
        }
    }

    fn list(&self, path: String, paths: &mut Vec<String>) {
        for (key, member) in &self.members {
            member.list(format!("{path}.{key}"), paths);
        }
        if self.whole {
            paths.push(path);
        }
    }
}

fn hash_value(value: Option<&Value>, hasher: &mut Hasher) {
    let Some(value) = value else { return hasher.update(b"-") };
    let mut tagged = |tag: u8, bits: u64| {
        hasher.update([tag]);
        hasher.update(bits.to_le_bytes());
    };
    match &value.kind {
        // Inputs come from JSON, which has no assets or references.
        Kind::Null | Kind::Asset(_) | Kind::Reference(_) => tagged(b'n', 0),
        Kind::Bool(value) => tagged(b'b', u64::from(*value)),
        Kind::Number(Number::Int(value)) => tagged(b'i', value.cast_unsigned()),
        Kind::Number(Number::Big(value)) => tagged(b'u', *value),
        Kind::Number(Number::Float(value)) => tagged(b'f', value.to_bits()),
        Kind::String(text) => {
            tagged(b's', text.len() as u64);
            hasher.update(&**text);
        }
        Kind::List(items) => {
            tagged(b'l', items.len() as u64);
            items.iter().for_each(|item| hash_value(Some(item), hasher));
        }
        Kind::Map(map) => {
            tagged(b'm', map.len() as u64);
            for (key, member) in map.iter() {
                hasher.field(&**key);
                hash_value(Some(member), hasher);
            }
        }
    }
}
