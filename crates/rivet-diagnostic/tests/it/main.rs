//! Tests of `rivet-diagnostic` through its public API.

mod rendering;
mod syntax;
