//! Rivet's compiler: a site of HCL and a host's facts to a catalog.
//!
//! It has no network, clock or async runtime, so it embeds anywhere. Load a site once and compile it for each host:
//!
//! ```
//! use std::sync::Arc;
//!
//! use rivet_compile::{Environment, Input, MemoryTree, Program, Value};
//!
//! let site = r#"
//!   file "motd" {
//!     path    = "/etc/motd"
//!     content = "Welcome to ${facts.host.name}\n"
//!   }
//! "#;
//! let program = Program::load(Arc::new(MemoryTree::from_iter([("main.hcl", site)])))?;
//! let facts = Value::from_json(br#"{"host": {"name": "web-01"}}"#)?;
//! let catalog = program.compile(&Input::new(&Environment::default(), &facts))?.catalog;
//! assert_eq!(&*catalog.resources()[0].address, "file.motd");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Inside, `lower` turns syntax into `ir` once, `eval` walks that for one host, and `link` orders what it declared.

mod budget;
mod eval;
mod explain;
mod fact_source;
mod fmt;
mod formats;
mod functions;
mod ir;
mod link;
mod lower;
mod program;
mod reads;
mod reference;
mod required;
mod site;
mod stack;
mod testing;
mod types;
mod value;

pub use budget::Limits;
pub use explain::{Effect, Explanation, Layer};
pub use fact_source::FactSource;
pub use fmt::format_source;
pub use formats::{decode_data_file, json::decode as decode_json, yaml::decode as decode_yaml};
pub use program::{Compiled, Input, Program};
pub use reads::Reads;
pub use reference::{FunctionReference, function_reference};
pub use rivet_catalog::{Catalog, Environment, Extensions, FolderTree, MemoryTree, SourceTree};
pub use rivet_diagnostic::{Diagnostic, Diagnostics, Source};
pub use testing::TestResult;
pub use value::{JsonFacts, Value};
