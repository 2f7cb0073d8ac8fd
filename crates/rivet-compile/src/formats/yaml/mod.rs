//! YAML: read as 1.2 with merge keys, and written so that 1.1 and 1.2 read the same.

mod read;
mod scalar;
mod write;

pub(crate) use read::MOST_ALIASED_BYTES;
pub use read::decode;
pub(crate) use write::encode;
