//! The compiler, through its public API.

mod edges;
mod files;
mod merging;
mod modules;
mod reads;
mod sensitive;
mod support;
