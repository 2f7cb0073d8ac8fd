//! Moving an environment's pointer, by compare-and-swap.

use jiff::Timestamp;
use rivet_catalog::{Digest, Environment};

use super::{PublishOptions, Published, Releases};
use crate::retry::back_off;
use crate::{Audience, Error, ErrorKind, Pointer, Result, Snapshot, layout};

/// Each lost race means that a rival got through, so this is how many rivals there may be.
const ATTEMPTS: u32 = 30;
/// Writes that may fail for an outage, each after the SDK's own retries.
const OUTAGES: u32 = 2;

/// A pointer before and after a command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Moved {
    /// `None` if the environment is new.
    pub before: Option<Pointer>,
    /// What was written, or the same as `before` if there was nothing to do.
    pub after: Pointer,
}

impl Moved {
    /// Whether anything was written.
    pub fn changed(&self) -> bool {
        self.before.as_ref() != Some(&self.after)
    }
}

impl Releases {
    /// Publishes a release and then makes it an environment's live one.
    pub async fn deploy(
        &self,
        snapshot: &Snapshot,
        environment: &Environment,
        options: &PublishOptions,
    ) -> Result<(Published, Moved)> {
        let options = PublishOptions { baseline: Some(environment.clone()), ..options.clone() };
        let published = self.publish(snapshot, &options).await?;
        Ok((published, self.make_live(environment, published.digest).await?))
    }

    /// Makes a stored release an environment's live one, which ends any canary.
    pub async fn promote(&self, environment: &Environment, release: Digest) -> Result<Moved> {
        self.secure(release, environment).await?;
        self.make_live(environment, release).await
    }

    /// Gives a stored release to some of an environment's nodes, in place of any other canary.
    pub async fn start_canary(
        &self,
        environment: &Environment,
        release: Digest,
        audience: &Audience,
    ) -> Result<Moved> {
        self.secure(release, environment).await?;
        self.update(environment, |current, now| {
            let current = current.ok_or_else(|| self.no_environment(environment))?;
            if current.live() == release {
                let cause = format!("it is already live on every node of `{environment}`");
                return Err(Error::invalid(format_args!("release {}", release.short()), cause));
            }
            Ok(current.with_canary(release, audience.clone(), now))
        })
        .await
    }

    /// Ends an environment's canary or, if it has none, returns it to its previous release.
    pub async fn rollback(&self, environment: &Environment) -> Result<Moved> {
        let object = self.name(&layout::pointer_key(environment));
        let seen = self.existing_pointer(environment).await?;
        let next = seen.rolled_back(Timestamp::now()).ok_or_else(|| {
            Error::invalid(&object, "the environment has no earlier release to roll back to")
        })?;
        if next.live() != seen.live() {
            self.secure(next.live(), environment).await?;
        }
        // Two operators who both see a bad release mean one step back, not two.
        self.update(environment, |current, _| {
            if current == Some(&seen) {
                return Ok(next.clone());
            }
            let cause = "someone else changed it meanwhile, so nothing was rolled back";
            Err(Error::new(ErrorKind::Conflict, &object, cause))
        })
        .await
    }

    async fn make_live(&self, environment: &Environment, release: Digest) -> Result<Moved> {
        self.update(environment, |current, now| {
            Ok(current.map_or_else(|| Pointer::new(release, now), |old| old.promoted(release, now)))
        })
        .await
    }

    /// Applies `change` to the pointer exactly once, reading it afresh after each lost race.
    async fn update(
        &self,
        environment: &Environment,
        change: impl Fn(Option<&Pointer>, Timestamp) -> Result<Pointer>,
    ) -> Result<Moved> {
        let (key, id) = (layout::pointer_key(environment), fastrand::u32(..));
        let (mut failures, mut outages) = (0, 0);
        let mut unconfirmed: Option<(Moved, Error)> = None;
        loop {
            let (before, version) = self.versioned_pointer(environment).await?.unzip();
            if let Some((moved, error)) = unconfirmed.take() {
                if before.as_ref().is_some_and(|pointer| pointer.has_change(id)) {
                    return Ok(moved);
                }
                if failures == ATTEMPTS || outages == OUTAGES {
                    return Err(error);
                }
            }
            let now = Timestamp::now();
            let after = change(before.as_ref(), now)?;
            if before.as_ref() == Some(&after) {
                return Ok(Moved { before, after });
            }
            let moved = Moved { after: after.stamped(before.as_ref(), id, now), before };
            let written = self.store.swap(&key, layout::encode(&moved.after), version.as_ref());
            let Err(error) = written.await else { return Ok(moved) };
            match error.kind() {
                ErrorKind::Conflict => {}
                ErrorKind::Unavailable => outages += 1,
                _ => return Err(error),
            }
            unconfirmed = Some((moved, error));
            back_off(failures / 2).await;
            failures += 1;
        }
    }
}
