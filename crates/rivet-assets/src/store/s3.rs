//! A store on Amazon S3, or on anything that speaks its protocol.

mod client;
mod multipart;

use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_s3::presigning::PresigningConfig;
use aws_sdk_s3::primitives::DateTime;
use bytes::Bytes;
use futures_util::stream;
use jiff::Timestamp;
use rivet_protocol::SignedUrl;

use self::client::Connection;
use super::cloud::{self, PART, READ_LIMIT, write_limit};
use super::{Body, Entry, Progress, Store, Upload, UrlSigner, Version};
use crate::config::BucketPath;
use crate::{Credentials, Error, ErrorKind, Result, SourceConfig, StoreUri};

pub(super) struct S3Store {
    uri: StoreUri,
    path: BucketPath,
    connection: Connection,
}

impl S3Store {
    pub(super) fn new(path: &BucketPath, config: &SourceConfig, credentials: &Credentials) -> Self {
        let connection = Connection::new(config, credentials);
        Self { uri: config.uri.clone(), path: path.clone(), connection }
    }

    async fn open(&self, key: &str) -> Result<Option<(Body, Option<String>)>> {
        let object = self.uri.object(key);
        let answer = self.connection.call(&object, READ_LIMIT, |s3| {
            s3.get_object().bucket(self.path.bucket()).key(self.path.name(key)).send()
        });
        let Some(answer) = cloud::optional(answer.await)? else { return Ok(None) };
        let size = answer.content_length.and_then(|length| length.try_into().ok());
        let chunks = stream::unfold(answer.body, |mut body| async move {
            body.next().await.map(|chunk| (chunk, body))
        });
        Ok(Some((cloud::body(object, size, chunks), answer.e_tag)))
    }
}

#[async_trait]
impl Store for S3Store {
    fn uri(&self) -> &StoreUri {
        &self.uri
    }

    async fn get(&self, key: &str) -> Result<Option<Body>> {
        Ok(self.open(key).await?.map(|(body, _)| body))
    }

    async fn get_versioned(&self, key: &str, limit: u64) -> Result<Option<(Bytes, Version)>> {
        let Some((body, tag)) = self.open(key).await? else { return Ok(None) };
        let tag = tag.ok_or_else(|| Error::invalid(self.uri.object(key), "it has no ETag"))?;
        Ok(Some((body.bytes(limit).await?, Version(tag))))
    }

    async fn stat(&self, key: &str) -> Result<Option<Entry>> {
        // The answer to a HEAD has no body, so it could not tell a missing key from a missing
        // bucket or give the reason for a refusal. A key sorts first among those that it begins.
        let (object, name) = (self.uri.object(key), self.path.name(key));
        let page = self.connection.call(&object, READ_LIMIT, |s3| {
            s3.list_objects_v2().bucket(self.path.bucket()).prefix(&name).max_keys(1).send()
        });
        let page = page.await?;
        let first = page.contents().first().and_then(|object| entry(&self.path, object));
        Ok(first.filter(|entry| entry.key == key))
    }

    async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let object = self.uri.object(folder);
        let (mut entries, mut token) = (Vec::new(), None);
        loop {
            let page = self.connection.call(&object, READ_LIMIT, |s3| {
                s3.list_objects_v2()
                    .bucket(self.path.bucket())
                    .prefix(self.path.name(folder))
                    .delimiter("/")
                    .set_continuation_token(token.clone())
                    .send()
            });
            let page = page.await?;
            entries.extend(page.contents().iter().filter_map(|object| entry(&self.path, object)));
            token = page.next_continuation_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(entries);
            }
        }
    }

    async fn put(&self, Upload { key, content }: Upload, progress: &Progress) -> Result<()> {
        let size = content.size();
        if size > PART {
            return self.put_in_parts(&key, content, progress).await;
        }
        let (object, bytes) = (self.uri.object(&key), cloud::whole(content).await?);
        let request = self.connection.call(&object, write_limit(size), |s3| {
            let put = s3.put_object().bucket(self.path.bucket()).key(self.path.name(&key));
            put.body(bytes.clone().into()).send()
        });
        request.await?;
        progress(size);
        Ok(())
    }

    async fn swap(&self, key: &str, bytes: Bytes, expected: Option<&Version>) -> Result<()> {
        let object = self.uri.object(key);
        let request = self.connection.call(&object, write_limit(bytes.len() as u64), |s3| {
            let put = s3.put_object().bucket(self.path.bucket()).key(self.path.name(key));
            let put = match expected {
                Some(Version(tag)) => put.if_match(tag),
                None => put.if_none_match("*"),
            };
            put.cache_control("no-store").body(bytes.clone().into()).send()
        });
        // `If-Match` on a key that is gone is a 404.
        let gone = || Error::new(ErrorKind::Conflict, &object, "it has been removed");
        cloud::optional(request.await)?.map(drop).ok_or_else(gone)
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let object = self.uri.object(key);
        let request = self.connection.call(&object, write_limit(0), |s3| {
            s3.delete_object().bucket(self.path.bucket()).key(self.path.name(key)).send()
        });
        cloud::optional(request.await).map(drop)
    }

    fn signer(&self) -> Option<&dyn UrlSigner> {
        Some(self)
    }
}

#[async_trait]
impl UrlSigner for S3Store {
    async fn sign(&self, key: &str, lifetime: Duration) -> Result<SignedUrl> {
        let object = self.uri.object(key);
        let config =
            PresigningConfig::expires_in(lifetime).map_err(|why| Error::invalid(&object, why))?;
        let request = self.connection.call(&object, READ_LIMIT, |s3| {
            let get = s3.get_object().bucket(self.path.bucket()).key(self.path.name(key));
            get.presigned(config.clone())
        });
        Ok(SignedUrl::new(request.await?.uri()))
    }
}

fn entry(path: &BucketPath, object: &aws_sdk_s3::types::Object) -> Option<Entry> {
    let modified = object.last_modified().map(DateTime::secs).map(Timestamp::from_second);
    Some(Entry {
        key: path.key(object.key()?)?.to_owned(),
        size: object.size()?.try_into().ok()?,
        modified: modified.and_then(Result::ok).unwrap_or_else(Timestamp::now),
    })
}
