//! A running `rivet-server` and its log.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use rivet_testkit::{TestCertificate, TestFolder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Host, Reply, rivet_server};

/// Reached only by a test that is failing, so it is long enough for any machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Service {
    child: Child,
    log: PathBuf,
    pub(super) ca_pem: String,
    pub(crate) address: SocketAddr,
}

impl Service {
    /// Runs the `server.hcl` in `folder`, with these environment variables and no others.
    pub(crate) fn start(folder: &TestFolder, ca_pem: &str, variables: &[(&str, String)]) -> Self {
        let log = folder.join(format!("{}.log", fastrand::u64(..)));
        let child = rivet_server()
            .args(["--log-format", "json", "--log-level", "debug", "--config"])
            .arg(folder.join("server.hcl"))
            .env_clear()
            .envs(variables.iter().cloned())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let address = ([0, 0, 0, 0], 0).into();
        let mut service = Self { child, log, ca_pem: ca_pem.to_owned(), address };
        service.address =
            service.wait_for("listening")["address"].as_str().unwrap().parse().unwrap();
        service
    }

    pub(crate) fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    pub(crate) fn host(&self, certificate: Option<&TestCertificate>) -> Host {
        let mut client = rivet_http::Client::builder().ca_bundle(&self.ca_pem);
        if let Some(certificate) = certificate {
            client = client.identity(certificate.chain_pem(), certificate.key_pem());
        }
        Host::new(self, client)
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The lines so far whose `field` is `value`.
    pub(crate) fn lines(&self, field: &str, value: &str) -> Vec<Value> {
        let log = self.log();
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let lines =
            whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{log}")));
        lines.filter(|line: &Value| line[field] == value).collect()
    }

    /// What was logged of a request. The line is written before the answer is sent.
    pub(crate) fn line_of(&self, reply: &Reply) -> Value {
        self.lines("request_id", reply.header("rivet-request-id")).remove(0)
    }

    /// The first line with this message.
    pub(crate) fn wait_for(&self, message: &str) -> Value {
        self.wait_until(|| self.lines("message", message).into_iter().next())
    }

    pub(crate) fn wait_for_release(&self, release: rivet_catalog::Digest) {
        self.wait_until(|| self.lines("release", &release.to_string()).pop());
    }

    /// Sends SIGHUP, and waits for one more line with this message.
    pub(crate) fn reload_expecting(&self, message: &str) -> Value {
        let before = self.lines("message", message).len();
        self.signal(Signal::HUP);
        self.wait_until(|| self.lines("message", message).into_iter().nth(before))
    }

    pub(crate) fn reload(&self) {
        self.reload_expecting("reloaded the configuration");
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub(crate) fn wait_for_exit(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    pub(crate) fn wait_until<T>(&self, found: impl Fn() -> Option<T>) -> T {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(found) = found() {
                return found;
            }
            assert!(Instant::now() < deadline, "not in the log:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
