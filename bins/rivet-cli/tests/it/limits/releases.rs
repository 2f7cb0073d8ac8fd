//! What `publish` takes as one release.

use std::fs;
use std::os::unix::fs::symlink;

use super::{MIB, capped, grow};
use crate::harness::{Host, Ran};

fn publish(host: &Host) -> Ran {
    let store = host.folder("store");
    let options = format!("--store 'file://{}' --environment production --json", store.display());
    capped(host, &format!("release publish site {options}"))
}

#[test]
fn the_files_that_the_service_keeps_in_memory() {
    // Beside `main.hcl`, which is one byte.
    for files in [256, 4096] {
        let host = Host::with_site("\n");
        for path in (0..files).map(|n| format!("site/{n}")) {
            host.write(&path, "");
            grow(&host, &path, 4 * MIB as u64);
        }
        publish(&host).fails_with("come to more than 1024 MiB");
        assert!(host.files("store").is_empty());
    }
}

#[test]
fn a_manifest() {
    // Long paths fill it with few files. Each link to their folder adds about 1 MB.
    let host = Host::with_site("");
    let deep = format!("{}/", "d".repeat(250)).repeat(14);
    for n in 0..275 {
        host.write(format!("site/files/{deep}{n:03}"), "");
    }
    let link = |n: usize| symlink("files", host.join(format!("site/{n:05}"))).unwrap();
    (1..67).for_each(link);
    let release =
        publish(&host).succeeds().json()["release"].as_str().unwrap().replace("sha256:", "");
    let bytes = fs::metadata(host.join(format!("store/releases/{release}.json"))).unwrap().len();
    assert!(bytes > 63 * MIB as u64, "{bytes}");
    for links in [67..68, 68..200] {
        links.for_each(link);
        publish(&host).fails_with("files are too many for one release");
    }
}
