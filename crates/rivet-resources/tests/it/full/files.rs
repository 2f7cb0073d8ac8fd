//! Files among other users, mounts and full disks.

use std::process::{Command, Stdio};

use serde_json::json;

use super::{AS_NOBODY, again_under, install, is_again, on_host};
use crate::archive::tar;
use crate::machine::{listener, resource, statuses};

#[test]
#[ignore = "needs root"]
fn f2_a_users_link_is_never_followed_and_roots_are() {
    on_host(|machine| {
        machine.sh("mkdir home victim; echo x > victim/f; chown nobody home
            ln -s ../victim home/roots; ln -s victim theirs; chown -h nobody theirs");
        for parent in ["home/roots", "theirs"] {
            let (path, sub) = (format!("@/{parent}/f"), format!("@/{parent}/sub"));
            for resource in [
                resource!("file.it", {"path": path, "owner": "nobody"}),
                resource!("line.it", {"path": path, "line": "y"}),
                resource!("link.it", {"path": sub, "target": "y"}),
                resource!("directory.it", {"path": sub}),
                resource!("archive.it", {"path": sub, "source": (machine.asset(tar(&["f=y"])))}),
            ] {
                assert!(machine.refuse(resource).contains("another user owns or can replace"));
            }
        }
        machine.converge(&[resource!("file.it", {"path": "/bin/hello", "content": "x"})]);
        assert_eq!(machine.sh("cat /usr/bin/hello"), "x");
    });
}

#[test]
#[ignore = "needs root"]
fn f2_a_user_who_races_the_run_gains_nothing() {
    on_host(|machine| {
        machine
            .sh("mkdir home victim; echo x > victim/f; echo x > victim/stray; chown nobody home");
        let status = "stat -c '%n %U %a %s' victim victim/*";
        let before = machine.sh(status);
        // Swaps the directory, then the file, for a link and back, and leaves drift to repair.
        let swap = "while (1) { for (['d', '../victim'], ['d/f', '../../victim/f']) {
            my ($name, $to) = @$_; rename $name, 'aside' . ++$n; symlink $to, $name;
            select undef, undef, undef, 0.0001; unlink $name; rename 'aside' . $n, $name;
            chmod 0700, $name; select undef, undef, undef, 0.0002 } }";
        let mut racer = Command::new(AS_NOBODY[0]);
        racer.args(&AS_NOBODY[1..]).args(["perl", "-e", swap]).current_dir(machine.path("home"));
        let mut racer = racer.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let (mut rounds, mut failures, mut changes) = (0, 0, 0);
        while rounds < 500 || failures < 20 || changes < 20 {
            let mut file =
                resource!("file.f", {"path": "@/home/d/f", "owner": "nobody", "mode": "0666"});
            if rounds % 2 == 0 {
                file["attributes"]["content"] = rounds.to_string().into();
            }
            let directory = resource!("directory.d", {"path": "@/home/d", "owner": "nobody", "mode": "0777", "purge": true});
            let summary = machine.apply(&[directory, file]).summary;
            (rounds, failures, changes) =
                (rounds + 1, failures + summary.failed, changes + summary.changed);
            assert!(
                rounds < 200_000,
                "the race never happened: {failures} failures, {changes} changes"
            );
        }
        racer.kill().unwrap();
        racer.wait().unwrap();
        assert_eq!(machine.sh(status), before);
    });
}

#[test]
#[ignore = "needs root"]
fn f3_setuid_survives_a_change_of_owner_unless_a_user_planted_it() {
    on_host(|machine| {
        machine.sh("touch kept declared planted; chown nobody declared planted; chmod 4755 *");
        machine.converge(&[
            resource!("file.kept", {"path": "@/kept", "owner": "daemon", "group": "daemon"}),
            resource!("file.declared", {"path": "@/declared", "owner": "root", "mode": "4755"}),
            resource!("file.planted", {"path": "@/planted", "owner": "root"}),
            resource!("file.new", {"path": "@/new", "owner": "daemon", "mode": "6755"}),
        ]);
        let status = machine.sh("stat -c '%U %a' kept declared planted new");
        assert_eq!(status, "daemon 4755\nroot 4755\nroot 755\ndaemon 6755");
    });
}

#[test]
#[ignore = "needs root"]
fn f5_the_owner_stays_and_a_failed_chown_leaves_no_copy() {
    on_host(|machine| {
        if is_again() {
            let report = machine.apply(&[
                resource!("file.it", {"path": "@/g", "content": "x", "mode": "0400", "owner": "root"}),
                resource!("exec.it", {"command": ["true"], "user": "root"}),
            ]);
            assert!(machine.error(&report).starts_with("cannot set the owner of @/g"));
            assert_eq!((statuses(&report).as_str(), machine.listing().as_str()), ("ff", "f"));
            return;
        }
        machine.sh("echo old > f; chown daemon:adm f; chmod 440 f");
        machine.converge(&[resource!("file.it", {"path": "@/f", "content": "new"})]);
        assert_eq!(machine.sh("stat -c '%U %G %a' f; chown nobody ."), "daemon adm 440");
        again_under(&machine, &AS_NOBODY);
    });
}

#[test]
#[ignore = "needs root"]
fn f6_a_setgid_directory_gives_its_group() {
    on_host(|machine| {
        machine.converge(&[
            resource!("directory.d", {"path": "@/d", "group": "adm", "mode": "2755"}),
            resource!("file.f", {"path": "@/d/f", "owner": "daemon"}),
            resource!("file.deep", {"path": "@/d/sub/f"}),
            resource!("link.l", {"path": "@/d/l", "target": "f", "owner": "nobody"}),
        ]);
        let status = machine.sh("stat -c '%U %G %a' d/f d/sub d/sub/f d/l");
        assert_eq!(status, "daemon adm 644\nroot adm 2755\nroot adm 644\nnobody adm 777");
    });
}

#[test]
#[ignore = "needs root"]
fn f7_a_replaced_file_has_the_same_acl_and_no_other() {
    on_host(|machine| {
        install(&machine, "acl");
        machine.sh("touch with without; setfacl -m u:daemon:rw with; setfacl -d -m u:nobody:rwx .");
        let before = machine.sh("getfacl with without");
        machine.converge(&[
            resource!("file.with", {"path": "@/with", "content": "x"}),
            resource!("line.without", {"path": "@/without", "line": "x"}),
        ]);
        assert_eq!(machine.sh("getfacl with without"), before);
        machine.converge(&[
            resource!("file.with", {"path": "@/with", "content": "y", "mode": "0400"}),
        ]);
        assert!(machine.sh("getfacl with").contains("user:daemon:rw-\t#effective:---"));
    });
}

#[test]
#[ignore = "needs root"]
fn f8_a_bind_mounted_file_fails_as_a_mount_point() {
    on_host(|machine| {
        machine.sh("echo old > source; touch hosts; mount --bind source hosts");
        for resource in [
            resource!("file.it", {"path": "@/hosts", "content": "new"}),
            resource!("file.it", {"path": "@/hosts", "ensure": "absent"}),
            resource!("line.it", {"path": "@/hosts", "line": "new"}),
        ] {
            assert!(machine.refuse(resource).contains("@/hosts is a mount point"));
        }
    });
}

#[test]
#[ignore = "needs root"]
fn f9_a_full_disk_leaves_the_old_file_and_notifies_no_one() {
    on_host(|machine| {
        machine.sh("mkdir small; mount -t tmpfs -o size=64k tmpfs small; echo old > small/f");
        let report = machine.apply(&[
            resource!("file.it", {"path": "@/small/f", "source": (machine.asset(vec![1; 1 << 20]))}),
            listener(json!([0])),
            resource!("file.other", {"path": "@/small/g", "content": "fits"}),
        ]);
        assert!(machine.error(&report).starts_with("cannot write @/small/f: No space left"));
        assert_eq!(statuses(&report), "fsc");
        assert_eq!(machine.sh("ls -A small; cat small/f"), "f\ng\nold");
        assert!(machine.journal.borrow().owed.is_empty());
    });
}

#[test]
#[ignore = "needs root"]
fn d2_removal_stops_at_a_mount_point_and_says_so() {
    on_host(|machine| {
        machine.sh("mkdir -p d/tree/bound d/own data; touch data/kept d/tree/stray d/stray
            mount --bind data d/tree/bound; mount -t tmpfs tmpfs d/own; touch d/own/kept");
        let report = machine.converge(&[resource!("directory.it", {"path": "@/d", "purge": true})]);
        assert_eq!(machine.changes(&report), ["remove @/d/stray", "remove @/d/tree/stray"]);
        let notes = machine.shorten(&report.resources[0].notes.join("; "));
        assert_eq!(
            notes,
            "left @/d/own, which is a mount point; left @/d/tree/bound, which is a mount point"
        );

        let report = machine.apply(&[
            resource!("directory.it", {"path": "@/d", "ensure": "absent", "force": true}),
        ]);
        assert!(machine.error(&report).contains("@/d/tree/bound is a mount point"));
        assert!(machine.changes(&report).is_empty());
        machine.sh("test -e data/kept; test -e d/own/kept");
    });
}

#[test]
#[ignore = "needs root"]
fn d2_what_may_not_be_removed_is_named_and_not_reported_as_removed() {
    on_host(|machine| {
        if is_again() {
            let report =
                machine.apply(&[resource!("directory.it", {"path": "@/d", "purge": true})]);
            assert!(
                machine.error(&report).starts_with("cannot remove @/d/roots/f: Permission denied")
            );
            assert_eq!(machine.changes(&report), ["remove @/d/stray"]);
            return;
        }
        machine.sh("mkdir -p d/roots; touch d/roots/f d/stray; chown nobody d");
        again_under(&machine, &AS_NOBODY);
        assert_eq!(machine.listing(), "d d/roots d/roots/f");
    });
}

#[test]
#[ignore = "needs root"]
fn a1_the_owner_goes_to_what_is_extracted_and_not_to_what_was_there() {
    on_host(|machine| {
        machine.sh("mkdir -p old/bin");
        let source = machine.asset(tar(&["./", "bin/a=a", "lib/l->../bin/a"]));
        machine.converge(&[
            resource!("archive.old", {"path": "@/old", "source": source, "owner": "daemon"}),
            resource!("archive.new", {"path": "@/new", "source": source, "owner": "daemon"}),
        ]);
        assert_eq!(machine.sh("find old new ! -user daemon"), "old\nold/bin");
    });
}

#[test]
#[ignore = "needs root"]
fn n2_a_secret_is_not_written_into_a_file_that_a_user_planted() {
    on_host(|machine| {
        machine.sh("mkdir -m 1777 tmp; touch tmp/key; chmod 600 tmp/key; chown nobody tmp/key");
        let file =
            resource!("file.it", {"path": "@/tmp/key", "content": "s"}, sensitive = ["content"]);
        assert!(machine.refuse(file).starts_with("@/tmp/key belongs to nobody"));
    });
}
