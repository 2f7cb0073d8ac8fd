//! What the service remembers: nodes, join tokens, revocations, check-ins and reports, in embedded
//! SQLite or in a PostgreSQL database that replicas share.
//!
//! Each query is written once, as blocking code against `sql::Connection`, and runs on one of the
//! registry's own threads. Writes take a lock on the whole registry, so they have a serial order on
//! all replicas together, and those that wait together share a transaction and its flush to disk.

mod check_ins;
mod config;
mod enrolment;
mod nodes;
mod reports;
mod schema;
mod sql;
mod standings;
mod store;
mod tokens;
mod workers;

use std::fmt;
use std::sync::Arc;

pub use check_ins::{CheckIn, Inputs};
pub use config::StateConfig;
pub use nodes::{Node, timestamp};
pub use reports::{LastRun, Quota, Run};
pub use rivet_identity::store::StoreError;
pub use tokens::TokenUses;

use self::config::Location;
use self::standings::Standings;
use self::workers::Workers;

type Result<T> = std::result::Result<T, StoreError>;

/// A registry. It implements [`NodeStore`](rivet_identity::store::NodeStore).
pub struct Registry {
    location: Arc<Location>,
    workers: Workers,
    standings: Standings,
}

impl Registry {
    /// Checks the settings and reads the files that they name. It contacts and creates nothing.
    pub fn new(config: &StateConfig) -> std::result::Result<Self, rivet_config::Error> {
        let location = Arc::new(Location::new(config)?);
        let workers = Workers::start(&location).map_err(|error| {
            rivet_config::Error::new(format!("cannot start the registry's threads: {error}"))
        })?;
        Ok(Self { location, workers, standings: Standings::default() })
    }

    /// Opens the database, creates or upgrades its tables, and from then on follows revocations.
    /// It blocks until they have been read once; a second call does nothing.
    pub fn connect(&self) -> Result<()> {
        self.standings.follow(&self.location)
    }

    /// Whether both are the same database, reached with the same credentials.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.location == other.location
    }

    /// Whether revocations were read recently enough for nodes to be served.
    pub fn is_current(&self) -> bool {
        self.standings.is_current()
    }
}

/// Where it is, without any password.
impl fmt::Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Registry({self})")
    }
}
