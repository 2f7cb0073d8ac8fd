//! One run on a host: gather facts, get a catalog, verify its assets, apply it and report.
//!
//! A [`Run`] takes its catalog from one [`CatalogSource`]: [`Config::online`], [`Config::offline`]
//! or a [`LocalSite`]. Nothing on the host changes until that source has returned the whole
//! catalog and every asset, verified. Only a source that needs the network starts an async
//! runtime.

mod assets;
mod attestation;
mod config;
mod credential;
mod error;
pub mod facts;
mod observer;
mod report;
mod reporting;
mod retry;
mod run;
mod schedule;
mod service;
mod source;
pub mod state;

pub use config::{Config, DEFAULT_CONFIG_FILE};
pub use error::Error;
pub use observer::{Notice, Observer};
pub use report::{Origin, Provenance, RunReport};
pub use run::{Run, Session};
pub use schedule::Schedule;
pub use service::Refusal;
pub use source::{CatalogSource, LocalSite, Obtained, SiteInputs};
