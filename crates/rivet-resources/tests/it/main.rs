//! Applies catalogs to temporary folders and, under `full`, to throwaway hosts.
//!
//! A test whose name starts with an id, such as `f1`, checks the case with that id in `docs/hosts.md`.

mod archive;
mod contract;
mod directory;
mod edit;
mod engine;
mod exec;
mod file;
mod full;
mod interruption;
mod link;
mod machine;
mod secrets;
