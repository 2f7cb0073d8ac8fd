//! `objects.get`, `objects.list` and `objects.delete` of Cloud Storage's JSON API.

use bytes::Bytes;
use jiff::Timestamp;
use rivet_http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::GcsStore;
use crate::store::Entry;
use crate::store::cloud;
use crate::{Error, ErrorKind, Result};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    #[serde(default)]
    items: Vec<Object>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Object {
    name: String,
    /// The API writes 64-bit numbers as strings.
    size: String,
    /// Of this generation, so writing an object again renews it.
    time_created: Timestamp,
}

impl GcsStore {
    pub(super) async fn describe_object(&self, key: &str) -> Result<Option<Entry>> {
        let answer = self.call(Method::GET, key, self.url(Some(key))).await;
        let Some(json) = cloud::optional(answer)? else { return Ok(None) };
        Ok(self.entry(self.parse(key, &json)?))
    }

    pub(super) async fn list_objects(&self, folder: &str) -> Result<Vec<Entry>> {
        let (mut entries, mut token) = (Vec::new(), None);
        loop {
            let mut url = self.url(None);
            url.query_pairs_mut()
                .append_pair("prefix", &self.path.name(folder))
                .append_pair("delimiter", "/")
                .append_pair("fields", "items(name,size,timeCreated),nextPageToken")
                .extend_pairs(token.map(|token: String| ("pageToken", token)));
            let page: Page = self.parse(folder, &self.call(Method::GET, folder, url).await?)?;
            entries.extend(page.items.into_iter().filter_map(|object| self.entry(object)));
            token = page.next_page_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(entries);
            }
        }
    }

    pub(super) async fn delete_object(&self, key: &str) -> Result<()> {
        cloud::optional(self.call(Method::DELETE, key, self.url(Some(key))).await).map(drop)
    }

    /// The URL of an object, or of the bucket's objects.
    fn url(&self, key: Option<&str>) -> Url {
        let mut url = Url::parse(self.connection.endpoint()).expect("an endpoint is a URL");
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(["storage", "v1", "b", self.path.bucket(), "o"])
            .extend(key.map(|key| self.path.name(key)));
        url
    }

    async fn call(&self, method: Method, key: &str, url: Url) -> Result<Bytes> {
        self.connection.api().await?.call(&self.uri.object(key), method, url.as_str(), None).await
    }

    fn parse<T: DeserializeOwned>(&self, key: &str, json: &[u8]) -> Result<T> {
        serde_json::from_slice(json).map_err(|error| {
            let cause = format!("the store's answer cannot be read: {error}");
            Error::new(ErrorKind::Unavailable, self.uri.object(key), cause)
        })
    }

    fn entry(&self, object: Object) -> Option<Entry> {
        let key = self.path.key(&object.name)?.to_owned();
        Some(Entry { key, size: object.size.parse().ok()?, modified: object.time_created })
    }
}
