//! What a plugin says that it offers. The lock file keeps it, so a site is checked without it.

use std::{collections::BTreeMap, num::NonZeroU32, ops::Not};

use semver::Version;
use serde::{Deserialize, Serialize};

use super::{PROTOCOL, Type};
use crate::schema::Schema;

/// A resource's attributes are the bits of a `u32`, and `name` takes one.
const MAX_ATTRIBUTES: usize = 31;

/// What every resource block takes already.
const RESERVED: [&str; 10] = [
    "name",
    "for_each",
    "when",
    "depends_on",
    "before",
    "notifies",
    "subscribes",
    "noop",
    "tags",
    "sensitive",
];

/// A plugin's answer to `describe`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// The version of the protocol that it speaks.
    pub protocol: u32,
    /// Its name, which starts those of its functions and types.
    pub name: String,
    /// Its own version.
    pub version: Version,
    /// Its functions. A site calls them as `PLUGIN::NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub functions: BTreeMap<String, Function>,
    /// Its resource types. A site declares them as `PLUGIN_NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, ResourceType>,
}

/// A function of a plugin.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    /// What it takes.
    pub parameters: Vec<Parameter>,
    /// What it gives.
    #[serde(default)]
    pub returns: Type,
}

/// A parameter of a [`Function`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    /// Its name, for people.
    pub name: String,
    /// What it takes.
    #[serde(default)]
    pub r#type: Type,
}

/// A resource type of a plugin. Besides its own attributes it has `name`, which is its identity.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResourceType {
    /// Its attributes.
    #[serde(default)]
    pub attributes: BTreeMap<String, AttributeDefinition>,
    /// Whether it answers `normalize`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub normalize: bool,
    /// Whether it answers `validate`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub validate: bool,
    /// Whether a notification means something to it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub refreshes: bool,
    /// How long `observe` or `apply` may take, if not the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_secs: Option<NonZeroU32>,
}

/// An attribute of a [`ResourceType`].
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AttributeDefinition {
    /// What it takes.
    #[serde(default)]
    pub r#type: Type,
    /// Whether a declaration must have it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub required: bool,
    /// Whether it is sensitive whatever its value came from.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub sensitive: bool,
}

impl Definition {
    /// Checks that a site could use all of it.
    pub fn check(&self) -> Result<(), String> {
        Self::check_protocol(self.protocol)?;
        check_name(&self.name)?;
        for (name, function) in &self.functions {
            check_name(name)?;
            function.parameters.iter().try_for_each(|parameter| check_name(&parameter.name))?;
        }
        self.resources.iter().try_for_each(|(name, resource)| resource.check(&self.name, name))
    }

    /// Checks that a plugin's protocol is the one spoken here.
    pub fn check_protocol(theirs: u32) -> Result<(), String> {
        if theirs == PROTOCOL {
            return Ok(());
        }
        Err(format!("it speaks protocol {theirs}, and this Rivet speaks {PROTOCOL}"))
    }
}

impl ResourceType {
    pub(super) fn check(&self, plugin: &str, name: &str) -> Result<(), String> {
        let names = [plugin, name].into_iter().chain(self.attributes.keys().map(String::as_str));
        names.into_iter().try_for_each(check_name)?;
        let block = format!("{plugin}_{name}");
        if Schema::named(&block).is_some() {
            return Err(format!("`{block}` is a built-in resource type"));
        }
        if self.attributes.len() > MAX_ATTRIBUTES {
            return Err(format!("`{block}` has more than {MAX_ATTRIBUTES} attributes"));
        }
        match RESERVED.iter().find(|it| self.attributes.contains_key(**it)) {
            Some(taken) => Err(format!("`{block}` defines `{taken}`, which every resource has")),
            None => Ok(()),
        }
    }
}

/// Names are written into catalogs and messages as they are.
fn check_name(name: &str) -> Result<(), String> {
    let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    if name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(is_plain)
    {
        return Ok(());
    }
    let shown = name[..name.floor_char_boundary(80)].escape_debug();
    Err(format!("`{shown}` is not a name: up to 64 of a-z, 0-9 and `_`, starting with a letter"))
}
