//! One module for each command.

pub(crate) mod check;
pub(crate) mod init;
pub(crate) mod manuals;
pub(crate) mod serve;
