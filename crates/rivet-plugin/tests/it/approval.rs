//! What the author of a plugin is told of a mistake.

use crate::{PLUGIN, inspect};

#[test]
fn a_refusal_names_the_cause_and_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        (PLUGIN.replace("/bin/sh", "/usr/bin/env sh").replace('\n', "\r\n"), "carriage return"),
        (PLUGIN.replace(r#""protocol": 1"#, r#""new": 1, "protocol": 2"#), "speaks protocol 2"),
        (PLUGIN.replace("1.0.0", "1.0"), r#""version": "1.0""#),
        (PLUGIN.replace(r#""late""#, "true"), r#""name": true"#),
    ];
    for (program, why) in cases {
        let message = inspect(folder.path(), &program).unwrap_err().message;
        assert!(message.contains(why), "{message}");
    }
}
