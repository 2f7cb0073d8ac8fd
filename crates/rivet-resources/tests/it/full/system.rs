//! `cron`, `sysctl`, `mount` and unit files, with the real cron, kernel and systemd.

use serde_json::{Value, json};

use super::{install, on_host};
use crate::contract::lives;
use crate::machine::{resource, statuses};

#[test]
#[ignore = "needs root"]
fn cron_sysctl_and_mount_keep_the_contract() {
    on_host(|machine| {
        let tmpfs = |ensure, options| resource!("mount.it", {"path": "@/a b#c", "device": "tmpfs", "fstype": "tmpfs", "ensure": ensure, "options": options});
        let fstab = machine.sh("cat /etc/fstab");
        lives(
            &machine,
            &[
                resource!("cron.it", {"name": "job", "schedule": "@daily", "command": "true"}),
                resource!("cron.it", {"name": "job", "schedule": "0 1 * * *", "command": "true", "user": "1"}),
                resource!("cron.it", {"name": "job", "ensure": "absent"}),
                resource!("sysctl.it", {"name": "net.ipv4.ip_default_ttl", "value": "70"}),
                resource!("sysctl.it", {"name": "net.ipv4.ip_default_ttl", "ensure": "absent"}),
                tmpfs("present", "size=1m"),
                tmpfs("mounted", "size=1m"),
                tmpfs("mounted", "size=2m,ro"),
                tmpfs("absent", "size=2m"),
            ],
        );
        let left = "cat /etc/fstab; find /etc/cron.d /etc/sysctl.d -name job -o -name '*rivet*'";
        assert_eq!(machine.sh(left), fstab);
        machine.sh("test $(sysctl -n net.ipv4.ip_default_ttl) = 70; ! mountpoint -q 'a b#c'");
    });
}

#[test]
#[ignore = "needs root"]
fn c1_a_command_and_its_environment_reach_the_shell_as_written() {
    on_host(|machine| {
        let texts = ["date +%F 100%", r"a\b", r"a\\b \% \\% %", r#"it"s \"#];
        let env = json!({"PLAIN": "a b=c#d", "EMPTY": "", "PADDED": " x", "QUOTED": "\"q\" r"});
        let job = |(n, text)| {
            let command = format!(
                r#"printf '%s|' '{text}' "$PLAIN" "$EMPTY" "$PADDED" "$QUOTED" > @/t{n}; mv @/t{n} @/out{n}"#
            );
            resource!(format!("cron.j{n}"), {"name": format!("job-{n}"), "schedule": "@reboot", "command": command, "env": env})
        };
        machine.converge(&texts.iter().enumerate().map(job).collect::<Vec<_>>());
        assert!(std::fs::read_to_string("/etc/cron.d/job-0").unwrap().ends_with("out0\n"));
        // Its first start counts as a boot.
        install(&machine, "cron");
        for (n, text) in texts.iter().enumerate() {
            machine.sh(&format!("timeout 60 sh -c 'until test -e out{n}; do sleep 0.1; done'"));
            assert_eq!(machine.read(&format!("out{n}")), format!("{text}|a b=c#d|| x|\"q\" r|"));
        }
        for value in ["x ", "'q'"] {
            let altered = resource!("cron.it", {"name": "a", "schedule": "@daily", "command": "true", "env": {"A": value}});
            assert!(machine.refuse(altered).starts_with("cron would alter `A`"));
        }
        let dotted = resource!("cron.it", {"name": "a.b", "schedule": "@daily", "command": "true"});
        assert!(machine.catalog(&[dotted]).unwrap_err().contains("cron ignores"));
        let long =
            resource!("cron.it", {"name": "a", "schedule": "@daily", "command": ("x".repeat(999))});
        assert!(machine.refuse(long).contains("move it into a script"));
    });
}

#[test]
#[ignore = "needs root"]
fn d1_a_purge_keeps_the_files_of_cron_sysctl_and_repository() {
    on_host(|machine| {
        machine.sh("mkdir -p /etc/cron.d; touch /etc/cron.d/stray");
        machine.converge(&[
            resource!("cron.it", {"name": "job", "schedule": "@daily", "command": "true"}),
            resource!("repository.it", {"name": "extra", "url": "file:/srv/packages", "suites": ["./"]}),
            resource!("directory.apt", {"path": "/etc/apt/sources.list.d", "purge": true}),
            resource!("directory.cron", {"path": "/etc/cron.d", "purge": true}),
            resource!("directory.sysctl", {"path": "/etc/sysctl.d", "purge": true}),
            resource!("sysctl.it", {"name": "net/ipv4/ip_forward", "value": "1"}),
        ]);
        assert_eq!(
            machine.sh("ls /etc/apt/sources.list.d; ls /etc/cron.d; ls /etc/sysctl.d"),
            "extra.sources\njob\nzz-rivet-net+ipv4+ip_forward.conf"
        );
    });
}

#[test]
#[ignore = "needs root"]
fn y1_live_drift_is_set_and_a_refused_value_is_not_kept() {
    on_host(|machine| {
        let sysctl =
            |name: &str, value: &str| [resource!("sysctl.it", {"name": name, "value": value})];
        let name = "net.ipv4.tcp_rmem";
        machine.converge(&sysctl(name, "4096  0x20000 6000000"));
        machine.sh("sysctl -w net.ipv4.tcp_rmem='4096 8192 9000'");
        let report = machine.converge(&sysctl(name, "4096  0x20000 6000000"));
        assert_eq!(machine.changes(&report), ["value: 4096 8192 9000 -> 4096  0x20000 6000000"]);
        machine.sh("sysctl -w net.ipv4.tcp_rmem='4096 8192 9000'; /lib/systemd/systemd-sysctl --prefix=net.ipv4");

        let state = "sysctl -n net.ipv4.tcp_rmem; cat /etc/sysctl.d/zz-*";
        let before = machine.sh(state);
        assert!(before.starts_with("4096\t131072\t6000000\n"));
        for (name, value, problem) in [
            (name, "much", "the kernel refuses"),
            (name, "5000 much", "the kernel refuses"),
            (name, "5000", "the kernel turns the value"),
            ("net.ipv4.nothing", "1", "no parameter"),
            // It belongs to the host's own namespace, and the host has it read-only.
            ("kernel.domainname", "example", "Read-only file system"),
        ] {
            let error = machine.error(&machine.apply(&sysctl(name, value)));
            assert!(error.contains(problem), "{error}");
            assert_eq!(machine.sh(state), before);
        }
    });
}

#[test]
#[ignore = "needs root"]
fn a_mount_follows_its_declaration_and_a_bad_one_never_reaches_fstab() {
    on_host(|machine| {
        let mount = |device, fstype, options| -> [Value; 1] {
            [
                resource!("mount.it", {"path": "@/m", "device": device, "fstype": fstype, "options": options}),
            ]
        };
        machine.sh("mkdir one two; touch one/1 two/2");
        let fstab = machine.sh("cat /etc/fstab");
        for options in ["defaults", "nofail"] {
            assert_eq!(statuses(&machine.apply(&mount("/dev/nothing", "ext4", options))), "f");
        }
        assert_eq!(machine.sh("cat /etc/fstab"), fstab);

        machine.converge(&mount("@/one", "none", "bind"));
        machine.converge(&mount("@/two", "none", "bind,ro"));
        assert_eq!(machine.sh("ls m; grep -c \"$PWD/m \" /proc/mounts; ! touch m/x"), "2\n1");
        machine.sh("mount -o remount,bind,rw two m");
        assert_eq!(statuses(&machine.converge(&mount("@/two", "none", "bind,ro"))), "c");
        machine.converge(&mount("@/two", "none", "bind"));
        machine.sh("touch m/x; umount m; mount -t tmpfs tmpfs m");
        let [foreign] = mount("@/two", "none", "bind");
        assert!(machine.refuse(foreign).contains("unmount it first"));
        let root = resource!("mount.it", {"path": "/", "ensure": "absent"});
        assert!(machine.refuse(root).contains("never unmounted"));
    });
}

#[test]
#[ignore = "needs root"]
fn f2_a_mount_in_a_users_directory_works_but_not_through_their_link() {
    on_host(|machine| {
        machine.sh("mkdir home victim; ln -s ../victim home/link; chown -h nobody home home/link");
        let tmpfs =
            |path| resource!("mount.it", {"path": path, "device": "tmpfs", "fstype": "tmpfs"});
        assert!(machine.refuse(tmpfs("@/home/link")).contains("another user owns"));
        machine.converge(&[tmpfs("@/home/data")]);
        machine.sh("mountpoint -q home/data");
    });
}

#[test]
#[ignore = "needs root"]
fn s1_systemd_reloads_after_a_unit_file_changes_though_no_service_is_managed() {
    on_host(|machine| {
        let unit = |text| {
            let content =
                format!("[Unit]\nDescription={text}\n[Service]\nExecStart=/bin/sleep 600\n");
            resource!("file.unit", {"path": "/etc/systemd/system/demo.service", "content": content})
        };
        let show = "systemctl show --value -p Description demo";
        machine.converge(&[unit("one")]);
        machine.sh("systemctl start demo");
        machine.converge(&[unit("two")]);
        assert_eq!(machine.sh(show), "two");
        let check = format!("test $({show}) = three");
        machine.converge(&[
            unit("three"),
            resource!("exec.it", {"script": check, "refresh_only": true}, subscribes = [0]),
        ]);
    });
}
