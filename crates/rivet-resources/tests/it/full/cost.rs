//! What a run costs, counted in system calls and memory rather than time.

use std::collections::BTreeMap;

use rivet_catalog::Digest;
use serde_json::{Value, json};

use super::{again_under, is_again, on_host, on_tree};
use crate::machine::{Machine, resource};

const APPS: usize = 100;

/// Ten resources an app, as in the benchmark.
fn fleet(source: &Value) -> Vec<Value> {
    let mut resources = Vec::new();
    for app in 0..APPS {
        let (home, parent) = (format!("@/app{app}"), resources.len());
        resources.push(resource!(format!("directory.a{app}"), {"path": home, "mode": "0755"}));
        for part in 0..7 {
            let attributes =
                json!({"path": format!("{home}/{part}"), "mode": "0644", "content": "x"});
            resources.push(resource!(format!("file.a{app}p{part}"), attributes, after = [parent]));
        }
        let (asset, link) = (format!("{home}/static"), format!("{home}/current"));
        resources.push(
            resource!(format!("file.a{app}"), {"path": asset, "source": source}, after = [parent]),
        );
        resources.push(
            resource!(format!("link.a{app}"), {"path": link, "target": "0"}, after = [parent]),
        );
    }
    resources
}

/// How often the test's second run makes each system call.
fn trace(machine: &Machine) -> BTreeMap<String, usize> {
    again_under(machine, &["strace", "-f", "-c", "-U", "name,calls", "-o", "/tmp/trace"]);
    let count = |line: &str| {
        let (name, calls) = line.split_once(' ')?;
        Some((name.to_owned(), calls.trim().parse().ok()?))
    };
    std::fs::read_to_string("/tmp/trace").unwrap().lines().filter_map(count).collect()
}

#[test]
#[ignore = "needs root"]
fn a_first_run_flushes_once_and_a_quiet_one_only_reads() {
    on_tree("tools", |machine| {
        let source = json!({"file": {"digest": Digest::of("static"), "size": 6}});
        if is_again() {
            return assert!(machine.apply(&fleet(&source)).succeeded());
        }
        machine.asset("static");
        let first = trace(&machine);
        assert_eq!((first.get("syncfs"), first.get("fsync")), (Some(&1), None), "{first:?}");
        let quiet = trace(&machine);
        // Reading every object once takes 37 calls an app. A debug build adds an `fcntl` to each
        // close, and the test's own start and allocator make the rest.
        let own = ["fcntl", "mprotect", "brk"].map(|name| quiet.get(name).unwrap_or(&0));
        assert!(quiet["total"] - own.into_iter().sum::<usize>() < 37 * APPS + 300, "{quiet:?}");
        assert_eq!((quiet["execve"], quiet.get("syncfs"), quiet.get("renameat")), (1, None, None));
    });
}

#[test]
#[ignore = "needs root"]
fn large_files_and_archives_stream_in_little_memory() {
    on_host(|machine| {
        let source = |name: &str| {
            let file = std::fs::File::open(machine.path(name)).unwrap();
            let (digest, size) = Digest::of_reader(file).unwrap();
            std::fs::rename(machine.path(name), machine.asset_path(&digest)).unwrap();
            json!({"file": {"digest": digest, "size": size}})
        };
        machine.sh("truncate -s 100M large; tar cf large.tar large");
        let resources = [
            resource!("file.it", {"path": "@/f", "source": (source("large"))}),
            resource!("archive.it", {"path": "@/x", "source": (source("large.tar"))}),
        ];
        assert_eq!(machine.apply(&resources).summary.changed, 2);
        assert_eq!(machine.apply(&resources).summary.unchanged, 2);
        let peak =
            machine.sh(&format!("awk '/VmHWM/ {{print $2}}' /proc/{}/status", std::process::id()));
        assert!(peak.parse::<u32>().unwrap() < 30_000, "{peak} KiB");
    });
}
