//! Plugins on the service, and on the hosts that it serves.

use std::fs;

use serde_json::{Value, json};

use super::{assert_gone, host_with, install, rivet, set_site};
use crate::harness::{Fleet, Host, Run, wait_until};

/// A service that has the plugins and the site of `author`, and a host that has neither.
fn serve(author: &Host) -> (Fleet, Host, String) {
    let fleet = Fleet::start_approving(&author.join("lock.json"));
    let host = Host::with_site("");
    fleet.enroll(&host, "web-01");
    let release = publish(&fleet, author);
    (fleet, host, release)
}

fn publish(fleet: &Fleet, author: &Host) -> String {
    let store = fleet.store();
    let options = ["--store", &store, "--environment", "production", "--json"];
    let ran = rivet(author, &[&["release", "publish", "site"], &options[..]].concat()).succeeds();
    let release = ran.json()["release"].as_str().unwrap().to_owned();
    wait_until("the server loads the release", || fleet.logged("release", &release).is_some());
    release
}

fn output(host: &Host) -> Value {
    host.run().arg("--json").ran().succeeds().json()["outputs"]["x"].clone()
}

#[test]
#[ignore = "needs python3"]
fn a_host_needs_nothing_for_a_function_and_the_service_runs_only_what_was_approved() {
    let author = host_with("text", r#"output "x" { value = text::rot13(facts.word) }"#);
    let (fleet, host, release) = serve(&author);
    let manifest = format!("store/releases/{}.json", release.trim_start_matches("sha256:"));
    assert!(fleet.folder.read(manifest).contains(r#""plugins":{"text":">=0.1"}"#));
    let say = |word: &str| {
        host.write("facts.d/word.json", json!({ "word": word }).to_string());
        output(&host)
    };
    assert_eq!(say("abc"), "nop");

    let altered = author.read("plugins/text").replace(", \"rot13\")", ", \"rot13\").upper()");
    author.write("plugins/text", altered);
    assert_eq!(say("def"), "qrs");
    fleet.reload();
    assert!(fleet.log().contains("was altered after it was approved"));

    // The same facts and release as before, so a cache that ignored the plugins would answer.
    rivet(&author, &["plugin", "approve", "plugins/text"]).succeeds();
    fleet.reload();
    assert_eq!(say("abc"), "NOP");

    rivet(&author, &["plugin", "revoke", "text"]).succeeds();
    fleet.reload();
    host.run().ran().fails_with("the plugin `text` is not approved here");
}

#[test]
#[ignore = "needs python3"]
fn the_service_outlasts_a_plugins_faults_and_leaks_no_process() {
    let author = host_with("unruly", r#"output "x" { value = unruly::act(facts.how, "x") }"#);
    install(&author, "unruly", &["--timeout-secs", "4"]);
    let (mut fleet, host, _) = serve(&author);
    let act = |how: &str| drop(host.write("facts.d/how.json", json!({ "how": how }).to_string()));
    for how in ["crash", "flood", "nonsense", "fork", "hang"] {
        act(how);
        host.run().ran().fails_with("the plugin `unruly`").never_shows("cannot bear");
    }
    assert!(fleet.log().contains("cannot bear x"));
    assert_gone(&fleet.log());

    act("user");
    let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    assert_eq!(output(&host), format!("{uid}:{gid}"), "it runs as the service's user");

    act("serial");
    let answer = output(&host);
    let stat = format!("/proc/{}/stat", answer.as_str().unwrap().strip_suffix(":1").unwrap());
    let is_running = || fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z "));
    assert!(is_running());
    fleet.stop();
    wait_until("the plugin ends with the service", || !is_running());
}

#[test]
#[ignore = "needs python3"]
fn many_slow_answers_meet_the_compiles_limit_on_waiting() {
    let site =
        r#"output "x" { value = [for n in range(facts.n) : try(unruly::act("dawdle", n), 0)] }"#;
    let author = host_with("unruly", site);
    let (fleet, host, _) = serve(&author);
    let _caps = fleet.cap();
    let limit = |config: String, seconds: u32| {
        let limits = format!("\nlimits {{\n compile_plugin_secs = {seconds}\n}}\n");
        fleet.folder.write("server.hcl", config + &limits);
        fleet.reload();
    };
    let config = fleet.folder.read("server.hcl");
    // Each answer takes a quarter of a second, which leaves slack for a busy machine.
    limit(config.clone(), 10);
    host.write("facts.d/n.json", r#"{"n": 24}"#);
    assert_eq!(output(&host), json!(vec!["at last"; 24]));

    limit(config, 1);
    host.write("facts.d/n.json", r#"{"n": 10000}"#);
    host.run().ran().fails_with("limit-exceeded");
    assert!(fleet.log().contains("limit of 1 s of waiting for plugins"));
}

#[test]
fn a_host_that_lacks_a_resource_type_refuses_before_any_change() {
    let author = host_with("mail", "");
    let (fleet, host, _) = serve(&author);
    let root = host.join("root");
    let site = format!(
        "file \"first\" {{ path = \"{0}/first\" }}\n\
         mail_alias \"www\" {{\n to = [\"root\"]\n file = \"{0}/aliases\"\n}}",
        root.display()
    );
    set_site(&author, "mail", &site);
    publish(&fleet, &author);
    host.write("agent.hcl", host.read("agent.hcl") + "plugin_lock = \"lock.json\"\n");
    install(&host, "mail", &[]);
    let good = host.read("lock.json");

    for (lock, why) in [
        (r#"{"format": 1, "plugins": {}}"#.to_owned(), "the plugin `mail` is not approved here"),
        (good.replace("0.1.0", "0.0.9"), "is 0.0.9 here, which does not meet"),
        (good.replace("\"alias\"", "\"other\""), "has no resource type `alias`"),
        (good.replace("\"file\"", "\"path\""), "does not take `file`"),
        (good.replace("plugins/mail", "agent.hcl"), "was altered"),
    ] {
        host.write("lock.json", lock);
        host.run().ran().fails_with("cannot apply `mail_alias.www`").says(why);
        host.assert_untouched();
    }
    host.write("lock.json", good);
    host.run().ran().changes(2);
    fs::remove_file(root.join("aliases")).unwrap();
    host.run().arg("--offline").ran().changes(1);
    assert_eq!(host.read("root/aliases"), "www: root\n");
}
