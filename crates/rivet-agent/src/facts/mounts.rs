//! Mounted file systems, from the kernel's table. None is touched, so a dead one cannot block.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Root;

/// Kernel interfaces, which hold no files of the operator's.
const PSEUDO: [&str; 20] = [
    "autofs",
    "binfmt_misc",
    "bpf",
    "cgroup",
    "cgroup2",
    "configfs",
    "debugfs",
    "devpts",
    "devtmpfs",
    "efivarfs",
    "fusectl",
    "hugetlbfs",
    "mqueue",
    "nsfs",
    "proc",
    "pstore",
    "securityfs",
    "selinuxfs",
    "sysfs",
    "tracefs",
];

/// Mounts that come and go with containers and logins; a busy host has thousands.
const TRANSIENT: [&str; 9] = [
    "/run/containerd/",
    "/run/credentials/",
    "/run/docker/",
    "/run/k3s/",
    "/run/user/",
    "/var/lib/containers/storage/overlay",
    "/var/lib/docker/containers/",
    "/var/lib/docker/overlay2/",
    "/var/lib/kubelet/pods/",
];

/// By mount point. Of two mounts on one point the later is the one that is seen.
pub(super) fn mounts(root: &Root<'_>) -> BTreeMap<String, Value> {
    root.lines("proc/self/mounts").filter_map(|line| entry(&line)).collect()
}

fn entry(line: &str) -> Option<(String, Value)> {
    let mut fields = line.split(' ');
    let (device, path) = (fields.next()?, fields.next()?);
    let (fstype, options) = (fields.next()?, fields.next()?);
    if PSEUDO.contains(&fstype) || TRANSIENT.iter().any(|prefix| path.starts_with(prefix)) {
        return None;
    }
    let options: Vec<_> = options.split(',').map(unescape).collect();
    let mount = json!({ "device": unescape(device), "fstype": fstype, "options": options });
    Some((unescape(path), mount))
}

/// Undoes the octal escapes of getmntent(3).
fn unescape(field: &str) -> String {
    if !field.contains('\\') {
        return field.to_owned();
    }
    [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\043", "#"), ("\\134", "\\")]
        .into_iter()
        .fold(field.to_owned(), |text, (escape, plain)| text.replace(escape, plain))
}
