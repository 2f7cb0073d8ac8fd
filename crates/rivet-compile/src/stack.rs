//! Room on the call stack. Nesting is bounded by limits of its own; this lets those be reached on any thread.

/// Enough to parse, lower or evaluate one expression at the parser's nesting limit. Unoptimized frames are large.
const EXPRESSION: usize = if cfg!(debug_assertions) { 12 << 20 } else { 1 << 20 };

/// Runs `work` with room for one more expression.
#[inline]
pub(crate) fn with_room<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(EXPRESSION, 4 * EXPRESSION, work)
}
