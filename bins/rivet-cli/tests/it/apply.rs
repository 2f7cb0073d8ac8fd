//! `rivet plan` and `rivet apply`: what the operator sees, and what stays behind.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Stdio;

use serde_json::json;

use crate::harness::{Host, Ran, Run};

const MOTD: &str = r#"
file "motd" {
  path    = "@ROOT@/motd"
  content = "one\ntwo\n"
}
"#;

/// Stdout without the host's folder and the time taken.
fn shown(host: &Host, ran: &Ran) -> String {
    let text = ran.stdout.replace(host.join("root").to_str().unwrap(), "");
    text.rsplit_once(" in ").unwrap().0.to_owned()
}

#[test]
fn a_plan_shows_a_unified_diff_and_leaves_no_trace() {
    let host = Host::with_site(MOTD);
    host.write_with_mode("root/motd", "one\n2\n", 0o644);
    let plan = host.plan().ran().succeeds();
    insta::assert_snapshot!(shown(&host, &plan), @"
    would change file.motd (/motd)
        content: 6 bytes -> 8 bytes
          @@ -1,2 +1,2 @@
           one
          -2
          +two
    Dry run: 1 to change, 0 unchanged, 0 failed, 0 skipped
    ");
    assert_eq!(host.read("root/motd"), "one\n2\n");
    assert!(!host.join("state").exists());
}

#[test]
fn detailed_exit_codes_tell_changes_from_none() {
    let host = Host::with_site(MOTD);
    host.plan().arg("--detailed-exitcode").ran().exits(2);
    host.apply().arg("--detailed-exitcode").ran().exits(2);
    host.apply().arg("--detailed-exitcode").ran().exits(0);
    host.apply().arg("--no-such-option").ran().exits(64);
}

#[test]
fn the_json_report_has_the_summary_resources_and_outputs() {
    let outputs = r#"
output "where" { value = environment }
output "password" {
  value     = "hunter2"
  sensitive = true
}"#;
    let host = Host::with_site(&format!("{MOTD}{outputs}"));
    let plan = host
        .plan()
        .args(["--json", "--environment", "staging"])
        .ran()
        .never_shows("hunter2")
        .json();
    assert_eq!(plan["summary"], json!({"changed": 1, "unchanged": 0, "failed": 0, "skipped": 0}));
    assert_eq!(plan["resources"][0]["address"], "file.motd");
    assert_eq!(plan["resources"][0]["status"], "changed");
    assert_eq!(plan["outputs"], json!({"password": "(sensitive)", "where": "staging"}));
    assert_eq!(plan["dry_run"], true);
    host.apply().ran().changes(1).never_shows("hunter2");
    host.assert_state_lacks("hunter2");
}

#[test]
fn a_failure_shows_the_command_and_what_it_held_back() {
    let host = Host::with_site(
        r#"
exec "migrate" { script = "printf 'no such table\\033[2J\\n' >&2; exit 3" }
file "after" {
  path       = "@ROOT@/after"
  depends_on = [exec.migrate]
}"#,
    );
    let ran = host.apply().arg("--detailed-exitcode").ran().exits(1).never_shows("\x1b");
    insta::assert_snapshot!(shown(&host, &ran), @r"
    failed exec.migrate
        the script exited with status 3
        $ printf 'no such table\033[2J\n' >&2; exit 3
        | no such table\u{1b}[2J
    skipped file.after
        exec.migrate failed
    0 changed, 0 unchanged, 1 failed, 1 skipped
    ");
    assert_eq!(host.read_json("state/last-run.json")["succeeded"], false);
    assert_eq!(host.read_json("state/last-report.json")["summary"]["failed"], 1);
}

#[test]
fn mistakes_in_a_site_are_shown_at_their_place_and_nothing_is_applied() {
    for (mistake, place, word) in [
        ("file \"b\" {\n  path = = 1\n}", "main.hcl:7:", "path = = 1"),
        ("file \"b\" {\n  pth = \"/b\"\n}", "main.hcl:7:3", "did you mean `path`"),
        ("output \"b\" {\n  value = facts.no_such\n}", "main.hcl:7:", "no_such"),
        ("output \"b\" {\n  value = trusted.node\n}", "main.hcl:7:", "trusted"),
    ] {
        let host = Host::with_site(&format!("{MOTD}{mistake}\n"));
        host.apply().ran().fails_with(place).says(word);
        host.assert_untouched();
    }
}

#[test]
fn a_local_apply_takes_assets_from_the_site_and_variables_from_the_command_line() {
    let host = Host::with_site(
        r#"
variable "port" { type = number }
file "logo" {
  path   = "@ROOT@/logo-${var.port + 1}"
  source = asset("logo.bin")
}"#,
    );
    host.write("site/logo.bin", b"\0\xff\r\n");
    host.apply().args(["--var", "port=79"]).ran().changes(1);
    assert_eq!(fs::read(host.join("root/logo-80")).unwrap(), b"\0\xff\r\n");
    assert!(!host.join("state/assets").exists());
}

#[test]
fn tags_choose_resources() {
    let host = Host::with_site(
        r#"
file "tagged" {
  for_each = ["a", "b", "c"]
  path     = "@ROOT@/${each.key}"
  tags     = [each.key, "all"]
}"#,
    );
    host.apply().args(["--tags", "typo"]).ran().changes(0).says("no resource has the tag `typo`");
    host.apply().args(["--tags", ""]).ran().exits(64);
    host.apply().args(["--tags", "a,b", "--skip-tags", "b"]).ran().changes(1).prints("2 skipped");
    assert_eq!(host.files("root").into_keys().collect::<Vec<_>>(), [std::path::Path::new("a")]);
}

#[test]
fn a_run_with_nothing_to_do_writes_only_a_small_record() {
    let host = Host::with_site(MOTD);
    host.apply().ran().changes(1);
    let stamps = || {
        let stamp = |path| {
            fs::metadata(host.join("state").join(path)).map(|it| (it.ino(), it.ctime_nsec()))
        };
        let mut paths = host.files("state");
        assert!(paths.remove(std::path::Path::new("last-run.json")).unwrap().len() < 512);
        paths.into_keys().map(|path| (stamp(path.clone()).unwrap(), path)).collect::<Vec<_>>()
    };
    let before = stamps();
    let ran = host.apply().ran().changes(0);
    assert_eq!((ran.stdout.lines().count(), &*ran.stderr), (1, ""));
    assert_eq!(stamps(), before);
    assert_eq!(host.read_json("state/last-run.json")["summary"]["unchanged"], 1);
    assert_eq!(fs::metadata(host.join("state")).unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_private_file_is_quoted_by_the_plan_alone() {
    for format in [&["--json"][..], &[]] {
        let host = Host::with_site(MOTD);
        host.write_with_mode("root/motd", "the host's secret\n", 0o600);
        host.plan().args(format).ran().prints("-the host's secret");
        host.apply().args(format).ran().succeeds().never_shows("the host's secret");
        host.assert_state_lacks("the host's secret");
    }
}

#[test]
fn a_closed_pipe_does_not_cut_a_run_short() {
    let host = Host::with_site(MOTD);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = host.apply().stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
    assert_eq!(host.read("root/motd"), "one\ntwo\n");
}

#[test]
fn f9_the_result_is_printed_when_state_cannot_be_saved() {
    let host = Host::with_site(MOTD);
    host.folder("state/last-run.json/in-the-way");
    host.apply().ran().changes(1).says("warning: the run is not recorded");
}

#[test]
fn a_state_folder_that_cannot_be_trusted_is_refused() {
    let host = Host::with_site(MOTD);
    let state = host.folder("state");
    for mode in [0o777, 0o1777] {
        fs::set_permissions(&state, fs::Permissions::from_mode(mode)).unwrap();
        host.apply().ran().fails_with("others can write");
    }
    fs::set_permissions(&state, fs::Permissions::from_mode(0o700)).unwrap();
    host.write("state/format", "2\n");
    host.apply().ran().fails_with("reads only state of format 1");
    host.assert_untouched();
}

#[test]
fn disable_holds_runs_but_not_plans_until_enable() {
    let host = Host::with_site(MOTD);
    host.configure("source {\n uri = \"file:///nowhere\"\n}");
    host.rivet(&["disable", "moving the database", "--config", "agent.hcl"]).ran().succeeds();
    host.apply().ran().fails_with("moving the database").says("rivet enable");
    host.run().ran().fails_with("moving the database");
    host.plan().ran().changes(1).says("moving the database");
    host.assert_untouched();

    host.rivet(&["enable", "--state-dir", "state"]).ran().succeeds().says("allowed again");
    host.rivet(&["enable", "--state-dir", "state"]).ran().succeeds().says("were not disabled");
    host.apply().ran().changes(1);
}

#[test]
fn colour_is_used_only_when_it_is_wanted() {
    let host = Host::with_site(MOTD);
    host.plan().ran().succeeds().never_shows("\x1b");
    host.plan().env("CLICOLOR_FORCE", "1").ran().prints("\x1b[33mwould change");
}
