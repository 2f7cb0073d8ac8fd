//! Revocations and retired keys: their rows, and the copy in memory that each request consults.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use rivet_identity::UnixTime;
use rivet_identity::store::{KeyFingerprint, Standing};

use crate::config::Location;
use crate::sql::{Connection, Row, cells};
use crate::workers::{Link, spawn};
use crate::{Result, StoreError, schema};

/// Each look reads one row, unless something has changed.
const POLL: Duration = Duration::from_secs(1);
/// How long a copy that cannot be refreshed is still believed.
const TRUSTED_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Standings(Arc<Latest>);

type Latest = ArcSwapOption<Look>;

struct Look {
    at: Instant,
    lists: Arc<Lists>,
}

#[derive(Default)]
struct Lists {
    stamp: i64,
    revoked: HashSet<String>,
    retired: HashMap<String, Vec<KeyFingerprint>>,
}

impl Standings {
    /// Reads them once, and then every second until this value is dropped.
    pub(crate) fn follow(&self, location: &Arc<Location>) -> Result<()> {
        if self.0.load().is_some() {
            return Ok(());
        }
        let (latest, (caller, first)) = (Arc::clone(&self.0), mpsc::channel());
        spawn("registry-watch", location, move |mut link| {
            let result = refresh(&latest, &mut link);
            let (following, weak) = (result.is_ok(), Arc::downgrade(&latest));
            drop((caller.send(result), latest));
            if following {
                poll(&weak, &mut link);
            }
        })
        .map_err(|error| StoreError(format!("cannot start a thread: {error}")))?;
        first.recv().map_err(|_| StoreError("its thread has stopped".into()))?
    }

    pub(crate) fn of(&self, node: &str, key: Option<KeyFingerprint>, now: Instant) -> Standing {
        let look = self.0.load();
        let Some(look) = look.as_ref() else { return Standing::Unknown };
        let Lists { revoked, retired, .. } = &*look.lists;
        if revoked.contains(node) {
            Standing::Revoked
        } else if key.is_some_and(|key| retired.get(node).is_some_and(|old| old.contains(&key))) {
            Standing::KeyRetired
        } else if look.is_current(now) {
            Standing::Good
        } else {
            Standing::Unknown
        }
    }

    pub(crate) fn is_current(&self) -> bool {
        self.0.load().as_ref().is_some_and(|look| look.is_current(Instant::now()))
    }
}

impl Look {
    fn is_current(&self, now: Instant) -> bool {
        now.duration_since(self.at) < TRUSTED_FOR
    }
}

fn poll(latest: &Weak<Latest>, link: &mut Link) {
    let mut failure = None;
    loop {
        std::thread::sleep(POLL);
        let Some(latest) = latest.upgrade() else { return };
        let outcome = refresh(&latest, link).err();
        match &outcome {
            _ if outcome == failure => {}
            Some(StoreError(cause)) => tracing::error!(cause, "cannot read revocations"),
            None => tracing::info!("the registry is back"),
        }
        failure = outcome;
    }
}

fn refresh(latest: &Latest, link: &mut Link) -> Result<()> {
    let (at, known) = (Instant::now(), latest.load_full());
    let lists = link.retrying(|connection| {
        // The stamp is read before the lists, so a change between the two is read again.
        let sql = "SELECT version, standings FROM rivet_registry";
        let stamp = connection.first(sql, cells![], |row| {
            schema::supported(row.take()?)?;
            row.take()
        })?;
        match &known {
            Some(known) if Some(known.lists.stamp) == stamp => Ok(Arc::clone(&known.lists)),
            _ => read_lists(connection, stamp.unwrap_or_default()).map(Arc::new),
        }
    })?;
    latest.store(Some(Arc::new(Look { at, lists })));
    Ok(())
}

fn read_lists(connection: &mut Connection, stamp: i64) -> Result<Lists> {
    let revoked = connection.all("SELECT node FROM revocations", cells![], Row::take::<String>)?;
    let mut lists = Lists { stamp, revoked, retired: HashMap::new() };
    for mut row in connection.query("SELECT node, node_key FROM retired_keys", cells![])? {
        lists.retired.entry(row.take()?).or_default().push(row.take()?);
    }
    Ok(lists)
}

pub(crate) fn revoke(connection: &mut Connection, node: &str, now: UnixTime) -> Result<bool> {
    announce(connection)?;
    let sql = "INSERT INTO revocations VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING node";
    connection.any(sql, cells![node, now])
}

pub(crate) fn restore(connection: &mut Connection, node: &str) -> Result<bool> {
    announce(connection)?;
    connection.any("DELETE FROM revocations WHERE node = $1 RETURNING node", cells![node])
}

pub(crate) fn retire(connection: &mut Connection, node: &str, key: KeyFingerprint) -> Result<()> {
    announce(connection)?;
    let sql = "INSERT INTO retired_keys VALUES ($1, $2) ON CONFLICT DO NOTHING";
    connection.write(sql, cells![node, key])
}

/// Random, since a counter could come round to a value that a replica knows once a backup is restored.
fn announce(connection: &mut Connection) -> Result<()> {
    connection.write("UPDATE rivet_registry SET standings = $1", cells![fastrand::i64(1..)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_believed_for_a_minute() {
        let (standings, at) = (Standings::default(), Instant::now());
        assert_eq!(standings.of("a", None, at), Standing::Unknown);

        let lists = Arc::new(Lists { revoked: ["b".to_owned()].into(), ..Lists::default() });
        standings.0.store(Some(Arc::new(Look { at, lists })));
        let after = |seconds| at + Duration::from_secs(seconds);
        assert_eq!(standings.of("a", None, after(59)), Standing::Good);
        assert_eq!(standings.of("a", None, after(60)), Standing::Unknown);
        assert_eq!(standings.of("b", None, after(60)), Standing::Revoked);
    }
}
