//! `user`, `group` and `ssh_key`, with the real shadow tools.

use serde_json::{Value, json};

use super::{again_under, install, is_again, on_host};
use crate::contract::lives;
use crate::machine::{resource, statuses};

const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";
const OTHER: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB";

fn user(mut attributes: Value) -> Value {
    attributes["name"] = "app".into();
    resource!("user.it", attributes)
}

#[test]
#[ignore = "needs root"]
fn accounts_keep_the_contract() {
    on_host(|machine| {
        lives(
            &machine,
            &[
                resource!("group.it", {"name": "team", "system": true}),
                resource!("group.it", {"name": "team", "gid": 4000}),
                user(json!({"groups": ["team", "app"], "comment": "-- The App, it's"})),
                user(json!({"uid": 4001, "shell": "/bin/bash", "comment": ""})),
                user(json!({"group": "team"})),
                resource!("ssh_key.it", {"user": "app", "key": KEY}),
                resource!("ssh_key.it", {"user": "app", "key": KEY, "options": ["no-pty"]}),
                resource!("ssh_key.it", {"user": "app", "key": KEY, "ensure": "absent"}),
                user(json!({"home": "/srv/app"})),
            ],
        );
        assert_eq!(machine.sh("getent passwd app"), "app:x:4001:4000::/srv/app:/bin/bash");
        lives(
            &machine,
            &[
                user(json!({"ensure": "absent"})),
                resource!("group.it", {"name": "team", "ensure": "absent"}),
                // Its group of the same name is still there.
                user(json!({"system": true, "home": "/var/lib/app"})),
            ],
        );
        machine.sh("test $(stat -c %u:%a /home/app/.ssh) = 4001:700; test ! -e /var/lib/app; test $(id -u app) -lt 1000");
    });
}

#[test]
#[ignore = "needs root"]
fn a_password_and_its_lock_are_managed_apart_and_never_shown() {
    on_host(|machine| {
        for (attributes, status, field) in [
            (json!({"locked": false}), "c", "!"),
            (json!({"locked": false}), "u", "!"),
            (json!({"password_hash": "$6$hunter1"}), "c", "$6$hunter1"),
            (json!({"locked": true}), "c", "!$6$hunter1"),
            (json!({"password_hash": "$6$hunter2"}), "c", "!$6$hunter2"),
            (json!({"locked": false}), "c", "$6$hunter2"),
            (json!({"password_hash": "$6$hunter2", "locked": true}), "c", "!$6$hunter2"),
            (json!({"password_hash": "!"}), "c", "!"),
            (json!({"password_hash": "!", "locked": false}), "u", "!"),
            (json!({"password_hash": "*"}), "c", "*"),
        ] {
            let report = machine.converge(&[user(attributes.clone())]);
            let actual = machine.sh("getent shadow app | cut -d: -f2");
            assert_eq!(
                (statuses(&report).as_str(), actual.as_str()),
                (status, field),
                "{attributes}"
            );
            assert!(!format!("{report:?}").contains("hunter"));
        }
        let report = machine.apply(&[user(json!({"uid": 1, "password_hash": "$6$hunter3"}))]);
        let error = report.resources[0].error.as_ref().unwrap();
        assert!(error.output.as_ref().unwrap().contains("already exists"), "{error:?}");
    });
}

#[test]
#[ignore = "needs root"]
fn u1_owners_made_earlier_in_the_run_resolve_and_are_pending_in_a_plan() {
    on_host(|machine| {
        assert_eq!(
            machine.refuse(resource!("file.it", {"path": "@/f", "owner": "app"})),
            "there is no user app"
        );
        let resources = [
            resource!("file.first", {"path": "@/first", "owner": "daemon"}),
            resource!("group.team", {"name": "team"}),
            user(json!({"group": "team"})),
            resource!("exec.script", {"command": ["useradd", "made"], "unless": ["id", "made"]}),
            resource!("file.a", {"path": "@/a", "owner": "app", "group": "team"}),
            resource!("directory.b", {"path": "@/b", "owner": "made"}),
            resource!("ssh_key.c", {"user": "app", "key": KEY}),
            resource!("cron.d", {"name": "d", "schedule": "@daily", "command": "true", "user": "made"}),
            resource!("exec.e", {"script": "touch ~/e", "user": "app", "creates": "/home/app/e"}),
        ];
        let plan = machine.plan(&resources);
        assert_eq!(statuses(&plan), "ccccccccc");
        assert!(machine.changes(&plan).contains(&"owner: app (pending)".to_owned()));
        machine.converge(&resources);
        assert_eq!(machine.sh("stat -c '%U %G' a b /home/app/e"), "app team\nmade root\napp team");
    });
}

#[test]
#[ignore = "needs root"]
fn u2_groups_are_added_to_unless_exact() {
    on_host(|machine| {
        machine.sh("groupadd docker; useradd -G sudo app");
        let report = machine.converge(&[user(json!({"groups": ["docker"]}))]);
        assert_eq!(machine.changes(&report), ["groups: [sudo] -> [docker,sudo]"]);
        let same = user(json!({"groups": ["sudo", "app", "docker", "27"], "exact_groups": true}));
        assert_eq!(statuses(&machine.converge(&[same])), "u");
        machine.converge(&[user(json!({"groups": ["docker"], "exact_groups": true}))]);
        assert_eq!(machine.sh("id -Gn app"), "app docker");
        machine.converge(&[user(json!({"groups": [], "exact_groups": true}))]);
        assert_eq!(machine.sh("id -Gn app"), "app");
    });
}

#[test]
#[ignore = "needs root"]
fn u3_a_remote_account_owns_files_and_is_not_managed_and_no_cache_hides_a_local_one() {
    on_host(|machine| {
        if !is_again() {
            install(&machine, "libnss-extrausers nscd");
            machine.sh(r"echo far:x:7000:7000::/:/bin/sh > /var/lib/extrausers/passwd
            echo far:x:7000: > /var/lib/extrausers/group
            sed -i -E 's/^(passwd|group):.*/& extrausers/' /etc/nsswitch.conf
            sed -i -E 's/(check-files\s+\w+\s+)yes/\1no/' /etc/nscd.conf
            systemctl restart nscd; nscd -i passwd; nscd -i group");
            // In a new process, which reads the new configuration.
            return again_under(&machine, &["env"]);
        }
        machine.converge(&[resource!("file.it", {"path": "@/f", "owner": "far", "group": "far"})]);
        assert_eq!(machine.sh("stat -c %u:%g f"), "7000:7000");
        for resource in [
            resource!("user.it", {"name": "far", "shell": "/bin/bash"}),
            resource!("user.it", {"name": "far", "ensure": "absent"}),
            resource!("group.it", {"name": "far"}),
            user(json!({"groups": ["far"]})),
        ] {
            assert!(machine.refuse(resource).contains("far is not local"));
        }
        machine.sh("id app || echo app:x:7001:100::/:/bin/sh >> /etc/passwd; ! id app");
        let resources =
            [user(json!({"uid": 7001})), resource!("file.it", {"path": "@/f", "owner": "app"})];
        assert_eq!(statuses(&machine.converge(&resources)), "uc");
    });
}

#[test]
#[ignore = "needs root"]
fn k1_a_key_is_matched_by_type_and_blob() {
    on_host(|machine| {
        machine.sh("useradd -m app; mkdir ~app/.ssh");
        let key = format!("{KEY} new");
        machine.converge(&[resource!("ssh_key.it", {"user": "app", "key": key})]);
        let status = machine.sh("cd ~app; stat -c '%U %G %a' .ssh .ssh/authorized_keys");
        assert_eq!(status, "app app 700\napp app 600");

        let file = "/home/app/.ssh/authorized_keys";
        let others = format!("# {KEY}\ncommand=\"echo {KEY} x\" {OTHER} other\n");
        let restricted = r#"command="a, \"b\" c",no-pty"#;
        let reset = || {
            std::fs::write(file, format!("{others}{restricted} {KEY} old\n  {KEY}\tagain")).unwrap()
        };
        for (attributes, line) in [
            (json!({"key": key}), format!("{restricted} {key}\n")),
            (
                json!({"key": key, "options": ["from=\"a b\"", "no-pty"]}),
                format!("from=\"a b\",no-pty {key}\n"),
            ),
            (json!({"key": key, "options": []}), format!("{key}\n")),
            (json!({"key": key, "ensure": "absent"}), String::new()),
        ] {
            reset();
            let mut resource = resource!("ssh_key.it", attributes);
            resource["attributes"]["user"] = "app".into();
            machine.converge(&[resource]);
            assert_eq!(std::fs::read_to_string(file).unwrap(), format!("{others}{line}"));
        }

        reset();
        machine.converge(&[
            user(json!({"purge_ssh_keys": true})),
            resource!("ssh_key.it", {"user": "app", "key": key}),
        ]);
        assert_eq!(
            std::fs::read_to_string(file).unwrap(),
            format!("# {KEY}\n{restricted} {key}\n")
        );
        for option in ["no-pty ssh-rsa", "command=\"open"] {
            let smuggled =
                resource!("ssh_key.it", {"user": "app", "key": key, "options": [option]});
            assert!(machine.refuse(smuggled).starts_with("`options` has an unclosed quote"));
        }
    });
}

#[test]
#[ignore = "needs root"]
fn k1_a_user_cannot_point_their_keys_at_roots() {
    on_host(|machine| {
        machine.sh("useradd -m app; mkdir -p /root/.ssh; echo roots > /root/.ssh/authorized_keys");
        for trap in [
            "ln -s /root/.ssh .ssh",
            "mkdir .ssh; ln -s /root/.ssh/authorized_keys .ssh/",
            "mkdir .ssh; ln /root/.ssh/authorized_keys .ssh/",
            "mkdir .ssh; mkfifo .ssh/authorized_keys",
        ] {
            machine.sh(&format!("cd ~app; rm -rf .ssh; {trap}"));
            machine.refuse(resource!("ssh_key.it", {"user": "app", "key": KEY}));
            // Nor can they keep their account from being locked that way.
            machine.sh("usermod -p '$6$x' app");
            let report = machine.apply(&[user(json!({"purge_ssh_keys": true, "locked": true}))]);
            assert_eq!(statuses(&report), "f");
            assert_eq!(machine.sh("getent shadow app | cut -d: -f2"), "!$6$x");
            assert_eq!(machine.sh("cat /root/.ssh/authorized_keys"), "roots");
        }
    });
}

#[test]
#[ignore = "needs root"]
fn e3_a_command_has_the_home_name_and_groups_of_its_user() {
    on_host(|machine| {
        machine.sh("useradd -m -G adm app; mkdir -m 700 closed");
        let script =
            "echo fine > /dev/stderr; echo $HOME $USER $LOGNAME $(id -Gn) $(umask) > ~/seen";
        for sensitive in [json!([]), json!(["script"])] {
            let exec = resource!("exec.it", {"script": script, "user": "app", "only_if": "test $(id -un) = app"}, sensitive = sensitive);
            assert_eq!(statuses(&machine.apply(&[exec])), "c");
            assert_eq!(machine.sh("cat ~app/seen; rm ~app/seen"), "/home/app app app app adm 0022");
        }
        let report = machine.apply(&[
            resource!("exec.it", {"command": ["true"], "user": "app", "cwd": "@/closed"}),
        ]);
        assert!(machine.error(&report).contains("Permission denied"));
    });
}
