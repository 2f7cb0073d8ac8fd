//! The agent's parts, through its public API. Whole runs are tested with the `rivet` binary.

mod facts;
mod journal;
mod schedule;
