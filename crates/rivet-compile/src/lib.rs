//! Rivet's compiler.

mod budget;
mod fmt;
mod formats;
mod functions;
mod value;

pub use budget::Limits;
pub use fmt::format_source;
pub use formats::{decode_data_file, json::decode as decode_json, yaml::decode as decode_yaml};
pub use value::Value;
