//! The types of the values that cross to and from a plugin.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Data,
    schema::{Kind, Syntax},
};

/// The type of a parameter, a result or an attribute. None of them takes an asset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// A string.
    String,
    /// A number.
    Number,
    /// A bool.
    Bool,
    /// A list of anything.
    List,
    /// A list of strings.
    #[serde(rename = "list(string)")]
    Strings,
    /// A map of anything.
    Map,
    /// A map of strings.
    #[serde(rename = "map(string)")]
    StringMap,
    /// Any JSON value.
    #[default]
    Any,
}

impl Type {
    /// What it takes, for messages.
    pub fn describe(self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Number => "a number",
            Self::Bool => "`true` or `false`",
            Self::List => "a list",
            Self::Strings => "a list of strings",
            Self::Map => "a map",
            Self::StringMap => "a map of strings",
            Self::Any => "any value",
        }
    }

    /// As [`Kind::admit`].
    pub fn admit(self, value: Data) -> Result<Data, String> {
        const TEXT: Kind = Kind::Text(Syntax::Any);
        match (self, value) {
            (Self::String, value) => TEXT.admit(value),
            (Self::Bool, value) => Kind::Bool.admit(value),
            (Self::Number, value @ Data::Number(_)) => Ok(value),
            (Self::Number, Data::Text(text)) => text
                .parse()
                .map(Data::Number)
                .map_err(|_| "must be a number, and this string does not spell one".into()),
            (Self::Strings, value @ Data::List(_)) => Kind::List(&TEXT).admit(value),
            (Self::StringMap, Data::Map(map)) => map
                .iter()
                .map(|(key, value)| Ok((key.clone(), TEXT.admit(value.clone())?)))
                .collect::<Result<_, String>>()
                .map(|map| Data::Map(Arc::new(map)))
                .map_err(|reason| format!("has a value that {reason}")),
            (_, value) if holds_asset(&value) => {
                Err("holds an asset, which a plugin cannot take; use `file(…)`".into())
            }
            (Self::List, value @ Data::List(_))
            | (Self::Map, value @ Data::Map(_))
            | (Self::Any, value) => Ok(value),
            (_, other) => Err(format!("must be {}, not {}", self.describe(), other.describe())),
        }
    }
}

fn holds_asset(value: &Data) -> bool {
    match value {
        Data::Asset(_) => true,
        Data::Map(map) => map.values().any(holds_asset),
        other => other.items().iter().any(holds_asset),
    }
}
