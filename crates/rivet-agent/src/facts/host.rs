//! The host's names, its hashed machine id and the user who runs Rivet.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Root;

/// Keys the hash for Rivet, as machine-id(5) asks, so that it matches no other program's.
const TARGET_IDENTITY_KEY: &[u8] = b"rivet target identity v1\0";

/// The short name, and the full one if the kernel or `/etc/hosts` knows it. DNS is never asked.
pub(super) fn names(root: &Root<'_>, nodename: &str) -> Value {
    if nodename.is_empty() || nodename == "(none)" {
        return Value::Null;
    }
    let nodename = nodename.trim_end_matches('.');
    let (name, fqdn) = match nodename.split_once('.') {
        Some((name, _)) => (name, Some(nodename.to_owned())),
        None => (nodename, root.lines("etc/hosts").find_map(|line| qualify(nodename, &line))),
    };
    let domain = fqdn.as_deref().and_then(|fqdn| fqdn.split_once('.')).map(|(_, domain)| domain);
    json!({ "domain": domain, "fqdn": fqdn, "name": name })
}

/// The entry of a hosts(5) line that is `name` with a domain.
fn qualify(name: &str, line: &str) -> Option<String> {
    let entries = line.split('#').next()?.split_whitespace().skip(1);
    entries
        .map(|entry| entry.trim_end_matches('.'))
        .find(|entry| {
            entry.split_once('.').is_some_and(|(host, _)| host.eq_ignore_ascii_case(name))
        })
        .map(str::to_owned)
}

/// Absent unless the machine id is a real one: images ship it empty, zeroed or `uninitialized`,
/// and a hash of that would be one that hosts have in common.
pub(super) fn target_identity(root: &Root<'_>) -> Option<String> {
    let mut id = [0; 16];
    hex::decode_to_slice(root.value("etc/machine-id")?, &mut id).ok()?;
    let hash = Sha256::new().chain_update(TARGET_IDENTITY_KEY).chain_update(id).finalize();
    (id != [0; 16]).then(|| format!("sha256:{}", hex::encode(hash)))
}

/// The name is from `/etc/passwd` alone, since a directory service may be down.
pub(super) fn user(root: &Root<'_>) -> Value {
    let uid = rustix::process::geteuid().as_raw();
    let name = root.lines("etc/passwd").find_map(|line| {
        let mut fields = line.split(':');
        let name = fields.next()?;
        (fields.nth(1)?.parse() == Ok(uid)).then(|| name.to_owned())
    });
    json!({ "name": name, "uid": uid })
}
