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
mod on_demand;
mod os;
mod root;
mod virtualization;

use std::path::Path;
use std::sync::atomic::AtomicBool;

use rivet_compile::FactSource;
use rustix::system::uname;
use serde_json::{Map, Value, json};

pub use self::custom::FactsError;
use self::on_demand::OnDemand;
use self::root::Root;

/// A host's facts, by top-level name.
pub type Facts = Map<String, Value>;

/// Where custom facts are unless the operator says otherwise.
pub const DEFAULT_FACTS_DIR: &str = "/etc/rivet/facts.d";

/// A top-level name, and how its fact is read.
type BuiltIn = (&'static str, fn(&Root<'_>) -> Value);

/// The built-in facts. Their names are reserved even where a host lacks one.
const BUILT_IN: [BuiltIn; 13] = [
    ("arch", |_| json!(uname().machine().to_string_lossy())),
    ("cpu", hardware::cpu),
    ("host", |root| host::names(root, &uname().nodename().to_string_lossy())),
    ("init", |root| json!(os::init(root))),
    ("kernel", |_| os::kernel()),
    ("memory", hardware::memory),
    ("mounts", |root| json!(mounts::mounts(root))),
    ("network", network::network),
    ("os", os::release),
    ("rivet", |_| json!({ "version": env!("CARGO_PKG_VERSION") })),
    ("target", |root| json!({ "identity": host::target_identity(root) })),
    ("user", host::user),
    ("virtualization", |root| json!(virtualization::detect(root))),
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
    facts.extend(custom_in(facts_dir, stop)?);
    facts.sort_keys();
    Ok(facts)
}

/// The facts for a compile here: those in the JSON `file`, or else this host's, of which the built-in ones are read
/// only if the site needs them. An executable fact ends early once `stop` is set.
pub fn for_compile(
    file: Option<&Path>,
    facts_dir: Option<&Path>,
    stop: &AtomicBool,
) -> Result<Box<dyn FactSource>, FactsError> {
    Ok(match file {
        Some(file) => Box::new(rivet_compile::Value::from(&custom::read_whole(file)?)),
        // A custom fact that fails must stop a run, whatever the site reads.
        None => Box::new(OnDemand::new(Path::new("/"), custom_in(facts_dir, stop)?)),
    })
}

/// The built-in facts, with `/proc`, `/sys` and `/etc` looked up under `root`.
pub fn built_in(root: &Path) -> Facts {
    BUILT_IN.iter().filter_map(|fact| read(fact, &Root::new(root))).collect()
}

fn read((name, read): &BuiltIn, root: &Root<'_>) -> Option<(String, Value)> {
    Some(((*name).to_owned(), known(read(root))?))
}

fn custom_in(facts_dir: Option<&Path>, stop: &AtomicBool) -> Result<Facts, FactsError> {
    custom::gather(facts_dir.unwrap_or(Path::new(DEFAULT_FACTS_DIR)), stop)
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
