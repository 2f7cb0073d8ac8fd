//! Source files, positions and the way Rivet reports mistakes in them.
//!
//! A mistake is data: a [`Diagnostic`] points at [`Span`]s of a [`Source`], and [`Diagnostics`]
//! gathers every mistake of one pass, to be rendered for a person or as JSON for an editor.
//!
//! ```
//! use rivet_diagnostic::{Diagnostic, Source};
//!
//! let source = Source::new("agent.hcl", "enviroment = \"test\"\n");
//! let problem = Diagnostic::error("unknown-setting", "no setting named `enviroment`")
//!     .at(source.span(0..10))
//!     .suggest("enviroment", ["environment", "state_dir"]);
//! assert!(problem.to_string().contains("agent.hcl:1:1"));
//! assert!(problem.to_string().contains("did you mean `environment`?"));
//! ```

mod collection;
mod diagnostic;
mod json;
mod near_miss;
mod render;
mod source;
pub mod syntax;

pub use collection::Diagnostics;
pub use diagnostic::{Code, Details, Diagnostic, Frame, Label, Severity};
pub use near_miss::closest;
pub use render::{Style, harmless, one_line, without_position};
pub use source::{Position, Source, Span};
pub use syntax::{parse_expression, parse_hcl, parse_hcl_in_parts, parse_template};
