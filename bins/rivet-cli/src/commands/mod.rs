//! A module for each command, with its `Args` and its `run`.

pub(crate) mod apply;
pub(crate) mod facts;
pub(crate) mod hold;
pub(crate) mod release;
pub(crate) mod run;
