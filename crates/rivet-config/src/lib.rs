//! Configuration files: literal-only HCL read into serde types, and the permission rules for
//! those files and for the keys and certificates that they name.
//!
//! | In the file | In the type |
//! | --- | --- |
//! | `key = value` | A field. `null` is a key left out, and an unknown key is always an error. |
//! | `tls { … }` | A struct, or an `Option` of one |
//! | The same block several times | `Vec<T>` |
//! | `allow "name" { … }` | `Vec<`[`Labelled<T>`]`>` |
//! | A block whose `type = "…"` decides its other keys | A plain enum, with a variant for each type |
//! | A path | [`FilePath`] |
//! | A value that a later check may blame | [`Located<T>`] |
//!
//! Serde's `tag`, `untagged` and `flatten` buffer their input, which loses positions: avoid them.

mod de;
mod error;
mod file_path;
mod located;
pub mod permissions;
mod tree;

use std::path::Path;

use serde::de::DeserializeOwned;

pub use error::Error;
pub use file_path::FilePath;
pub use located::{Labelled, Located};

/// Reads the configuration file at `path`, which must meet the permission rules.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    parse(path, &FilePath::from(path.to_owned()).read_protected_text()?)
}

/// Reads `text` as if it were the file at `path`, which is not touched.
pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Error> {
    let file = located::File::new(path, text)?;
    let root = tree::parse(&file)?;
    de::deserialize(&file, &root)
}
