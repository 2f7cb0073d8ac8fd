//! Stories that need root or installed programs, which `cargo xtask test --full` runs.

mod system;
