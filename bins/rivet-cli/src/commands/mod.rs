//! A module for each command, with its `Args` and its `run`.

pub(crate) mod apply;
pub(crate) mod check;
pub(crate) mod compile;
pub(crate) mod eval;
pub(crate) mod explain;
pub(crate) mod facts;
pub(crate) mod fmt;
pub(crate) mod graph;
pub(crate) mod hold;
pub(crate) mod init;
pub(crate) mod manuals;
pub(crate) mod plugin;
pub(crate) mod release;
pub(crate) mod run;
pub(crate) mod test;
