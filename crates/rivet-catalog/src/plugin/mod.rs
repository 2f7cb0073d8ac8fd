//! The seam through which a compile reaches plugins, and the messages that a plugin is sent.

mod definition;
mod schema;
mod value;

use std::{collections::BTreeMap, fmt, sync::Arc};

pub use definition::{AttributeDefinition, Definition, Function, Parameter, ResourceType};
pub use schema::PluginType;
use serde::Serialize;
pub use value::Type;

use crate::Data;

/// The version of the protocol that plugins speak.
pub const PROTOCOL: u32 = 1;

/// The plugins that whoever compiles has approved. A site can only choose among them.
pub trait Plugins: Send + Sync {
    /// The plugin called `name`. It is asked only for what a site requires, and starts nothing.
    fn find(&self, name: &str) -> Result<Arc<dyn Plugin>, Fault>;
}

/// An approved plugin.
pub trait Plugin: Send + Sync {
    /// What it offers, as that was when it was approved.
    fn definition(&self) -> &Definition;

    /// Its answer to a pure request: a call, `normalize` or `validate`. What it prints about a
    /// `sensitive` request must not reach the answer to one that is not, nor that one's fault.
    fn ask(&self, request: &Request<'_>, sensitive: bool) -> Result<Answer, Fault>;
}

/// Approves nothing.
#[derive(Debug, Clone, Copy, Default)]
pub struct NoPlugins;

impl Plugins for NoPlugins {
    fn find(&self, name: &str) -> Result<Arc<dyn Plugin>, Fault> {
        Err(Fault::new(name, "is not approved here"))
    }
}

/// What a plugin is asked. It has no `Debug`, since it may hold sensitive values.
#[derive(Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
#[expect(missing_docs, reason = "docs/plugins.md describes each message and its members")]
pub enum Request<'a> {
    Describe { protocol: u32 },
    Call { function: &'a str, arguments: &'a [Data] },
    Normalize(Subject<'a>),
    Validate(Subject<'a>),
    Observe(Subject<'a>),
    Apply(Subject<'a>),
}

/// The resource that a request is about.
#[derive(Serialize)]
pub struct Subject<'a> {
    /// Its type, as the plugin calls it.
    pub r#type: &'a str,
    /// Its declared attributes.
    pub attributes: BTreeMap<&'a str, &'a Data>,
    /// Whether a notification is due.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub refresh: bool,
}

/// What a plugin in good health says: a result, or why there is none.
pub type Answer = Result<Data, Objection>;

/// A plugin's own account of why it will not or cannot do as asked. It may quote what it was sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Objection {
    /// What is wrong.
    pub message: String,
    /// The attribute to point at.
    pub attribute: Option<String>,
}

/// A plugin gave no answer: it is missing or altered, or it crashed, hung or broke the protocol.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    /// Names the plugin and the cause. It quotes no value or path, so a host may be told it.
    pub message: String,
    /// The files concerned, and what to do.
    pub help: Option<String>,
    /// The end of what the plugin printed, which may quote what it was sent.
    pub output: Option<String>,
}

impl Fault {
    /// `what` continues a sentence that starts with the plugin's name.
    pub fn new(plugin: &str, what: impl fmt::Display) -> Self {
        let message = format!("the plugin `{}` {what}", plugin.escape_debug());
        Self { message, help: None, output: None }
    }

    /// Says which files are concerned, or what to do.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Adds text that came from the plugin.
    #[must_use]
    pub fn output(self, output: impl Into<String>) -> Self {
        Self { output: Some(output.into()).filter(|text| !text.is_empty()), ..self }
    }
}

/// The message and the help, and never the output.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
    }
}

impl std::error::Error for Fault {}
