//! Parallel downloads into the cache, with one refresh of URLs that expire.

use std::cell::Cell;
use std::pin::pin;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use rivet_assets::{Downloader, ErrorKind};
use rivet_catalog::Digest;
use rivet_protocol::{AssetLocation, AssetLocations, Ticket};
use tempfile::NamedTempFile;

use super::{Cache, Want, Wants};
use crate::retry::Retry;
use crate::service::Service;
use crate::{Error, Notice, Observer};

const PARALLEL: usize = 8;
const PROGRESS_EVERY: Duration = Duration::from_millis(200);

/// What lets a host download from the service, and ask it for fresh URLs.
#[derive(Clone, Copy)]
pub(crate) struct Grant<'a> {
    pub(crate) service: &'a Service,
    pub(crate) ticket: &'a Ticket,
}

/// Brings all of `missing` into the cache, or fails. What was verified before a failure stays.
pub(crate) async fn download(
    cache: &Cache,
    missing: Wants<'_>,
    locations: &AssetLocations,
    grant: Option<Grant<'_>>,
    observer: &dyn Observer,
) -> Result<(), Error> {
    if missing.is_empty() {
        return Ok(());
    }
    cache.prepare()?;
    let (remaining, bytes) = (Cell::new(missing.len()), Cell::new(0));
    let batch = Batch { cache, grant, observer, downloader: Downloader::new(), remaining, bytes };
    let expired = batch.round(missing, locations, grant.is_some()).await?;
    if let Some(Grant { service, ticket }) = grant.filter(|_| !expired.is_empty()) {
        let fresh = service.refresh(ticket, Retry::start(observer)).await?;
        batch.round(expired, &fresh, false).await?;
    }
    Ok(())
}

struct Batch<'a> {
    cache: &'a Cache,
    grant: Option<Grant<'a>>,
    observer: &'a dyn Observer,
    downloader: Downloader,
    remaining: Cell<usize>,
    bytes: Cell<u64>,
}

impl Batch<'_> {
    /// Downloads `wants`. If `may_refresh`, returns those that need fresh URLs instead of failing.
    async fn round<'w>(
        &self,
        wants: Wants<'w>,
        locations: &AssetLocations,
        may_refresh: bool,
    ) -> Result<Wants<'w>, Error> {
        // URLs expire together, so after the first no other is tried. Running downloads finish.
        let expired = &Cell::new(false);
        let downloads = stream::iter(wants).map(|(digest, want)| async move {
            if !expired.get() {
                match self.fetch(digest, want, locations.get(&digest)).await {
                    Ok(()) => return Ok(None),
                    Err(Error::Store(error))
                        if may_refresh && error.kind() == ErrorKind::Expired =>
                    {
                        expired.set(true);
                    }
                    Err(error) => return Err(want.blame(error)),
                }
            }
            Ok(Some((digest, want)))
        });
        let left: Vec<_> = downloads.buffer_unordered(PARALLEL).try_collect().await?;
        Ok(left.into_iter().flatten().collect())
    }

    async fn fetch(
        &self,
        digest: Digest,
        want: Want<'_>,
        location: Option<&AssetLocation>,
    ) -> Result<(), Error> {
        let external = want.external.map(|uri| AssetLocation::Store {
            uri: uri.to_owned(),
            endpoint: None,
            region: None,
        });
        let staged = self.cache.stage()?;
        let transfer = async {
            match (location.or(external.as_ref()), self.grant) {
                (Some(AssetLocation::Service), Some(Grant { service, ticket })) => {
                    let retry = Retry::start(self.observer);
                    service.download(ticket, digest, want.size, &staged, retry).await
                }
                (Some(AssetLocation::Service), None) | (None, _) => Err(Error::NoLocation),
                (Some(location), _) => {
                    let fetch =
                        self.downloader.fetch(location, digest, want.size, staged.as_file());
                    fetch.await.map_err(Error::Store)
                }
            }
        };
        self.watch(&staged, transfer).await?;
        self.cache.admit(staged, &digest)
    }

    /// Awaits a transfer, and reports how its file grows.
    async fn watch(
        &self,
        staged: &NamedTempFile,
        transfer: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let (mut transfer, mut counted) = (pin!(transfer), 0);
        loop {
            let end = tokio::time::timeout(PROGRESS_EVERY, &mut transfer).await.ok().transpose()?;
            let size = staged.as_file().metadata().map_or(counted, |metadata| metadata.len());
            self.bytes.set(self.bytes.get() - counted + size);
            self.remaining.set(self.remaining.get() - usize::from(end.is_some()));
            counted = size;
            let (remaining, bytes) = (self.remaining.get(), self.bytes.get());
            self.observer.notice(Notice::Downloading { remaining, bytes });
            if end.is_some() {
                return Ok(());
            }
        }
    }
}
