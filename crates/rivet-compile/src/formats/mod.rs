//! JSON, YAML, TOML, CSV and INI, to and from values.
//!
//! A decoder takes a [`Source`], so that its errors have a place, and an encoder takes the budget.

pub(crate) mod csv;
pub(crate) mod ini;
pub(crate) mod json;
mod output;
pub(crate) mod toml;
pub(crate) mod yaml;

use std::{ops::Range, sync::Arc};

pub(crate) use output::Output;
use rivet_diagnostic::{Diagnostic, Source};

use crate::{budget::Limit, value::Value};

/// Reads a data file: JSON if its name ends in `.json`, and otherwise YAML 1.2. A repeated key is an error, and a YAML
/// file that holds nothing is null.
pub fn decode_data_file(source: &Arc<Source>) -> Result<Value, Diagnostic> {
    if source.name().ends_with(".json") { json::decode(source) } else { yaml::decode(source) }
}

/// Why a value could not be written.
pub(crate) enum EncodeError {
    /// The format cannot hold it. The text continues "this value…".
    Unfit(String),
    Limit(Limit),
}

impl From<Limit> for EncodeError {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

fn cannot_hold(format: &str, value: &Value) -> EncodeError {
    EncodeError::Unfit(format!("holds {}, which {format} cannot", value.describe()))
}

fn invalid(source: &Arc<Source>, range: Range<usize>, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("invalid-data", message).at(source.span(range))
}
