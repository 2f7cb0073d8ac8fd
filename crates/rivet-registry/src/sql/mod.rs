//! One blocking interface to both databases.
//!
//! Queries are written in what the two dialects share, with `$1` for parameters. Columns are
//! `BIGINT`, `TEXT` or `BYTEA`; a time counts from 1970, and a flag is 0 or 1.

mod cell;
mod postgres;
mod sqlite;
mod tls;

pub(crate) use cell::{Cell, Row};

use self::postgres::Postgres;
use self::sqlite::Sqlite;
use crate::config::Location;
use crate::{Result, StoreError};

/// The parameters of a statement.
macro_rules! cells {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Cell::from($value)),*] };
}
pub(crate) use cells;

/// An open database. After any error it is dropped, which undoes its transaction.
pub(crate) type Connection = dyn Driver;

pub(crate) trait Driver {
    /// Begins a transaction, and waits until no other, on any replica, can write.
    fn begin(&mut self) -> Result<()>;

    /// Returns once the transaction is on disk.
    fn commit(&mut self) -> Result<()>;

    /// Runs statements that have no parameters.
    fn script(&mut self, sql: &str) -> Result<()>;

    /// Runs a statement of a transaction, at the latest before the next query or the commit,
    /// either of which may then report its error.
    fn write(&mut self, sql: &'static str, parameters: Vec<Cell>) -> Result<()>;

    fn query(&mut self, sql: &'static str, parameters: Vec<Cell>) -> Result<Vec<Row>>;

    fn has_table(&mut self, name: &str) -> Result<bool>;
}

impl Connection {
    /// The first row of a query, decoded.
    pub(crate) fn first<T>(
        &mut self,
        sql: &'static str,
        parameters: Vec<Cell>,
        decode: impl FnOnce(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.query(sql, parameters)?.first_mut().map(decode).transpose()
    }

    /// Every row of a query, decoded.
    pub(crate) fn all<T, C: FromIterator<T>>(
        &mut self,
        sql: &'static str,
        parameters: Vec<Cell>,
        decode: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<C> {
        self.query(sql, parameters)?.iter_mut().map(decode).collect()
    }

    /// Whether a query, or a statement with `RETURNING`, yields a row.
    pub(crate) fn any(&mut self, sql: &'static str, parameters: Vec<Cell>) -> Result<bool> {
        Ok(!self.query(sql, parameters)?.is_empty())
    }
}

/// Connects, and brings the tables up to date.
pub(crate) fn open(location: &Location) -> Result<Box<Connection>> {
    let mut connection: Box<Connection> = match location {
        Location::Sqlite(path) => Box::new(Sqlite::open(path)?),
        Location::Postgres(server) => Box::new(Postgres::open(server)?),
    };
    crate::schema::upgrade(&mut *connection)?;
    Ok(connection)
}

/// An error with its causes. The PostgreSQL driver's own text is only "db error".
pub(crate) fn describe(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn failed(error: impl std::error::Error) -> StoreError {
    StoreError(describe(&error))
}
