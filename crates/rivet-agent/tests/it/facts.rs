//! Built-in facts on hosts of unusual shapes.

use std::fs;

use rivet_agent::facts;
use serde_json::{Value, json};

/// The facts of a host that has only these files.
fn facts_of(files: &[(&str, &str)]) -> Value {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    Value::Object(facts::built_in(root.path()))
}

#[test]
fn distributions_fall_into_families() {
    let rocky =
        "NAME=\"Rocky Linux\"\r\nID=\"rocky\"\r\nID_LIKE=\"rhel centos\"\r\nVERSION_ID='9.4'\r\n";
    assert_eq!(
        facts_of(&[("etc/os-release", rocky)])["os"],
        json!({"id": "rocky", "family": "redhat", "name": "Rocky Linux", "version": "9.4", "major": 9})
    );
    for (release, family) in [
        ("ID=ubuntu\nID_LIKE=debian", "debian"),
        ("ID=amzn\nID_LIKE=fedora", "redhat"),
        ("ID=opensuse-leap\nID_LIKE=\"suse opensuse\"", "suse"),
        ("ID=nixos", "nixos"),
    ] {
        assert_eq!(facts_of(&[("etc/os-release", release)])["os"]["family"], family);
    }
}

#[test]
fn t1_a_release_without_a_version_leaves_the_version_out() {
    let testing = "NAME=\"Debian GNU/Linux\"\nID=debian\nVERSION_CODENAME=forky\n";
    let want = json!({"id": "debian", "family": "debian", "name": "Debian GNU/Linux", "codename": "forky"});
    for path in ["etc/os-release", "usr/lib/os-release"] {
        for version in ["", "VERSION_ID=\"\"\n", "VERSION_ID=forky\n"] {
            assert_eq!(facts_of(&[(path, &format!("{testing}{version}"))])["os"], want);
        }
    }
}

#[test]
fn t1_os_release_in_etc_is_not_mixed_with_the_vendors() {
    let facts = facts_of(&[("etc/os-release", "ID=a"), ("usr/lib/os-release", "VERSION_ID=1")]);
    assert_eq!(facts["os"], json!({"id": "a", "family": "a"}));
}

#[test]
fn t2_a_host_with_nothing_to_read_still_has_facts() {
    let facts = facts_of(&[]);
    for unknown in ["os", "init", "cpu", "memory", "mounts", "target", "virtualization"] {
        assert_eq!(facts.get(unknown), None, "{unknown}");
    }
    assert_eq!(facts["kernel"]["name"], "Linux");
}

#[test]
fn t2_container_limits_are_told_apart_from_host_totals() {
    let host =
        [("sys/devices/system/cpu/online", "0-5,8-9\n"), ("proc/meminfo", "MemTotal:  16 kB\n")];
    let with = |cgroup: &[(&str, &str)]| facts_of(&[&host[..], cgroup].concat());
    let version_2 = with(&[
        ("sys/fs/cgroup/cpu.max", "150000 100000\n"),
        ("sys/fs/cgroup/memory.max", "4096\n"),
    ]);
    let version_1 = with(&[
        ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n"),
        ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
        ("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n"),
    ]);
    for facts in [version_1, version_2] {
        assert_eq!(facts["cpu"], json!({"count": 8, "limit": 1.5}));
        assert_eq!(facts["memory"], json!({"total_bytes": 16384, "limit_bytes": 4096}));
    }
    let unlimited = with(&[
        ("sys/fs/cgroup/cpu.max", "max 100000\n"),
        ("sys/fs/cgroup/cpuset.cpus.effective", "0-5,8-9\n"),
        ("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"),
    ]);
    assert_eq!(unlimited["cpu"], json!({"count": 8}));
    assert_eq!(unlimited["memory"], json!({"total_bytes": 16384}));
}

#[test]
fn t2_mounts_come_from_the_table_alone() {
    let table = "proc /proc proc rw 0 0\ndead:/export /mnt/gone\\040away nfs4 rw,hard 0 0\n";
    assert_eq!(
        facts_of(&[("proc/self/mounts", table)])["mounts"],
        json!({"/mnt/gone away": {"device": "dead:/export", "fstype": "nfs4", "options": ["rw", "hard"]}})
    );
}

#[test]
fn t3_an_unset_machine_id_gives_no_target_identity() {
    for id in ["", "\n", "uninitialized\n", "00000000000000000000000000000000\n", "abcd\n"] {
        assert_eq!(facts_of(&[("etc/machine-id", id)]).get("target"), None, "{id:?}");
    }
}

#[test]
fn t3_the_machine_id_never_leaves_the_host() {
    let id = "0123456789abcdef0123456789abcdef";
    let facts = facts_of(&[("etc/machine-id", &format!("{id}\n"))]);
    // Allow rules hold this value, so it must never change.
    assert_eq!(
        facts["target"]["identity"],
        "sha256:65b5bc4c7152c23a99fb3e40ce8bb9d84548d832d0aeb97ddc75387b7a9d89bb"
    );
    assert!(!facts.to_string().contains(id));
}

#[test]
fn the_innermost_virtualization_is_named() {
    let kvm = ("sys/class/dmi/id/sys_vendor", "QEMU\n");
    assert_eq!(facts_of(&[kvm])["virtualization"], "qemu");
    assert_eq!(facts_of(&[kvm, (".dockerenv", "")])["virtualization"], "docker");
    assert_eq!(facts_of(&[("proc/cpuinfo", "flags\t: fpu vme\n")])["virtualization"], "none");
}
