//! `package` and `repository` with the real dnf and rpm, as Debian packages them.

use rivet_testkit::Throwaway;

use super::{apply_with_patience, hold_lock, make_key, package, programs_started};

const REPOSITORY: &str = r#"
repository "vendor" {
  url = "file:///srv/rpms"
  key = file("vendor.asc")
}
"#;

/// A host that passes for a relative of Fedora, beside a folder of signed packages. Each is a name,
/// a version and more lines for its spec file.
fn host_offering(packages: &[(&str, &str, &str)]) -> Throwaway {
    let host = Throwaway::boot_with_tools();
    make_key(&host, "vendor");
    // dnf learns its release from an installed package.
    let release = ("release", "9", "Provides: system-release, system-release(releasever) = 9");
    for (name, version, more) in packages.iter().chain([&release]) {
        let spec = format!(
            "Name: {name}\nVersion: {version}\nRelease: 1\nSummary: a test package\nLicense: MIT\n\
             BuildArch: noarch\n{more}\n%description\n%files\n"
        );
        host.write(&format!("/tmp/specs/{name}-{version}.spec"), spec);
    }
    host.sh("rm /etc/debian_version
        sed -i 's/^enabled.*/enabled = 0/' /etc/dnf/plugins/local.conf
        rpmbuild --quiet -bb --define '_rpmdir /srv/rpms' /tmp/specs/*
        rpmsign --define '_gpg_name vendor' --define '__gpg /usr/bin/gpg' --addsign /srv/rpms/noarch/*
        createrepo_c --quiet /srv/rpms
        rpm --install /srv/rpms/noarch/release-*");
    host.converge(REPOSITORY);
    host
}

fn installed(host: &Throwaway) -> String {
    host.sh("rpm -qa --qf '%{NAME}-%{EVR}\\n' | grep -v -e ^release -e ^gpg-pubkey | sort | xargs")
}

#[test]
#[ignore = "needs a throwaway host"]
fn p1_the_locks_of_dnf_and_rpm_are_waited_for_and_then_named() {
    let host = host_offering(&[("tool", "1", "")]);
    host.sh("rpm --import /srv/site/vendor.asc");
    host.declare(&package("tool", ""));
    hold_lock(&host, &host.sh("rpm --eval '%{_dbpath}/.rpm.lock'"));
    apply_with_patience(&host, 1)
        .assert_failed("package.tool", &["gave up after", "transaction lock"]);
    host.sh("systemctl stop holder");

    // dnf's own lock is a file with the id of a live process.
    host.sh("printf 1 > /var/cache/dnf/metadata_lock.pid");
    apply_with_patience(&host, 1)
        .assert_failed("package.tool", &["gave up after", "metadata already locked"]);
    host.sh("printf 4000000 > /var/cache/dnf/metadata_lock.pid");
    assert_eq!(apply_with_patience(&host, 1).changed(), ["package.tool"]);
}

#[test]
#[ignore = "needs a throwaway host"]
fn p2_a_provided_name_converges_once() {
    let host = host_offering(&[("vim-enhanced", "1", "Provides: vim")]);
    host.converge(&package("vim", ""));
    assert!(host.apply(&package("vim", r#"ensure = "absent""#)).is_quiet());
    assert_eq!(installed(&host), "vim-enhanced-1-1");
}

#[test]
#[ignore = "needs a throwaway host"]
fn p3_a_version_lock_stands_unless_it_is_declared() {
    let host = host_offering(&[("my-tool", "1", ""), ("my-tool", "2", "")]);
    let locks = || host.sh("grep ^my-tool /etc/dnf/plugins/versionlock.list || true");
    host.converge(&package("my-tool", "version = \"1\"\nhold = true"));
    assert_eq!(locks(), "my-tool-0:1-1.*");
    host.apply(&package("my-tool", r#"version = "2""#))
        .assert_failed("package.my-tool", &["on hold"]);
    host.converge(&package("my-tool", "version = \"2\"\nhold = true"));
    assert_eq!([installed(&host), locks()], ["my-tool-2-1", "my-tool-0:2-1.*"]);
    host.converge(&package("my-tool", "hold = false"));
    assert_eq!(locks(), "");
}

#[test]
#[ignore = "needs a throwaway host"]
fn p5_versions_settle_and_follow_the_order_of_rpm() {
    let host = host_offering(&[
        ("tool", "2.0", ""),
        ("tool", "1.0~rc1", "Epoch: 1"),
        ("tool", "1.0", "Epoch: 1"),
    ]);
    for (body, after) in [
        (r#"version = "1.0~rc1-1""#, "tool-1:1.0~rc1-1"),
        (r#"version = "2.0""#, "tool-2.0-1"),
        (r#"ensure = "latest""#, "tool-1:1.0-1"),
    ] {
        host.converge(&package("tool", body));
        assert_eq!(installed(&host), after);
    }
}

#[test]
#[ignore = "needs a throwaway host"]
fn neighbours_share_a_transaction_and_a_bad_one_fails_alone() {
    let host = host_offering(&[("one", "1", ""), ("two", "1", ""), ("three", "1", "")]);
    host.converge(&(package("one", "") + &package("two.noarch", r#"version = "1-1""#)));
    assert_eq!(host.sh("rpm -q --qf '%{INSTALLTID}\\n' one two | uniq | wc -l"), "1");
    let mut programs = programs_started(&host);
    // Debian's rpm starts shells to find its database.
    programs.retain(|program| !program.ends_with("sh"));
    assert_eq!(programs, ["rpm"]);

    let run = host.apply(&(package("nothing", "") + &package("three", "")));
    run.assert_failed("package.nothing", &["Unable to find a match: nothing"]);
    assert_eq!(installed(&host), "one-1-1 three-1-1 two-1-1");
}

#[test]
#[ignore = "needs a throwaway host"]
fn only_packages_that_are_declared_absent_are_removed() {
    let host = host_offering(&[
        ("base", "1", ""),
        ("library", "1", "Requires: base"),
        ("my-tool", "1", "Requires: library"),
    ]);
    host.converge(&package("my-tool", ""));
    let absent = |name| package(name, r#"ensure = "absent""#);
    host.apply(&absent("base")).assert_failed("package.base", &["also remove library, my-tool"]);
    host.converge(&(absent("library") + &package("my-tool", r#"ensure = "purged""#)));
    assert_eq!(installed(&host), "base-1-1");
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_package_that_the_key_did_not_sign_is_refused() {
    let host = host_offering(&[("tool", "1", "")]);
    make_key(&host, "stranger");
    let site = REPOSITORY.replace("vendor.asc", "stranger.asc") + &package("tool", "");
    host.apply(&site).assert_failed("package.tool", &["GPG check FAILED"]);
    assert_eq!(installed(&host), "");
    host.converge("repository \"vendor\" {\n  ensure = \"absent\"\n}\n");
    assert_eq!(host.sh("find /etc -name '*vendor*'"), "");
}
