//! Plugins' processes, with a plugin that needs only the shell.

mod approval;
mod secrets;

use std::fs;
use std::path::Path;

use rivet_catalog::plugin::Fault;
use rivet_plugin::{Entry, Limits};

/// Asked for a crash, it logs the request before that one, as if it had done so after answering.
const PLUGIN: &str = r#"#!/bin/sh
id=0
while read -r line; do
  id=$((id + 1))
  case $line in
    *describe*) echo '{"id": 1, "result": {"protocol": 1, "name": "late", "version": "1.0.0"}}' ;;
    *crash*) echo "crashed after $last" >&2; exit 1 ;;
    *) echo "{\"id\": $id, \"result\": null}" ;;
  esac
  last=$line
done
"#;

fn inspect(folder: &Path, program: &str) -> Result<Entry, Fault> {
    let path = folder.join("plugin");
    fs::write(&path, program).unwrap();
    Entry::inspect(path, Limits::default())
}
