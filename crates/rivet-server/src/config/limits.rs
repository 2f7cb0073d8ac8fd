//! The `limits` block.

use std::num::{NonZeroU16, NonZeroU32, NonZeroUsize};
use std::time::Duration;

use jiff::SignedDuration;
use rivet_registry::Quota;
use serde::Deserialize;

use super::within::Within;

/// What the service will spend on a request, a connection and its caches. Each default is well
/// above real use. A test holds them equal to the table in `docs/limits.md`.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(serde::Serialize))]
#[serde(default)]
pub(crate) struct Limits {
    pub(crate) request_bytes: NonZeroUsize,
    /// serde_json reads 127 levels of a stored request, whose own braces are one.
    pub(crate) fact_depth: Within<1, 126>,
    pub(crate) report_bytes: NonZeroUsize,
    pub(crate) attestation_bytes: NonZeroUsize,
    /// hyper takes no less.
    pub(crate) header_bytes: Within<{ 8 << 10 }, { 16 << 20 }>,
    /// No verifier takes more, since the claims would not fit in `trusted`.
    pub(crate) token_bytes: Within<1, { 96 << 10 }>,
    /// No verifier takes more: webpki follows six intermediates between a leaf and a root.
    pub(crate) chain_certificates: Within<1, 8>,
    /// rustls takes no larger handshake message.
    pub(crate) chain_bytes: Within<1, { 64 << 10 }>,
    /// Sites are promised that `trusted` is no larger.
    pub(crate) trusted_bytes: Within<1, { rivet_trusted::MAX_BYTES as u32 }>,
    pub(crate) connections: NonZeroUsize,
    pub(crate) requests_per_connection: NonZeroU32,
    pub(crate) requests_per_node: NonZeroUsize,
    pub(crate) body_memory_bytes: usize,
    pub(crate) body_memory_bytes_per_node: usize,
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
    compile_plugin_secs: NonZeroU32,
    pub(crate) catalog_cache_bytes: u64,
    pub(crate) digest_cache_entries: usize,
    pub(crate) ticket_bytes: NonZeroUsize,
    pub(crate) fact_bytes_per_node: usize,
    reports_per_node: NonZeroU32,
    report_bytes_per_node: NonZeroU32,
    retention_days: NonZeroU16,
    pub(crate) waiting_check_in_bytes: NonZeroUsize,
}

impl Limits {
    /// For one compile.
    pub(crate) fn compile(&self) -> rivet_compile::Limits {
        rivet_compile::Limits {
            steps: self.compile_steps,
            memory: self.compile_memory_bytes,
            depth: self.compile_depth,
            plugin_secs: self.compile_plugin_secs.get(),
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
        let count = |n| NonZeroU32::new(n).expect("no default is zero");
        let compile = rivet_compile::Limits::default();
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            request_bytes: size(4 << 20),
            fact_depth: Within::MOST,
            report_bytes: size(rivet_protocol::MAX_REPORT_BYTES),
            // A real proof takes a few KiB.
            attestation_bytes: size(64 << 10),
            // Room for the largest token.
            header_bytes: Within::new(128 << 10),
            token_bytes: Within::MOST,
            chain_certificates: Within::MOST,
            chain_bytes: Within::MOST,
            trusted_bytes: Within::MOST,
            connections: size(4096),
            // Enough for an agent's parallel downloads; each may hold a file and a buffer.
            requests_per_connection: count(32),
            // Many hosts may share an identity, but they cannot keep every connection busy.
            requests_per_node: size(512),
            // Eight of the largest requests, and two of them for one node.
            body_memory_bytes: 32 << 20,
            body_memory_bytes_per_node: 8 << 20,
            handshake_secs: count(10),
            request_secs: count(30),
            idle_secs: count(60),
            // Kubernetes kills a pod 30 seconds after asking it to stop.
            shutdown_secs: 25,
            // The spare threads let quick compiles pass while slow ones hold every core.
            compile_threads: size(cores + 2),
            queue: size(256),
            queue_per_node: size(4),
            attestations_per_sec: count(5000),
            compile_steps: compile.steps,
            compile_memory_bytes: compile.memory,
            compile_depth: compile.depth,
            compile_plugin_secs: count(compile.plugin_secs),
            catalog_cache_bytes: 32 << 20,
            digest_cache_entries: 120_000,
            ticket_bytes: size(16 << 20),
            fact_bytes_per_node: 1 << 20,
            reports_per_node: count(100),
            report_bytes_per_node: count(4 << 20),
            retention_days: NonZeroU16::new(30).expect("no default is zero"),
            // Reached only while the registry is away.
            waiting_check_in_bytes: size(32 << 20),
        }
    }
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// The number that a cell such as `4 MiB` or `20,000,000` stands for.
    fn amount(cell: &str) -> u64 {
        let (number, unit) = cell.split_once(' ').unwrap_or((cell, ""));
        let scale = match unit {
            "" | "s" | "days" => 1,
            "KiB" => 1 << 10,
            "MiB" => 1 << 20,
            "+ cores" => {
                return amount(number) + std::thread::available_parallelism().unwrap().get() as u64;
            }
            _ => panic!("`{cell}` is not an amount"),
        };
        number.replace(',', "").parse::<u64>().unwrap() * scale
    }

    #[test]
    fn the_documented_keys_and_defaults_are_the_real_ones() {
        let mut documented = BTreeMap::new();
        for row in include_str!("../../../../docs/limits.md").lines() {
            if let ["", _, default, key, _, ""] =
                row.split('|').map(str::trim).collect::<Vec<_>>()[..]
                && let Some(key) = key.strip_prefix('`').filter(|key| !key.starts_with("--"))
            {
                let key = key.trim_end_matches('`').to_owned();
                assert_eq!(documented.insert(key, amount(default)), None, "{row}");
            }
        }
        let real = serde_json::to_value(Limits::default()).unwrap();
        assert_eq!(documented, serde_json::from_value::<BTreeMap<String, u64>>(real).unwrap());
    }
}
