//! The embedded database.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;
use std::time::Duration;

use rusqlite::types::Value;
use rusqlite::{CachedStatement, OpenFlags, Params, params_from_iter};

use super::{Cell, Driver, Row, cells};
use crate::{Result, StoreError};

/// How long to wait for another process's write.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Sqlite(rusqlite::Connection);

impl Sqlite {
    pub(super) fn open(path: &Path) -> Result<Self> {
        create(path).map_err(|error| StoreError(format!("cannot create the file: {error}")))?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = rusqlite::Connection::open_with_flags(path, flags).map_err(failed)?;
        connection.busy_timeout(PATIENCE).map_err(failed)?;
        connection.set_prepared_statement_cache_capacity(64);
        let mut sqlite = Self(connection);
        // With a write-ahead log, only FULL flushes at every commit.
        sqlite.script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
        Ok(sqlite)
    }

    /// SQLite numbers `$2` by where it first appears, and `?2` by its digits.
    fn prepare(&self, sql: &str) -> Result<CachedStatement<'_>> {
        self.0.prepare_cached(&sql.replace('$', "?")).map_err(failed)
    }
}

/// Makes the file private, which SQLite would not. Its log files take the same mode and owner.
fn create(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
        Ok(file) => {
            // A command that root runs before the service's first start must not lock it out.
            if file.metadata()?.uid() == 0 {
                let owner = fs::metadata(folder)?;
                fchown(&file, Some(owner.uid()), Some(owner.gid()))?;
            }
            Ok(())
        }
    }
}

impl Driver for Sqlite {
    fn begin(&mut self) -> Result<()> {
        self.script("BEGIN IMMEDIATE")
    }

    fn commit(&mut self) -> Result<()> {
        self.script("COMMIT")
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.0.execute_batch(sql).map_err(failed)
    }

    fn write(&mut self, sql: &'static str, parameters: Vec<Cell>) -> Result<()> {
        self.prepare(sql)?.execute(bound(parameters)).map(drop).map_err(failed)
    }

    fn query(&mut self, sql: &'static str, parameters: Vec<Cell>) -> Result<Vec<Row>> {
        let mut statement = self.prepare(sql)?;
        let columns = statement.column_count();
        let rows = statement.query_map(bound(parameters), |row| {
            let cells = (0..columns).map(|column| row.get(column).map(cell));
            cells.collect::<rusqlite::Result<_>>().map(Row::new)
        });
        rows.and_then(Iterator::collect).map_err(failed)
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        Ok(!self.query("SELECT name FROM sqlite_schema WHERE name = $1", cells![name])?.is_empty())
    }
}

fn cell(value: Value) -> Cell {
    match value {
        Value::Null | Value::Real(_) => Cell::Null,
        Value::Integer(number) => Cell::Integer(number),
        Value::Text(text) => Cell::Text(text),
        Value::Blob(bytes) => Cell::Bytes(bytes),
    }
}

fn bound(parameters: Vec<Cell>) -> impl Params {
    params_from_iter(parameters.into_iter().map(|cell| match cell {
        Cell::Null => Value::Null,
        Cell::Integer(number) => Value::Integer(number),
        Cell::Text(text) => Value::Text(text),
        Cell::Bytes(bytes) => Value::Blob(bytes),
    }))
}

/// Its causes only repeat it.
fn failed(error: rusqlite::Error) -> StoreError {
    StoreError(error.to_string())
}
