//! `package` with the real apt and dpkg.

use std::process::Stdio;

use rivet_testkit::{HostRun, Throwaway};
use serde_json::json;

use super::debs::{Deb, POOL, host_offering, install, log, offer, status};
use super::{apply_with_patience, hold_lock, package, programs_started};

#[test]
#[ignore = "needs a throwaway host"]
fn p1_a_held_lock_is_waited_for_and_then_named() {
    let host = host_offering([Deb::new("tool", "1")]);
    host.declare(&package("tool", ""));
    for lock in
        ["/var/lib/apt/lists/lock", "/var/cache/apt/archives/lock", "/var/lib/dpkg/lock-frontend"]
    {
        hold_lock(&host, lock);
        let inode = host.sh(&format!("stat -c %i {lock}"));
        apply_with_patience(&host, 1).assert_failed("package.tool", &["gave up after", lock]);
        assert_eq!(host.sh(&format!("stat -c %i {lock}")), inode);
        host.sh("systemctl stop holder");
    }

    // The lock files all exist now, and only one is held, until the run has met it twice.
    hold_lock(&host, "/var/lib/dpkg/lock-frontend");
    host.write(
        "/usr/local/bin/apt-get",
        "#!/bin/sh\n/usr/bin/apt-get \"$@\" || { echo >> /tmp/met; exit 100; }\n",
    );
    host.sh("chmod +x /usr/local/bin/apt-get");
    std::thread::scope(|scope| {
        let run = scope.spawn(|| apply_with_patience(&host, 600));
        host.wait_until("test $(wc -l < /tmp/met) -ge 2");
        host.sh("systemctl stop holder");
        assert_eq!(run.join().unwrap().changed(), ["package.tool"]);
    });
    assert_eq!(status(&host, "tool"), "ii 1");
}

#[test]
#[ignore = "needs a throwaway host"]
fn p2_a_virtual_name_converges_once_or_names_its_providers() {
    let host = host_offering([
        Deb::new("libxslt1-dev", "1").field("Provides: libxslt-dev"),
        Deb::new("exim", "1").field("Provides: mta"),
        Deb::new("postfix", "1").field("Provides: mta"),
    ]);
    host.converge(&package("libxslt-dev", ""));
    assert_eq!(status(&host, "libxslt1-dev"), "ii 1");
    assert!(host.apply(&package("libxslt-dev", r#"ensure = "absent""#)).is_quiet());
    assert_eq!(status(&host, "libxslt1-dev"), "ii 1");
    host.apply(&package("libxslt-dev", r#"version = "1""#))
        .assert_failed("package.libxslt-dev", &["virtual", "libxslt1-dev"]);
    host.apply(&package("mta", "")).assert_failed("package.mta", &["virtual", "exim, postfix"]);
}

#[test]
#[ignore = "needs a throwaway host"]
fn p2_a_real_package_is_installed_although_another_provides_its_name() {
    let host =
        host_offering([Deb::new("editor", "1"), Deb::new("clone", "1").field("Provides: editor")]);
    install(&host, "clone");
    host.converge(&package("editor", ""));
    assert_eq!(status(&host, "editor"), "ii 1");
}

#[test]
#[ignore = "needs a throwaway host"]
fn p3_a_hold_stands_unless_it_is_declared() {
    let host = host_offering([Deb::new("tool", "1"), Deb::new("tool", "2"), Deb::new("tool", "3")]);
    install(&host, "tool=1");
    host.sh("apt-mark hold tool");
    assert!(host.apply(&package("tool", "")).is_quiet());
    for body in [r#"version = "2""#, r#"ensure = "latest""#, r#"ensure = "absent""#] {
        host.apply(&package("tool", body)).assert_failed("package.tool", &["on hold"]);
        assert_eq!(status(&host, "tool"), "hi 1");
    }

    host.converge(&package("tool", "version = \"2\"\nhold = true"));
    assert_eq!(status(&host, "tool"), "hi 2");
    host.sh(&format!("rm {POOL}/tool_3.deb"));
    host.apply(&package("tool", "version = \"3\"\nhold = true"))
        .assert_failed("package.tool", &["tool_3.deb"]);
    assert_eq!(status(&host, "tool"), "hi 2");
    host.converge(&package("tool", "hold = false"));
    assert_eq!(status(&host, "tool"), "ii 2");
    host.converge(&package("tool", "hold = true"));
    assert_eq!(status(&host, "tool"), "hi 2");
}

#[test]
#[ignore = "needs a throwaway host"]
fn p4_leftover_configuration_is_neither_installed_nor_purged() {
    let host = host_offering([Deb::new("tool", "1").conffile("etc/tool.conf", "shipped\n")]);
    host.converge(&package("tool", ""));
    host.converge(&package("tool", r#"ensure = "absent""#));
    assert_eq!(status(&host, "tool"), "rc 1");
    assert_eq!(host.converge(&package("tool", "")).changed(), ["package.tool"]);
    host.sh("dpkg --remove tool");
    assert!(host.apply(&package("tool", r#"ensure = "absent""#)).is_quiet());
    assert_eq!(host.converge(&package("tool", r#"ensure = "purged""#)).changed(), ["package.tool"]);
    assert!(!host.holds("test -e /etc/tool.conf"));

    install(&host, "tool");
    host.converge(&package("tool", r#"ensure = "purged""#));
    assert_eq!(status(&host, "tool"), "");
}

#[test]
#[ignore = "needs a throwaway host"]
fn p4_an_unfinished_package_is_neither_installed_nor_absent() {
    let tool =
        Deb::new("tool", "1").field("Depends: library").script("postinst", "test ! -e /tmp/fail");
    let host = host_offering([tool, Deb::new("library", "1")]);
    let unpack = format!("dpkg --unpack {POOL}/tool_1.deb");
    let half_configure =
        format!("touch /tmp/fail; dpkg --install {POOL}/tool_1.deb || rm /tmp/fail");
    for (damage, state) in [(unpack, "unpacked"), (half_configure, "half-configured")] {
        for (ensure, after) in [("present", "ii 1"), ("absent", "")] {
            host.sh(&damage);
            let run = host.converge(&package("tool", &format!("ensure = \"{ensure}\"")));
            let change = json!([{"attribute": "ensure", "from": state, "to": ensure}]);
            assert_eq!(run.resource("package.tool")["changes"], change);
            assert_eq!(status(&host, "tool"), after);
        }
    }
}

#[test]
#[ignore = "needs a throwaway host"]
fn p4_finishing_a_package_neither_upgrades_it_nor_lifts_its_hold() {
    let host = host_offering([Deb::new("tool", "1"), Deb::new("tool", "2")]);
    for (mark, after) in [("unhold", "ii 1"), ("hold", "hi 1")] {
        host.sh(&format!("dpkg --unpack {POOL}/tool_1.deb && apt-mark {mark} tool"));
        host.converge(&package("tool", ""));
        assert_eq!(status(&host, "tool"), after);
    }
}

#[test]
#[ignore = "needs a throwaway host"]
fn p5_a_version_settles_without_its_epoch() {
    let host = host_offering([Deb::new("tool", "1:2.0-3"), Deb::new("tool", "1:3.0-1")]);
    install(&host, "tool");
    host.converge(&package("tool", r#"version = "2.0-3""#));
    assert_eq!(status(&host, "tool"), "ii 1:2.0-3");
    assert!(host.apply(&package("tool", r#"version = "1:2.0-3""#)).is_quiet());
    host.apply(&package("tool", r#"version = "2.0""#))
        .assert_failed("package.tool", &["1:3.0-1, 1:2.0-3"]);
}

#[test]
#[ignore = "needs a throwaway host"]
fn p5_latest_follows_the_order_of_the_package_manager() {
    let versions = [("epoch", "2.0"), ("epoch", "1:1.0"), ("tilde", "1.0~rc1"), ("tilde", "1.0")];
    let host = host_offering(versions.map(|(name, version)| Deb::new(name, version)));
    install(&host, "epoch=2.0 tilde=1.0~rc1");
    let latest = r#"ensure = "latest""#;
    host.converge(&(package("epoch", latest) + &package("tilde", latest)));
    assert_eq!([status(&host, "epoch"), status(&host, "tilde")], ["ii 1:1.0", "ii 1.0"]);
}

#[test]
#[ignore = "needs a throwaway host"]
fn p6_conffiles_and_questions_stop_nothing() {
    let ask = ". /usr/share/debconf/confmodule\ndb_input critical tool/name || true\ndb_go\nlocale charmap > /tmp/charmap";
    let host = host_offering(["1", "2"].map(|version| {
        Deb::new("tool", version)
            .conffile("etc/tool.conf", &format!("shipped with {version}\n"))
            .file("DEBIAN/templates", "Template: tool/name\nType: string\nDescription: Name?\n")
            .script("postinst", ask)
    }));
    host.write("/etc/tool.conf", "placed first\n");
    for version in ["1", "2"] {
        host.converge(&package("tool", &format!("version = \"{version}\"")));
        assert_eq!(status(&host, "tool"), format!("ii {version}"));
        assert_eq!(host.read("/etc/tool.conf"), "placed first\n");
    }
    assert_eq!(host.read("/tmp/charmap"), "UTF-8\n");
}

#[test]
#[ignore = "needs a throwaway host"]
fn p7_the_index_is_refreshed_once_and_only_to_install() {
    let host =
        host_offering(["a", "b", "c", "d"].map(|name| Deb::new(&format!("tool-{name}"), "1")));
    let between = "file \"between\" {\n  path = \"/etc/between\"\n}\n";
    let site = package("tool-a", "") + &package("tool-b", "") + between + &package("tool-c", "");
    host.converge(&site);
    assert_eq!(log(&host), "refresh transaction transaction");

    // The index now names a file that is gone.
    host.sh(&format!("rm {POOL}/tool-d_1.deb"));
    offer(&host, [Deb::new("tool-d", "2")]);
    assert!(host.apply(&site).is_quiet());
    assert_eq!(log(&host), "");
    host.converge(&(site + &package("tool-d", "")));
    assert_eq!(log(&host), "refresh transaction");
    assert_eq!(status(&host, "tool-d"), "ii 2");
}

#[test]
#[ignore = "needs a throwaway host"]
fn p7_latest_refreshes_only_an_old_index() {
    let host = host_offering([Deb::new("tool", "1")]);
    let site = package("tool", r#"ensure = "latest""#);
    host.converge(&site);
    assert_eq!(log(&host), "refresh transaction");

    offer(&host, [Deb::new("tool", "2")]);
    host.sh("touch --no-create --date '2 hours ago' /var/lib/rivet/package-index");
    assert_eq!(host.plan(&site).resource("package.tool")["unknown"], true);
    assert_eq!(log(&host), "");
    host.converge(&site);
    assert_eq!(log(&host), "refresh transaction");
    assert_eq!(status(&host, "tool"), "ii 2");
}

/// A host that is to install a package whose script goes on only once `/tmp/go` exists.
fn host_with_a_slow_package() -> Throwaway {
    let wait =
        "touch /tmp/waiting\nuntil [ -e /tmp/go ]; do echo waiting; sleep 0.1; done\necho done";
    let host =
        host_offering([Deb::new("slow", "1").script("postinst", wait), Deb::new("other", "1")]);
    host.declare(&package("slow", ""));
    host
}

#[test]
#[ignore = "needs a throwaway host"]
fn p8_a_transaction_outlives_the_unit_that_started_it() {
    // With the short limit, systemd kills all that is in the unit.
    for (stop_limit, ended) in [("infinity", "deactivating"), ("100ms", "failed")] {
        let host = host_with_a_slow_package();
        host.sh(&format!(
            "systemd-run --unit=agent -p TimeoutStopSec={stop_limit} rivet apply /srv/site"
        ));
        host.wait_until("test -e /tmp/waiting");
        host.sh("systemctl stop --no-block agent");
        host.wait_until(&format!("systemctl is-active agent | grep -x {ended}"));
        host.sh("touch /tmp/go");
        host.wait_until("! pgrep -x 'apt-get|dpkg|rivet'");
        assert_eq!(status(&host, "slow"), "ii 1", "with a limit of {stop_limit}");
    }
}

#[test]
#[ignore = "needs a throwaway host"]
fn p8_an_interrupted_dpkg_is_named_and_then_repaired() {
    let host = host_with_a_slow_package();
    host.sh("systemd-run --unit=by-hand sh -c 'apt-get update && apt-get -y install slow'");
    host.wait_until("test -e /tmp/waiting");
    host.sh("systemctl kill --signal=KILL by-hand");
    host.wait_until("! pgrep -x 'apt-get|dpkg|slow.postinst'");
    host.sh("touch /tmp/go");
    assert_eq!(status(&host, "slow"), "iF 1");

    let idle = host.apply(&package("dpkg", ""));
    assert!(idle.report["warnings"].to_string().contains("dpkg --configure -a"), "{idle}");
    host.converge(&package("other", ""));
    assert_eq!([status(&host, "slow"), status(&host, "other")], ["ii 1", "ii 1"]);
}

#[test]
#[ignore = "needs a throwaway host"]
fn p8_a_run_after_a_killed_one_waits_for_its_transaction_and_pays_its_refresh() {
    let host = host_with_a_slow_package();
    let listener = r#"
        exec "listener" {
          script       = "echo refreshed >> /tmp/refreshes"
          refresh_only = true
          subscribes   = [package.slow]
        }
    "#;
    host.declare(&(package("slow", "") + listener));
    host.sh("rivet apply /srv/site > /dev/null 2>&1 & echo $! > /tmp/pid");
    host.wait_until("test -e /tmp/waiting");
    host.sh("kill -KILL $(cat /tmp/pid)");
    host.wait_until("! pgrep -x rivet");
    apply_with_patience(&host, 1).assert_failed("package.slow", &["gave up after", "lock"]);

    host.sh("touch /tmp/go");
    let run = apply_with_patience(&host, 600);
    assert_eq!(run.code, Some(0), "{run}");
    assert_eq!([status(&host, "slow"), host.read("/tmp/refreshes")], ["ii 1", "refreshed\n"]);
}

#[test]
#[ignore = "needs a throwaway host"]
fn p8_a_terminated_run_lets_the_transaction_end() {
    let host = host_with_a_slow_package();
    let mut command = host.command("sh");
    command.args(["-c", "echo $$ > /tmp/pid; exec rivet apply /srv/site --json"]);
    let run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    host.wait_until("test -e /tmp/waiting");
    host.sh("kill -TERM $(cat /tmp/pid); touch /tmp/go");
    let run = HostRun::from_output(&run.wait_with_output().unwrap());
    assert_eq!(run.changed(), ["package.slow"], "{run}");
    assert_eq!(status(&host, "slow"), "ii 1");
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_bad_package_fails_alone() {
    let host = host_offering([
        Deb::new("broken", "1").script("postinst", "echo 'no licence key' >&2; exit 3"),
        Deb::new("orphan", "1").field("Depends: missing-library"),
        Deb::new("good", "1"),
        Deb::new("goad", "1"),
    ]);
    let run =
        host.apply(&["broken", "orphan", "go.d", "good"].map(|name| package(name, "")).concat());
    run.assert_failed("package.broken", &["apt-get", "no licence key"]);
    run.assert_failed("package.orphan", &["missing-library"]);
    run.assert_failed("package.go_d", &["no repository has a package named go.d"]);
    assert_eq!(run.changed(), ["package.good"]);
    assert_eq!([status(&host, "good"), status(&host, "goad")], ["ii 1", ""]);
}

#[test]
#[ignore = "needs a throwaway host"]
fn only_packages_that_are_declared_absent_are_removed() {
    let mail = |name| Deb::new(name, "1").field("Provides: mta").field("Conflicts: mta");
    let host = host_offering([
        mail("exim"),
        mail("postfix"),
        Deb::new("mailx", "1").field("Depends: mta"),
    ]);
    install(&host, "exim mailx");
    host.sh("rm /var/lib/apt/lists/*Packages*");
    let absent = |name| package(name, r#"ensure = "absent""#);
    host.plan(&absent("exim")).assert_failed("package.exim", &["also remove mailx"]);
    host.apply(&absent("exim")).assert_failed("package.exim", &["also remove mailx"]);
    host.apply(&package("postfix", "")).assert_failed("package.postfix", &["also remove exim"]);
    assert_eq!(log(&host), "refresh");

    host.converge(&(absent("exim") + &package("postfix", "")));
    assert_eq!(["exim", "postfix", "mailx"].map(|name| status(&host, name)), ["", "ii 1", "ii 1"]);
    host.converge(&(absent("postfix") + &absent("mailx")));
    assert_eq!(["exim", "postfix", "mailx"].map(|name| status(&host, name)), ["", "", ""]);
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_run_with_nothing_to_do_asks_once_for_all_packages() {
    let names = ["one", "two", "three", "g++", "lib2.0"];
    let host = host_offering(names.map(|name| Deb::new(name, "1")));
    host.converge(
        &(names.map(|name| package(name, "")).concat() + &package("gone", r#"ensure = "purged""#)),
    );
    assert_eq!(log(&host), "refresh transaction");
    assert_eq!(programs_started(&host), ["dpkg-query"]);

    host.converge(&names.map(|name| package(name, r#"ensure = "latest""#)).concat());
    let mut programs = programs_started(&host);
    // apt asks dpkg for the host's architectures.
    programs.retain(|program| program != "dpkg");
    assert_eq!(programs, ["dpkg-query", "apt-cache"]);
}
