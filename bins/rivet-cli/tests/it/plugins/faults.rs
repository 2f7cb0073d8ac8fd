//! Plugins that misbehave in a compile.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::{assert_gone, compile, eval, host_with, install};
use crate::harness::{Host, Ran};

fn act(host: &Host, how: &str, on: &str) -> Ran {
    eval(host, &format!("unruly::act(\"{how}\", \"{on}\")"))
}

#[test]
#[ignore = "needs python3"]
fn each_fault_fails_the_compile_and_names_the_plugin() {
    let host = host_with("unruly", "");
    for (how, what, detail) in [
        ("crash", "ended without an answer (exit status: 1)", "cannot bear it"),
        ("flood", "printed more than 8 MiB", ""),
        ("flood-log", "printed more than 8 MiB", ""),
        ("nonsense", "gave an answer that breaks the protocol", "hello it"),
        ("wrong-id", "gave an answer that breaks the protocol", ""),
        ("deep", "gave an answer that breaks the protocol", ""),
        ("wrong-type", "gave a result of `act` that must be a string, not a list", ""),
        ("allocate", "ended without an answer", "MemoryError"),
        ("share", "ended without an answer", "PermissionError"),
    ] {
        act(&host, how, "it").fails_with(&format!("the plugin `unruly` {what}")).says(detail);
    }
}

#[test]
#[ignore = "needs python3"]
fn a_plugin_just_under_its_limits_of_memory_log_and_time_is_heard() {
    let host = host_with("unruly", "");
    for (how, bytes) in [("hold", 450 << 20), ("chatter", (8 << 20) - 1024)] {
        let bytes = i32::to_string(&bytes);
        act(&host, how, &bytes).succeeds().prints(&bytes);
    }
    act(&host, "wait", "7").succeeds().prints("at last");
}

#[test]
#[ignore = "needs python3"]
fn a_plugin_that_hangs_is_killed_and_not_asked_again() {
    let host = host_with(
        "unruly",
        r#"file "f" {
             for_each = toset([for n in range(1000) : "f${n}"])
             path     = "/${each.key}"
             content  = unruly::act("hang", each.key)
           }"#,
    );
    install(&host, "unruly", &["--timeout-secs", "3"]);
    assert_gone(&compile(&host).fails_with("the plugin `unruly` gave no answer in 3 s").stderr);
}

#[test]
#[ignore = "needs python3"]
fn the_kernel_keeps_a_plugin_from_files_the_network_and_processes() {
    let host = host_with("unruly", "");
    host.write_with_mode("data/kept", "kept", 0o600);
    let [data, kept, new] = ["data", "data/kept", "data/new"].map(|it| host.join(it));
    let [data, kept, new] = [&data, &kept, &new].map(|it| it.to_str().unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let refused = |how, on| {
        act(&host, how, on).fails_with("the plugin `unruly` ended").says("PermissionError");
    };

    refused("read", kept);
    install(&host, "unruly", &["--read", data]);
    act(&host, "read", kept).succeeds().prints("kept");
    for how in ["write", "truncate", "chmod", "remove", "fork", "signal"] {
        refused(how, kept);
    }
    refused("write", new);
    refused("connect", &port);

    assert_eq!(host.files("data").into_values().collect::<Vec<_>>(), [b"kept"]);
    assert_eq!(std::fs::metadata(kept).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(act(&host, "environment", "").succeeds().json(), "");
    assert_eq!(act(&host, "thread", "").succeeds().json(), "threaded");
}
