//! A store on Google Cloud Storage.
//!
//! Reads, writes and signatures go through the official SDK. It lists and deletes only over gRPC,
//! which would need a second transport and endpoint, so [`json_api`] makes those calls itself.

mod client;
mod iam;
mod json_api;
mod upload;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream;
use google_cloud_storage::builder::storage::SignedUrlBuilder;
use google_cloud_storage::signed_url::UrlStyle;
use rivet_protocol::SignedUrl;

use self::client::{Connection, explain};
use super::cloud::{self, PART, READ_LIMIT, within, write_limit};
use super::{Body, Entry, Progress, Store, Upload, UrlSigner, Version};
use crate::config::BucketPath;
use crate::{Credentials, Error, ErrorKind, Result, SourceConfig, StoreUri};

pub(super) struct GcsStore {
    uri: StoreUri,
    path: BucketPath,
    /// The bucket as the SDK names it.
    bucket: String,
    connection: Connection,
}

impl GcsStore {
    pub(super) fn new(
        path: &BucketPath,
        config: &SourceConfig,
        credentials: &Credentials,
    ) -> Result<Self> {
        Ok(Self {
            uri: config.uri.clone(),
            path: path.clone(),
            bucket: format!("projects/_/buckets/{}", path.bucket()),
            connection: Connection::new(config, credentials)?,
        })
    }

    async fn open(&self, key: &str) -> Result<Option<(Body, Version)>> {
        let object = self.uri.object(key);
        let response = within(READ_LIMIT, &object, async {
            let storage = self.connection.storage().await?;
            // An object uploaded with `gsutil cp -Z` should give the bytes that its owner hashed.
            let read = storage.read_object(&self.bucket, self.path.name(key));
            let read = read.with_automatic_decompression(true).send();
            read.await.map_err(|error| explain(&object, &error))
        });
        let Some(response) = cloud::optional(response.await)? else { return Ok(None) };
        let about = response.object();
        let size = about.size.try_into().ok().filter(|_| about.content_encoding != "gzip");
        let chunks = stream::unfold(response, |mut response| async move {
            response.next().await.map(|chunk| (chunk, response))
        });
        Ok(Some((cloud::body(object, size, chunks), Version(about.generation.to_string()))))
    }

    /// Writes an object in one request: any object, or with `generation` a pointer.
    async fn write(&self, key: &str, bytes: Bytes, generation: Option<i64>) -> Result<()> {
        let object = self.uri.object(key);
        within(write_limit(bytes.len() as u64), &object, async {
            let storage = self.connection.storage().await?;
            let write = storage.write_object(&self.bucket, self.path.name(key), bytes);
            let write = match generation {
                Some(number) => write.set_if_generation_match(number).set_cache_control("no-store"),
                // Under a content address, writing twice is writing once.
                None => write.with_idempotency(true),
            };
            write.send_buffered().await.map(drop).map_err(|error| explain(&object, &error))
        })
        .await
    }
}

#[async_trait]
impl Store for GcsStore {
    fn uri(&self) -> &StoreUri {
        &self.uri
    }

    async fn get(&self, key: &str) -> Result<Option<Body>> {
        Ok(self.open(key).await?.map(|(body, _)| body))
    }

    async fn get_versioned(&self, key: &str, limit: u64) -> Result<Option<(Bytes, Version)>> {
        let Some((body, version)) = self.open(key).await? else { return Ok(None) };
        Ok(Some((body.bytes(limit).await?, version)))
    }

    async fn stat(&self, key: &str) -> Result<Option<Entry>> {
        self.describe_object(key).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        self.list_objects(folder).await
    }

    async fn put(&self, Upload { key, content }: Upload, progress: &Progress) -> Result<()> {
        let size = content.size();
        if size > PART {
            return self.put_resumable(&key, content, progress).await;
        }
        self.write(&key, cloud::whole(content).await?, None).await?;
        progress(size);
        Ok(())
    }

    async fn swap(&self, key: &str, bytes: Bytes, expected: Option<&Version>) -> Result<()> {
        let generation = expected.map_or(Ok(0), |Version(generation)| generation.parse());
        let foreign = |_| Error::invalid(self.uri.object(key), "the version is another store's");
        self.write(key, bytes, Some(generation.map_err(foreign)?)).await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.delete_object(key).await
    }

    fn signer(&self) -> Option<&dyn UrlSigner> {
        Some(self)
    }
}

#[async_trait]
impl UrlSigner for GcsStore {
    async fn sign(&self, key: &str, lifetime: Duration) -> Result<SignedUrl> {
        let object = self.uri.object(key);
        within(READ_LIMIT, &object, async {
            let url = SignedUrlBuilder::for_object(&self.bucket, self.path.name(key))
                .with_expiration(lifetime)
                .with_url_style(UrlStyle::PathStyle)
                .with_endpoint(self.connection.endpoint());
            let signed = url.sign_with(self.connection.signer().await?).await;
            signed.map(SignedUrl::new).map_err(|error| {
                let cause = format!("cannot sign a URL: {}", rivet_http::describe(&error));
                Error::new(ErrorKind::Denied, &object, cause)
            })
        })
        .await
    }
}
