//! The `limits` block.

use std::num::{NonZeroU16, NonZeroU32, NonZeroUsize};
use std::time::Duration;

use jiff::SignedDuration;
use rivet_registry::Quota;
use serde::Deserialize;

/// What the service will spend on a request, a connection and its caches. Each default is well
/// above real use.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub(crate) struct Limits {
    pub(crate) request_bytes: NonZeroUsize,
    pub(crate) connections: NonZeroUsize,
    handshake_secs: NonZeroU32,
    request_secs: NonZeroU32,
    idle_secs: NonZeroU32,
    shutdown_secs: u32,
    pub(crate) compile_threads: NonZeroUsize,
    pub(crate) queue: NonZeroUsize,
    pub(crate) queue_per_node: NonZeroUsize,
    pub(crate) attestations_per_sec: NonZeroU32,
    compile_steps: u64,
    compile_memory_bytes: u64,
    compile_depth: u32,
    pub(crate) catalog_cache_bytes: u64,
    pub(crate) digest_cache_entries: usize,
    pub(crate) ticket_bytes: NonZeroUsize,
    pub(crate) fact_bytes_per_node: usize,
    reports_per_node: NonZeroU32,
    report_bytes_per_node: NonZeroU32,
    retention_days: NonZeroU16,
}

impl Limits {
    /// For one compile.
    pub(crate) fn compile(&self) -> rivet_compile::Limits {
        rivet_compile::Limits {
            steps: self.compile_steps,
            memory: self.compile_memory_bytes,
            depth: self.compile_depth,
        }
    }

    /// For the reports that one node has stored.
    pub(crate) fn report_quota(&self) -> Quota {
        Quota { reports: self.reports_per_node, bytes: self.report_bytes_per_node }
    }

    /// For a report, and for the facts of a node that has gone silent.
    pub(crate) fn retention(&self) -> SignedDuration {
        SignedDuration::from_hours(24 * i64::from(self.retention_days.get()))
    }

    /// For the TLS handshake.
    pub(crate) fn handshake(&self) -> Duration {
        seconds(self.handshake_secs.get())
    }

    /// For a request's body to arrive.
    pub(crate) fn request(&self) -> Duration {
        seconds(self.request_secs.get())
    }

    /// For a connection on which no request starts and no answer makes progress.
    pub(crate) fn idle(&self) -> Duration {
        seconds(self.idle_secs.get())
    }

    /// For the requests in progress when the service is told to stop.
    pub(crate) fn shutdown(&self) -> Duration {
        seconds(self.shutdown_secs)
    }
}

impl Default for Limits {
    fn default() -> Self {
        let size = |n| NonZeroUsize::new(n).expect("no default is zero");
        let secs = |n| NonZeroU32::new(n).expect("no default is zero");
        let compile = rivet_compile::Limits::default();
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            request_bytes: size(4 << 20),
            connections: size(4096),
            handshake_secs: secs(10),
            request_secs: secs(30),
            idle_secs: secs(60),
            // Kubernetes kills a pod 30 seconds after asking it to stop.
            shutdown_secs: 25,
            // The spare threads let quick compiles pass while slow ones hold every core.
            compile_threads: size(cores + 2),
            queue: size(256),
            queue_per_node: size(4),
            // From one address, which may be a load balancer's.
            attestations_per_sec: NonZeroU32::new(5000).expect("no default is zero"),
            compile_steps: compile.steps,
            compile_memory_bytes: compile.memory,
            compile_depth: compile.depth,
            catalog_cache_bytes: 32 << 20,
            digest_cache_entries: 120_000,
            ticket_bytes: size(16 << 20),
            fact_bytes_per_node: 1 << 20,
            reports_per_node: NonZeroU32::new(100).expect("no default is zero"),
            report_bytes_per_node: NonZeroU32::new(4 << 20).expect("no default is zero"),
            retention_days: NonZeroU16::new(30).expect("no default is zero"),
        }
    }
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}
