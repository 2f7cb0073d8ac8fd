//! Rivet's compiler.

mod budget;
mod functions;
mod value;

pub use budget::Limits;
pub use value::Value;
