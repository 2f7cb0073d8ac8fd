//! The manual's own commands, so that tests run what readers are told to.

use std::fs;
use std::path::Path;

/// The `sh` blocks of `docs/PAGE` between this heading and the next, as one script.
///
/// # Panics
/// If there are none.
pub fn documented_commands(page: &str, heading: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(page);
    let text = fs::read_to_string(path).expect("the page exists");
    let (mut script, mut wanted) = (String::new(), false);
    // Prose and fenced blocks alternate.
    for (index, part) in text.split("\n```").enumerate() {
        if index % 2 == 0 {
            if let Some(last) = part.lines().rfind(|line| line.starts_with('#')) {
                wanted = last.trim_start_matches('#').trim() == heading;
            }
        } else if let Some(commands) = part.strip_prefix("sh\n").filter(|_| wanted) {
            script.extend([commands, "\n"]);
        }
    }
    assert!(!script.is_empty(), "{page} has no commands under {heading:?}");
    script
}
