//! `service` with the real systemd.

use rivet_testkit::Throwaway;

use super::{package, programs_started};

const INSTALL: &str = "[Install]\nWantedBy=multi-user.target\n";

/// A unit that adds `word` and its configuration to [`events`] as it starts, or fails to start
/// while `/tmp/fail` exists.
fn logging_unit(word: &str) -> String {
    format!(
        "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStartPre=test ! -e /tmp/fail\n\
         ExecStart=sh -c 'echo {word} `cat /etc/app.conf` >> /tmp/events'\n\
         ExecReload=sh -c 'echo reload `cat /etc/app.conf` >> /tmp/events'\n"
    )
}

/// What logging units have done since the last call.
fn events(host: &Throwaway) -> String {
    host.sh("touch /tmp/events && xargs < /tmp/events && rm /tmp/events")
}

fn host_with(units: &[(&str, &str)]) -> Throwaway {
    let host = Throwaway::boot();
    for (name, text) in units {
        host.write(&format!("/usr/lib/systemd/system/{name}"), text);
    }
    host.sh("touch /etc/app.conf && systemctl daemon-reload");
    host
}

fn service(name: &str, body: &str) -> String {
    format!("service \"app\" {{\nname = \"{name}\"\n{body}\n}}\n")
}

fn file(label: &str, path: &str, content: &str) -> String {
    format!("file \"{label}\" {{\npath = \"{path}\"\ncontent = {content:?}\n}}\n")
}

/// A configuration file, and the service that subscribes to it.
fn configured(content: &str, body: &str) -> String {
    file("config", "/etc/app.conf", content)
        + &service("app", &format!("subscribes = [file.config]\n{body}"))
}

fn state(host: &Throwaway, unit: &str) -> String {
    host.sh(&format!(
        "{{ systemctl is-active {unit} || true; systemctl is-enabled {unit} || true; }} | xargs"
    ))
}

const RUNNING: &str = "ensure = \"running\"\n";

#[test]
#[ignore = "needs a throwaway host"]
fn s1_systemd_reads_a_changed_unit_before_it_starts_it() {
    let host = host_with(&[]);
    let unit =
        |word| file("unit", "/etc/systemd/system/app.service", &(logging_unit(word) + INSTALL));
    let app =
        |sources| service("app", &format!("{RUNNING}enabled = true\nsubscribes = [{sources}]"));
    host.converge(&(unit("first") + &app("file.unit")));
    host.converge(&(unit("second") + &app("file.unit")));
    assert_eq!(events(&host), "first second");

    let path = "/etc/systemd/system/app.service.d/more.conf";
    let more = file("more", path, "[Service]\nExecStartPost=sh -c 'echo more >> /tmp/events'\n");
    host.converge(&(more + &app("file.more")));
    assert_eq!(events(&host), "second more");
    host.converge(
        &(format!("file \"more\" {{\npath = \"{path}\"\nensure = \"absent\"\n}}\n")
            + &app("file.more")),
    );
    assert_eq!(events(&host), "second");

    // A unit that something else has edited.
    host.sh("sed -i s/second/third/ /etc/systemd/system/app.service");
    host.converge(&configured("1", RUNNING));
    assert_eq!(events(&host), "third 1");
}

#[test]
#[ignore = "needs a throwaway host"]
fn s1_systemd_reads_a_changed_unit_that_is_not_managed() {
    let host = host_with(&[("app.service", &logging_unit("start"))]);
    host.sh("systemctl start app");
    host.converge(&file(
        "more",
        "/etc/systemd/system/app.service.d/more.conf",
        "[Unit]\nDescription=Edited\n",
    ));
    assert_eq!(host.sh("systemctl show --value -p Description app"), "Edited");
    assert_eq!(events(&host), "start");
}

#[test]
#[ignore = "needs a throwaway host"]
fn s2_static_and_indirect_units_count_as_enabled() {
    let indirect = logging_unit("start") + "[Install]\nAlso=dbus.socket\n";
    let host =
        host_with(&[("static.service", &logging_unit("start")), ("indirect.service", &indirect)]);
    for name in ["static", "indirect"] {
        host.sh(&format!("systemctl start {name}"));
        assert!(host.apply(&service(name, &format!("{RUNNING}enabled = true"))).is_quiet());
        assert_eq!([state(&host, name), events(&host)], [format!("active {name}"), "start".into()]);
    }
}

#[test]
#[ignore = "needs a throwaway host"]
fn s2_a_mask_takes_one_run_and_stops_a_start() {
    let unit = logging_unit("start");
    let host = host_with(&[("static.service", &unit), ("app.service", &(unit.clone() + INSTALL))]);
    host.sh("systemctl start static && systemctl enable --now app");
    for (name, unmasked) in [("static", "active static"), ("app", "active enabled")] {
        host.converge(&service(name, "ensure = \"stopped\"\nenabled = false\nmasked = true"));
        assert_eq!(state(&host, name), "inactive masked");
        host.apply(&service(name, RUNNING)).assert_failed("service.app", &["is masked"]);
        host.converge(&service(name, &format!("{RUNNING}enabled = true\nmasked = false")));
        assert_eq!(state(&host, name), unmasked);
    }
    host.sh("systemctl mask --runtime app");
    host.converge(&service("app", "masked = false"));
    assert_eq!(state(&host, "app"), "active enabled");
}

#[test]
#[ignore = "needs a throwaway host"]
fn s3_a_restart_stays_owed_when_the_run_fails_or_is_killed() {
    let host = host_with(&[("app.service", &logging_unit("start"))]);
    host.converge(&configured("0", RUNNING));
    events(&host);
    for (version, script) in [("1", "exit 1"), ("2", "kill -KILL $PPID")] {
        let trouble =
            format!("exec \"trouble\" {{\nscript = \"{script}\"\ndepends_on = [file.config]\n}}\n");
        host.declare(
            &(configured(version, &format!("{RUNNING}depends_on = [exec.trouble]")) + &trouble),
        );
        assert!(!host.holds("rivet apply /srv/site"));
        assert_eq!([host.read("/etc/app.conf"), events(&host)], [version, ""]);
        assert_eq!(host.converge(&configured(version, RUNNING)).changed(), ["service.app"]);
        assert_eq!(events(&host), format!("start {version}"));
    }
}

#[test]
#[ignore = "needs a throwaway host"]
fn s3_a_restart_that_failed_or_was_refused_is_made_once_by_a_later_run() {
    let host = host_with(&[("app.service", &logging_unit("start"))]);
    host.sh("systemctl start app");
    events(&host);
    for (version, body, words, after) in [
        ("1", "", "cannot restart app.service", "failed static"),
        (
            "2",
            r#"validate = ["test", "!", "-e", "/tmp/fail"]"#,
            "`validate` did not pass",
            "active static",
        ),
    ] {
        host.sh("touch /tmp/fail");
        for _ in 0..2 {
            host.apply(&configured(version, body)).assert_failed("service.app", &[words]);
        }
        assert_eq!(state(&host, "app"), after);
        host.sh("rm /tmp/fail");
        host.converge(&configured(version, body));
        assert_eq!(events(&host), format!("start {version}"));
    }
}

#[test]
#[ignore = "needs a throwaway host"]
fn s4_a_start_that_does_not_last_is_a_failure() {
    // `ExecStartPost` holds the start until the program has failed, however busy the machine is.
    let dies = "[Service]\nExecStart=sh -c 'echo no such port; exit 3'\nExecStartPost=sleep 1\n";
    let host = host_with(&[
        ("dies.service", "[Service]\nExecStart=false\n"),
        ("explains.service", dies),
        ("loops.service", "[Service]\nExecStart=false\nRestart=always\n"),
        (
            "barred.service",
            "[Unit]\nConditionPathExists=/nowhere\n[Service]\nExecStart=sleep infinity\n",
        ),
    ]);
    for (name, words) in [
        ("dies", &["dies.service", "failed (failed), with the result exit-code"][..]),
        ("loops", &["loops.service"]),
        ("barred", &["inactive (dead)", "condition"]),
        ("misspelt", &["there is no unit named misspelt.service"]),
    ] {
        host.apply(&service(name, RUNNING)).assert_failed("service.app", words);
    }

    // Its log is for a terminal, and for no report.
    assert!(!host.apply(&service("explains", RUNNING)).to_string().contains("no such port"));
    let shown = host.sh("script --quiet --command 'rivet apply /srv/site' /dev/null");
    assert!(shown.contains("no such port"), "{shown}");
}

#[test]
#[ignore = "needs a throwaway host"]
fn s4_a_unit_that_is_stuck_starting_is_stopped() {
    let stuck = "[Service]\nType=notify\nTimeoutStartSec=infinity\nExecStart=sleep infinity\n";
    let host = host_with(&[("app.service", stuck)]);
    host.sh("systemctl start --no-block app");
    host.wait_until("systemctl is-active app | grep -x activating");
    host.converge(&service("app", r#"ensure = "stopped""#));
    assert_eq!(state(&host, "app"), "inactive static");
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_refresh_happens_once_and_starts_nothing() {
    let host = host_with(&[("app.service", &logging_unit("start"))]);
    for (version, body, expected) in [
        ("1", "", ""),
        ("2", RUNNING, "start 2"),
        ("3", "", "start 3"),
        ("4", r#"refresh = "reload""#, "reload 4"),
        ("5", r#"ensure = "stopped""#, ""),
    ] {
        host.converge(&configured(version, body));
        assert_eq!(events(&host), expected, "with `{body}`");
    }
}

#[test]
#[ignore = "needs a throwaway host"]
fn aliases_instances_timers_and_init_scripts_are_enabled_and_disabled() {
    let unit = logging_unit("start") + INSTALL;
    let host = host_with(&[
        ("php8.2-fpm.service", &unit),
        ("worker@.service", &unit),
        ("real.service", &unit),
        ("real.timer", "[Timer]\nOnCalendar=yearly\n[Install]\nWantedBy=timers.target\n"),
    ]);
    host.write(
        "/etc/init.d/old",
        "#!/bin/sh\n### BEGIN INIT INFO\n# Provides: old\n# Default-Start: 2 3 4 5\n# Default-Stop: 0 1 6\n### END INIT INFO\n",
    );
    host.sh("chmod +x /etc/init.d/old && update-rc.d old defaults-disabled
        ln -s real.service /usr/lib/systemd/system/alias.service && systemctl daemon-reload");
    let site = |ensure, enabled| {
        let names = r#"["php8.2-fpm", "worker@1", "alias", "real.timer", "old"]"#;
        format!(
            "service \"all\" {{\nfor_each = {names}\nensure = \"{ensure}\"\nenabled = {enabled}\n}}\n"
        )
    };
    let states =
        || ["php8.2-fpm", "worker@1", "real", "real.timer", "old"].map(|name| state(&host, name));
    host.converge(&site("running", true));
    assert_eq!(states(), ["active enabled"; 5]);

    // systemd itself does not notice this.
    host.sh("rm /etc/systemd/system/timers.target.wants/real.timer");
    assert_eq!(host.converge(&site("running", true)).changed(), [r#"service.all["real.timer"]"#]);
    host.converge(&site("stopped", false));
    assert_eq!(states(), ["inactive disabled"; 5]);
    assert!(
        host.apply(&service("not-installed", "ensure = \"stopped\"\nenabled = false")).is_quiet()
    );
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_run_that_restarts_its_own_unit_does_so_once() {
    let agent = "[Service]\nExecStart=sh -c 'echo run >> /tmp/events; rivet apply /srv/site; exec sleep infinity'\n";
    let host = host_with(&[("app.service", agent)]);
    host.declare(&configured("1", ""));
    host.sh("systemctl start app");
    host.wait_until("test $(wc -l < /tmp/events) -ge 2 && pgrep -x sleep");
    assert_eq!(events(&host), "run run");
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_run_with_nothing_to_do_asks_about_all_units_at_once() {
    let host = Throwaway::boot_with_tools();
    host.write(
        "/etc/systemd/system/worker@.service",
        format!("[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=true\n{INSTALL}"),
    );
    host.converge(&format!("service \"all\" {{\nfor_each = [for i in range(5) : \"worker@${{i}}\"]\n{RUNNING}enabled = true\n}}\n"));
    assert_eq!(programs_started(&host), ["systemctl", "systemctl"]);
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_report_has_what_validate_printed_unless_that_may_be_private() {
    let host = host_with(&[("app.service", &logging_unit("start"))]);
    let validate = r#"validate = ["sh", "-c", "rev /etc/app.conf; false"]"#;
    let site = configured("drowssap", &format!("{RUNNING}{validate}"));
    host.apply(&site).assert_failed("service.app", &["password"]);
    host.sh("chmod 600 /etc/app.conf");
    let run = host.apply(&site);
    run.assert_failed("service.app", &["`validate` did not pass"]);
    assert!(!run.to_string().contains("password"), "{run}");
}

#[test]
#[ignore = "needs a throwaway host"]
fn a_service_that_its_package_starts_is_stopped_in_the_same_run() {
    let host = Throwaway::boot();
    host.converge(
        &(package("cron", "") + &service("cron", "ensure = \"stopped\"\nenabled = false")),
    );
    assert_eq!(state(&host, "cron"), "inactive disabled");
}
