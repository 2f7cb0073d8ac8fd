//! A host of the fleet, which is checked after each of its runs.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};

use super::checks::{self, Verdict, Versions};
use super::cluster::Cluster;
use super::disk::Disk;
use super::sandbox::Sandbox;
use super::site::Version;
use super::transcript::Transcript;
use crate::harness::{Host, Proxy, Run, Running, wait_until};

const CERTIFICATE: &str = "state/identity/certificate.json";

pub(super) struct Member {
    pub(super) name: String,
    pub(super) token: String,
    /// Under the managed folder, and under the state folder.
    pub(super) disks: [Disk; 2],
    pub(super) host: Host,
    /// The balancer through which it reaches the service.
    pub(super) link: Arc<Proxy>,
    pub(super) history: History,
    /// The version that its last run applied, if that succeeded.
    pub(super) settled_on: Option<Version>,
    files: Versions,
    /// Its certificate, if that was due for renewal when the run began.
    due: Option<Value>,
    command: Command,
    transcript: Transcript,
}

/// What its runs came to.
#[derive(Default)]
pub(super) struct History {
    /// The [`gist`] of each report that the service took, or that the host kept to send later.
    pub(super) promised: Vec<String>,
    /// Runs that may have no report: they were killed, or had no room to keep it.
    pub(super) doubtful: usize,
    /// Runs that ended with the file changed and its command not yet run.
    pub(super) left_owing: usize,
}

/// What a run is in the middle of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Enrolling,
    /// Still enrolling: the service has spent the token, and the host has no certificate.
    TokenSpent,
    Renewing,
    /// Between its first change and the refresh that this calls for.
    Applying,
    Other,
}

impl Member {
    /// A host that has nothing but a join token for one use.
    pub(super) fn new(sandbox: &Sandbox, cluster: &Cluster, link: Arc<Proxy>, name: &str) -> Self {
        let (host, token) = (Host::with_site(""), cluster.token(name));
        let disks = ["root", "state"].map(|folder| Disk::mount(sandbox, &host.folder(folder)));
        // So that its reports hold diffs.
        for folder in [host.path(), &host.join("root")] {
            fs::set_permissions(folder, Permissions::from_mode(0o711)).unwrap();
        }
        host.folder("root/run");
        host.write("facts.d/root.json", json!({"root": host.join("root")}).to_string());
        host.write("token", &token);
        host.write("server-ca.pem", cluster.server_ca.pem());
        host.configure(&format!(
            "server {{\n url = \"https://{}\"\n ca_file = \"server-ca.pem\"\n}}\n\
             attestation {{\n verifier = \"join\"\n type = \"join_token\"\n token_file = \"token\"\n}}",
            link.address()
        ));
        let mut command = cluster.rivet();
        command.args(["run", "--json", "--config"]).arg(host.join("agent.hcl"));
        Self {
            name: name.to_owned(),
            token,
            disks,
            host,
            link,
            history: History::default(),
            settled_on: None,
            files: Versions::new(),
            due: None,
            command,
            transcript: cluster.transcript.clone(),
        }
    }

    /// Its name at the service.
    pub(super) fn node(&self) -> String {
        format!("attested:join:{}", self.name)
    }

    pub(super) fn certificate(&self) -> Option<Value> {
        self.host.join(CERTIFICATE).exists().then(|| self.host.read_json(CERTIFICATE))
    }

    pub(super) fn start(&mut self) -> Running {
        let now = jiff::Timestamp::now().as_second();
        self.due = self.certificate().filter(|saved| {
            let [from, lifetime] = ["obtained_at", "lifetime_secs"].map(|it| saved[it].as_i64());
            now >= from.unwrap() + lifetime.unwrap() / 2
        });
        self.command.start()
    }

    /// Checks the host while its run stands still, and tells how far that has come.
    pub(super) fn inspect(&self, cluster: &Cluster) -> Phase {
        self.check_files(None);
        match self.certificate() {
            None if cluster.has_enrolled(&self.node()) => Phase::TokenSpent,
            None => Phase::Enrolling,
            saved if saved == self.due => Phase::Renewing,
            Some(_) if self.host.join("state/journal").exists() => Phase::Applying,
            Some(_) => Phase::Other,
        }
    }

    /// Waits for the run to end, and checks the host. Returns its report, or null if it has none.
    pub(super) fn finish(&mut self, run: Running) -> Value {
        wait_until(&format!("the run of {} ends", self.name), || run.has_ended());
        let ran = run.wait();
        self.note(&format!("exit {:?}\n{}{}", ran.code, ran.both(), self.saved_reports()));
        assert!(matches!(ran.code, None | Some(0 | 1)), "{} crashed\n{}", self.name, ran.both());

        let report = serde_json::from_str(&ran.stdout).unwrap_or(Value::Null);
        let version = report["outputs"]["version"].as_u64();
        self.files = self.check_files(version);
        let refreshed = checks::refreshed(&self.host.join("root"));
        self.history.left_owing += usize::from(refreshed.is_err());
        self.settled_on = (ran.code == Some(0)).then(|| version.expect("it printed its report"));
        if let Some(version) = self.settled_on {
            self.hold(checks::converged(&self.files, version).and(refreshed));
        }

        let had_no_room = ran.stderr.contains("the report cannot be kept")
            || (report.is_null() && ran.stderr.contains(Disk::FULL));
        if ran.code.is_none() || had_no_room {
            self.history.doubtful += 1;
        } else {
            self.history.promised.push(gist(&report["catalog"]["release"], &report));
        }
        if self.certificate().is_some() {
            // From here on, its key must be enough.
            let _ = fs::remove_file(self.host.join("token"));
        }
        report
    }

    pub(super) fn note(&self, text: &str) {
        self.transcript.add(&format!("hosts/{}", self.name), text);
    }

    /// Fails the test if a promise is broken on this host.
    #[track_caller]
    pub(super) fn hold<T>(&self, verdict: Verdict<T>) -> T {
        verdict.unwrap_or_else(|complaint| panic!("{}: {complaint}", self.name))
    }

    fn check_files(&self, told: Option<Version>) -> Versions {
        let files = self.hold(checks::whole_files(&self.host.join("root"), &self.files));
        self.hold(checks::one_release(&self.files, &files, told));
        files
    }

    /// What the state folder tells of runs, to monitoring and to the service.
    fn saved_reports(&self) -> String {
        let records = ["state/last-run.json", "state/last-report.json"];
        let records = records.iter().filter_map(|path| fs::read(self.host.join(path)).ok());
        let all = records.chain(self.host.files("state/reports").into_values());
        all.map(|bytes| format!("--- saved\n{}\n", String::from_utf8_lossy(&bytes))).collect()
    }
}

/// What tells a report from the host's others, both as printed and as stored.
pub(super) fn gist(release: &Value, report: &Value) -> String {
    let Some(release) = release.as_str() else { return "no catalog".to_owned() };
    let counts = ["changed", "failed", "skipped"].map(|it| report["summary"][it].as_u64().unwrap());
    format!("{release} {counts:?} in {} ms", report["duration_ms"])
}
