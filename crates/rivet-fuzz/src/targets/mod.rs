//! The targets, a module for each.

mod answers;
mod aws;
mod catalog;
mod certificates;
mod compile;
mod config;
mod facts;
mod fmt;
mod manifests;
mod plugin;
mod tokens;

use crate::Entry;

/// Every target.
pub const NAMES: [&str; 11] = [
    "compile",
    "fmt",
    "config",
    "facts",
    "manifests",
    "tokens",
    "certificates",
    "aws",
    "catalog",
    "plugin",
    "answers",
];

pub(crate) fn entries(name: &str) -> Option<Vec<Entry>> {
    Some(match name {
        "compile" => compile::entries(),
        "fmt" => fmt::entries(),
        "config" => config::entries(),
        "facts" => facts::entries(),
        "manifests" => manifests::entries(),
        "tokens" => tokens::entries(),
        "certificates" => certificates::entries(),
        "aws" => aws::entries(),
        "catalog" => catalog::entries(),
        "plugin" => plugin::entries(),
        "answers" => answers::entries(),
        _ => return None,
    })
}
