//! How a host fetches an asset: from a store, by a signed URL, or from the web.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::{TryStreamExt, stream};
use rivet_catalog::Digest;
use rivet_http::{Client, Response, redact_url};
use rivet_protocol::AssetLocation;
use url::Url;

use crate::retry::retry;
use crate::store::{self, Body, Store};
use crate::{Credentials, Endpoint, Error, ErrorKind, Result, SourceConfig, StoreUri};

/// The most that is downloaded of an external asset, whose size no manifest gives.
const MAX_EXTERNAL_BYTES: u64 = 32 << 30;
const MAX_REFUSAL_BYTES: usize = 64 << 10;
const REDIRECTS: usize = 5;
const ATTEMPTS: u32 = 4;

type StoreKey = (StoreUri, Option<Endpoint>, Option<String>);

/// Fetches assets. It sets up an SDK only when an asset is in that cloud, and can be shared among
/// parallel downloads.
pub struct Downloader {
    http: Client,
    credentials: Credentials,
    stores: Mutex<HashMap<StoreKey, Arc<dyn Store>>>,
}

impl Default for Downloader {
    fn default() -> Self {
        Self::new()
    }
}

impl Downloader {
    /// Uses the system's roots and proxy, and the clouds' usual credentials.
    pub fn new() -> Self {
        let http = Client::builder().allow_http().proxy_from_environment().build();
        Self::with(http.expect("no certificate was given"), Credentials::Ambient)
    }

    /// Uses this client for URLs, and these credentials for stores.
    pub fn with(http: Client, credentials: Credentials) -> Self {
        Self { http, credentials, stores: Mutex::default() }
    }

    /// Replaces the contents of `file` with the asset, trying again after passing failures.
    ///
    /// Only if this succeeds do the bytes have `digest`. `size` is known for an asset of the
    /// release. [`ErrorKind::Expired`] means that a fresh URL should work.
    pub async fn fetch(
        &self,
        location: &AssetLocation,
        digest: Digest,
        size: Option<u64>,
        file: &File,
    ) -> Result<()> {
        let by_sdk = matches!(location, AssetLocation::Store { uri, .. } if !is_web(uri));
        let passing = |error: &Error| match error.kind() {
            ErrorKind::Interrupted => true,
            ErrorKind::Unavailable => !by_sdk,
            _ => false,
        };
        retry(ATTEMPTS, passing, || async {
            let body = self.open(location).await?;
            let mut body = body.capped(size.unwrap_or(MAX_EXTERNAL_BYTES)).verified(digest);
            let unsaved = |error| Error::invalid(digest, format!("cannot save the asset: {error}"));
            let mut written = 0;
            while let Some(chunk) = body.try_next().await? {
                file.write_all_at(&chunk, written).map_err(unsaved)?;
                written += chunk.len() as u64;
            }
            file.set_len(written).map_err(unsaved)
        })
        .await
    }

    async fn open(&self, location: &AssetLocation) -> Result<Body> {
        match location {
            AssetLocation::Service => {
                Err(Error::invalid("asset", "only the compile service can deliver it"))
            }
            AssetLocation::Signed { url } => {
                let object = redact_url(url.expose());
                let response = self.http.get(url.expose()).send().await;
                let response = response.map_err(|error| Error::http(&object, &error))?;
                accept(object, response, Signed::Yes).await
            }
            AssetLocation::Store { uri, .. } if is_web(uri) => self.open_web(uri).await,
            AssetLocation::Store { uri, endpoint, region } => {
                let invalid = |why| Error::invalid(redact_url(uri), why);
                let (store, key) = StoreUri::split_object(uri).map_err(invalid)?;
                let endpoint = endpoint.as_deref().map(str::parse).transpose().map_err(invalid)?;
                let store = self.store((store, endpoint, region.clone()))?;
                store.get(&key).await?.ok_or_else(|| Error::missing(uri))
            }
        }
    }

    /// Download sites redirect as a rule. Following them is safe, since no credential is sent and
    /// the digest is pinned; but never to plain HTTP, where metadata services answer.
    async fn open_web(&self, uri: &str) -> Result<Body> {
        let object = redact_url(uri);
        let mut url = Url::parse(uri).map_err(|why| Error::invalid(&object, why))?;
        for _ in 0..=REDIRECTS {
            let response = self.http.get(url.as_str()).send().await;
            let response = response.map_err(|error| Error::http(&object, &error))?;
            let location = response.header("location");
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return accept(object, response, Signed::No).await;
            };
            let next = url.join(location).ok().filter(|next| next.scheme() == "https");
            url = next.ok_or_else(|| Error::invalid(&object, "it redirects away from HTTPS"))?;
        }
        Err(Error::invalid(object, format!("it redirects more than {REDIRECTS} times")))
    }

    fn store(&self, key: StoreKey) -> Result<Arc<dyn Store>> {
        let mut stores = self.stores.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(store) = stores.get(&key) {
            return Ok(store.clone());
        }
        let (uri, endpoint, region) = key.clone();
        let config = SourceConfig { endpoint, region, ..SourceConfig::new(uri) };
        let store = store::open(&config, &self.credentials)?;
        stores.insert(key, store.clone());
        Ok(store)
    }
}

fn is_web(uri: &str) -> bool {
    uri.starts_with("https://")
}

#[derive(Clone, Copy, PartialEq)]
enum Signed {
    Yes,
    No,
}

async fn accept(object: String, response: Response, signed: Signed) -> Result<Body> {
    let status = response.status().as_u16();
    if status != 200 {
        let body = response.bytes(MAX_REFUSAL_BYTES).await.unwrap_or_default();
        return Err(refusal(&object, status, &String::from_utf8_lossy(&body), signed));
    }
    let size = response.content_length();
    let chunks = stream::try_unfold((response, object.clone()), |state| async move {
        let (mut response, object) = state;
        let chunk = response.chunk().await;
        let chunk = chunk.map_err(|e| Error::new(ErrorKind::Interrupted, &object, e.cause()))?;
        Ok(chunk.map(|chunk| (chunk, (response, object))))
    });
    Ok(Body::new(object, size, chunks))
}

/// Explains a refusal by its XML error code alone. The rest of the body can repeat the signature.
fn refusal(object: &str, status: u16, xml: &str, signed: Signed) -> Error {
    let element = |name| Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let is_word = |code: &&str| code.len() < 40 && code.bytes().all(|b| b.is_ascii_alphabetic());
    let code = element("Code").filter(is_word);
    let expired = match (status, code) {
        // GCS; S3 when the signer's temporary credentials ran out; Cloudflare R2.
        (400 | 403, Some("ExpiredToken" | "ExpiredRequest")) => true,
        // S3 and MinIO, which use this code for every other refusal too.
        (403, Some("AccessDenied")) => element("Message").is_some_and(|m| m.contains("expired")),
        _ => false,
    };
    if expired && signed == Signed::Yes {
        return Error::new(ErrorKind::Expired, object, "its signed URL has expired");
    }
    let kind = match code {
        Some("NoSuchBucket") => ErrorKind::NoStore,
        _ => ErrorKind::of_status(status),
    };
    let code = code.map(|code| format!(" {code}")).unwrap_or_default();
    Error::new(kind, object, format!("the server answered {status}{code}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expiry_is_told_from_other_refusals_without_quoting_the_store() {
        for (status, code, message, kind) in [
            (403, "AccessDenied", "Request has expired", ErrorKind::Expired),
            (400, "ExpiredToken", "Invalid argument.", ErrorKind::Expired),
            (403, "ExpiredRequest", "", ErrorKind::Expired),
            (403, "AccessDenied", "Access Denied", ErrorKind::Denied),
            (403, "AccessDenied", "Request is not valid yet", ErrorKind::Denied),
            (403, "SignatureDoesNotMatch", "Signature=hush expired", ErrorKind::Denied),
            (404, "NoSuchKey", "", ErrorKind::Missing),
            (404, "NoSuchBucket", "", ErrorKind::NoStore),
            (503, "SlowDown", "", ErrorKind::Unavailable),
            (400, "Signature=hush", "", ErrorKind::Invalid),
        ] {
            let xml = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
            let error = refusal("object", status, &xml, Signed::Yes);
            assert_eq!(error.kind(), kind, "{xml}");
            assert!(!error.to_string().contains("hush"), "{error}");
        }
    }
}
