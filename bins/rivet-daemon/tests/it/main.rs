//! The service through its real binary, over real TLS.

mod assets;
mod authentication;
mod backup;
mod buckets;
mod cache;
mod canary;
mod commands;
mod compile;
mod harness;
mod lifecycle;
mod limits;
mod monitoring;
mod releases;
mod reports;
mod secrets;
