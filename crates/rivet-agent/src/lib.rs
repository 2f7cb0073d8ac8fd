//! One run on a host: gather facts, get a catalog, verify its assets, apply it and report.

pub mod facts;
