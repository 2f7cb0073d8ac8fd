//! One `rivet-server` behind the balancers, which can be killed and started again.

use std::net::SocketAddr;
use std::process::Command;

use serde_json::Value;

use super::transcript::Transcript;
use crate::harness::{Backends, Run, Running, wait_for};

pub(super) struct Replica {
    number: usize,
    command: Command,
    process: Option<Running>,
    backends: Backends,
    transcript: Transcript,
}

impl Replica {
    pub(super) fn start(
        number: usize,
        mut command: Command,
        backends: Backends,
        transcript: Transcript,
    ) -> Self {
        command.args(["--log-format", "json"]);
        let mut replica = Self { number, command, process: None, backends, transcript };
        replica.resume();
        replica
    }

    /// It cannot start while the database is away, so this tries again, as systemd would.
    pub(super) fn resume(&mut self) {
        let address = wait_for("a replica starts", || {
            let process = self.process.get_or_insert_with(|| self.command.start());
            let (has_ended, log) = (process.has_ended(), process.stderr());
            if has_ended {
                assert!(log.contains("cannot open the registry"), "a replica cannot start: {log}");
                self.end();
                std::thread::sleep(std::time::Duration::from_millis(200));
            }
            address(&log)
        });
        self.backends.add(self.number, address);
    }

    /// Ends it with SIGKILL. It must have lived until now.
    pub(super) fn kill(&mut self) {
        let process = self.process.as_ref().expect("it was started");
        assert!(!process.has_ended(), "replica {} ended by itself", self.number);
        self.end();
    }

    pub(super) fn has_logged(&self, text: &str) -> bool {
        self.process.as_ref().is_some_and(|process| process.stderr().contains(text))
    }

    fn end(&mut self) {
        self.backends.remove(self.number);
        if let Some(process) = self.process.take() {
            process.signal(rustix::process::Signal::KILL);
            self.transcript.add(&format!("replica-{}", self.number), &process.wait().both());
        }
    }
}

fn address(log: &str) -> Option<SocketAddr> {
    let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.find(|line| line["message"] == "listening")?["address"].as_str()?.parse().ok()
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.end();
    }
}
