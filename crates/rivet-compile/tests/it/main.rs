//! The compiler, through its public API.

mod conformance;
mod diagnostics;
mod documentation;
mod edges;
mod files;
mod functions;
mod layout;
mod limits;
mod merging;
mod modules;
mod origins;
mod reads;
mod sensitive;
mod site_tests;
mod support;
mod trusted;
