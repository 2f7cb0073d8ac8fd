//! `rivet release`: publish sites to a store, and choose which release each environment uses.

mod list;
mod progress;
mod promote;
mod prune;
mod publish;
mod stored;

use std::path;

use anyhow::Context;
use rivet_assets::{Endpoint, ErrorKind, Releases, SourceConfig, StoreUri};

use crate::exit::Exit;
use crate::failure::{Hint, Usage};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check, test and upload a site, then point an environment at it
    Publish(publish::Args),
    /// Point an environment, or some of its nodes, at a published release
    Promote(promote::PromoteArgs),
    /// End an environment's canary, or else return it to its previous release
    Rollback(promote::RollbackArgs),
    /// Show a store's releases, or one environment's history
    List(list::Args),
    /// Remove the releases that no environment needs
    Prune(prune::Args),
    /// Print the catalog that an environment's live release gives for some facts
    Compile(stored::CompileArgs),
    /// Check that an environment's releases are intact and pass their tests; with `--facts`,
    /// compile them too
    Validate(stored::ValidateArgs),
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    match args.command {
        Command::Publish(args) => publish::run(args),
        Command::Promote(args) => promote::promote(args),
        Command::Rollback(args) => promote::rollback(args),
        Command::List(args) => list::run(args),
        Command::Prune(args) => prune::run(args),
        Command::Compile(args) => stored::compile(args),
        Command::Validate(args) => stored::validate(args),
    }
}

// Which store a command works on.
#[derive(clap::Args)]
struct StoreOptions {
    /// s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, file:///PATH or a folder's path
    #[arg(long, value_name = "URI", env = "RIVET_STORE", value_parser = store_uri)]
    store: StoreUri,

    /// The address of a store that is not the cloud's own, such as MinIO
    #[arg(long, value_name = "URL")]
    endpoint: Option<Endpoint>,

    /// The S3 bucket's region [default: as the AWS SDK finds it]
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
}

impl StoreOptions {
    /// Runs `work` on the store, and adds advice to its failure.
    fn run<T>(
        &self,
        work: impl AsyncFnOnce(&Releases) -> rivet_assets::Result<T>,
    ) -> anyhow::Result<T> {
        let (endpoint, region) = (self.endpoint.clone(), self.region.clone());
        let config = SourceConfig { endpoint, region, ..SourceConfig::new(self.store.clone()) };
        let releases = Releases::open(&config).map_err(|error| Usage(error.to_string()))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let outcome = runtime.context("cannot start the I/O runtime")?.block_on(work(&releases));
        match outcome.as_ref().err().and_then(|error| self.advice(error.kind())) {
            Some(advice) => outcome.hint(advice),
            None => Ok(outcome?),
        }
    }

    fn advice(&self, kind: ErrorKind) -> Option<&'static str> {
        Some(match (kind, &self.store) {
            (ErrorKind::NoStore, StoreUri::Folder(_)) => {
                "check `--store`; the first `rivet release publish` makes the folder"
            }
            (ErrorKind::NoStore, _) => "check `--store`; Rivet does not create buckets",
            (ErrorKind::Denied, StoreUri::S3(_)) => {
                "credentials come from AWS_ACCESS_KEY_ID, AWS_PROFILE or the machine's role; \
                 docs/storage.md lists the permissions that they need"
            }
            (ErrorKind::Denied, StoreUri::Gcs(_)) => {
                "credentials come from GOOGLE_APPLICATION_CREDENTIALS, `gcloud auth \
                 application-default login` or the machine's service account; docs/storage.md \
                 lists the permissions that they need"
            }
            (ErrorKind::Corrupt, _) => {
                "`rivet release publish --repair` uploads a site's objects afresh; a damaged \
                 pointer or prune.json has to be restored or removed by hand"
            }
            _ => return None,
        })
    }
}

fn store_uri(text: &str) -> Result<StoreUri, String> {
    // `s3:bucket` is a slip of the pen, which must not quietly publish to a new folder.
    if text.split('/').next().is_some_and(|first| first.contains(':')) {
        return text.parse();
    }
    path::absolute(text).map(StoreUri::folder).map_err(|error| error.to_string())
}
