//! Values through serde: how facts and claims come in, and how values are shown.

use std::{fmt, sync::Arc};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};

use super::{Kind, List, Map, Marks, Number, Value};

impl Value {
    /// Reads JSON. A repeated key is an error, and so is nesting beyond 128 levels.
    pub fn from_json(json: &[u8]) -> Result<Self, serde_json::Error> {
        serde_json::from_slice(json)
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::NULL,
            Json::Bool(value) => (*value).into(),
            Json::Number(number) => {
                let number = number
                    .as_i128()
                    .map(Number::from_i128)
                    .or_else(|| Number::from_f64(number.as_f64()?));
                number.map_or(Self::NULL, Self::from)
            }
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => items.iter().map(Self::from).collect::<List>().into(),
            Json::Object(members) => members.into(),
        }
    }
}

impl From<&serde_json::Map<String, serde_json::Value>> for Value {
    fn from(members: &serde_json::Map<String, serde_json::Value>) -> Self {
        members
            .iter()
            .map(|(key, value)| (Arc::from(key.as_str()), value.into()))
            .collect::<Map>()
            .into()
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.kind {
            _ if self.marks.has(Marks::SENSITIVE) => serializer.serialize_str("(sensitive)"),
            Kind::Null => serializer.serialize_unit(),
            Kind::Bool(value) => serializer.serialize_bool(*value),
            Kind::Number(Number::Int(value)) => serializer.serialize_i64(*value),
            Kind::Number(Number::Big(value)) => serializer.serialize_u64(*value),
            Kind::Number(Number::Float(value)) => serializer.serialize_f64(*value),
            Kind::String(text) => serializer.serialize_str(text),
            Kind::List(items) => serializer.collect_seq(items.iter()),
            Kind::Map(map) => serializer.collect_map(map.iter().map(|(key, value)| (key, value))),
            Kind::Asset(asset) => asset.serialize(serializer),
            Kind::Reference(_) => serializer.collect_str(&format_args!("({})", self.describe())),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::NULL)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        Number::from_f64(value).map(Value::from).ok_or_else(|| E::custom("a number must be finite"))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element::<Value>()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some((Key(key), value)) = map.next_entry()? {
            entries.push((key, value));
        }
        Map::from_distinct(entries).map(Value::from).map_err(|key| repeated(&key))
    }
}

pub(super) fn repeated<E: de::Error>(key: &str) -> E {
    E::custom(format_args!("the key {key:?} is repeated"))
}

/// A map's key. Serde would build a `String` on the way to an `Arc<str>`.
pub(super) struct Key(pub(super) Arc<str>);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.deserialize_str(ValueVisitor)?.kind {
            Kind::String(key) => Ok(Self(key)),
            _ => Err(de::Error::custom("a key must be a string")),
        }
    }
}
