//! PostgreSQL. A transaction's writes are sent together, so each costs no round trip of its own.

use std::collections::HashMap;
use std::error::Error;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::future::try_join_all;
use tokio::runtime::Runtime;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, NoTls, Statement};

use super::tls::Connector;
use super::{Cell, Driver, Row, cells, failed};
use crate::config::Server;
use crate::{Result, StoreError};

/// For connecting, and for each exchange. A server that has vanished sends no error.
const PATIENCE: Duration = Duration::from_secs(10);
/// For a script, which may upgrade a large table.
const SCRIPT_PATIENCE: Duration = Duration::from_secs(600);

/// A replica that is cut off in a transaction holds the lock for 5 seconds at most, and no setting
/// of the server's makes a commit return before it is on disk. The lock's number spells "rivet".
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    SET LOCAL lock_timeout = '8s';
    SELECT set_config('synchronous_commit', 'on', true)
        WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_advisory_xact_lock(491395442036)";

pub(super) struct Postgres {
    client: Client,
    statements: HashMap<&'static str, Statement>,
    unsent: Vec<(Statement, Vec<Cell>)>,
    runtime: Runtime,
}

impl Postgres {
    pub(super) fn open(server: &Server) -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let tls = match server.settings.get_ssl_mode() {
            SslMode::Disable => None,
            _ => Some(Connector::new(server.roots.as_deref())?),
        };
        let mut settings = server.settings.clone();
        if settings.get_connect_timeout().is_none() {
            // For each host, so that one that is silent leaves time for the next.
            settings.connect_timeout(PATIENCE / 3);
        }
        let client = wait(&runtime, PATIENCE, async {
            match tls {
                Some(tls) => settings.connect(tls).await.map(drive),
                None => settings.connect(NoTls).await.map(drive),
            }
        })?;
        Ok(Self { client, statements: HashMap::new(), unsent: Vec::new(), runtime })
    }

    fn prepare(&mut self, sql: &'static str) -> Result<Statement> {
        if !self.statements.contains_key(sql) {
            let statement = wait(&self.runtime, PATIENCE, self.client.prepare(sql))?;
            self.statements.insert(sql, statement);
        }
        Ok(self.statements[sql].clone())
    }

    fn send(&mut self) -> Result<()> {
        // The driver sends each statement when its future is first polled, which is in order.
        let unsent = std::mem::take(&mut self.unsent);
        let all = unsent.iter().map(|(statement, cells)| self.client.execute_raw(statement, cells));
        wait(&self.runtime, PATIENCE, try_join_all(all)).map(drop)
    }
}

/// The task's own error reaches whichever statement is waiting.
fn drive(parts: (Client, impl Future<Output: Send> + Send + 'static)) -> Client {
    tokio::spawn(parts.1);
    parts.0
}

fn wait<T>(
    runtime: &Runtime,
    patience: Duration,
    work: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let outcome = runtime.block_on(async { tokio::time::timeout(patience, work).await });
    outcome
        .map_err(|_| StoreError(format!("no answer in {} seconds", patience.as_secs())))?
        .map_err(failed)
}

impl Driver for Postgres {
    fn begin(&mut self) -> Result<()> {
        wait(&self.runtime, PATIENCE, self.client.batch_execute(BEGIN))
    }

    fn commit(&mut self) -> Result<()> {
        self.send()?;
        wait(&self.runtime, PATIENCE, self.client.batch_execute("COMMIT"))
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.send()?;
        wait(&self.runtime, SCRIPT_PATIENCE, self.client.batch_execute(sql))
    }

    fn write(&mut self, sql: &'static str, parameters: Vec<Cell>) -> Result<()> {
        let statement = self.prepare(sql)?;
        self.unsent.push((statement, parameters));
        Ok(())
    }

    fn query(&mut self, sql: &'static str, parameters: Vec<Cell>) -> Result<Vec<Row>> {
        self.send()?;
        let statement = self.prepare(sql)?;
        let parameters: Vec<_> =
            parameters.iter().map(|cell| cell as &(dyn ToSql + Sync)).collect();
        let rows = wait(&self.runtime, PATIENCE, self.client.query(&statement, &parameters))?;
        let row = |row: tokio_postgres::Row| {
            let cells = (0..row.len()).map(|column| row.try_get(column).map_err(failed));
            cells.collect::<Result<_>>().map(Row::new)
        };
        rows.into_iter().map(row).collect()
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        let sql = "SELECT tablename::text FROM pg_tables
            WHERE tablename::text = $1 AND schemaname = ANY (current_schemas(false))";
        Ok(!self.query(sql, cells![name])?.is_empty())
    }
}

type Conversion<T> = std::result::Result<T, Box<dyn Error + Sync + Send>>;

impl ToSql for Cell {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Conversion<IsNull> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => text.to_sql_checked(kind, out),
            Self::Bytes(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Cell {
    fn from_sql(kind: &Type, raw: &[u8]) -> Conversion<Self> {
        match *kind {
            Type::INT8 => i64::from_sql(kind, raw).map(Self::Integer),
            Type::TEXT => String::from_sql(kind, raw).map(Self::Text),
            _ => Ok(Self::Bytes(raw.to_vec())),
        }
    }

    fn from_sql_null(_: &Type) -> Conversion<Self> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::TEXT | Type::BYTEA)
    }
}
