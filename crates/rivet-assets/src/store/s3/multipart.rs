//! Uploading a large object to S3 in parts, in bounded memory.

use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::S3Store;
use crate::Result;
use crate::store::cloud::{self, PART, READ_LIMIT, write_limit};
use crate::store::{Content, Progress};

/// S3's limit on the parts of one upload.
const MOST_PARTS: u64 = 10_000;
const PARALLEL_PARTS: usize = 4;

impl S3Store {
    pub(super) async fn put_in_parts(
        &self,
        key: &str,
        content: Content,
        progress: &Progress,
    ) -> Result<()> {
        let (object, name) = (self.uri.object(key), self.path.name(key));
        let created = self.connection.call(&object, write_limit(0), |s3| {
            s3.create_multipart_upload().bucket(self.path.bucket()).key(&name).send()
        });
        let id = created.await?.upload_id.unwrap_or_default();
        let outcome = self.send_parts(key, &id, content, progress).await;
        if outcome.is_err() {
            // Parts are billed until their upload is aborted. The first error is the one to tell.
            let abort = self.connection.call(&object, READ_LIMIT, |s3| {
                let abort = s3.abort_multipart_upload().bucket(self.path.bucket());
                abort.key(&name).upload_id(&id).send()
            });
            let _ = abort.await;
        }
        outcome
    }

    async fn send_parts(
        &self,
        key: &str,
        id: &str,
        content: Content,
        progress: &Progress,
    ) -> Result<()> {
        let (object, name) = (&self.uri.object(key), &self.path.name(key));
        let length = PART.max(content.size().div_ceil(MOST_PARTS));
        let parts: Vec<CompletedPart> = cloud::pieces(content, length)
            .zip(stream::iter(1..))
            .map(|(piece, number)| async move {
                let piece = piece?;
                let sent = self.connection.call(object, write_limit(length), |s3| {
                    let part = s3.upload_part().bucket(self.path.bucket()).key(name).upload_id(id);
                    part.part_number(number).body(piece.clone().into()).send()
                });
                let tag = sent.await?.e_tag;
                progress(piece.len() as u64);
                Result::<_>::Ok(CompletedPart::builder().part_number(number).set_e_tag(tag).build())
            })
            .buffered(PARALLEL_PARTS)
            .try_collect()
            .await?;
        let parts = CompletedMultipartUpload::builder().set_parts(Some(parts)).build();
        // S3 can take minutes to join the parts.
        let completed = self.connection.call(object, write_limit(length), |s3| {
            let complete = s3.complete_multipart_upload().bucket(self.path.bucket()).key(name);
            complete.upload_id(id).multipart_upload(parts.clone()).send()
        });
        completed.await.map(drop)
    }
}
