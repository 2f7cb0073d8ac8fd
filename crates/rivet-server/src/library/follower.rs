//! Follows one environment's pointer.

use std::sync::Arc;
use std::time::Duration;

use rivet_assets::Pointer;
use rivet_catalog::{Digest, Environment};
use rivet_protocol::ErrorCode;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::task::AbortOnDropHandle;

use super::shelf::{LoadError, Shelf, Site};
use crate::api::Failure;
use crate::compile::describe;

/// How long a request waits for a first look at the store. An agent gives up after 20 seconds.
const PATIENCE: Duration = Duration::from_secs(10);
/// The least time between two looks, however many hosts ask for an environment that is not there.
const LEAST_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Follower {
    environment: Environment,
    latest: watch::Receiver<Look>,
    hurry: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

/// How one environment stands, for probes and metrics.
pub(crate) struct Health {
    pub(crate) environment: Environment,
    /// Whether the first look at the store has ended.
    pub(crate) looked: bool,
    pub(crate) store_away: bool,
    /// The live release, and then the canary.
    pub(crate) releases: Vec<Digest>,
    /// Whether some of its hosts are refused, whatever their facts.
    pub(crate) broken: bool,
}

/// What the store said, and when it was asked.
struct Look {
    began: Option<Instant>,
    status: Status,
    store_away: bool,
}

#[derive(Clone)]
enum Status {
    /// The store has not answered yet.
    Unread,
    Unpublished,
    /// The store is away and nothing was loaded before, or the pointer is corrupt.
    Unreadable(String),
    /// The pointer, and each release that it serves or the reason why that cannot be loaded.
    Published(Arc<Pointer>, Vec<(Digest, Result<Arc<Site>, String>)>),
}

impl Follower {
    pub(super) fn start(environment: Environment, shelf: Arc<Shelf>, interval: Duration) -> Self {
        let (sender, latest) =
            watch::channel(Look { began: None, status: Status::Unread, store_away: false });
        let hurry = Arc::new(Notify::new());
        let poller = Poller { environment: environment.clone(), shelf, store_away: false };
        let task = tokio::spawn(poller.run(sender, Arc::clone(&hurry), interval));
        Self { environment, latest, hurry, _task: AbortOnDropHandle::new(task) }
    }

    pub(super) fn health(&self) -> Health {
        let look = self.latest.borrow();
        let (releases, broken) = match &look.status {
            Status::Unread | Status::Unpublished => (Vec::new(), false),
            Status::Unreadable(_) => (Vec::new(), !look.store_away),
            Status::Published(pointer, sites) => {
                let usable = |site: &Arc<Site>| site.program.is_ok();
                (pointer.serving(), !sites.iter().all(|(_, site)| site.as_ref().is_ok_and(usable)))
            }
        };
        let (looked, store_away) = (look.began.is_some(), look.store_away);
        Health { environment: self.environment.clone(), looked, store_away, releases, broken }
    }

    pub(super) async fn site(&self, node: &str) -> Result<Arc<Site>, Failure> {
        // Someone who has just published for the first time should not be told that they have not.
        if matches!(self.latest.borrow().status, Status::Unread | Status::Unpublished) {
            let asked = Instant::now();
            self.hurry.notify_one();
            let mut latest = self.latest.clone();
            let answered = latest.wait_for(|look| match look.status {
                Status::Unread | Status::Unpublished => look.began >= Some(asked),
                _ => true,
            });
            let _ = tokio::time::timeout(PATIENCE, answered).await;
        }

        let environment = &self.environment;
        let unavailable = |cause: &str| {
            let message = format!("the release of `{environment}` cannot be loaded");
            Failure::new(ErrorCode::Unavailable, message).because(cause)
        };
        match &self.latest.borrow().status {
            Status::Unread => Err(unavailable("it is still being read from the store")),
            Status::Unreadable(cause) => Err(unavailable(cause)),
            Status::Unpublished => Err(Failure::new(
                ErrorCode::UnknownEnvironment,
                format!("no release has been published to `{environment}`"),
            )),
            Status::Published(pointer, sites) => {
                let wanted = pointer.release_for(node);
                let site = sites.iter().find(|(digest, _)| *digest == wanted);
                let (_, site) = site.expect("a pointer serves every release that it picks");
                site.as_ref().map(Arc::clone).map_err(|cause| unavailable(cause))
            }
        }
    }
}

struct Poller {
    environment: Environment,
    shelf: Arc<Shelf>,
    store_away: bool,
}

impl Poller {
    async fn run(mut self, latest: watch::Sender<Look>, hurry: Arc<Notify>, interval: Duration) {
        let mut ticks = tokio::time::interval(interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                _ = ticks.tick() => {}
                () = hurry.notified() => {}
            }
            let began = Instant::now();
            let before = latest.borrow().status.clone();
            let status = self.look(&before).await;
            latest.send_replace(Look { began: Some(began), status, store_away: self.store_away });
            if !self.store_away {
                log_news(self.environment.as_str(), &before, &latest.borrow().status);
            }
            drop(before);
            tokio::time::sleep_until(began + LEAST_INTERVAL).await;
        }
    }

    async fn look(&mut self, before: &Status) -> Status {
        let result = self.read().await;
        let environment = self.environment.as_str();
        let was_away = std::mem::replace(&mut self.store_away, result.is_err());
        match result {
            Ok(status) => {
                if was_away {
                    tracing::info!(environment, "the store is back");
                }
                status
            }
            Err(outage) => {
                let cause = outage.to_string();
                let serving = matches!(before, Status::Published(..));
                if !was_away {
                    tracing::warn!(environment, serving, cause, "the store cannot be read");
                }
                if serving { before.clone() } else { Status::Unreadable(cause) }
            }
        }
    }

    /// Fails only when the store is away. What it holds being wrong is a status.
    async fn read(&self) -> Result<Status, rivet_assets::Error> {
        let pointer = match self.shelf.store.pointer(&self.environment).await {
            Ok(Some(pointer)) => pointer,
            Ok(None) => return Ok(Status::Unpublished),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => return Ok(Status::Unreadable(error.to_string())),
        };
        let mut sites = Vec::new();
        for digest in pointer.serving() {
            match self.shelf.site(digest).await {
                Err(LoadError::Store(error)) if error.is_outage() => return Err(error),
                site => sites.push((digest, site.map_err(|error| error.to_string()))),
            }
        }
        Ok(Status::Published(Arc::new(pointer), sites))
    }
}

/// Logs what is different from the last look, so that a lasting fault is told once.
fn log_news(environment: &str, before: &Status, now: &Status) {
    match (before, now) {
        (Status::Unpublished, Status::Unpublished) | (_, Status::Unread) => {}
        (Status::Unreadable(old), Status::Unreadable(new)) if old == new => {}
        (_, Status::Unpublished) => tracing::info!(environment, "no release is published"),
        (_, Status::Unreadable(cause)) => {
            tracing::error!(environment, cause, "the environment's pointer cannot be read");
        }
        (_, Status::Published(_, sites)) => {
            let known = if let Status::Published(_, known) = before { &known[..] } else { &[] };
            for (release, site) in sites {
                if known.iter().any(|(old, was)| old == release && was.is_ok() == site.is_ok()) {
                    continue;
                }
                let cause = match site {
                    Ok(site) => site.program.as_ref().err().map(describe),
                    Err(cause) => Some(cause.clone()),
                };
                match cause {
                    None => tracing::info!(environment, %release, "serving a release"),
                    Some(cause) => {
                        tracing::error!(environment, %release, cause, "a release cannot be loaded");
                    }
                }
            }
        }
    }
}
