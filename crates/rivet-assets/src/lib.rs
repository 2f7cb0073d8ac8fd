//! Releases and their assets, in a folder, on S3 or on Google Cloud Storage.
//!
//! A [`Snapshot`] of a site is published through [`Releases`], and comes back as a [`Release`]
//! that the compiler can read. A [`Pointer`] says which release an environment uses. Hosts fetch
//! assets with a [`Downloader`]. Under all of them lies one contract, [`Store`].
//!
//! Whatever is read from a store is checked against its digest. The cargo features `s3` and `gcs`
//! add the two clouds.

mod config;
mod download;
mod error;
mod layout;
mod manifest;
mod pointer;
mod release;
mod releases;
mod retry;
mod snapshot;
pub mod store;

pub use config::{BucketPath, Credentials, Endpoint, SourceConfig, StoreUri};
pub use download::Downloader;
pub use error::{Error, ErrorKind, Result};
pub use pointer::{Audience, Canary, Deployment, NodeGlobs, Pointer};
pub use release::Release;
pub use releases::{
    Moved, PruneOptions, Pruned, PublishOptions, Published, Releases, StoredRelease, Watcher,
};
pub use snapshot::Snapshot;
pub use store::{Body, Store, UrlSigner};
