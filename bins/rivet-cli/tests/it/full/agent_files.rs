//! The agent's own files in their usual places, with other owners and on other mounts.

use rivet_testkit::Throwaway;

const CONFIG: &str = "state_dir = \"/srv/state\"\nsource {\n  uri = \"file:///srv/store\"\n}\n";
const AS_NOBODY: &str = "HOME=/srv/nobody setpriv --reuid=nobody --regid=nogroup --clear-groups";

fn configured() -> Throwaway {
    let host = Throwaway::boot();
    host.sh("umask 022 && mkdir /etc/rivet /srv/site && install -d -o nobody /srv/nobody
             touch /etc/rivet/agent.hcl /srv/site/main.hcl");
    host.write("/etc/rivet/agent.hcl", CONFIG);
    host.write("/srv/site/main.hcl", "output \"n\" { value = 1 }\n");
    host
}

#[track_caller]
fn assert_refused(host: &Throwaway, script: &str, want: &str) {
    let output = host.try_sh(script);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains(want), "{script}: {said}");
}

#[test]
#[ignore = "needs root and a throwaway host"]
fn apply_shares_the_lock_and_the_hold_of_a_moved_state_folder() {
    let host = configured();
    let apply = "rivet apply /srv/site --lock-timeout 0s";
    host.sh("rivet disable 'moving the database'");
    assert_refused(&host, apply, "moving the database");
    host.sh(&format!("{AS_NOBODY} {apply} && test -f /srv/nobody/.local/state/rivet/lock"));

    host.sh("chown -R nobody /srv/state");
    assert_refused(&host, &format!("{AS_NOBODY} {apply}"), "moving the database");
    host.sh("chown -R root /srv/state && rivet enable");
    host.sh(apply);
    assert_refused(&host, &format!("flock /srv/state/lock {apply}"), "/srv/state/lock");

    host.write("/etc/rivet/agent.hcl", "state_dir = ");
    assert_refused(&host, apply, "--state-dir");
    host.sh(&format!("{apply} --state-dir /srv/state"));
    assert!(!host.holds("test -e /var/lib/rivet"));
}

#[test]
#[ignore = "needs root and a throwaway host"]
fn a_configuration_that_another_user_owns_is_refused_unless_on_a_read_only_volume() {
    let host = configured();
    host.sh("mv /etc/rivet/agent.hcl /etc/rivet/real.hcl && ln -s real.hcl /etc/rivet/agent.hcl");
    let load = "rivet enable";
    for entry in ["/etc/rivet/real.hcl", "/etc/rivet/agent.hcl", "/etc/rivet"] {
        host.sh(load);
        host.sh(&format!("chown -h nobody {entry}"));
        assert_refused(&host, load, &format!("{entry} belongs to user 65534"));
        // Its owner may use it.
        host.sh(&format!("{AS_NOBODY} {load}"));
        host.sh(&format!("chown -h root {entry}"));
    }

    host.sh("chmod 777 /etc/rivet");
    let sandboxed = format!("systemd-run --quiet --pipe --wait -p ProtectSystem=strict {load}");
    assert_refused(&host, &sandboxed, "others can write to /etc/rivet ");

    host.sh("cp -a /etc/rivet /srv/volume && mount -t tmpfs volume /etc/rivet
             cp -a /srv/volume/. /etc/rivet && chown -hR nobody /etc/rivet");
    assert_refused(&host, load, "is not protected");
    host.sh("mount -o remount,bind,ro /etc/rivet");
    host.sh(load);
    // The exemption ends with the mount.
    host.sh("chmod g+w /etc");
    assert_refused(&host, load, "others can write to /etc ");
}
