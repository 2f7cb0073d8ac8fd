//! From an authorized request to its catalog: the cache first, and then a compile thread.

mod cache;
mod pool;
mod problems;
mod shapes;

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use rivet_authz::Permit;
use rivet_catalog::{Digest, Secrets};
use rivet_compile::{Input, Value};
use rivet_protocol::ErrorCode;
use rivet_trusted::TrustedContext;

pub use problems::describe;
pub(crate) use shapes::Shapes;

use self::cache::CompileCache;
pub(crate) use self::pool::STACK_BYTES;
use self::pool::{Pool, Unfinished};
use crate::api::{Failure, Room};
use crate::config::Limits;
use crate::delivery::{AssetList, Delivery};
use crate::library::Site;
use crate::state::State;

/// A catalog as it is sent. Every answer that carries it shares its bytes.
pub(crate) struct Encoded {
    pub(crate) json: Bytes,
    pub(crate) digest: Digest,
    pub(crate) assets: Arc<AssetList>,
}

/// What a host is told.
pub(crate) enum Answer {
    /// Its catalog has the digest that it sent.
    Unchanged(Digest),
    Catalog(Arc<Encoded>),
}

impl Answer {
    fn new(catalog: Arc<Encoded>, known: Option<Digest>) -> Self {
        if known == Some(catalog.digest) {
            Self::Unchanged(catalog.digest)
        } else {
            Self::Catalog(catalog)
        }
    }
}

/// Whether an answer took a compile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Cache,
    Compile,
}

/// One request's share of the work.
pub(crate) struct Job {
    permit: Permit,
    site: Arc<Site>,
    facts: Value,
    trusted: Value,
    /// Cache keys are made through it too, so they hold only what this node may read.
    secrets: Secrets,
    known: Option<Digest>,
    /// The facts wait in the queue even if their sender has gone.
    _room: Room,
}

impl Job {
    /// Takes a permit, so nothing is compiled or found in the cache for a caller without one, and
    /// `trusted` can come only from the identity in it.
    pub(crate) fn new(
        permit: Permit,
        site: Arc<Site>,
        facts: Value,
        state: &State,
        known: Option<Digest>,
        room: Room,
    ) -> Result<Self, Failure> {
        let most = state.limits.trusted_bytes.get();
        let trusted = TrustedContext::within(permit.identity(), most).map_err(|too_large| {
            let message = "the credential's claims are too large for `limits.trusted_bytes`";
            Failure::new(ErrorCode::Unauthenticated, message).because(too_large)
        })?;
        let trusted = Value::from(trusted.as_json());
        let grants = permit.clone();
        let secrets = Secrets::new(state.secrets_dir.as_deref(), permit.environment())
            .only(move |name| grants.allows_secret(name));
        Ok(Self { permit, site, facts, trusted, secrets, known, _room: room })
    }
}

pub(crate) struct Compiler {
    pool: Pool,
    shared: Arc<Shared>,
}

/// What the compile threads share. Its settings never change, so they are in no cache key.
struct Shared {
    cache: CompileCache,
    budget: rivet_compile::Limits,
    delivery: Delivery,
}

impl Compiler {
    pub(crate) fn new(limits: &Limits, delivery: Delivery) -> io::Result<Self> {
        let Limits { compile_threads, queue, queue_per_node, .. } = limits;
        let pool = Pool::new(compile_threads.get(), queue.get(), queue_per_node.get())?;
        let shared =
            Shared { cache: CompileCache::new(limits), budget: limits.compile(), delivery };
        Ok(Self { pool, shared: Arc::new(shared) })
    }

    /// The length of the queue.
    pub(crate) fn waiting(&self) -> usize {
        self.pool.waiting()
    }

    /// `node` is whose share of the queue the job counts against.
    pub(crate) async fn answer(&self, node: Digest, job: Job) -> Result<(Answer, Origin), Failure> {
        if let Some(answer) = self.shared.remembered(&job) {
            return Ok((answer, Origin::Cache));
        }
        let shared = Arc::clone(&self.shared);
        // After a publish, like hosts queue up together, and the first does the work for all.
        let work = move || match shared.remembered(&job) {
            Some(answer) => (Ok((answer, Origin::Cache)), job),
            None => (shared.compile(&job).map(|answer| (answer, Origin::Compile)), job),
        };
        // The job comes back, since its facts are freed most cheaply where they were allocated.
        let (result, _job) =
            self.pool.run(node, work).await.map_err(|unfinished| match unfinished {
                Unfinished::Overloaded => {
                    Failure::new(ErrorCode::Overloaded, "the compile queue is full")
                }
                Unfinished::Panicked => Failure::new(ErrorCode::Internal, "the compiler crashed"),
            })?;
        result
    }
}

impl Shared {
    fn remembered(&self, job: &Job) -> Option<Answer> {
        // To a key, a secret that cannot be read looks like one that is absent.
        self.cache.get(&job.site, &self.input(job), job.known).filter(|_| !job.secrets.has_fault())
    }

    fn compile(&self, job: &Job) -> Result<Answer, Failure> {
        let (site, input) = (&job.site, self.input(job));
        let program = site.program.as_ref().map_err(problems::failure)?;
        let compiled = program.compile(&input).map_err(|problems| problems::failure(&problems))?;
        if let Some(cause) = job.secrets.fault(compiled.reads.secrets()) {
            let message = "the release does not compile for this host: secret-unavailable";
            return Err(Failure::new(ErrorCode::CompileError, message).because(cause));
        }

        let release = site.release.digest();
        let assets = Arc::new(AssetList::new(release, compiled.catalog.assets()));
        if let Some(message) = self.delivery.refusal(&assets) {
            return Err(Failure::new(ErrorCode::CompileError, message));
        }
        let (mut json, digest) = compiled.catalog.into_json();
        json.shrink_to_fit();
        let catalog = Arc::new(Encoded { json: json.into(), digest, assets });
        self.cache.insert(&site.shapes.intern(release, compiled.reads), &input, &catalog);
        Ok(Answer::new(catalog, job.known))
    }

    fn input<'a>(&self, job: &'a Job) -> Input<'a> {
        let input = Input::new(job.permit.environment(), &job.facts);
        Input {
            trusted: Some(&job.trusted),
            extensions: &job.secrets,
            limits: self.budget,
            ..input
        }
    }
}
