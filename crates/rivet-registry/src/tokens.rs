//! The rows of join tokens.

use rivet_identity::store::TokenRecord;
use rivet_protocol::JoinKey;

use crate::sql::{Connection, Row, cells};
use crate::{Registry, Result};

/// A stored token, and how many nodes it has enrolled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenUses {
    /// The token.
    pub token: TokenRecord,
    /// At most its `max_uses`.
    pub uses: u32,
}

impl Registry {
    /// Every stored token, the last to expire first.
    pub async fn tokens(&self) -> Result<Vec<TokenUses>> {
        let sql = "SELECT join_tokens.*, COALESCE(uses, 0) FROM join_tokens
            LEFT JOIN token_uses USING (token_key) ORDER BY expires_at DESC NULLS FIRST, name";
        let decode = |row: &mut Row| Ok(TokenUses { token: record(row)?, uses: row.take()? });
        self.workers.read(move |connection| connection.all(sql, cells![], decode)).await
    }
}

pub(crate) fn token(connection: &mut Connection, key: JoinKey) -> Result<Option<TokenRecord>> {
    connection.first("SELECT * FROM join_tokens WHERE token_key = $1", cells![key], record)
}

pub(crate) fn create(connection: &mut Connection, token: TokenRecord) -> Result<()> {
    connection.write(
        "INSERT INTO join_tokens VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        cells![
            token.key,
            token.name,
            token.verifier,
            token.workload_id,
            &token.claims,
            token.created_by,
            token.expires_at,
            token.max_uses,
            token.revoked,
        ],
    )
}

pub(crate) fn revoke(connection: &mut Connection, name: &str) -> Result<bool> {
    connection
        .any("UPDATE join_tokens SET revoked = 1 WHERE name = $1 RETURNING name", cells![name])
}

fn record(row: &mut Row) -> Result<TokenRecord> {
    Ok(TokenRecord {
        key: row.take()?,
        name: row.take()?,
        verifier: row.take()?,
        workload_id: row.take()?,
        claims: row.json()?,
        created_by: row.take()?,
        expires_at: row.take()?,
        max_uses: row.take()?,
        revoked: row.take()?,
    })
}
