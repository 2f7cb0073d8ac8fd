//! `repository` with the real apt and a signed folder of packages.

use rivet_testkit::Throwaway;

use super::debs::{Deb, POOL, host_offering, log, status};
use super::{make_key, package};

/// A host that does not know of the pool yet, which is signed by the site's `vendor.asc`.
fn host_beside_a_signed_pool() -> Throwaway {
    let host = host_offering([Deb::new("tool", "1")]);
    make_key(&host, "vendor");
    host.sh(&format!(
        "echo 'deb [trusted=yes] copy:/srv/packages ./' > /etc/apt/sources.list
         cd {POOL} && apt-ftparchive release . | gpg --local-user vendor --clearsign > /tmp/InRelease
         mv /tmp/InRelease ."
    ));
    host
}

fn repository(key: &str) -> String {
    format!(
        "repository \"vendor\" {{\n  url = \"copy:{POOL}\"\n  suites = [\"./\"]\n  key = {key}\n}}\n"
    )
}

#[test]
#[ignore = "needs a throwaway host"]
fn p7_a_repository_added_in_a_run_is_used_in_that_run() {
    let host = host_beside_a_signed_pool();
    host.converge(
        &(package("hello", "") + &repository(r#"file("vendor.asc")"#) + &package("tool", "")),
    );
    assert_eq!(status(&host, "tool"), "ii 1");
    assert_eq!(log(&host), "refresh transaction refresh transaction");

    host.converge("repository \"vendor\" {\n  ensure = \"absent\"\n}\n");
    assert_eq!(host.sh("find /etc/apt -name '*vendor*'"), "");
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_key_works_in_each_form_that_people_save() {
    let host = host_beside_a_signed_pool();
    host.sh(r"cd /srv/site
        gpg --export vendor > vendor.gpg
        { printf '\xef\xbb\xbf\r\n'; sed 's/^/  /; s/$/\r/' vendor.asc; } > windows.asc");
    for (key, file) in [("vendor.gpg", "rivet-vendor.gpg"), ("windows.asc", "rivet-vendor.asc")] {
        host.converge(&repository(&format!("asset(\"{key}\")")));
        assert_eq!(host.sh("ls /etc/apt/keyrings"), file);
        host.sh("rm -f /var/lib/apt/lists/*_* && apt-get -qq --error-on=any update");
    }
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_wrong_key_installs_nothing_from_its_repository_and_stops_no_other() {
    let host = host_beside_a_signed_pool();
    make_key(&host, "stranger");
    let run = host.apply(
        &(repository(r#"file("stranger.asc")"#) + &package("tool", "") + &package("hello", "")),
    );
    run.assert_failed("package.tool", &["cannot refresh", "NO_PUBKEY"]);
    assert_eq!(run.changed(), ["repository.vendor", "package.hello"]);
    assert_eq!(status(&host, "tool"), "");
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_definition_that_would_break_apt_is_not_written() {
    let host = Throwaway::boot();
    let url = "url = \"https://packages.example.com\"";
    for (body, words) in [
        (url.to_owned(), "apt needs `suites`"),
        (format!("{url}\nsuites = [\"./\"]\ncomponents = [\"main\"]"), "no `components`"),
        ("url = \"packages.example.com\"\nsuites = [\"stable\"]".to_owned(), "needs a scheme"),
        (format!("{url}\nsuites = [\"stable\"]\nkey = \"<html>\""), "not an OpenPGP public key"),
        (
            format!(
                "{url}\nsuites = [\"stable\"]\nkey = \"-----BEGIN PGP PRIVATE KEY BLOCK-----\""
            ),
            "private key",
        ),
    ] {
        host.apply(&format!("repository \"vendor\" {{\n{body}\n}}\n"))
            .assert_failed("repository.vendor", &[words]);
        assert_eq!(host.sh("find /etc/apt -name '*vendor*'"), "");
    }
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_password_in_a_url_stays_private_and_a_purge_spares_the_file() {
    let host = Throwaway::boot();
    host.write("/etc/apt/sources.list.d/stray.list", "");
    let run = host.converge(
        r#"
        directory "sources" {
          path  = "/etc/apt/sources.list.d"
          purge = true
        }
        repository "vendor" {
          url        = "https://fleet:${sensitive("hunter2")}@packages.example.com"
          suites     = ["stable", "updates"]
          components = ["main", "extra"]
        }
        "#,
    );
    assert!(!run.to_string().contains("hunter2"), "{run}");
    assert_eq!(host.sh("cd /etc/apt/sources.list.d && stat -c '%a %n' *"), "600 vendor.sources");
    // This only prints what a refresh would fetch.
    let wanted = host.sh("apt-get update --print-uris");
    assert!(wanted.contains("packages.example.com/dists/updates/extra/"), "{wanted}");
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_token_in_a_url_is_hidden_however_apt_spells_the_url() {
    let host = Throwaway::boot();
    let repository = r#"
        repository "vendor" {
          url    = "http://fleet:password@127.0.0.1:1/${sensitive("s3cr3t_t0k3n")}/"
          suites = ["stable"]
        }
    "#;
    host.write("/etc/apt/apt.conf.d/once", "Acquire::Retries 0;\n");
    let run = host.apply(&format!("{repository}{}", package("tool", "")));
    run.assert_failed("package.tool", &["Failed to fetch"]);
    assert!(!run.to_string().contains("s3cr3t") && !run.to_string().contains("t0k3n"), "{run}");
}
