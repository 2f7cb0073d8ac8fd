//! A plugin's resource type as a [`Schema`], so that it is merged, ordered and sent like any other.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex, PoisonError},
};

use semver::VersionReq;
use serde::{Deserialize, Serialize};

use super::{ResourceType, Subject, Type};
use crate::{
    Attributes, Spec,
    schema::{Attribute, IdentityRule, Kind, Schema, Syntax},
};

/// A resource type that a plugin provides. A catalog carries those that it uses, so it can be read
/// and verified where the plugin is not installed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginType {
    /// The plugin's name.
    pub plugin: String,
    /// The versions of it that the site accepts.
    pub version: VersionReq,
    /// The type, as the plugin calls it.
    pub name: String,
    /// The type as the compile knew it.
    pub definition: ResourceType,
}

impl PluginType {
    /// Its schema, or what is wrong with its definition.
    ///
    /// Schemas last as long as the process. One is made for each distinct definition, so they
    /// grow with a plugin's upgrades, and not with releases or requests.
    pub fn into_schema(self) -> Result<&'static Schema, String> {
        static KNOWN: LazyLock<Mutex<HashMap<&PluginType, &Schema>>> =
            LazyLock::new(Mutex::default);
        self.definition.check(&self.plugin, &self.name)?;
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(schema) = known.get(&self) {
            return Ok(schema);
        }
        let this: &'static Self = Box::leak(Box::new(self));
        let name =
            Attribute { required: true, ..Attribute::bare("name", Kind::Text(Syntax::Label)) };
        let own = this.definition.attributes.iter().map(|(name, attribute)| Attribute {
            required: attribute.required,
            content: true,
            always_sensitive: attribute.sensitive,
            ..Attribute::bare(name, Kind::Plugin(attribute.r#type))
        });
        let schema = Box::leak(Box::new(Schema {
            name: format!("{}_{}", this.plugin, this.name).leak(),
            doc: "",
            identity: IdentityRule::First,
            attributes: std::iter::once(name).chain(own).collect::<Vec<_>>().leak(),
            plugin: Some(this),
            view: |attributes| Spec::Plugin(attributes),
        }));
        known.insert(this, schema);
        Ok(schema)
    }

    /// A resource of this type, as a request names it.
    pub fn subject<'a>(&'a self, attributes: &'a Attributes, refresh: bool) -> Subject<'a> {
        let named = |(at, value): (usize, _)| (attributes.schema().attributes[at].name, value);
        Subject { r#type: &self.name, attributes: attributes.iter().map(named).collect(), refresh }
    }

    /// Why a plugin whose definition of this type is `theirs` cannot take `attributes`, if so.
    pub fn misfit(&self, attributes: &Attributes, theirs: &ResourceType) -> Option<String> {
        let type_in = |of: &ResourceType, name: &str| -> Option<Type> {
            of.attributes.get(name).map(|attribute| attribute.r#type)
        };
        let declared = self.subject(attributes, false).attributes;
        let differs = |name: &&&str| type_in(&self.definition, name) != type_in(theirs, name);
        if let Some(name) = declared.keys().find(differs) {
            return Some(format!("does not take `{name}` as the catalog declares it"));
        }
        let mut required = theirs.attributes.iter().filter(|(_, attribute)| attribute.required);
        let (name, _) = required.find(|(name, _)| !declared.contains_key(name.as_str()))?;
        Some(format!("needs `{name}`, which the catalog does not declare"))
    }
}
