//! All that is known of nodes of every kind, gathered from the other modules' tables.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rivet_identity::UnixTime;
use serde::Serialize;

use crate::check_ins::check_in;
use crate::sql::{Cell, Connection, Row, cells};
use crate::{CheckIn, LastRun, Registry, Result};

/// A node that has enrolled, checked in, reported or been revoked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Node {
    /// Its verified name, which is `trusted.node`.
    pub name: String,
    /// When it was shut out.
    pub revoked_at: Option<Timestamp>,
    /// When it last got a certificate, if it is attested.
    pub attested_at: Option<Timestamp>,
    /// Its latest request for a catalog.
    pub check_in: Option<CheckIn>,
    /// Its latest report.
    pub last_run: Option<LastRun>,
}

impl Node {
    /// When it last asked for a catalog or a certificate, or finished a run.
    pub fn seen_at(&self) -> Option<Timestamp> {
        let checked_in = self.check_in.as_ref().map(|it| it.at);
        checked_in.max(self.attested_at).max(self.last_run.as_ref().map(|it| it.finished_at))
    }

    /// Why its last compile failed, or else its last run.
    pub fn failure(&self) -> Option<&str> {
        let compile = self.check_in.as_ref().and_then(|it| it.compile_error.as_deref());
        compile.or_else(|| self.last_run.as_ref()?.failure.as_deref())
    }
}

impl Registry {
    /// Every node, by name.
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        self.workers.read(|connection| nodes(connection, None)).await
    }

    /// The node of this name, without reading the others.
    pub async fn node_named(&self, name: &str) -> Result<Option<Node>> {
        let name = name.to_owned();
        Ok(self.workers.read(move |connection| nodes(connection, Some(&name))).await?.pop())
    }

    /// The names of the nodes that end so.
    pub async fn names_ending(&self, ending: &str) -> Result<BTreeSet<String>> {
        let sql = "SELECT node FROM (
                SELECT node FROM check_ins UNION ALL SELECT node FROM last_runs
                UNION ALL SELECT node FROM revocations
                UNION ALL SELECT name FROM attested_nodes WHERE rebind_until IS NULL
            ) AS nodes WHERE substr(node, length(node) - length($1) + 1) = $1";
        let parameters = cells![ending];
        self.workers
            .read(move |connection| connection.all(sql, parameters.clone(), Row::take))
            .await
    }

    /// Deletes a node's facts, check-ins and reports. False if it had none.
    pub async fn erase_history(&self, node: &str) -> Result<bool> {
        let parameters = cells![node];
        let erase = move |connection: &mut Connection| {
            let deletions = [
                "DELETE FROM inputs WHERE node = $1 RETURNING node",
                "DELETE FROM check_ins WHERE node = $1 RETURNING node",
                "DELETE FROM reports WHERE node = $1 RETURNING node",
                "DELETE FROM last_runs WHERE node = $1 RETURNING node",
            ];
            (deletions.into_iter())
                .try_fold(false, |found, sql| Ok(connection.any(sql, parameters.clone())? || found))
        };
        self.workers.write(erase).await
    }

    /// Deletes the reports and check-ins that came before `cutoff`, in steps that hold no one up.
    pub async fn expire_history(&self, cutoff: Timestamp) -> Result<()> {
        while self.workers.write(move |connection| expire_some(connection, cutoff)).await? {}
        Ok(())
    }
}

/// Every node, or only the one of this name.
fn nodes(connection: &mut Connection, only: Option<&str>) -> Result<Vec<Node>> {
    // A query for all, and the same for one. With `$1 IS NULL OR`, SQLite would use no index.
    macro_rules! queries {
        ($all:literal, $one:literal $(, $order:literal)?) => {
            (concat!($all $(, " ", $order)?), concat!($all, " ", $one $(, " ", $order)?))
        };
    }
    let mut nodes = BTreeMap::<String, Node>::new();
    let mut gather = |(all, one), fill: fn(&mut Node, &mut Row) -> Result<()>| {
        let rows = match only {
            Some(name) => connection.query(one, cells![name])?,
            None => connection.query(all, cells![])?,
        };
        rows.into_iter()
            .try_for_each(|mut row| fill(nodes.entry(row.take()?).or_default(), &mut row))
    };
    gather(
        queries!("SELECT * FROM check_ins", "WHERE node = $1", "ORDER BY seen_at"),
        |node, row| check_in(row).map(|it| node.check_in = Some(it)),
    )?;
    gather(queries!("SELECT node, run FROM last_runs", "WHERE node = $1"), |node, row| {
        row.json().map(|it| node.last_run = it)
    })?;
    gather(
        queries!("SELECT node, revoked_at FROM revocations", "WHERE node = $1"),
        |node, row| row.take().map(|it| node.revoked_at = timestamp(it)),
    )?;
    // A node that was forgotten keeps its key's binding for ever, but is no longer of the fleet.
    gather(
        queries!(
            "SELECT name, attested_at FROM attested_nodes WHERE rebind_until IS NULL",
            "AND name = $1"
        ),
        |node, row| row.take().map(|it| node.attested_at = timestamp(it)),
    )?;
    Ok(nodes.into_iter().map(|(name, node)| Node { name, ..node }).collect())
}

/// A time of attestation's, in the form that the rest of the registry uses.
pub fn timestamp(time: UnixTime) -> Option<Timestamp> {
    Timestamp::from_second(time.as_secs().try_into().ok()?).ok()
}

/// Whether there may be more to delete.
fn expire_some(connection: &mut Connection, cutoff: Timestamp) -> Result<bool> {
    let reports = "DELETE FROM reports WHERE (node, place) IN
        (SELECT node, place FROM reports WHERE received_at < $1 LIMIT 1000) RETURNING place";
    let inputs = "DELETE FROM inputs WHERE (node, environment) IN
        (SELECT node, environment FROM check_ins JOIN inputs USING (node, environment)
            WHERE seen_at < $1 LIMIT 1000) RETURNING node";
    let cutoff = vec![Cell::from(cutoff)];
    if connection.any(reports, cutoff.clone())? || connection.any(inputs, cutoff.clone())? {
        return Ok(true);
    }
    connection.write("DELETE FROM check_ins WHERE seen_at < $1", cutoff.clone())?;
    // A later report would take a place that is in use if its node's count began again.
    let last_runs = "DELETE FROM last_runs WHERE received_at < $1
        AND NOT EXISTS (SELECT 1 FROM reports WHERE reports.node = last_runs.node)";
    connection.write(last_runs, cutoff).map(|()| false)
}
