//! What a host says of itself.
//!
//! Built-in facts come from `/proc`, `/sys`, `/etc` and system calls. Nothing here starts a
//! process, asks a name service or touches a mounted file system, so a dead DNS or NFS server
//! cannot hold up a run. What is unknown is left out.

mod custom;
mod hardware;
mod host;
mod mounts;
mod network;
mod os;
mod root;
mod virtualization;

use std::path::Path;
use std::sync::atomic::AtomicBool;

use serde_json::{Map, Value, json};

pub use self::custom::FactsError;
use self::root::Root;

/// A host's facts, by top-level name.
pub type Facts = Map<String, Value>;

/// Where custom facts are unless the operator says otherwise.
pub const DEFAULT_FACTS_DIR: &str = "/etc/rivet/facts.d";

/// The top-level names of the built-in facts. They are reserved even where a host lacks one.
const BUILT_IN: [&str; 13] = [
    "arch",
    "cpu",
    "host",
    "init",
    "kernel",
    "memory",
    "mounts",
    "network",
    "os",
    "rivet",
    "target",
    "user",
    "virtualization",
];

/// Gathers this host's built-in facts and the custom ones in `facts_dir`.
///
/// A folder that was named must exist; [`DEFAULT_FACTS_DIR`] need not.
pub fn gather(facts_dir: Option<&Path>) -> Result<Facts, FactsError> {
    gather_until(facts_dir, &AtomicBool::new(false))
}

/// As [`gather`], ending an executable fact early once `stop` is set.
pub(crate) fn gather_until(
    facts_dir: Option<&Path>,
    stop: &AtomicBool,
) -> Result<Facts, FactsError> {
    let mut facts = built_in(Path::new("/"));
    facts.extend(custom::gather(facts_dir.unwrap_or(Path::new(DEFAULT_FACTS_DIR)), stop)?);
    facts.sort_keys();
    Ok(facts)
}

/// Reads a JSON file that stands for all of a host's facts.
pub fn from_file(path: &Path) -> Result<Facts, FactsError> {
    custom::read_whole(path)
}

/// The built-in facts, with `/proc`, `/sys` and `/etc` looked up under `root`.
pub fn built_in(root: &Path) -> Facts {
    let root = Root::new(root);
    let uname = rustix::system::uname();
    let facts = json!({
        "arch": uname.machine().to_string_lossy(),
        "cpu": hardware::cpu(&root),
        "host": host::names(&root, &uname.nodename().to_string_lossy()),
        "init": os::init(&root),
        "kernel": {
            "name": uname.sysname().to_string_lossy(),
            "release": uname.release().to_string_lossy(),
        },
        "memory": hardware::memory(&root),
        "mounts": mounts::mounts(&root),
        "network": network::network(&root),
        "os": os::release(&root),
        "rivet": { "version": env!("CARGO_PKG_VERSION") },
        "target": { "identity": host::target_identity(&root) },
        "user": host::user(&root),
        "virtualization": virtualization::detect(&root),
    });
    match known(facts) {
        Some(Value::Object(facts)) => facts,
        _ => unreachable!("`rivet.version` is always known"),
    }
}

/// Drops nulls, and the groups that hold nothing else.
fn known(value: Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Object(map) => {
            let map: Facts =
                map.into_iter().filter_map(|(key, value)| Some((key, known(value)?))).collect();
            (!map.is_empty()).then_some(Value::Object(map))
        }
        other => Some(other),
    }
}
