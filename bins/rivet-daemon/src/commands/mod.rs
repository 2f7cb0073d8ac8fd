//! One module for each command.

pub(crate) mod check;
pub(crate) mod init;
pub(crate) mod manuals;
pub(crate) mod node;
pub(crate) mod preview;
pub(crate) mod serve;
pub(crate) mod token;

use rivet_config::Error;
use rivet_registry::StoreError;

/// Runs a command that waits on the registry or the release store.
fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| Error::new(format!("cannot start: {error}")))?.block_on(work)
}

fn unavailable(error: StoreError) -> Error {
    Error::new(error.to_string())
}
