//! The notice by which a prune and a publish keep out of each other's way.
//!
//! A publish relies on objects that it finds in the store, which a prune may just have judged
//! unused. So a prune first posts the keys that it means to remove, then looks at the manifests
//! once more, and only then removes what is still unused. A publish reads the notice before it
//! looks for objects and again after writing its manifest. If the notice stayed the same and named
//! none of its objects, no prune has touched them, and any later one will see the manifest.
//! Otherwise it looks again. Only a publish that needs a named object ever waits.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Releases;
use crate::layout::{self, FORMAT, PRUNE_NOTICE};
use crate::store::{Version, reread};
use crate::{Error, ErrorKind, Result};

/// A notice lapses by itself, in case its prune was killed.
const LIFETIME: SignedDuration = SignedDuration::from_mins(5);
/// Removals start only this early in it. The rest is for slow requests and unequal clocks.
const WORKING_TIME: SignedDuration = SignedDuration::from_mins(2);
const MAX_NOTICE_BYTES: u64 = 4 << 20;
const ATTEMPTS: u32 = 50;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Notice {
    format: u32,
    /// Random, so that no two notices have one version.
    id: u32,
    until: Timestamp,
    removing: Vec<String>,
}

impl Notice {
    fn new(removing: Vec<String>) -> Self {
        Self { format: FORMAT, id: fastrand::u32(..), until: Timestamp::now() + LIFETIME, removing }
    }

    /// The keys that may be removed at any moment.
    fn threatened(&self) -> &[String] {
        if Timestamp::now() < self.until { &self.removing } else { &[] }
    }
}

/// A prune's right to remove the keys that it posted.
pub(super) struct Posted {
    version: Version,
    stop: Timestamp,
}

impl Posted {
    pub(super) fn in_force(&self) -> bool {
        Timestamp::now() < self.stop
    }
}

impl Releases {
    /// Runs `work`, which makes sure of `objects` and then of a recent `manifest` that names them,
    /// until it has run once with no prune in its way.
    pub(super) async fn clear_of_prunes<F: Future<Output = Result<()>>>(
        &self,
        manifest: &str,
        objects: &BTreeMap<String, u64>,
        mut work: impl FnMut() -> F,
    ) -> Result<()> {
        let needed = |key: &String| key == manifest || objects.contains_key(key);
        let mut before = self.notice().await?;
        for _ in 0..ATTEMPTS {
            let give_up = Timestamp::now() + LIFETIME * 2;
            while before.as_ref().is_some_and(|(notice, _)| notice.threatened().iter().any(needed))
            {
                if Timestamp::now() > give_up {
                    return Err(self.notice_conflict("a prune is still running"));
                }
                tokio::time::sleep(Duration::from_millis(500)).await;
                before = self.notice().await?;
            }
            work().await?;
            let after = self.notice().await?;
            if after == before {
                return Ok(());
            }
            before = after;
        }
        Err(self.notice_conflict("a prune is still running"))
    }

    /// Announces that these keys are about to be removed.
    pub(super) async fn post(&self, keys: Vec<String>) -> Result<Posted> {
        let current = self.notice().await?;
        if let Some((notice, _)) = &current
            && !notice.threatened().is_empty()
        {
            let until = notice.until;
            let cause = format!("another prune is running, or was killed; try after {until:.0}");
            return Err(self.notice_conflict(&cause));
        }
        let stop = Timestamp::now() + WORKING_TIME;
        let version = self.replace_notice(keys, current.map(|(_, version)| version)).await?;
        Ok(Posted { version, stop })
    }

    pub(super) async fn withdraw(&self, posted: Posted) -> Result<()> {
        match self.replace_notice(Vec::new(), Some(posted.version)).await {
            // Another prune has posted since, which withdraws this notice just as well.
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    async fn replace_notice(&self, keys: Vec<String>, old: Option<Version>) -> Result<Version> {
        let notice = Notice::new(keys);
        match self.store.swap(PRUNE_NOTICE, layout::encode(&notice), old.as_ref()).await {
            Err(error) if error.kind() != ErrorKind::Conflict => Err(error),
            _ => match self.notice().await? {
                Some((found, version)) if found == notice => Ok(version),
                _ => Err(self.notice_conflict("another prune is running")),
            },
        }
    }

    async fn notice(&self) -> Result<Option<(Notice, Version)>> {
        let found = match reread(|| self.store.get_versioned(PRUNE_NOTICE, MAX_NOTICE_BYTES)).await
        {
            // A first publish makes its folder.
            Err(error) if self.is_unmade_folder(&error) => None,
            found => found?,
        };
        let Some((json, version)) = found else { return Ok(None) };
        Ok(Some((layout::decode(&self.name(PRUNE_NOTICE), &json)?, version)))
    }

    fn notice_conflict(&self, cause: &str) -> Error {
        Error::new(ErrorKind::Conflict, self.name(PRUNE_NOTICE), cause)
    }
}
