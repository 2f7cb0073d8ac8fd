//! Paths as text. Nothing here looks at a file.

use super::{
    Function,
    arguments::{Arguments, built, copied},
    function,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "basename(path)",
        "The path's last segment.",
        r#"basename("/etc/nginx/nginx.conf")"#,
        |budget, args| {
            let path = args.text(0)?;
            let nothing = if path.is_empty() { "." } else { "/" };
            copied(budget, path.rsplit('/').find(|segment| !segment.is_empty()).unwrap_or(nothing))
        },
    ),
    function(
        "dirname(path)",
        "All but the path's last segment.",
        r#"dirname("/etc/nginx/nginx.conf")"#,
        |budget, args| {
            let path = args.text(0)?;
            built(budget, path.len() + 1, || {
                clean(&path[..path.rfind('/').map_or(0, |slash| slash + 1)])
            })
        },
    ),
];

/// The shortest spelling of `path`, as Go's `path.Clean` gives it.
fn clean(path: &str) -> String {
    let rooted = path.starts_with('/');
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." if rooted || segments.last().is_some_and(|&last| last != "..") => {
                _ = segments.pop()
            }
            _ => segments.push(segment),
        }
    }
    match segments.join("/") {
        joined if rooted => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}
