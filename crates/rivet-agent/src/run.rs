//! One run, from the lock to the record.

use std::cell::OnceCell;
use std::path::Path;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rivet_plugin::Approved;
use rivet_resources::{Context, Options, RunMode};

use crate::source::{CatalogSource, Obtained};
use crate::state::{Lock, State};
use crate::{Error, Notice, Observer, Origin, Provenance, RunReport};

/// How soon a wait on the network notices that the run was told to stop.
const STOP_POLL: Duration = Duration::from_millis(100);

/// The settings of a run.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// The state folder.
    pub state_dir: &'a Path,
    /// Whether to change the host, and which resources take part.
    pub options: &'a Options,
    /// The plugins that are approved on this host, for a compile here and for their resource types.
    pub plugins: &'a Approved,
    /// The longest wait for another run to end.
    pub lock_timeout: Duration,
    /// Where progress goes.
    pub observer: &'a dyn Observer,
    /// Set by a signal handler to end the run at the next safe point.
    pub stop: &'a AtomicBool,
}

impl Run<'_> {
    /// Gets a catalog from `source` and applies or previews it.
    ///
    /// An error means that the host was not touched. Failed resources are in the report.
    pub fn execute(self, source: &dyn CatalogSource) -> Result<RunReport, Error> {
        let (started_at, started) = (Timestamp::now(), Instant::now());
        let session = Session { run: self, locked: OnceCell::new() };
        if session.is_dry_run() {
            if let Some(hold) = State::peek(self.state_dir)?.hold()? {
                session.warn(hold);
            }
            return session.converge(source, started_at, started);
        }

        let state = session.state()?;
        let result = match state.hold()? {
            Some(hold) => Err(Error::Disabled(hold)),
            None => session.converge(source, started_at, started),
        };
        let recorded = match &result {
            Ok(report) => state.record(report),
            Err(error) => state.record_failure(started_at, error),
        };
        if let Err(error) = recorded {
            session.warn(format_args!("the run is not recorded: {error}"));
        }
        source.report(&session, result.as_ref());
        result
    }
}

/// A run in progress, as a [`CatalogSource`] sees it.
pub struct Session<'a> {
    run: Run<'a>,
    locked: OnceCell<(State, Lock)>,
}

impl Session<'_> {
    /// The state folder, made and locked when first asked for. So the plan of a local site, which
    /// never asks, leaves no trace and waits for nobody.
    pub(crate) fn state(&self) -> Result<&State, Error> {
        if let Some((state, _)) = self.locked.get() {
            return Ok(state);
        }
        let state = State::open(self.run.state_dir)?;
        let lock = state.lock(self.run.lock_timeout, self.run.stop, self.run.observer)?;
        Ok(&self.locked.get_or_init(|| (state, lock)).0)
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.run.options.mode == RunMode::DryRun
    }

    pub(crate) fn observer(&self) -> &dyn Observer {
        self.run.observer
    }

    pub(crate) fn plugins(&self) -> &Approved {
        self.run.plugins
    }

    pub(crate) fn stop(&self) -> &AtomicBool {
        self.run.stop
    }

    pub(crate) fn warn(&self, text: impl ToString) {
        self.run.observer.notice(Notice::Warning(&text.to_string()));
    }

    /// Does network work on a runtime of its own, which is gone, with its connections, before the
    /// host is touched.
    pub(crate) fn online<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::Runtime)?;
        let result = runtime.block_on(async {
            let mut work = pin!(work);
            while !self.run.stop.load(Ordering::Relaxed) {
                if let Ok(result) = tokio::time::timeout(STOP_POLL, &mut work).await {
                    return result;
                }
            }
            Err(Error::Interrupted)
        });
        // A name lookup cannot be cancelled, and dropping the runtime would wait for it.
        runtime.shutdown_background();
        result
    }

    fn converge(
        &self,
        source: &dyn CatalogSource,
        started_at: Timestamp,
        started: Instant,
    ) -> Result<RunReport, Error> {
        let Obtained { catalog, assets, environment, origin } = source.obtain(self)?;
        let Run { state_dir, options, plugins, observer, stop, .. } = self.run;
        if stop.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        let peeked;
        let state = match self.locked.get() {
            Some((state, _)) => state,
            None => {
                peeked = State::peek(state_dir)?;
                &peeked
            }
        };
        for tag in options.tags.iter().chain(&options.skip_tags) {
            let mut tags = catalog.resources().iter().flat_map(|resource| resource.tags.iter());
            if !tags.any(|known| **known == **tag) {
                self.warn(format_args!("no resource has the tag `{tag}`"));
            }
        }

        let journal = &mut state.journal()?;
        let context = Context {
            assets: &assets,
            plugins,
            journal,
            events: observer,
            stop,
            state_dir: state.dir(),
        };
        let result = rivet_resources::run(&catalog, options, context)?;
        let digest = (origin != Origin::Site).then(|| catalog.digest());
        let outputs = catalog.outputs().iter();
        Ok(RunReport {
            result,
            outputs: outputs.map(|(name, output)| (name.to_string(), output.redacted())).collect(),
            dry_run: self.is_dry_run(),
            catalog: Provenance { environment, origin, digest },
            started_at,
            duration_ms: u64::try_from(started.elapsed().as_millis()).unwrap_or(u64::MAX),
            format: RunReport::FORMAT,
        })
    }
}
