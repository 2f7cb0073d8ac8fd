//! Makes bytes from a host fit for a terminal and a report.

use std::borrow::Cow;
use std::time::Duration;

use similar::TextDiff;

/// The largest file that gets a diff.
pub(crate) const MAX_DIFFED_BYTES: u64 = 1 << 20;

/// A longer diff is cut, and says so.
const MAX_DIFF_LINES: usize = 2000;

/// After this long, the diff is still right but may not be the shortest.
const DIFF_PATIENCE: Duration = Duration::from_millis(200);

/// The hunks of a unified diff, unless either side is not text.
pub(crate) fn unified_diff(old: &[u8], new: &[u8]) -> Option<String> {
    let (old, new) = (as_text(old)?, as_text(new)?);
    // Escaped first, so that a change of line ends shows, and a lone CR is no line end.
    let (old, new) = (printable(old), printable(new));
    let lines = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&*old, &*new);
    let mut diff = lines.unified_diff().to_string();
    if let Some((end, _)) = diff.match_indices('\n').nth(MAX_DIFF_LINES)
        && end + 1 < diff.len()
    {
        let more = diff[end + 1..].lines().count();
        diff.replace_range(end + 1.., &format!("\\ {more} more lines\n"));
    }
    (!diff.is_empty()).then_some(diff)
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

/// `text` with every character escaped that could move a cursor or reorder a line, but for tabs
/// and newlines.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_unsafe(c) && c != '\n' && c != '\t')
}

/// As [`printable`], for text that must stay on one line.
pub(crate) fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, is_unsafe)
}

fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if needs_escape(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}
