//! The readers of data formats, and what each was measured to cost.

use std::sync::Arc;

use rivet_diagnostic::{Diagnostic, Source};

use crate::{
    budget::{Budget, Limit},
    formats::{csv, json, toml, yaml},
    value::Value,
};

/// How one format is read.
pub(super) struct Reader {
    pub(super) format: &'static str,
    pub(super) decode: fn(&Arc<Source>) -> Result<Value, Diagnostic>,
    setup_steps: u64,
    /// The most elements that a text has, and how many of them may be lists or maps.
    elements: fn(&str) -> (u64, u64),
    /// The most that it holds while it reads a text, valid or not, besides the value.
    scratch_bytes: fn(&str) -> u64,
}

pub(super) const CSV: Reader = Reader {
    format: "CSV",
    decode: csv::decode,
    setup_steps: 500,
    elements: |text| any_kind(count(text, b",\n\r")),
    scratch_bytes: |_| 0,
};

pub(super) const JSON: Reader = Reader {
    format: "JSON",
    decode: json::decode_keeping_last,
    setup_steps: 150,
    elements: |text| (count(text, b",:[{"), count(text, b"[{")),
    // It builds a tree of its own first, in which each object is a B-tree.
    scratch_bytes: |text| {
        128 * count(text, b",[") + 64 * count(text, b":") + 640 * count(text, b"{")
    },
};

pub(super) const TOML: Reader = Reader {
    format: "TOML",
    decode: toml::decode,
    setup_steps: 150,
    elements: |text| any_kind(count(text, b",=.[{")),
    // It lists every token first, and each table is a B-tree.
    scratch_bytes: |text| {
        let signs = text.bytes().filter(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
        128 * signs.count() as u64 + 1024 * count(text, b".[{")
    },
};

pub(super) const YAML: Reader = Reader {
    format: "YAML",
    decode: yaml::decode,
    setup_steps: 150,
    elements: |text| any_kind(count(text, b",:?[{") + dashes(text)),
    // Within brackets, which may turn out to be a key, it holds every token.
    scratch_bytes: |text| {
        let held = text.find(['[', '{']).map_or("", |at| &text[at..]);
        288 * (count(held, b",:?[]{}&*!#") + dashes(held))
    },
};

impl Reader {
    /// Charges for reading `text`.
    pub(super) fn charge(&self, budget: &mut Budget, text: &str) -> Result<(), Limit> {
        budget.steps(self.setup_steps + text.len() as u64 / 4)?;
        let (elements, collections) = (self.elements)(text);
        budget.steps(5 * elements)?;
        budget.bytes(
            collections * (Budget::ELEMENT_BYTES + Budget::COLLECTION_HEADER_BYTES)
                + (elements - collections) * (Budget::ELEMENT_BYTES + Budget::TEXT_HEADER_BYTES)
                + 2 * text.len() as u64,
        )?;
        budget.scratch((self.scratch_bytes)(text))
    }
}

fn count(text: &str, bytes: &[u8]) -> u64 {
    text.bytes().filter(|byte| bytes.contains(byte)).count() as u64
}

/// For a format in which any separator may open a collection.
fn any_kind(elements: u64) -> (u64, u64) {
    (elements, elements)
}

/// The dashes that may start an entry of YAML, unlike those in a name or a date.
fn dashes(text: &str) -> u64 {
    text.as_bytes().windows(2).filter(|pair| pair[0] == b'-' && pair[1] <= b' ').count() as u64
}
