//! Stories told with the real binaries.

mod full;
mod harness;
