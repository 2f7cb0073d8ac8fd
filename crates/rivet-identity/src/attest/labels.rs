//! The labels that a method draws from a proof.

use serde_json::Value;

use crate::Claims;

/// Every method's label for a token's `jti`. It differs at each renewal.
const PER_TOKEN: [&str; 3] = ["githubactions:token:id", "k8ssat:token:id", "jwt:id"];
/// The one label that nobody has signed.
pub(super) const SELF_REPORTED: &str = "azureimds:instance:vm_id";

/// A proof's labels by their full names. Each value is a string, or a list of them.
#[derive(Clone, Debug, Default)]
pub(super) struct Labels(Claims);

impl Labels {
    /// Sets a label, unless the value is absent or empty.
    pub(super) fn set(&mut self, label: &str, value: Option<impl Into<String>>) {
        if let Some(value) = value.map(Into::into).filter(|value: &String| !value.is_empty()) {
            self.0.insert(label.into(), value.into());
        }
    }

    /// Sets a multi-valued label.
    pub(super) fn set_all(&mut self, label: &str, values: Vec<String>) {
        self.0.insert(label.into(), values.into());
    }

    /// The value of a label that has just one.
    pub(super) fn get(&self, label: &str) -> Option<&str> {
        self.0.get(label)?.as_str()
    }

    pub(super) fn values(&self, label: &str) -> Vec<&str> {
        match self.0.get(label) {
            Some(Value::Array(all)) => all.iter().filter_map(Value::as_str).collect(),
            one => one.and_then(Value::as_str).into_iter().collect(),
        }
    }

    /// The labels that are signed and that outlast a token: those that scope, and reach `trusted`.
    pub(super) fn into_trusted(mut self) -> Claims {
        self.0.retain(|label, _| why_untrusted(label).is_none());
        self.0
    }
}

/// Why a label is kept out of `trusted` and `requiredMetadata`, if it is.
pub(super) fn why_untrusted(label: &str) -> Option<&'static str> {
    match label {
        SELF_REPORTED => Some("is self-reported, so a host can claim any value"),
        _ => PER_TOKEN.contains(&label).then_some("is different in every token"),
    }
}

/// A string, number or boolean claim as a label's text.
pub(super) fn text(claim: &Value) -> Option<String> {
    match claim {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(claim.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
