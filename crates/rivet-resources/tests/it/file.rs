//! `file`.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rivet_catalog::Digest;
use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde_json::json;

use crate::machine::{Machine, listener, resource, statuses};

#[test]
fn a_new_file_gets_its_parents_and_the_default_modes() {
    let machine = Machine::new();
    let report = machine.converge(&[resource!("file.it", {"path": "@/a/b/c", "content": "x\n"})]);
    assert_eq!(
        machine.changes(&report),
        ["ensure: absent -> present", "mode: 0644", "content: 2 bytes"]
    );
    assert_eq!(
        [machine.mode("a"), machine.mode("a/b"), machine.mode("a/b/c")],
        [0o755, 0o755, 0o644]
    );
    assert_eq!(machine.read("a/b/c"), "x\n");
}

#[test]
fn a_change_shows_as_a_unified_diff_that_is_safe_to_print() {
    let machine = Machine::new();
    machine.write("f", "one\n\x1b[2Jtwo\r\nthree");
    let report =
        machine.converge(&[resource!("file.it", {"path": "@/f", "content": "one\n2\nthree"})]);
    let diff =
        "@@ -1,3 +1,3 @@\n one\n-\\u{1b}[2Jtwo\\r\n+2\n three\n\\ No newline at end of file\n";
    assert_eq!(report.resources[0].changes[0].diff.as_deref(), Some(diff));
}

#[test]
fn drift_that_keeps_the_size_and_the_time_is_found() {
    let machine = Machine::new();
    let text = "x".repeat(200_000);
    let resources = [
        resource!("file.text", {"path": "@/text", "content": text}),
        resource!("file.asset", {"path": "@/asset", "source": (machine.asset(&text))}),
    ];
    machine.converge(&resources);
    for name in ["text", "asset"] {
        let modified = fs::metadata(machine.path(name)).unwrap().modified().unwrap();
        machine.write(name, format!("{}y", &text[1..]));
        fs::File::open(machine.path(name)).unwrap().set_modified(modified).unwrap();
    }
    assert_eq!(statuses(&machine.converge(&resources)), "cc");
    assert_eq!([machine.read("text"), machine.read("asset")], [text.clone(), text]);
}

#[test]
fn content_is_left_alone_without_replace_or_when_undeclared() {
    let machine = Machine::new();
    machine.write("f", "mine");
    machine.converge(&[
        resource!("file.it", {"path": "@/f", "content": "x", "replace": false, "mode": "0600"}),
    ]);
    machine.converge(&[resource!("file.it", {"path": "@/f", "mode": "0640"})]);
    assert_eq!((machine.read("f").as_str(), machine.mode("f")), ("mine", 0o640));
}

#[test]
fn validate_judges_the_candidate_and_a_refusal_notifies_no_one() {
    let machine = Machine::new();
    machine.write("f.conf", "old");
    let validate =
        ["sh", "-c", "case $0 in *.conf) grep -q good $0 && exit;; esac; echo no; exit 3", "%s"];
    let declare = |content| {
        [
            resource!("file.it", {"path": "@/f.conf", "content": content, "validate": validate}),
            listener(json!([0])),
        ]
    };
    let report = machine.apply(&declare("bad"));
    assert_eq!(machine.error(&report), "the new content was not accepted: sh exited with status 3");
    assert_eq!(report.resources[0].error.as_ref().unwrap().output.as_deref(), Some("no"));
    assert_eq!((machine.listing().as_str(), machine.read("f.conf").as_str()), ("f.conf", "old"));
    assert!(machine.journal.borrow().owed.is_empty());
    assert_eq!(statuses(&machine.converge(&declare("good"))), "cc");
}

#[test]
fn f1_a_link_in_its_place_is_replaced_and_its_target_untouched() {
    let machine = Machine::new();
    machine.sh("printf right > target; ln -s target f; ln -s nowhere dangling");
    for path in ["@/f", "@/dangling"] {
        machine
            .converge(&[resource!("file.it", {"path": path, "content": "right", "mode": "0600"})]);
    }
    assert!(fs::symlink_metadata(machine.path("f")).unwrap().is_file());
    assert_eq!([machine.mode("f"), machine.mode("target")], [0o600, 0o644]);
    assert_eq!(machine.listing(), "dangling f target");
}

#[test]
fn f1_nothing_is_set_or_edited_through_a_link() {
    let machine = Machine::new();
    machine.sh("echo a > target; ln -s target f");
    for resource in [
        resource!("file.it", {"path": "@/f", "mode": "0600"}),
        resource!("file.it", {"path": "@/f", "content": "x", "replace": false}),
        resource!("line.it", {"path": "@/f", "line": "b"}),
        resource!("block.it", {"path": "@/f", "marker": "m", "content": "b"}),
    ] {
        assert!(machine.refuse(resource).starts_with("@/f is a symbolic link, not a file"));
    }
    machine.converge(&[resource!("file.it", {"path": "@/f", "ensure": "absent"})]);
    assert_eq!(machine.listing(), "target");
}

#[test]
fn f1_a_fifo_socket_or_directory_in_its_place_fails_without_blocking() {
    let machine = Machine::new();
    machine.sh("mkfifo fifo; mkdir directory");
    let _socket = std::os::unix::net::UnixListener::bind(machine.path("socket")).unwrap();
    for (name, kind) in [("fifo", "FIFO"), ("socket", "socket"), ("directory", "directory")] {
        let path = format!("@/{name}");
        for resource in [
            resource!("file.it", {"path": path, "content": "x"}),
            resource!("file.it", {"path": path, "ensure": "absent"}),
            resource!("line.it", {"path": path, "line": "x"}),
        ] {
            assert!(
                machine.refuse(resource).starts_with(&format!("{path} is a {kind}, not a file"))
            );
        }
    }
}

#[test]
fn f1_other_hard_links_keep_their_bytes_and_mode() {
    let machine = Machine::new();
    machine.sh("printf old > other; ln other a; ln other b");
    machine.converge(&[
        resource!("file.a", {"path": "@/a", "content": "new"}),
        resource!("file.b", {"path": "@/b", "mode": "0600"}),
    ]);
    assert_eq!(machine.sh("cat a b other; stat -c ' %a' b other"), "newoldold 600\n 644");
}

#[test]
fn f1_a_hard_link_that_anyone_could_have_planted_lends_nothing() {
    let machine = Machine::new();
    machine.sh("printf secret > victim; chmod 4700 victim; mkdir -m 777 open; ln victim open/f");
    let error = machine.refuse(resource!("file.it", {"path": "@/open/f", "mode": "0644"}));
    assert!(error.starts_with("@/open/f has other hard links"), "{error}");
    let report = machine.converge(&[resource!("file.it", {"path": "@/open/f", "content": "x"})]);
    assert_eq!([machine.mode("open/f"), machine.mode("victim")], [0o644, 0o4700]);
    assert!(!format!("{report:?}").contains("secret"));
}

#[test]
fn f2_a_parent_link_is_followed_only_if_no_one_else_can_swap_it() {
    let machine = Machine::new();
    machine.sh(
        "mkdir -p usr/bin open/closed sticky; chmod 777 open; chmod 1777 sticky; ln -s usr/bin bin
        ln -s ../usr/bin open/bin; ln -s ../../usr/bin open/closed/bin; ln -s ../bin sticky/bin
        ln -s open/bin indirect; ln -s loop loop",
    );
    machine.converge(&[
        resource!("file.a", {"path": "@/bin/a", "content": "x"}),
        resource!("file.b", {"path": "@/sticky/bin/b", "content": "x"}),
    ]);
    assert_eq!(machine.sh("ls usr/bin"), "a\nb");
    for parent in ["open/bin", "open/closed/bin", "indirect"] {
        let path = format!("@/{parent}/a");
        for resource in [
            resource!("file.it", {"path": path, "content": "y"}),
            resource!("file.it", {"path": path, "ensure": "absent"}),
        ] {
            assert!(machine.refuse(resource).contains("another user owns or can replace"));
        }
    }
    assert!(machine.refuse(resource!("file.it", {"path": "@/loop/a"})).contains("Too many levels"));
}

#[test]
fn f4_a_bare_number_is_never_a_mode() {
    let error = Machine::new().catalog(&[resource!("file.it", {"path": "@/f", "mode": 644})]);
    assert!(error.unwrap_err().contains("quoted octal"));
}

#[test]
fn f5_new_content_keeps_the_mode_and_no_copy_is_more_open() {
    let machine = Machine::new();
    machine.sh("echo old > f; chmod 440 f");
    machine.converge(&[resource!("file.it", {"path": "@/f", "content": "new"})]);
    assert_eq!(machine.mode("f"), 0o440);
    let validate = ["sh", "-c", "test $(stat -c %a $0) = 400", "%s"];
    machine.converge(&[
        resource!("file.it", {"path": "@/f", "content": "x", "mode": "0400", "validate": validate}),
    ]);
}

#[test]
fn f7_a_replaced_file_keeps_its_user_attributes() {
    let machine = Machine::new();
    machine.write("f", "old");
    setxattr(machine.path("f"), "user.origin", b"here", XattrFlags::empty()).unwrap();
    let inode = fs::metadata(machine.path("f")).unwrap().ino();
    machine.converge(&[resource!("file.it", {"path": "@/f", "content": "new", "mode": "0400"})]);
    let mut value = [0; 4];
    getxattr(machine.path("f"), "user.origin", &mut value[..]).unwrap();
    assert_eq!(&value, b"here");
    assert_ne!(fs::metadata(machine.path("f")).unwrap().ino(), inode, "it was written in place");
}

#[test]
fn a_diff_has_limits_on_bytes_and_lines() {
    let machine = Machine::new();
    let diff = |old: String| {
        machine.write("f", old);
        let report = machine.plan(&[resource!("file.it", {"path": "@/f", "content": ""})]);
        report.resources[0].changes[0].diff.clone()
    };
    let is_diffed = |bytes| diff("x".repeat(bytes)).is_some();
    assert_eq!([1 << 20, (1 << 20) + 1, 8 << 20].map(is_diffed), [true, false, false]);
    for (lines, last) in [(2000, "-x"), (2002, "\\ 2 more lines"), (50_000, "\\ 48000 more lines")]
    {
        assert_eq!(diff("x\n".repeat(lines)).unwrap().lines().last(), Some(last));
    }
}

#[test]
fn f10_binary_content_arrives_whole_and_shows_as_sizes() {
    let machine = Machine::new();
    machine.write("f", b"\xff\xfe old");
    let bytes: Vec<u8> = (0..=255).cycle().take(3 << 20).collect();
    let source = machine.asset(&bytes);
    let report = machine.converge(&[resource!("file.it", {"path": "@/f", "source": source})]);
    assert_eq!(fs::read(machine.path("f")).unwrap(), bytes);
    assert_eq!(machine.changes(&report), ["content: 6 bytes -> 3145728 bytes"]);
    assert_eq!(report.resources[0].changes[0].diff, None);
    let external =
        json!({"external": {"uri": "https://example.com/x", "digest": Digest::of(&bytes)}});
    assert_eq!(
        statuses(&machine.converge(&[resource!("file.it", {"path": "@/f", "source": external})])),
        "u"
    );
}

#[test]
fn an_asset_that_has_gone_bad_is_not_put_in_place() {
    let machine = Machine::new();
    machine.write("f", "old");
    let source = machine.asset("good");
    fs::write(machine.asset_path(&Digest::of("good")), "evil").unwrap();
    let report = machine.apply(&[resource!("file.it", {"path": "@/f", "source": source})]);
    assert_eq!(machine.error(&report), "the content for @/f does not match its checksum");
    assert_eq!((machine.listing().as_str(), machine.read("f").as_str()), ("f", "old"));
}

#[test]
fn the_longest_name_can_be_written_and_nothing_is_below_a_file() {
    let machine = Machine::new();
    let path = format!("@/{}", "n".repeat(255));
    machine.converge(&[resource!("file.it", {"path": path, "content": "x"})]);
    let below = format!("{path}/below");
    assert_eq!(
        statuses(&machine.converge(&[resource!("file.it", {"path": below, "ensure": "absent"})])),
        "u"
    );
    assert!(
        machine
            .refuse(resource!("file.it", {"path": below}))
            .ends_with("is a file, not a directory")
    );
}
