//! Replicas, on PostgreSQL and behind HAProxy.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;

use rivet_testkit::{Minio, Postgres};

use super::*;
use crate::harness::Running;

const MONITORING: &str = "monitoring {\n listen = \"127.0.0.1:0\"\n}\n";

/// Another process with the fleet's configuration, on a port of its own.
struct Replica {
    process: Running,
    address: String,
}

impl Replica {
    fn start(command: &mut Command) -> Self {
        let process = command.args(["--log-format", "json"]).start();
        Self { address: logged_address(|| process.stderr(), "listening"), process }
    }

    fn has_logged(&self, text: &str) -> bool {
        self.process.stderr().contains(text)
    }
}

/// Waits for the line with this message, and gives its address.
fn logged_address(log: impl Fn() -> String, message: &str) -> String {
    let address = || {
        let log = log();
        assert!(!log.starts_with("error"), "{log}");
        let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        Some(lines.find(|line| line["message"] == message)?["address"].as_str()?.to_owned())
    };
    wait_until("the replica listens", || address().is_some());
    address().unwrap()
}

fn state(postgres: &Postgres) -> String {
    format!("state {{\n uri = {:?}\n}}\n", postgres.uri())
}

fn address(fleet: &Fleet) -> &str {
    fleet.url().trim_start_matches("https://")
}

/// HAProxy before the fleet's service and a replica, as the docs configure it.
fn balance(fleet: &Fleet, second: &Replica) -> (Running, String) {
    let front = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).unwrap();
    let server = |address: &str, log: &dyn Fn() -> String| {
        let probes = logged_address(log, "monitoring");
        format!("{address} check port {}", probes.rsplit(':').next().unwrap())
    };
    let config = include_str!("../../../../../docs/examples/haproxy.cfg")
        .replace("bind :8443", &format!("bind {front}"))
        .replace("10.0.0.11:8443 check port 8080", &server(address(fleet), &|| fleet.log()))
        .replace(
            "10.0.0.12:8443 check port 8080",
            &server(&second.address, &|| second.process.stderr()),
        );
    assert!(
        !config.contains("10.0.0."),
        "HAProxy would look beyond loopback:
{config}"
    );
    let program = PathBuf::from("/usr/sbin/haproxy");
    assert!(program.exists(), "HAProxy is not installed: run `cargo xtask test --full`");
    let haproxy = Command::new(program)
        .args(["-db", "-f"])
        .arg(fleet.folder.write("haproxy.cfg", config))
        .start();
    wait_until("HAProxy listens", || {
        assert!(!haproxy.stderr().contains("ALERT"), "{}", haproxy.stderr());
        TcpStream::connect(front).is_ok()
    });
    (haproxy, front.to_string())
}

fn site(version: &str, more: &str) -> String {
    let file = format!("path = \"${{facts.root}}/version\"\ncontent = {version:?}");
    let logo = "path = \"${facts.root}/logo\"\nsource = asset(\"logo.txt\")";
    format!("file \"version\" {{\n{file}\n}}\nfile \"logo\" {{\n{logo}\n}}\n{more}")
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and HAProxy"]
fn a_bad_release_is_previewed_tried_on_a_canary_and_rolled_back_while_a_replica_dies() {
    let (postgres, minio, joining) = (Postgres::start(), Minio::start(), Joining::new());
    let (store, endpoint) = (format!("s3://{}/site", Minio::BUCKET), minio.endpoint());
    let keys = [("AWS_ACCESS_KEY_ID", Minio::KEY_ID), ("AWS_SECRET_ACCESS_KEY", Minio::SECRET)]
        .map(|(name, value)| (name, value.to_owned()));
    let source =
        format!("source {{\n uri = {store:?}\n endpoint = {endpoint:?}\n poll_secs = 1\n}}\n");
    let blocks = format!(
        "signed_assets = true\n{source}{MONITORING}{}{}",
        state(&postgres),
        joining.blocks()
    );
    let fleet = Fleet::start_in(&keys, &blocks);
    let second = Replica::start(operator(&fleet, "").envs(keys.clone()));

    let author = Host::with_site(&site("one", ""));
    author.write("site/logo.txt", "logo");
    let release = |words: &str| {
        let mut command = author.rivet(&["release"]);
        command.args(words.split(' ')).args(["--store", &store, "--endpoint", &endpoint, "--json"]);
        command.envs(keys.clone()).ran().succeeds().json()
    };
    let digest = |published: Value| published["release"].as_str().unwrap().to_owned();
    let loaded = |digest: &str| {
        wait_until("both replicas load it", || {
            fleet.log().contains(digest) && second.has_logged(digest)
        });
    };

    // Publish, and enrol.
    let good = digest(release("publish site --environment production"));
    loaded(&good);
    let (_haproxy, front) = balance(&fleet, &second);
    let hosts = ["web-1", "web-2", "web-3", "db-1"].map(|name| {
        let token =
            operator(&fleet, &format!("token create --workload-id {name}")).ran().succeeds();
        let host = joiner(&fleet, &token.stdout, name.split('-').next().unwrap());
        reconfigure(&host, address(&fleet), &front);
        host.run().ran().changes(2).never_shows("warning");
        host
    });
    wait_for_check_ins(&fleet, &good, 4);
    assert!(fleet.log().contains("attested:join:") && second.has_logged("attested:join:"));

    // Preview. It cannot know that the command will fail.
    let migrate = "exec \"migrate\" {\n for_each = facts.role == \"web\" ? [\"app\"] : []\n\
        script = \"echo no such table >&2; exit 3\"\n}";
    author.set_site(&site("two", migrate));
    let bad = digest(release("publish site"));
    let preview = format!("preview --environment production --release {bad} --detailed-exitcode");
    let preview = operator(&fleet, &preview).envs(keys.clone()).ran().exits(2);
    preview.prints("3 nodes would change").prints("+ exec.migrate").prints("1 node would change");

    // The canary fails, and the others stay as they were.
    release(&format!("promote {bad} --environment production --nodes attested:join:web-1"));
    loaded(&bad);
    let [canary, others @ ..] = &hosts;
    wait_until("the canary fails", || canary.run().ran().code == Some(1));
    others.iter().for_each(|host| drop(host.run().ran().changes(0)));
    wait_for_check_ins(&fleet, &bad, 1);
    assert_eq!(listed(&fleet, &format!("--failed --release {bad}")), ["web-1"]);
    operator(&fleet, "node show web-1").ran().succeeds().prints("no such table");
    operator(&fleet, "node explain web-1")
        .envs(keys.clone())
        .ran()
        .succeeds()
        .prints("the canary on");

    // Roll back, and kill a replica while the others run.
    release("rollback --environment production");
    let mut second = Some(second);
    for round in 0..4 {
        let doomed = second.take_if(|_| round == 1).map(|it| (it.process.stderr().len(), it));
        let running: Vec<_> = others.iter().map(|host| host.run().start()).collect();
        if let Some((logged, replica)) = doomed {
            wait_until("it has answered one", || replica.process.stderr().len() > logged);
        }
        running.into_iter().for_each(|run| drop(run.wait().changes(0)));
    }
    wait_until("the canary recovers", || canary.run().ran().code == Some(0));
    assert_eq!(canary.read("root/version"), "one");
    wait_for_check_ins(&fleet, &good, 4);
    assert!(listed(&fleet, "--failed").is_empty());
    assert_eq!(show(&fleet, "db-1")["runs"].as_array().unwrap().len(), 6);
}

#[test]
#[ignore = "needs HAProxy"]
fn no_host_is_sent_to_a_replica_that_listens_and_is_not_ready() {
    let fleet = Fleet::start_with(&format!("{MTLS}{MONITORING}"));
    let host = member(&fleet, "web-1", "web");
    fleet.publish(&host, "production");
    let config = fleet.folder.read("server.hcl");
    fleet.folder.write("server.hcl", config.replace(&fleet.store(), &(fleet.store() + "-gone")));
    let storeless = Replica::start(&mut operator(&fleet, ""));

    let (haproxy, front) = balance(&fleet, &storeless);
    wait_until("HAProxy drops the replica", || haproxy.stderr().contains("rivet/two is DOWN"));
    reconfigure(&host, address(&fleet), &front);
    for _ in 0..2 {
        host.run().ran().succeeds();
    }
    assert!(!storeless.has_logged("urn:rivet:node:web-1"), "{}", storeless.process.stderr());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_revocation_reaches_every_replica() {
    let postgres = Postgres::start();
    let fleet = Fleet::start_with(&format!("{MTLS}{}", state(&postgres)));
    let second = Replica::start(&mut operator(&fleet, ""));
    let [here, there] = [(); 2].map(|()| member(&fleet, "web-1", "web"));
    reconfigure(&there, address(&fleet), &second.address);
    fleet.publish(&here, "production");
    there.run().ran().succeeds();
    operator(&fleet, "node revoke web-1").ran().succeeds();
    for host in [here, there] {
        wait_until("the node is shut out", || host.run().ran().code == Some(1));
        host.run().ran().fails_with("answered 40");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_outage_loses_no_report_and_stops_the_service_only_after_a_minute() {
    let mut postgres = Postgres::start();
    let fleet = Fleet::start_with(&format!("{MTLS}{}", state(&postgres)));
    let host = member(&fleet, "web-1", "web");
    fleet.publish(&host, "production");
    host.run().ran().succeeds();

    postgres.crash();
    host.run().ran().succeeds().says("the report is kept for later");
    fleet.reload();
    let refused = operator(&fleet, "node list").ran().fails_with("cannot open the registry at");
    refused.never_shows(Postgres::PASSWORD);
    std::thread::sleep(std::time::Duration::from_secs(60));
    host.run().ran().fails_with("503");
    assert!(!fleet.log().contains(Postgres::PASSWORD));

    postgres.resume();
    wait_until("the registry is back", || {
        fleet.logged("message", "the registry is back").is_some()
    });
    host.run().ran().succeeds().never_shows("warning");
    let shown = show(&fleet, "web-1");
    let errors = |run: &Value| run["errors"].as_array().unwrap().len();
    assert_eq!(
        shown["runs"].as_array().unwrap().iter().map(errors).collect::<Vec<_>>(),
        [0, 1, 0, 0]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_of_a_hundred_hosts_on_two_replicas_gets_a_one_use_token() {
    let (postgres, joining) = (Postgres::start(), Joining::new());
    let fleet = Fleet::start_with(&format!("{}{}", state(&postgres), joining.blocks()));
    let second = Replica::start(&mut operator(&fleet, ""));
    let token = operator(&fleet, "token create").ran().succeeds().stdout;
    let hosts: Vec<_> = (0..100).map(|_| joiner(&fleet, &token, "web")).collect();
    hosts.iter().step_by(2).for_each(|host| reconfigure(host, address(&fleet), &second.address));
    fleet.publish(&hosts[0], "production");

    let running: Vec<_> = hosts.iter().map(|host| host.run().start()).collect();
    let winners = running.into_iter().map(Running::wait).filter(|ran| ran.code == Some(0));
    assert_eq!((winners.count(), nodes(&fleet, "").len()), (1, 1));
    assert!(fleet.log().contains("used up") && second.has_logged("used up"));
}
