//! Caps on the time and memory of a running service.

use rustix::process::{Pid, Resource, Rlimit, prlimit};

/// What the service may use in a test of its limits, unoptimized. It starts at about 60 MiB.
const MOST_CPU_SECS: u64 = 30;
const MOST_MEMORY_MIB: u64 = 192;

/// The kernel kills the service at its cap on CPU time, and dropping this fails the test if it has
/// passed that on memory. So this is dropped while the service still runs.
#[derive(Debug)]
#[must_use]
pub struct Caps(Pid);

impl Caps {
    /// Caps a child of this process.
    pub fn on(service: Pid) -> Self {
        let cap = Rlimit { current: Some(MOST_CPU_SECS), maximum: Some(MOST_CPU_SECS) };
        prlimit(Some(service), Resource::Cpu, cap).expect("a child's limit can be lowered");
        Self(service)
    }

    /// The most memory that it has had resident.
    pub fn peak_mib(&self) -> u64 {
        let status = format!("/proc/{}/status", self.0.as_raw_nonzero());
        let status = std::fs::read_to_string(status).expect("it runs");
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("it runs");
        peak.trim_end_matches("kB").trim().parse::<u64>().expect("it is a number") >> 10
    }
}

impl Drop for Caps {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let peak = self.peak_mib();
            assert!(peak < MOST_MEMORY_MIB, "the service took {peak} MiB");
        }
    }
}
