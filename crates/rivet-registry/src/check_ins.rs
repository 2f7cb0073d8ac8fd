//! Each node's latest request for a catalog, with all that is needed to compile for it again.

use bytes::Bytes;
use jiff::Timestamp;
use rivet_catalog::{Digest, Environment, Hasher};
use serde::Serialize;

use crate::sql::{Cell, Connection, Row, cells};
use crate::{Registry, Result};

/// What came of a request for a catalog.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CheckIn {
    /// The environment that it asked for.
    pub environment: Environment,
    /// When, by the service's clock.
    pub at: Timestamp,
    /// The release that was compiled.
    pub release: Digest,
    /// The catalog's digest, if it compiled.
    pub catalog: Option<Digest>,
    /// What the host was told, if it did not.
    pub compile_error: Option<String>,
}

/// What a node's catalog was compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inputs {
    /// The node's verified name.
    pub node: String,
    /// The names of the `allow` rules that admitted it.
    pub rules: Vec<String>,
    /// Its `trusted` value, as JSON.
    pub trusted: String,
    /// The body of its `/v1/compile` request, unless that was over its quota.
    pub request: Option<Bytes>,
}

impl Registry {
    /// Stores check-ins, each unless another replica has stored a later one.
    pub async fn record_check_ins(&self, check_ins: Vec<(CheckIn, Inputs)>) -> Result<()> {
        let all = |connection: &mut Connection| {
            check_ins.into_iter().try_for_each(|(it, inputs)| record(connection, it, inputs))
        };
        self.workers.write(all).await
    }

    /// What one node's last catalog for an environment was compiled from.
    pub async fn inputs(&self, node: &str, environment: &Environment) -> Result<Option<Inputs>> {
        let sql = "SELECT node, rules, trusted, request FROM inputs
            WHERE environment = $1 AND node = $2";
        let parameters = cells![environment.clone(), node];
        self.workers.read(move |connection| connection.first(sql, parameters.clone(), inputs)).await
    }

    /// The inputs of an environment's next `count` nodes whose names follow `after`. Revoked nodes
    /// are left out.
    pub async fn inputs_after(
        &self,
        environment: &Environment,
        after: &str,
        count: u32,
    ) -> Result<Vec<Inputs>> {
        let sql = "SELECT node, rules, trusted, request FROM inputs
            WHERE environment = $1 AND node > $2 AND node NOT IN (SELECT node FROM revocations)
            ORDER BY node LIMIT $3";
        let parameters = cells![environment.clone(), after, count];
        self.workers.read(move |connection| connection.all(sql, parameters.clone(), inputs)).await
    }

    /// How many nodes [`inputs_after`](Self::inputs_after) yields in all.
    pub async fn count_inputs(&self, environment: &Environment) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM inputs
            WHERE environment = $1 AND node NOT IN (SELECT node FROM revocations)";
        let parameters = cells![environment.clone()];
        let count = move |it: &mut Connection| it.first(sql, parameters.clone(), Row::take);
        Ok(self.workers.read(count).await?.unwrap_or(0))
    }
}

fn record(connection: &mut Connection, check_in: CheckIn, inputs: Inputs) -> Result<()> {
    let CheckIn { environment, at, release, catalog, compile_error } = check_in;
    let Inputs { node, rules, trusted, request } = inputs;
    let compile_error = compile_error.as_ref().map(Cell::json);
    connection.write(
        "INSERT INTO check_ins VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (node, environment) DO UPDATE
            SET seen_at = $3, release_digest = $4, catalog_digest = $5, compile_error = $6
            WHERE check_ins.seen_at <= $3",
        cells![&*node, environment.clone(), at, release, catalog, compile_error],
    )?;

    let mut digest = Hasher::new();
    digest.field(&trusted);
    digest.field(request.as_deref().unwrap_or_default());
    rules.iter().for_each(|rule| digest.field(rule));
    let (rules, request) = (Cell::json(&rules), request.map(Vec::from));
    // Equal inputs are not written again, and nor are those of a check-in that came too late.
    connection.write(
        "INSERT INTO inputs SELECT node, environment, $4, $5, $6, $7 FROM check_ins
            WHERE node = $1 AND environment = $2 AND seen_at = $3 AND NOT EXISTS
                (SELECT 1 FROM inputs WHERE node = $1 AND environment = $2 AND digest = $4)
        ON CONFLICT (environment, node) DO UPDATE
            SET digest = $4, rules = $5, trusted = $6, request = $7",
        cells![node, environment, at, digest.finish(), rules, trusted, request],
    )
}

pub(crate) fn check_in(row: &mut Row) -> Result<CheckIn> {
    Ok(CheckIn {
        environment: row.take()?,
        at: row.take()?,
        release: row.take()?,
        catalog: row.take()?,
        compile_error: row.json()?,
    })
}

fn inputs(row: &mut Row) -> Result<Inputs> {
    Ok(Inputs {
        node: row.take()?,
        rules: row.json()?,
        trusted: row.take()?,
        request: row.take::<Option<Vec<u8>>>()?.map(Bytes::from),
    })
}
