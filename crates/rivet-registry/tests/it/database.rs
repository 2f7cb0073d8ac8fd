//! An empty database of either kind.

use std::time::Duration;

use rivet_identity::UnixTime;
use rivet_registry::{Registry, StateConfig};
use rivet_testkit::{Postgres, TestFolder};

pub(crate) enum Database {
    Sqlite(TestFolder),
    Postgres(Postgres),
}

impl Database {
    pub(crate) fn sqlite() -> Self {
        Self::Sqlite(TestFolder::new())
    }

    pub(crate) fn postgres() -> Self {
        Self::Postgres(Postgres::start())
    }

    /// A registry that has not connected yet.
    pub(crate) fn registry(&self) -> Registry {
        let uri = match self {
            Self::Sqlite(folder) => format!("sqlite:{}", folder.join("registry.db").display()),
            Self::Postgres(postgres) => postgres.uri(),
        };
        Registry::new(&StateConfig::new(uri)).unwrap()
    }

    /// Each has connections of its own, as another process would.
    pub(crate) fn replica(&self) -> Registry {
        let registry = self.registry();
        registry.connect().unwrap();
        registry
    }

    /// Changes the database behind the registry's back.
    pub(crate) fn execute(&self, sql: &str) {
        match self {
            Self::Sqlite(folder) => {
                let connection = rusqlite::Connection::open(folder.join("registry.db")).unwrap();
                connection.execute_batch(sql).unwrap();
            }
            Self::Postgres(postgres) => drop(postgres.sql(sql)),
        }
    }
}

pub(crate) fn at(seconds: u64) -> UnixTime {
    UnixTime::since_unix_epoch(Duration::from_secs(seconds))
}

pub(crate) async fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..1200 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("never true: {what}");
}
