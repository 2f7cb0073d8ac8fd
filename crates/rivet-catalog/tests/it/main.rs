//! The catalog, the schemas and the file trees.

mod catalog;
mod schema;
mod secrets;
mod tree;
