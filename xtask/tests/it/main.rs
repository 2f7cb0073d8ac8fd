//! What the tasks make, put to use.

mod full;
