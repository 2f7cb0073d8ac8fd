//! Where a store is: its URI, and the `source` block of the configuration files.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use url::Url;

/// The `source { uri, endpoint, region, poll_secs }` block.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "SourceBlock")]
pub struct SourceConfig {
    /// The store.
    pub uri: StoreUri,
    /// Replaces the cloud's own endpoint, as for MinIO.
    pub endpoint: Option<Endpoint>,
    /// The region of an S3 bucket.
    pub region: Option<String>,
    /// A new release is live within this many seconds.
    pub poll_secs: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SourceBlock {
    uri: StoreUri,
    endpoint: Option<Endpoint>,
    region: Option<String>,
    poll_secs: Option<u64>,
}

impl SourceConfig {
    /// The store at `uri`, with every other setting at its default.
    pub fn new(uri: StoreUri) -> Self {
        Self { uri, endpoint: None, region: None, poll_secs: 5 }
    }

    /// `poll_secs` as a duration.
    pub fn poll_interval(&self) -> Duration {
        Duration::from_secs(self.poll_secs)
    }

    /// Refuses settings that would be ignored or cannot work.
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.endpoint.is_some() && self.uri.is_folder() {
            return Err("`endpoint` applies only to s3:// and gs:// stores".into());
        }
        if let Some(region) = &self.region {
            if !matches!(self.uri, StoreUri::S3(_)) {
                return Err("`region` applies only to s3:// stores".into());
            }
            if !is_name(region) {
                return Err(format!("{region:?} is not a region; one looks like \"eu-west-1\""));
            }
        }
        if !(1..=86_400).contains(&self.poll_secs) {
            return Err("`poll_secs` must be from 1 to 86400".into());
        }
        Ok(())
    }
}

impl TryFrom<SourceBlock> for SourceConfig {
    type Error = String;

    fn try_from(block: SourceBlock) -> Result<Self, String> {
        let SourceBlock { uri, endpoint, region, poll_secs } = block;
        let mut config = Self { endpoint, region, ..Self::new(uri) };
        config.poll_secs = poll_secs.unwrap_or(config.poll_secs);
        config.check().map(|()| config)
    }
}

/// `file:///PATH`, `s3://BUCKET/PREFIX` or `gs://BUCKET/PREFIX`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum StoreUri {
    /// A folder, by its absolute path.
    Folder(PathBuf),
    /// Amazon S3, or a store that speaks its protocol.
    S3(BucketPath),
    /// Google Cloud Storage.
    Gcs(BucketPath),
}

impl StoreUri {
    /// The folder at an absolute path.
    pub fn folder(path: impl AsRef<Path>) -> Self {
        Self::Folder(path.as_ref().components().collect())
    }

    /// Whether this is a folder, whose assets the service has to deliver itself.
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder(_))
    }

    /// The URI of the object at `key`.
    pub fn object(&self, key: &str) -> String {
        format!("{}/{key}", self.to_string().trim_end_matches('/'))
    }

    /// Splits an object's URI into a store that holds it and its key there.
    pub(crate) fn split_object(uri: &str) -> Result<(Self, String), String> {
        let no_object = || "the URI names no object".to_owned();
        if uri.starts_with("file:") {
            let path = folder_path(uri)?;
            let name = path.file_name().and_then(|name| name.to_str()).ok_or_else(no_object)?;
            return Ok((Self::folder(path.parent().ok_or_else(no_object)?), name.to_owned()));
        }
        let (scheme, rest) = uri.split_once("://").unwrap_or(("", uri));
        let (bucket, key) =
            rest.split_once('/').filter(|(_, key)| !key.is_empty()).ok_or_else(no_object)?;
        Ok((format!("{scheme}://{bucket}").parse()?, key.to_owned()))
    }
}

impl FromStr for StoreUri {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            Some(("file", _)) => folder_path(text).map(Self::folder),
            Some(("s3", rest)) => BucketPath::parse(rest).map(Self::S3),
            Some(("gs", rest)) => BucketPath::parse(rest).map(Self::Gcs),
            _ => Err("a store is file:///PATH, s3://BUCKET/PREFIX or gs://BUCKET/PREFIX".into()),
        }
    }
}

impl TryFrom<String> for StoreUri {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for StoreUri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => match Url::from_file_path(path) {
                Ok(url) => url.fmt(f),
                Err(()) => path.display().fmt(f),
            },
            Self::S3(path) => write!(f, "s3://{path}"),
            Self::Gcs(path) => write!(f, "gs://{path}"),
        }
    }
}

fn folder_path(text: &str) -> Result<PathBuf, String> {
    if text.contains(['?', '#']) {
        return Err("in a file:// URI, write `?` as %3F and `#` as %23".into());
    }
    let path = Url::parse(text).ok().and_then(|url| url.to_file_path().ok());
    path.filter(|_| text != "file://").ok_or_else(|| {
        "a file:// URI needs an absolute path, so three slashes: file:///srv/rivet".into()
    })
}

/// A bucket, and a prefix within it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct BucketPath {
    bucket: String,
    /// Empty, or ending in a slash.
    prefix: String,
}

impl BucketPath {
    fn parse(text: &str) -> Result<Self, String> {
        let (bucket, prefix) = text.split_once('/').unwrap_or((text, ""));
        if !is_name(bucket) {
            return Err("a bucket's name has only letters, digits, `-`, `_` and `.`".into());
        }
        let prefix = prefix.trim_end_matches('/');
        if prefix.is_empty() {
            return Ok(Self { bucket: bucket.into(), prefix: String::new() });
        }
        if prefix.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
            return Err("a store's prefix cannot hold `//`, `.` or `..`".into());
        }
        if prefix.contains(|c: char| c.is_control() || c == '?' || c == '#') {
            return Err("a store's prefix cannot hold `?`, `#` or a control character".into());
        }
        Ok(Self { bucket: bucket.into(), prefix: format!("{prefix}/") })
    }

    /// The bucket's name.
    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    /// The name in the bucket of the store's `key`.
    pub fn name(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// The store's key for a name in the bucket.
    pub fn key<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_prefix(&self.prefix)
    }
}

impl fmt::Display for BucketPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.prefix.strip_suffix('/') {
            Some(prefix) => write!(f, "{}/{prefix}", self.bucket),
            None => f.write_str(&self.bucket),
        }
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// The `http://` or `https://` address of a store's API, without a final slash.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint(String);

impl Endpoint {
    /// The address.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("an endpoint starts with https:// or http://")?;
        let bare = url.username().is_empty() && url.password().is_none();
        if !bare || url.query().is_some() || url.fragment().is_some() {
            return Err("an endpoint cannot hold credentials, a query or a fragment".into());
        }
        Ok(Self(url.as_str().trim_end_matches('/').to_owned()))
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// How a store's client proves who it is.
#[derive(Clone, Default)]
pub enum Credentials {
    /// Whatever the cloud's SDK finds: the environment, its files, or a metadata service.
    #[default]
    Ambient,
    /// An S3 access key.
    AccessKey {
        /// The key's id.
        id: String,
        /// Its secret.
        secret: String,
    },
    /// A Google service-account key, as JSON.
    ServiceAccountKey(String),
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(redacted credentials)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_have_one_spelling() {
        for (text, canonical) in [
            ("s3://bucket", "s3://bucket"),
            ("s3://bucket/", "s3://bucket"),
            ("gs://example-rivet-config/site/", "gs://example-rivet-config/site"),
            ("file:///srv/my store/", "file:///srv/my%20store"),
        ] {
            let uri: StoreUri = text.parse().unwrap();
            assert_eq!(uri.to_string(), canonical);
            assert_eq!(canonical.parse(), Ok(uri));
        }
    }

    #[test]
    fn bad_uris_say_why() {
        for (text, why) in [
            ("/srv/store", "a store is file:///PATH"),
            ("file://store", "three slashes"),
            ("file://", "three slashes"),
            ("file:///a#b", "%23"),
            ("s3://", "a bucket's name"),
            ("s3://key:secret@bucket", "a bucket's name"),
            ("gs://bucket/a/../b", "cannot hold `//`"),
            ("s3://bucket/a?region=x", "cannot hold `?`"),
        ] {
            let error = text.parse::<StoreUri>().unwrap_err();
            assert!(error.contains(why), "{text}: {error}");
        }
    }

    #[test]
    fn settings_that_would_be_ignored_are_refused() {
        for (block, why) in [
            (r#"{"uri": "file:///s", "endpoint": "http://h"}"#, "`endpoint` applies only"),
            (r#"{"uri": "gs://b", "region": "eu"}"#, "`region` applies only"),
            (r#"{"uri": "s3://b", "endpoint": "minio:9000"}"#, "starts with https://"),
            (r#"{"uri": "s3://b", "poll_secs": 0}"#, "from 1 to 86400"),
        ] {
            let error = serde_json::from_str::<SourceConfig>(block).unwrap_err().to_string();
            assert!(error.contains(why), "{block}: {error}");
        }
    }
}
