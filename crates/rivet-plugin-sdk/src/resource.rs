//! Resource types.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{Error, Request, Result, Type};

/// A resource type: a struct with the field `name`, its identity, and one for each attribute.
///
/// An attribute that a declaration leaves out is absent, so make its field an `Option`, which
/// lets two declarations of one thing complete each other. `normalize` and `validate` run in a
/// compile, and must be pure. `observe` and `apply` run on the host.
pub trait Resource: Serialize + DeserializeOwned {
    /// Its attributes besides `name`.
    const ATTRIBUTES: &'static [Attribute];
    /// Whether a notification means something to it.
    const REFRESHES: bool = false;
    /// How long `observe` or `apply` may take.
    const TIMEOUT_SECS: u32 = 300;

    /// Brings one declaration to its canonical form, before declarations are merged.
    fn normalize(&mut self) {}

    /// Checks the resource once its declarations are merged.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// How the host differs from it. A plan calls this too, so it must change nothing.
    fn observe(&self) -> Result<Vec<Change>>;

    /// Makes the host as declared. It is called when there are changes, or a `refresh` is due.
    fn apply(&self, refresh: bool) -> Result<()>;
}

/// An attribute of a [`Resource`].
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Attribute {
    #[serde(skip)]
    name: &'static str,
    r#type: Type,
    required: bool,
    sensitive: bool,
}

impl Attribute {
    /// An attribute that may be left out.
    pub const fn new(name: &'static str, r#type: Type) -> Self {
        Self { name, r#type, required: false, sensitive: false }
    }

    /// Every declaration must have it.
    #[must_use]
    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    /// Its value is never shown.
    #[must_use]
    pub const fn sensitive(self) -> Self {
        Self { sensitive: true, ..self }
    }
}

/// One way in which a host differs from a resource.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    attribute: &'static str,
    from: Value,
    to: Value,
}

impl Change {
    /// `attribute` is `from` on the host and should be `to`. `None` stands for no value.
    pub fn new(attribute: &'static str, from: impl Into<Value>, to: impl Into<Value>) -> Self {
        Self { attribute, from: from.into(), to: to.into() }
    }
}

pub(crate) fn describe<R: Resource>() -> Value {
    let attributes: Map<_, _> =
        R::ATTRIBUTES.iter().map(|it| (it.name.into(), json!(it))).collect();
    json!({
        "attributes": attributes,
        "normalize": true,
        "validate": true,
        "refreshes": R::REFRESHES,
        "timeout_secs": R::TIMEOUT_SECS,
    })
}

pub(crate) fn handle<R: Resource>(request: Request) -> Result<Value> {
    let mut resource: R = serde_json::from_value(request.attributes)?;
    match request.op.as_str() {
        "normalize" => {
            resource.normalize();
            Ok(serde_json::to_value(resource)?)
        }
        "validate" => resource.validate().map(|()| Value::Null),
        "observe" => Ok(serde_json::to_value(resource.observe()?)?),
        "apply" => resource.apply(request.refresh).map(|()| Value::Null),
        other => Err(Error::new(format!("there is no request `{other}`"))),
    }
}
