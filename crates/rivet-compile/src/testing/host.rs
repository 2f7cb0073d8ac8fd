//! The host that a test describes.

use std::{collections::BTreeMap, sync::Arc};

use rivet_catalog::{Environment, Extensions};
use rivet_diagnostic::Diagnostics;

use super::{file::Test, names::Names, snippet::Snippet};
use crate::{Input, Value};

pub(super) struct Host {
    environment: Environment,
    facts: Value,
    trusted: Option<Value>,
    variables: Vec<(String, String)>,
    secrets: BTreeMap<Arc<str>, Arc<str>>,
}

impl Host {
    pub(super) fn of(test: &Test, names: &Names<'_>) -> Result<Self, Diagnostics> {
        let map = |value: Value| value.to_map().map(drop).map(|()| value);
        let environment = |value: Value| {
            value.to_text()?.parse().map_err(|_| "is not a name for an environment".to_owned())
        };
        let secrets = |value: Value| {
            let secret = |(name, text): &(Arc<str>, Value)| {
                Ok((
                    name.clone(),
                    text.to_shared_text().map_err(|why| format!("has a secret that {why}"))?,
                ))
            };
            value.to_map()?.iter().map(secret).collect()
        };
        Ok(Self {
            environment: argument(names, &test.environment, environment)?.unwrap_or_default(),
            facts: argument(names, &test.facts, map)?.unwrap_or_default(),
            trusted: argument(names, &test.trusted, map)?,
            variables: argument(names, &test.variables, variables)?.unwrap_or_default(),
            secrets: argument(names, &test.secrets, secrets)?.unwrap_or_default(),
        })
    }

    pub(super) fn input(&self) -> Input<'_> {
        Input {
            trusted: self.trusted.as_ref(),
            variables: &self.variables,
            extensions: self,
            ..Input::new(&self.environment, &self.facts)
        }
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.secrets.values().map(|secret| &**secret)
    }
}

impl Extensions for Host {
    fn secret(&self, name: &str) -> Result<Arc<str>, String> {
        self.secrets
            .get(name)
            .cloned()
            .ok_or_else(|| "the test's `secrets` does not have it".into())
    }
}

/// Null is an argument left out.
fn argument<T>(
    names: &Names<'_>,
    snippet: &Option<Snippet>,
    convert: impl FnOnce(Value) -> Result<T, String>,
) -> Result<Option<T>, Diagnostics> {
    let Some(snippet) = snippet else { return Ok(None) };
    names.read(snippet, |value| (!value.is_null()).then(|| convert(value)).transpose())
}

/// Each as `--var` would give it: plain text, or a collection as an expression.
fn variables(value: Value) -> Result<Vec<(String, String)>, String> {
    let mut budget = crate::budget::Budget::new(crate::Limits::default());
    let mut written = |value: &Value| match value.to_text() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => {
            let json = crate::formats::json::encode(&mut budget, value)
                .map_err(|_| "must hold plain data of a modest size")?;
            Ok::<_, String>(json.replace("${", "$${").replace("%{", "%%{"))
        }
    };
    value
        .to_map()?
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| Ok((name.to_string(), written(value)?)))
        .collect()
}
