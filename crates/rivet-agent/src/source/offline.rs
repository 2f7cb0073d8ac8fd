//! `--offline`: the saved catalog, on the operator's word.

use jiff::Timestamp;

use super::{CatalogSource, Obtained};
use crate::assets::{self, Cache};
use crate::state::{Saved, Slot};
use crate::{Error, Origin, Session};

pub(super) struct OfflineSource(pub(super) Slot);

impl CatalogSource for OfflineSource {
    fn obtain(&self, session: &Session<'_>) -> Result<Obtained, Error> {
        let state = session.state()?;
        let Slot { upstream, environment } = self.0.clone();
        let Some(Saved { catalog, release, received_at }) = state.catalogs().load(&self.0)? else {
            return Err(Error::NoSavedCatalog { upstream, environment });
        };
        let cache = Cache::of(state);
        if let Some(want) = cache.missing(assets::wanted(&catalog)).values().next() {
            return Err(want.blame(Error::NotCached));
        }
        // A clock that was set back makes the age negative.
        let age_secs =
            Timestamp::now().duration_since(received_at).as_secs().try_into().unwrap_or(0);
        let origin = Origin::Cached { release, received_at, age_secs };
        Ok(Obtained { catalog, assets: cache.into(), environment, origin })
    }
}
