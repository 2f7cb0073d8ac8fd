//! May this identity use this environment, and which secrets may its catalog read?
//!
//! An [`Authorizer`] is built from the server's `allow` blocks. It denies whatever no rule admits,
//! and is the only maker of a [`Permit`].

mod authorizer;
mod index;
mod permit;
mod principals;
mod rule;
mod secrets;

pub use authorizer::{Authorizer, Denial};
pub use permit::Permit;
pub use rule::AllowRule;
