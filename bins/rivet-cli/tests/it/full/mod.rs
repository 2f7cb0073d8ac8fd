//! Stories that need root or installed programs, which `cargo xtask test --full` runs.

mod agent_files;
mod server_files;
mod system;
