//! Probes, metrics and the example alerts.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rivet_protocol::{COMPILE_PATH, REPORTS_PATH};
use rivet_testkit::{TestCa, TestFolder};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Deployment, MTLS, Service, Wire, rivet_server};

const MONITORING: &str = "monitoring {\n listen = \"127.0.0.1:0\"\n}\n";
const ALERTS: &str = include_str!("../../../../docs/examples/prometheus/alerts.yml");

async fn monitored() -> Deployment {
    let deployment = Deployment::serving(r#"output "n" { value = facts.n }"#).await;
    deployment.configure(&format!("{MTLS}{MONITORING}state {{\n uri = \"sqlite:db\"\n}}"));
    deployment
}

fn connect(service: &Service) -> TcpStream {
    TcpStream::connect(service.wait_for("monitoring")["address"].as_str().unwrap()).unwrap()
}

/// The status and the body.
fn get(service: &Service, path: &str) -> (u16, String) {
    let (mut socket, mut answer) = (connect(service), String::new());
    socket.write_all(format!("GET {path} HTTP/1.1\r\nHost: x\r\n\r\n").as_bytes()).unwrap();
    socket.read_to_string(&mut answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.to_owned())
}

/// Waits until the answer for `path` has this line, and returns its status.
fn wait_for_line(service: &Service, path: &str, line: &str) -> u16 {
    service.wait_until(|| {
        let (status, body) = get(service, path);
        body.lines().any(|it| it == line).then_some(status)
    })
}

/// The metrics after a request of every outcome.
async fn scrape_after_traffic(deployment: &Deployment, service: &Service) -> String {
    let host = deployment.node(service, "private-name");
    for _ in 0..2 {
        host.compile_with(json!({"n": "private-fact"})).await.json();
    }
    host.compile().await.refused(422, "compile_error");
    let elsewhere = json!({"environment": "private-environment", "facts": {}});
    host.post(COMPILE_PATH, elsewhere).await.refused(403, "forbidden");
    let summary = json!({"changed": 0, "unchanged": 0, "failed": 0, "skipped": 0});
    let report =
        json!({"id": 1, "environment": "production", "summary": summary, "errors": ["private"]});
    host.post(REPORTS_PATH, json!({"report": report, "age_secs": 0})).await.json();
    host.post("/private-path", "{}").await.refused(404, "not_found");
    assert_eq!(wait_for_line(service, "/readyz", "ready"), 200);
    get(service, "/metrics").1
}

#[tokio::test]
async fn metrics_count_requests_and_tell_nothing_of_a_node() {
    let deployment = monitored().await;
    let metrics = scrape_after_traffic(&deployment, &deployment.start()).await;
    for line in [
        r#"rivet_requests_total{endpoint="compile",status="200"} 2"#,
        r#"rivet_requests_total{endpoint="unknown",status="404"} 1"#,
        r#"rivet_request_duration_seconds_count{endpoint="compile"} 4"#,
        r#"rivet_refusals_total{reason="environment_not_allowed"} 1"#,
        r#"rivet_catalogs_total{environment="production",result="compiled"} 1"#,
        r#"rivet_catalogs_total{environment="production",result="cached"} 1"#,
        r#"rivet_catalogs_total{environment="production",result="error"} 1"#,
        r#"rivet_catalogs_total{environment="staging",result="error"} 0"#,
        r#"rivet_environment_broken{environment="production"} 0"#,
        r#"rivet_runs_total{environment="production",result="failed"} 1"#,
        "rivet_registry_current 1",
        "rivet_ready 1",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in\n{metrics}");
    }
    assert!(!metrics.contains("private"), "{metrics}");

    let words = ALERTS.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    for name in words.filter(|word| word.starts_with("rivet_")) {
        assert!(metrics.contains(&format!("# TYPE {name} ")), "an alert uses {name}");
    }
}

#[tokio::test]
async fn a_replica_is_ready_while_it_has_a_release_to_serve() {
    let deployment = monitored().await;
    let service = deployment.start();
    wait_for_line(&service, "/readyz", "ready");
    deployment.publish("staging", &[("main.hcl", "= broken")]).await;
    wait_for_line(&service, "/metrics", r#"rivet_environment_broken{environment="staging"} 1"#);

    let (store, away) = (deployment.folder.join("store"), deployment.folder.join("away"));
    fs::rename(&store, &away).unwrap();
    wait_for_line(&service, "/metrics", r#"rivet_store_up{environment="production"} 0"#);
    assert_eq!(get(&service, "/readyz").0, 200);

    let newcomer = deployment.start();
    let why = "the store cannot be read, and no release is loaded";
    assert_eq!(wait_for_line(&newcomer, "/readyz", why), 503);
    assert_eq!(get(&newcomer, "/healthz").0, 200);
    fs::rename(&away, &store).unwrap();
    wait_for_line(&newcomer, "/readyz", "ready");
}

#[tokio::test]
async fn a_stopping_replica_is_not_ready_and_silent_peers_keep_no_probe_out() {
    let deployment = monitored().await;
    let service = deployment.start();
    let _silent: Vec<_> = (0..100).map(|_| connect(&service)).collect();
    let node = deployment.node_ca.node("web").issue();
    let mut busy = Wire::open(&service, deployment.server_ca.client_config(Some(&node)));
    busy.begin_compile(2);
    service.signal(Signal::TERM);
    assert_eq!(wait_for_line(&service, "/readyz", "the service is stopping"), 503);
}

#[tokio::test]
async fn an_expiry_and_a_refused_reload_show_in_check_and_the_metrics() {
    let deployment = monitored().await;
    let service = deployment.start();
    wait_for_line(&service, "/metrics", "rivet_warnings 0");

    let (now, hour) = (SystemTime::now(), Duration::from_secs(3600));
    let good = deployment.folder.read("server.hcl");
    deployment.folder.write("crl.pem", deployment.node_ca.crl_between(&[], now - hour, now + hour));
    let with_crl = good.replace("ca_file", "crl_file = \"crl.pem\"\nca_file");
    deployment.folder.write("server.hcl", with_crl);
    let warnings = String::from_utf8(deployment.check().stderr).unwrap();
    assert!(warnings.contains("the CRL of CN=Node CA expires at"), "{warnings}");
    service.reload();
    let at = (now + hour).duration_since(UNIX_EPOCH).unwrap().as_secs();
    let line = format!(r#"rivet_expiry_timestamp_seconds{{what="the CRL of CN=Node CA"}} {at}"#);
    wait_for_line(&service, "/metrics", &line);
    wait_for_line(&service, "/metrics", "rivet_warnings 1");

    deployment.folder.write("server.hcl", good.replace(MONITORING, ""));
    let refused = "the new configuration is refused, and the old stays in force";
    assert!(service.reload_expecting(refused)["cause"].to_string().contains("`monitoring`"));
    wait_for_line(&service, "/metrics", "rivet_reload_failed 1");
    deployment.folder.write("server.hcl", good);
    service.reload();
    wait_for_line(&service, "/metrics", "rivet_reload_failed 0");
}

#[test]
fn the_expiry_of_a_verifiers_ca_is_warned_of() {
    let folder = TestFolder::new();
    let run = |words: &str| {
        let mut command = rivet_server();
        let output = command.args(words.split(' ')).current_dir(folder.path()).output().unwrap();
        assert!(output.status.success(), "{words}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    run("init service --hostname localhost");
    let ca = TestCa::until("Puppet CA", SystemTime::now() + Duration::from_secs(3600));
    let verifier = json!({"apiVersion": "auth.riptides.io/v1alpha1", "kind": "Verifier",
        "metadata": {"name": "puppet"}, "spec": {"X509CertPOP": {"caBundle": ca.pem()}}});
    folder.write("service/manifests/puppet.yaml", verifier.to_string());
    let warnings = run("check --config service/server.hcl");
    assert!(warnings.contains("CN=Puppet CA of the verifier `puppet` expires at"), "{warnings}");
}

mod full {
    use std::fs::File;
    use std::path::Path;
    use std::process::Command;
    use std::time::Duration;

    use rivet_testkit::Postgres;

    use super::{MONITORING, MTLS, get, wait_for_line};

    fn promtool(arguments: &[&str]) -> Command {
        let folder = std::env::var_os("RIVET_TEST_PROMETHEUS").expect("run `xtask test --full`");
        let mut command = Command::new(Path::new(&folder).join("promtool"));
        command.args(arguments);
        command
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn a_replica_is_not_ready_once_the_registry_has_been_away_for_a_minute() {
        let (mut postgres, deployment) = (Postgres::start(), super::monitored().await);
        let state = format!("state {{\n uri = {:?}\n}}", postgres.uri());
        deployment.configure(&format!("{MTLS}{MONITORING}{state}"));
        let service = deployment.start();
        wait_for_line(&service, "/readyz", "ready");

        postgres.crash();
        service.wait_for("cannot read revocations");
        assert_eq!(get(&service, "/readyz").0, 200);
        std::thread::sleep(Duration::from_secs(60));
        let why = "revocations cannot be read from the registry";
        assert_eq!(wait_for_line(&service, "/readyz", why), 503);
        wait_for_line(&service, "/metrics", "rivet_registry_current 0");
        assert_eq!(get(&service, "/healthz").0, 200);

        postgres.resume();
        wait_for_line(&service, "/readyz", "ready");
    }

    #[tokio::test]
    #[ignore = "needs promtool"]
    async fn promtool_accepts_the_metrics_and_sees_each_alert_fire() {
        let deployment = super::monitored().await;
        let metrics = super::scrape_after_traffic(&deployment, &deployment.start()).await;
        let mut lint = promtool(&["check", "metrics"]);
        lint.stdin(File::open(deployment.folder.write("metrics", metrics)).unwrap());
        for mut command in [lint, promtool(&["test", "rules", "tests/alerts.yml"])] {
            let output = command.output().unwrap();
            assert!(output.status.success(), "{command:?}: {output:?}");
        }
    }
}
