//! Where things are in a store, and the reading of its versioned JSON documents.

use rivet_catalog::{Digest, Environment};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub(crate) const ENVIRONMENTS: &str = "environments/";
pub(crate) const RELEASES: &str = "releases/";
pub(crate) const SOURCES: &str = "sources/";
pub(crate) const ASSETS: &str = "assets/";
/// A folder store's half-written files.
pub(crate) const STAGING: &str = ".staging/";
/// What a running prune is about to remove.
pub(crate) const PRUNE_NOTICE: &str = "prune.json";

/// The version of every document in a store.
pub(crate) const FORMAT: u32 = 1;

pub(crate) fn pointer_key(environment: &Environment) -> String {
    format!("{ENVIRONMENTS}{environment}.json")
}

pub(crate) fn manifest_key(release: Digest) -> String {
    format!("{RELEASES}{}.json", release.hex())
}

pub(crate) fn pack_key(pack: Digest) -> String {
    format!("{SOURCES}{}", pack.hex())
}

pub(crate) fn asset_key(asset: Digest) -> String {
    format!("{ASSETS}{}", asset.hex())
}

pub(crate) fn environment_of(key: &str) -> Option<Environment> {
    key.strip_prefix(ENVIRONMENTS)?.strip_suffix(".json")?.parse().ok()
}

pub(crate) fn release_of(key: &str) -> Option<Digest> {
    let release = key.strip_prefix(RELEASES)?.strip_suffix(".json")?.parse().ok()?;
    (manifest_key(release) == key).then_some(release)
}

/// Whether `key` is a pack or an asset, as opposed to something that another program put there.
pub(crate) fn is_content(key: &str) -> bool {
    let digest = key.rsplit('/').next().and_then(|name| name.parse().ok());
    digest.is_some_and(|digest| key == pack_key(digest) || key == asset_key(digest))
}

pub(crate) fn encode(document: &impl Serialize) -> bytes::Bytes {
    let mut json = serde_json::to_vec(document).expect("documents have only string keys");
    json.push(b'\n');
    json.into()
}

/// Reads a document, first making sure that its format is the one that this program knows.
pub(crate) fn decode<T: DeserializeOwned>(object: &str, json: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    // An operator may have restored a pointer with an editor.
    let json = str::from_utf8(json)
        .map_err(|_| Error::corrupt(object, "it is not UTF-8 text; save it as UTF-8"))?
        .trim_start_matches('\u{feff}');
    let unreadable = |error| Error::corrupt(object, format!("it cannot be read: {error}"));
    let Head { format } = serde_json::from_str(json).map_err(unreadable)?;
    if format != FORMAT {
        let cause = format!("it has format {format}, and this version of Rivet reads {FORMAT}");
        return Err(Error::invalid(object, cause));
    }
    serde_json::from_str(json).map_err(unreadable)
}
