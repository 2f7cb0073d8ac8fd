//! Where a catalog's assets are, and `POST /v1/assets/refresh`.

use std::collections::BTreeMap;

use rivet_catalog::Digest;
use serde::{Deserialize, Serialize};

use crate::{SignedUrl, Ticket};

/// Where to fetch each of a catalog's assets, by the digest of its bytes.
pub type AssetLocations = BTreeMap<Digest, AssetLocation>;

/// Where one asset can be fetched. The host checks its digest wherever it came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AssetLocation {
    /// From the service, at [`asset_path`](crate::asset_path), with the ticket.
    Service,
    /// From storage, with the host's own credentials.
    Store {
        /// The whole object: `s3://…`, `gs://…` or, for an external asset, `https://…`.
        uri: String,
        /// The endpoint of a store that is not the cloud's own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        endpoint: Option<String>,
        /// The bucket's region, if the service was told it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        region: Option<String>,
    },
    /// By a plain `GET` with no credentials, until the URL expires.
    Signed {
        /// To be used byte for byte.
        url: SignedUrl,
    },
}

/// Asks for fresh locations for the catalog that came with a ticket. It works once.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RefreshRequest {
    /// The ticket that came with the catalog.
    pub ticket: Ticket,
}

/// Fresh locations for the same catalog, never for a newer release.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefreshResponse {
    /// Replaces the locations that came with the catalog.
    pub assets: AssetLocations,
}
