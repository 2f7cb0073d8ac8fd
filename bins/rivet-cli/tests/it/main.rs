//! Stories told with the real binaries.

mod agent_config;
mod apply;
mod attestation;
mod authoring;
mod bad_service;
mod delivery;
mod facts;
mod faults;
mod fleet;
mod full;
mod harness;
mod identity;
mod interruption;
mod limits;
mod plugins;
mod release;
mod secrets;
mod server_mode;
mod tokens;
