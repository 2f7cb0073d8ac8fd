//! The example site of the docs, on a bare Debian.

use std::path::Path;

use rivet_testkit::Throwaway;

fn converged(role: &str) -> Throwaway {
    let host = Throwaway::boot();
    host.copy_in(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/examples/site"),
        Throwaway::SITE,
    );
    host.converge_site(&[Throwaway::SITE, "--var", &format!("role={role}")]);
    host
}

/// Fails unless each timer that the site wrote is running and enabled, and its job works.
fn check_timers(host: &Throwaway) {
    let timers =
        host.sh("find /etc/systemd/system -maxdepth 1 -type f -name '*.timer' -printf '%f\\n'");
    assert!(!timers.is_empty(), "the site has no timer");
    for timer in timers.lines() {
        let job = timer.replace(".timer", ".service");
        host.sh(&format!(
            "systemctl is-active {timer} && systemctl is-enabled {timer} && systemctl start {job}"
        ));
    }
}

#[test]
#[ignore = "needs a throwaway host"]
fn one_run_takes_a_bare_host_to_a_running_nginx() {
    let host = converged("web");
    // A reload takes a moment to reach nginx's workers.
    host.wait_until(
        r"exec 3<> /dev/tcp/127.0.0.1/80
        printf 'GET / HTTP/1.0\r\nHost: example.com\r\n\r\n' >&3
        sed '1,/^\r$/d' <&3 | cmp - /srv/site/modules/nginx/html/index.html",
    );
    assert_eq!(host.sh("systemctl is-enabled nginx"), "enabled");
    assert_eq!(host.sh("stat -c '%U %a' ~deploy/.ssh/authorized_keys"), "deploy 600");
    assert_eq!(host.sh("runuser -u oncall -- sudo --non-interactive whoami"), "root");
    assert_eq!(host.sh("sysctl -n net.core.somaxconn"), "4096");
    check_timers(&host);
}

#[test]
#[ignore = "needs a throwaway host"]
fn one_run_takes_a_bare_host_to_a_running_database() {
    let host = converged("database");
    assert_eq!(host.sh("cd / && runuser -u postgres -- psql -Atc 'select 1'"), "1");
    check_timers(&host);
}
