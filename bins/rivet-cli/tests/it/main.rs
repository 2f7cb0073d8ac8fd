//! Stories told with the real binaries.

mod harness;
