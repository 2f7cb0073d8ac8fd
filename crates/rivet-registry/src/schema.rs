//! The version of the tables, and the steps that bring them up to date.

use crate::sql::{Connection, Row, cells};
use crate::{Result, StoreError};

/// Step N makes version N. A step that has been released never changes.
const MIGRATIONS: [&str; 2] =
    [include_str!("migrations/1-enrolment.sql"), include_str!("migrations/2-fleet.sql")];
const LATEST: u64 = MIGRATIONS.len() as u64;

/// Applies the missing steps in one transaction, which replicas that start together take in turn.
pub(crate) fn upgrade(connection: &mut Connection) -> Result<()> {
    if version(connection)? == LATEST {
        return Ok(());
    }
    connection.begin()?;
    for step in &MIGRATIONS[version(connection)? as usize..] {
        connection.script(step)?;
    }
    connection.write("UPDATE rivet_registry SET version = $1", cells![LATEST])?;
    connection.commit()
}

fn version(connection: &mut Connection) -> Result<u64> {
    if !connection.has_table("rivet_registry")? {
        return Ok(0);
    }
    let version = connection.first("SELECT version FROM rivet_registry", cells![], Row::take)?;
    supported(version.ok_or_else(|| StoreError("the table rivet_registry is empty".into()))?)
}

pub(crate) fn supported(version: u64) -> Result<u64> {
    if version > LATEST {
        return Err(StoreError(format!(
            "its tables are at version {version}, and this rivet-server knows versions up to \
             {LATEST}; upgrade rivet-server, or restore a backup from before the upgrade"
        )));
    }
    Ok(version)
}
