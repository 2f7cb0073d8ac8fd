//! `rivet disable` and `rivet enable`.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use rivet_diagnostic::harmless;
use serde::{Deserialize, Serialize};

use super::{State, files};
use crate::Error;

/// Why runs are held on this host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// The operator's words.
    pub reason: String,
    /// Who said so.
    pub by: Option<String>,
    /// When.
    pub since: Option<Timestamp>,
}

impl State {
    /// Holds every later run that would change the host. One in progress goes on.
    pub fn disable(&self, reason: &str, by: Option<String>) -> Result<Hold, Error> {
        let hold = Hold { reason: reason.to_owned(), by, since: Some(Timestamp::now()) };
        let json = serde_json::to_vec(&hold).expect("a hold is plain text");
        let path = self.hold_file();
        files::replace(&path, &[&json, b"\n"]).map_err(Error::io("write", &path))?;
        Ok(hold)
    }

    /// Allows runs again, and returns the hold that there was.
    pub fn enable(&self) -> Result<Option<Hold>, Error> {
        let (hold, path) = (self.hold()?, self.hold_file());
        files::remove(&path).map_err(Error::io("remove", &path))?;
        Ok(hold)
    }

    /// The hold in force. A file that cannot be understood still holds.
    pub fn hold(&self) -> Result<Option<Hold>, Error> {
        let json = files::read(&self.hold_file())?;
        Ok(json.map(|json| serde_json::from_slice(&json).unwrap_or_default()))
    }

    fn hold_file(&self) -> PathBuf {
        self.dir.join("disabled.json")
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("runs were disabled on this host")?;
        if let Some(by) = &self.by {
            write!(f, " by {}", harmless(by))?;
        }
        if let Some(since) = self.since {
            write!(f, " at {since:.0}")?;
        }
        if !self.reason.is_empty() {
            write!(f, ": {}", harmless(&self.reason))?;
        }
        Ok(())
    }
}
