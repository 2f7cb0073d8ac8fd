//! Observes a host, compares it with a catalog and applies the difference.
//!
//! [`run`] is the whole of it. Its caller provides the assets, a [`Journal`] for owed refreshes and
//! a sink for progress, and gets a [`Report`].
//!
//! Inside, `engine` decides what runs, and holds the one implementation of dry runs, filters,
//! refreshes and redaction. Each module of `types` observes, compares and applies one resource
//! type, and reaches the machine only through `host` and `command`. The types that come down to
//! files, directories and links share the steps of `plan`.

mod command;
mod context;
mod engine;
mod failure;
mod host;
mod plan;
mod report;
mod resource;
mod text;
mod types;

pub use command::capture;
pub use context::{Assets, Context, Event, Events, Journal, Options, RunMode};
pub use engine::{Refusal, run};
pub use report::{Difference, ErrorReport, Outcome, Report, Status, Summary};
