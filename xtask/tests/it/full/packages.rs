//! The packages and the tarball in a throwaway host, by the production guide's own commands.

use std::process::Command;

use rivet_testkit::{TestFolder, Throwaway, binary, documented_commands};

const SITE: &str = r#"
file "proof" {
  path    = "/etc/proof"
  content = "${trusted.node} ${secret("common/word")}"
}
"#;
const UPGRADE: &str = r#"
package "rivet" { ensure = "latest" }
package "rivet-server" { ensure = "latest" }
file "after" {
  path       = "/etc/after"
  content    = "upgraded"
  depends_on = [package.rivet, package.rivet-server]
}
"#;

/// A host that has no Rivet, and `dist` in `/root`.
fn host_with(dist: &TestFolder) -> Throwaway {
    let host = Throwaway::boot_with_tools();
    host.sh("umount /usr/local/bin/rivet && rm /usr/local/bin/rivet
         echo 127.0.0.1 rivet.example.com >> /etc/hosts");
    host.copy_in(dist.path(), "/root");
    host.sh("cd /root && sha256sum --check SHA256SUMS");
    host.write("/root/site/main.hcl", SITE);
    host
}

#[track_caller]
fn follow(host: &Throwaway, heading: &str) {
    let commands = documented_commands("production.md", heading);
    let output = host.try_sh(&format!("cd /root\n{commands}"));
    assert!(output.status.success(), "{heading}: {output:?}\n{}", journal(host));
}

fn journal(host: &Throwaway) -> String {
    host.sh("journalctl --no-pager --lines=60 --unit='rivet*'")
}

fn set_up(host: &Throwaway) {
    follow(host, "Set up the service");
    host.write("/etc/rivet/secrets/production/common/word", "hunter2\n");
    follow(host, "Publish a site");
    follow(host, "Add a host");
    assert_eq!(host.read("/etc/proof"), "urn:rivet:node:web-01 hunter2");
    host.sh("systemctl is-active rivet.timer");
}

/// Each program has Rivet's licences, and those of what it is built from.
fn check_licences(host: &Throwaway) {
    for (program, is_service) in [("rivet", false), ("rivet-server", true)] {
        let read = |file| host.read(&format!("/usr/share/doc/{program}/{file}"));
        let ours = read("copyright");
        for licence in
            [include_str!("../../../../LICENSE-MIT"), include_str!("../../../../LICENSE-APACHE")]
        {
            assert!(ours.contains(licence.trim()), "{program}: {ours}");
        }
        let theirs = read("third-party-licences");
        let lists = |name| theirs.lines().any(|line| line.starts_with(&format!("{name} ")));
        assert!(lists("tokio") && theirs.contains("Copyright (c) Tokio Contributors"), "{program}");
        assert!(theirs.contains(": aws-lc/LICENSE\n"), "{program} lacks a bundled library's");
        assert_eq!([lists("rusqlite"), lists("openssl-src")], [is_service; 2], "{program}");
        assert!(!lists("insta") && !lists("rivet-catalog"), "{program}");
    }
}

/// Offers both packages again, as a later version.
fn offer_upgrade(host: &Throwaway) {
    host.sh(r"mkdir /srv/pool && cd /srv/pool
        for deb in /root/*.deb; do
          dpkg-deb --raw-extract $deb /tmp/deb
          sed -i 's/^Version: .*/&+next/' /tmp/deb/DEBIAN/control
          dpkg-deb -Znone --build /tmp/deb . && rm -r /tmp/deb $deb
        done
        apt-ftparchive packages . > Packages
        echo 'deb [trusted=yes] file:/srv/pool ./' > /etc/apt/sources.list");
}

#[test]
#[ignore = "needs a throwaway host"]
fn p8_rivet_is_installed_upgrades_itself_and_is_purged() {
    let dist = TestFolder::new();
    let status = Command::new(env!("CARGO_BIN_EXE_xtask"))
        .args(["dist", "--out"])
        .arg(dist.path())
        .arg("--binaries")
        .arg(binary("rivet").parent().unwrap())
        .env("DPKG_DEB_COMPRESSOR_TYPE", "none")
        .status();
    assert!(status.unwrap().success());

    let host = host_with(&dist);
    follow(&host, "Debian packages");
    assert!(!host.holds("systemctl is-active rivet.timer rivet-server"), "nothing starts unasked");
    host.sh("test -z \"$(dpkg --verify rivet rivet-server)\"
         test -z \"$(systemd-analyze verify --man=no /usr/lib/systemd/system/rivet* 2>&1)\"
         systemd-analyze security --offline=yes --threshold=20 rivet-server.service
         for program in rivet rivet-server; do
           zgrep -q SYNOPSIS /usr/share/man/man1/$program-check.1.gz
           . /usr/share/bash-completion/completions/$program
           complete -p $program
         done");
    check_licences(&host);
    set_up(&host);

    let process = || host.sh("systemctl show --value -p MainPID rivet-server");
    let first = process();
    assert_eq!(host.sh(&format!("ps -o user= {first}")), "rivet");
    follow(&host, "Change the configuration");
    host.wait_until("journalctl --unit=rivet-server | grep -q 'reloaded the configuration'");
    host.sh("echo 'mistake = 1' >> /etc/rivet/server.hcl");
    assert!(!host.holds("systemctl reload rivet-server"));
    host.sh("sed -i '$d' /etc/rivet/server.hcl");
    assert_eq!(process(), first);

    offer_upgrade(&host);
    host.write("/root/site/main.hcl", UPGRADE);
    follow(&host, "Publish a site");
    host.wait_until("test $(journalctl --unit=rivet-server | grep -c 'serving a release') = 2");
    assert!(host.holds("systemctl start rivet.service"), "{}", journal(&host));
    assert_eq!(host.read("/etc/after"), "upgraded");
    let installed = "dpkg-query -W -f '${db:Status-Abbrev}${Version}\\n' rivet rivet-server";
    assert_eq!(host.sh(installed), format!("ii {0}+next\nii {0}+next", env!("CARGO_PKG_VERSION")));
    assert_ne!(process(), first);
    host.sh("systemctl is-active rivet.timer && rivet run --detailed-exitcode");

    follow(&host, "Remove it");
    assert!(!host.holds("systemctl is-active rivet.timer rivet-server"));
    let left = host.sh("find /usr /etc/systemd /var/lib -maxdepth 4 -name '*rivet*'");
    assert_eq!(left, "/var/lib/rivet-server");
    host.sh("test -s /var/lib/rivet-server/registry.db -a -s /etc/rivet/server.hcl");
    drop(host);

    let host = host_with(&dist);
    follow(&host, "The tarball");
    check_licences(&host);
    set_up(&host);
}
