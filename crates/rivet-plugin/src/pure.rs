//! A plugin's part in compiles: its confined processes, and the answers that they have given.

use std::sync::{Arc, Mutex};

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rivet_catalog::Digest;
use rivet_catalog::plugin::{Answer, Fault, Request};

use crate::process::Process;
use crate::{Installed, locked, protocol};

/// The most that one plugin's remembered answers take.
const MEMO_BYTES: u64 = 16 << 20;
/// What an entry costs besides its answer.
const ENTRY_BYTES: u64 = 128;

pub(crate) struct Pure {
    /// A process is started only when none is idle, so there are no more than compiles at once.
    idle: Mutex<Vec<Process>>,
    /// The same for sensitive requests. A process can log one after answering it, and that would
    /// be shown with the fault of its next request.
    idle_sensitive: Mutex<Vec<Process>>,
    /// Each answer's line, by the digest of its request.
    memo: Cache<Digest, Arc<[u8]>, ByBytes>,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Digest, Arc<[u8]>> for ByBytes {
    fn weight(&self, _: &Digest, line: &Arc<[u8]>) -> u64 {
        ENTRY_BYTES + line.len() as u64
    }
}

impl Pure {
    pub(crate) fn new() -> Self {
        let memo = Cache::with_weighter(4096, MEMO_BYTES, ByBytes);
        Self { idle: Mutex::default(), idle_sensitive: Mutex::default(), memo }
    }

    pub(crate) fn ask(
        &self,
        plugin: &Installed,
        request: &Request<'_>,
        sensitive: bool,
    ) -> Result<Answer, Fault> {
        let request = protocol::encode(request);
        let key = Digest::of(&request);
        if let Some(Ok((_, answer))) = self.memo.get(&key).map(|line| protocol::decode(&line)) {
            return Ok(answer);
        }
        let idle = if sensitive { &self.idle_sensitive } else { &self.idle };
        let kept = std::iter::from_fn(|| locked(idle).pop()).find(Process::is_quiet);
        let mut process = kept.map_or_else(|| plugin.start(true), Ok)?;
        // After a fault the process is dropped, which kills it.
        let (answer, line) = process.exchange(&request, plugin.entry().limits.patience())?;
        locked(idle).push(process);
        self.memo.insert(key, line.into());
        Ok(answer)
    }
}
