//! What the compiler hands to a host, and the seams between the compiler and its surroundings.
//!
//! A [`Catalog`] is an ordered list of [`Resource`]s. Each resource type is declared once, in [`spec`]; the compiler's
//! validation, the host's typed view and the reference page all come from that declaration.

mod asset;
mod catalog;
mod data;
mod digest;
mod environment;
mod extensions;
pub mod plugin;
mod quote;
mod resource;
pub mod schema;
mod secrets;
mod tree;
mod wire;

pub use asset::{Asset, Blob, FolderEntry};
pub use catalog::{Catalog, CatalogError, Link, Output};
pub use data::Data;
pub use digest::{Digest, Hasher, InvalidDigest};
pub use environment::{Environment, InvalidEnvironment};
pub use extensions::{Extensions, NoExtensions};
pub use resource::{Attributes, Resource};
pub use schema::types as spec;
pub use schema::types::Spec;
pub use secrets::Secrets;
pub use tree::{FolderTree, MAX_SOURCE_BYTES, MemoryTree, SourceTree, TreeError, is_source_only};
