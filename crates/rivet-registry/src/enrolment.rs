//! The rows of attested nodes, and of the proofs that they spend.

use rivet_identity::UnixTime;
use rivet_identity::store::{
    Conflict, Enrolment, Found, KeyFingerprint, NodeRecord, REBIND_WINDOW, Writes,
};

use crate::sql::{Connection, Row, cells};
use crate::{Result, standings};

pub(crate) fn enrol(
    connection: &mut Connection,
    enrolment: &Enrolment,
) -> Result<std::result::Result<(), Conflict>> {
    let Writes { node, count_use, retire_key } =
        match enrolment.decide(find(connection, enrolment)?) {
            Ok(writes) => writes,
            Err(conflict) => return Ok(Err(conflict)),
        };
    if let Some(once) = &enrolment.single_use {
        let sql = "INSERT INTO spent_proofs VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        connection.write(sql, cells![once.id.to_vec(), node.key, once.expires_at])?;
    }
    if let Some(token) = count_use {
        let sql = "INSERT INTO token_uses VALUES ($1, 1)
            ON CONFLICT (token_key) DO UPDATE SET uses = token_uses.uses + 1";
        connection.write(sql, cells![token])?;
    }
    if let Some(key) = retire_key {
        standings::retire(connection, &node.name, key)?;
    }
    connection.write(
        "INSERT INTO attested_nodes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
        ON CONFLICT (name) DO UPDATE SET verifier = $2, origin = $3, node_key = $4, bound = $5,
            claims = $6, enrolled_at = $7, attested_at = $8, expires_at = $9, rebind_until = $10",
        cells![
            node.name,
            node.verifier,
            node.origin,
            node.key,
            node.bound,
            &node.claims,
            node.enrolled_at,
            node.attested_at,
            node.expires_at,
            node.rebind_until,
        ],
    )?;
    Ok(Ok(()))
}

/// One query, since the lock on the registry is held for every round trip.
fn find(connection: &mut Connection, enrolment: &Enrolment) -> Result<Found> {
    let sql = "SELECT
            (SELECT COUNT(*) FROM revocations WHERE node = $1),
            (SELECT COUNT(*) FROM retired_keys WHERE node = $1 AND node_key = $2),
            (SELECT node_key FROM spent_proofs WHERE id = $3),
            (SELECT uses FROM token_uses WHERE token_key = $4),
            (SELECT revoked FROM join_tokens WHERE token_key = $4),
            attested_nodes.name, attested_nodes.*
        FROM (SELECT 1) AS one LEFT JOIN attested_nodes ON attested_nodes.name = $1";
    let Enrolment { node, single_use, .. } = enrolment;
    let single_use = single_use.as_ref().map(|once| once.id.to_vec());
    let parameters = cells![&*node.name, node.key, single_use, enrolment.token()];
    let found = connection.first(sql, parameters, |row| {
        Ok(Found {
            revoked: row.take()?,
            key_retired: row.take()?,
            spent_by: row.take()?,
            token_uses: row.take::<Option<_>>()?.unwrap_or(0),
            token_revoked: row.take::<Option<_>>()?.unwrap_or(false),
            node: row.take::<Option<String>>()?.map(|_| record(row)).transpose()?,
        })
    })?;
    Ok(found.expect("a left join keeps its one row"))
}

pub(crate) fn node(connection: &mut Connection, name: &str) -> Result<Option<NodeRecord>> {
    connection.first("SELECT * FROM attested_nodes WHERE name = $1", cells![name], record)
}

pub(crate) fn node_with_key(
    connection: &mut Connection,
    verifier: &str,
    key: KeyFingerprint,
) -> Result<Option<NodeRecord>> {
    let sql = "SELECT * FROM attested_nodes WHERE node_key = $1 AND verifier = $2
        ORDER BY attested_at DESC LIMIT 1";
    connection.first(sql, cells![key, verifier], record)
}

pub(crate) fn forget(connection: &mut Connection, name: &str, now: UnixTime) -> Result<bool> {
    let sql = "UPDATE attested_nodes SET rebind_until = $2 WHERE name = $1 RETURNING name";
    connection.any(sql, cells![name, now.as_secs() + REBIND_WINDOW.as_secs()])
}

pub(crate) fn expire(connection: &mut Connection, now: UnixTime) -> Result<()> {
    connection.write("DELETE FROM attested_nodes WHERE expires_at <= $1", cells![now])?;
    connection.write("DELETE FROM spent_proofs WHERE expires_at <= $1", cells![now])
}

fn record(row: &mut Row) -> Result<NodeRecord> {
    Ok(NodeRecord {
        name: row.take()?,
        verifier: row.take()?,
        origin: row.take()?,
        key: row.take()?,
        bound: row.take()?,
        claims: row.json()?,
        enrolled_at: row.take()?,
        attested_at: row.take()?,
        expires_at: row.take()?,
        rebind_until: row.take()?,
    })
}
