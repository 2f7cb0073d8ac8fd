//! Write a Rivet plugin in Rust: give a [`Plugin`] its functions and [`Resource`] types, and
//! [`serve`](Plugin::serve) it. Standard output carries the protocol, so log with `eprintln!`.
//!
//! ```no_run
//! use rivet_plugin_sdk::{Plugin, Type};
//!
//! fn main() -> std::io::Result<()> {
//!     Plugin::new("text", "0.1.0")
//!         .function("shout", &[("text", Type::String)], Type::String, |(text,): (String,)| {
//!             Ok(text.to_uppercase())
//!         })
//!         .serve()
//! }
//! ```

mod resource;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, BufRead, Write};

pub use resource::{Attribute, Change, Resource};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The version of the protocol that this crate speaks.
const PROTOCOL: u32 = 1;

/// The type of a parameter, a result or an attribute. Rivet converts and checks values first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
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
    Any,
}

/// Why a call or a resource fails. `?` makes one of any standard error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    message: String,
    attribute: Option<&'static str>,
}

impl Error {
    /// A failure with this message.
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), attribute: None }
    }

    /// A mistake in one attribute, at which Rivet points in the site's source.
    pub fn at(attribute: &'static str, message: impl Display) -> Self {
        Self { attribute: Some(attribute), ..Self::new(message) }
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

/// The result of a function or a hook.
pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Deserialize, Default)]
#[serde(default)]
struct Request {
    id: u64,
    op: String,
    function: String,
    arguments: Value,
    r#type: String,
    attributes: Value,
    refresh: bool,
}

type Handler = Box<dyn Fn(Request) -> Result<Value>>;

/// A plugin's functions and resource types.
pub struct Plugin {
    definition: Value,
    functions: BTreeMap<String, Handler>,
    resources: BTreeMap<String, Handler>,
}

impl Plugin {
    /// A plugin that offers nothing yet. `version` is a semantic version, such as `0.1.0`.
    pub fn new(name: &str, version: &str) -> Self {
        let definition = json!({ "protocol": PROTOCOL, "name": name, "version": version });
        Self { definition, functions: BTreeMap::new(), resources: BTreeMap::new() }
    }

    /// Adds `PLUGIN::name`. `call` takes the arguments as a tuple, and must be pure.
    #[must_use]
    pub fn function<A: DeserializeOwned, R: Serialize>(
        mut self,
        name: &str,
        parameters: &[(&str, Type)],
        returns: Type,
        call: impl Fn(A) -> Result<R> + 'static,
    ) -> Self {
        let parameters: Vec<_> =
            parameters.iter().map(|(name, kind)| json!({ "name": name, "type": kind })).collect();
        // Serde reads the empty tuple from null, and not from an empty list.
        let takes_none = parameters.is_empty();
        self.definition["functions"][name] =
            json!({ "parameters": parameters, "returns": returns });
        let handler = move |request: Request| {
            let arguments = if takes_none { Value::Null } else { request.arguments };
            Ok(serde_json::to_value(call(serde_json::from_value(arguments)?)?)?)
        };
        self.functions.insert(name.to_owned(), Box::new(handler));
        self
    }

    /// Adds the resource type `PLUGIN_name`.
    #[must_use]
    pub fn resource<R: Resource + 'static>(mut self, name: &str) -> Self {
        self.definition["resources"][name] = resource::describe::<R>();
        self.resources.insert(name.to_owned(), Box::new(resource::handle::<R>));
        self
    }

    /// Answers Rivet's requests until standard input ends.
    pub fn serve(self) -> io::Result<()> {
        let mut output = io::stdout().lock();
        for line in io::stdin().lock().lines() {
            let request: Request = serde_json::from_str(&line?)?;
            let id = request.id;
            let answer = match self.answer(request) {
                Ok(result) => json!({ "id": id, "result": result }),
                Err(Error { message, attribute }) => {
                    json!({ "id": id, "error": message, "attribute": attribute })
                }
            };
            output.write_all(format!("{answer}\n").as_bytes())?;
            output.flush()?;
        }
        Ok(())
    }

    fn answer(&self, request: Request) -> Result<Value> {
        let (handlers, name) = match request.op.as_str() {
            "describe" => return Ok(self.definition.clone()),
            "call" => (&self.functions, &request.function),
            _ => (&self.resources, &request.r#type),
        };
        handlers.get(name).ok_or_else(|| Error::new(format!("there is no `{name}`")))?(request)
    }
}
