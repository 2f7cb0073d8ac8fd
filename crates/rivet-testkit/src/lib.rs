//! Working fakes that Rivet's tests share. Everything here stays on loopback and in temporary
//! folders, and panics when it cannot do its job, since only tests call it.

mod attestation;
mod aws;
mod azure;
mod binary;
mod ca;
mod caps;
mod clock;
mod folder;
mod gcp;
mod gcs;
mod github;
mod issuer;
mod loopback;
mod manual;
mod minio;
mod node_store;
mod postgres;
mod throwaway;

pub use attestation::{Applicant, manifest, run_tool};
pub use aws::AwsRegion;
pub use azure::AzureVm;
pub use binary::binary;
pub use ca::{CertificateBuilder, TestCa, TestCertificate};
pub use caps::Caps;
pub use clock::{DAY, HOUR, MINUTE, TestClock};
pub use folder::TestFolder;
pub use gcp::{GcpInstance, GcpMetadataServer};
pub use gcs::GcsServer;
pub use github::GithubJob;
pub use issuer::{TestIssuer, TokenBuilder};
pub use loopback::{LoopbackServer, Request, Response, respond};
pub use manual::documented_commands;
pub use minio::Minio;
pub use node_store::MemoryNodeStore;
pub use postgres::Postgres;
pub use throwaway::{HostRun, Throwaway};
