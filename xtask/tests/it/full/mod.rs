//! Suites that need root or installed programs.

mod packages;
