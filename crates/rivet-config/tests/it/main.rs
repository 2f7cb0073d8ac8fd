//! The configuration reader, through its public API.

mod files;
mod syntax;
