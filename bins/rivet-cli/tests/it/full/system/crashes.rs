//! A run is killed at each of its steps in turn. No file may be torn, and the next run must
//! converge and leave every service running with its new configuration.

use rivet_testkit::Throwaway;

/// The system calls that change a file, make a change durable, or start or await a command.
const STEPS: [&str; 7] = [
    "write",
    "renameat,renameat2,rename",
    "fsync,fdatasync,syncfs",
    "unlinkat,unlink",
    "fchmod",
    "clone",
    "wait4",
];

const SITE: &str = r#"
variable "release" {}

file "unit" {
  path    = "/etc/systemd/system/app@.service"
  content = <<-EOT
    [Service]
    Type=oneshot
    RemainAfterExit=yes
    ExecStart=sh -c 'head -qn1 /etc/app/%i.conf /etc/app/shared.conf > /run/%i.loaded; echo ${var.release} >> /run/%i.loaded'
    [Unit]
    StartLimitIntervalSec=0
  EOT
}

file "config" {
  for_each = ["one", "two", "shared"]

  path    = "/etc/app/${each.key}.conf"
  content = join("", [for i in range(20000) : "${var.release}\n"])
}

service "one" {
  name       = "app@one"
  ensure     = "running"
  subscribes = [file.unit, file.config["one"], file.config["shared"]]
}

exec "index" {
  command      = ["cp", "/etc/app/shared.conf", "/run/index"]
  refresh_only = true
  subscribes   = [file.config["shared"]]
}

service "two" {
  name       = "app@two"
  subscribes = [file.unit, file.config["two"], file.config["shared"]]
}
"#;

#[test]
#[ignore = "needs a throwaway host"]
fn a_run_that_is_killed_at_any_step_tears_nothing_and_loses_no_restart() {
    let host = Throwaway::boot_with_tools();
    host.declare(SITE);
    let apply = |release: u32| format!("rivet apply /srv/site --json --var release={release}");
    let mut release = 1000;
    host.sh(&format!("{} && systemctl start app@two", apply(release)));

    let (mut kills, mut kills_between_files_and_restart) = (0, 0);
    for calls in STEPS {
        for nth in 1.. {
            release += 1;
            let point = format!("call {nth} of {calls}");
            // strace follows Rivet's threads, and lets go of each command as that starts.
            let calls = format!("?{}", calls.replace(',', ",?"));
            let strace = format!(
                "strace -f -b execve -o /dev/null -e trace={calls} -e inject={calls}:signal=KILL:when={nth}"
            );
            let code = host
                .sh(&format!("{strace} {} > /dev/null 2>&1 && echo 0 || echo $?", apply(release)));
            if code == "0" {
                break;
            }
            assert_eq!(code, "137", "at {point}");
            kills += 1;

            let whole = |release| format!("20000 {release}");
            let files = host.sh("for file in /etc/app/*.conf; do uniq -c $file | xargs; done");
            let is_whole = |file: &str| file == whole(release) || file == whole(release - 1);
            assert!(
                files.lines().filter(|file| is_whole(file)).count() == 3,
                "at {point}: {files}"
            );
            let written = files.lines().all(|file| file == whole(release));
            let restarted = host.sh("head -n1 /run/two.loaded") == release.to_string();
            kills_between_files_and_restart += u32::from(written && !restarted);

            host.sh(&apply(release));
            let loaded =
                host.sh("cat /run/{one,two}.loaded /run/index /etc/app/*.conf | uniq -c | xargs");
            assert_eq!(loaded, format!("80006 {release}"), "at {point}");
            assert_eq!(
                host.sh("ls -A /etc/app | xargs"),
                "one.conf shared.conf two.conf",
                "at {point}"
            );
            host.sh(&format!("{} --detailed-exitcode", apply(release)));
        }
    }
    assert!(
        kills >= 30 && kills_between_files_and_restart >= 5,
        "{kills}, {kills_between_files_and_restart}"
    );
}
