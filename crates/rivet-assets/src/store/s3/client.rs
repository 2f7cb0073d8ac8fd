//! Setting up the AWS SDK, and putting its failures into words.

use std::error::Error as StdError;
use std::time::Duration;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::config::retry::RetryConfig;
use aws_sdk_s3::config::{
    IdentityCache, Region, RequestChecksumCalculation, ResponseChecksumValidation,
    StalledStreamProtectionConfig,
};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use tokio::sync::Mutex;

use crate::store::cloud::{ATTEMPTS, within};
use crate::{Credentials, Error, ErrorKind, Result, SourceConfig};

/// Instance roles are replaced at least five minutes before they expire. Picking up the new one
/// early keeps a URL from being signed with credentials that have seconds left.
const CREDENTIAL_MARGIN: Duration = Duration::from_secs(240);

/// An S3 client that is made on first use, and that finds its bucket's region.
pub(super) struct Connection {
    config: SourceConfig,
    credentials: Credentials,
    client: Mutex<Option<Client>>,
}

impl Connection {
    pub(super) fn new(config: &SourceConfig, credentials: &Credentials) -> Self {
        Self { config: config.clone(), credentials: credentials.clone(), client: Mutex::new(None) }
    }

    /// Makes one request about `object`, which the SDK retries, in at most `limit`.
    pub(super) async fn call<T, E, F>(
        &self,
        object: &str,
        limit: Duration,
        request: impl Fn(Client) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + StdError + 'static,
    {
        within(limit, object, async {
            let client = self.client().await;
            let region = match request(client.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(error) => {
                    other_region(&client, &error).ok_or_else(|| explain(object, &error))?
                }
            };
            let client = Client::from_conf(client.config().to_builder().region(region).build());
            *self.client.lock().await = Some(client.clone());
            request(client).await.map_err(|error| explain(object, &error))
        })
        .await
    }

    async fn client(&self) -> Client {
        let mut slot = self.client.lock().await;
        match &*slot {
            Some(client) => client.clone(),
            None => slot.insert(Box::pin(self.connect()).await).clone(),
        }
    }

    async fn connect(&self) -> Client {
        let elsewhere = self.config.endpoint.is_some()
            || ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"]
                .into_iter()
                .any(|name| std::env::var_os(name).is_some());
        let region = RegionProviderChain::first_try(self.config.region.clone().map(Region::new));
        // The default chain ends at EC2's metadata service, which knows nothing of other stores.
        let region = if elsewhere {
            let region = region.or_else(EnvironmentVariableRegionProvider::new());
            region.or_else(ProfileFileRegionProvider::new())
        } else {
            region.or_default_provider()
        };
        let mut loader = aws_config::from_env()
            .region(region.or_else(Region::from_static("us-east-1")))
            .identity_cache(IdentityCache::lazy().buffer_time(CREDENTIAL_MARGIN).build());
        if let Some(endpoint) = &self.config.endpoint {
            loader = loader.endpoint_url(endpoint.as_str());
        }
        if let Credentials::AccessKey { id, secret } = &self.credentials {
            let key = aws_sdk_s3::config::Credentials::new(id, secret, None, None, "rivet");
            loader = loader.credentials_provider(key);
        }
        let shared = loader.load().await;
        let retries = RetryConfig::standard()
            .with_max_attempts(ATTEMPTS)
            .with_initial_backoff(Duration::from_millis(400));
        let config = aws_sdk_s3::config::Builder::from(&shared)
            .force_path_style(elsewhere || shared.endpoint_url().is_some())
            .retry_config(retries)
            // Every upload's SHA-256 is signed and every download's is checked. The SDK's own
            // checksums would add nothing, and many S3-compatible stores refuse them.
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
            // It takes a few slow seconds for a stall; this crate sets its own limits.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
        Client::from_conf(config.build())
    }
}

/// The bucket's region, if the request failed for having been sent to another.
fn other_region<E>(client: &Client, error: &SdkError<E, HttpResponse>) -> Option<Region> {
    let response = error.raw_response()?;
    let region = Region::new(response.headers().get("x-amz-bucket-region")?.to_owned());
    let misdirected = matches!(response.status().as_u16(), 301 | 307 | 400);
    (misdirected && client.config().region() != Some(&region)).then_some(region)
}

fn explain<E>(object: &str, error: &SdkError<E, HttpResponse>) -> Error
where
    E: ProvideErrorMetadata + StdError + 'static,
{
    let Some(status) = error.raw_response().map(|response| response.status().as_u16()) else {
        return unanswered(object, error);
    };
    let kind = match error.code() {
        Some("NoSuchBucket") => ErrorKind::NoStore,
        Some("NoSuchKey") => ErrorKind::Missing,
        Some("ExpiredToken" | "InvalidToken") => ErrorKind::Denied,
        Some("RequestTimeout") => ErrorKind::Unavailable,
        // Whatever sent this 404 did not say that the key is absent, and may not be a store.
        _ if status == 404 => ErrorKind::Unavailable,
        _ if status < 300 => return unanswered(object, error),
        _ => ErrorKind::of_status(status),
    };
    let code = error.code().map(|code| format!(" {code}")).unwrap_or_default();
    let message = error.message().map(|message| format!(": {message}")).unwrap_or_default();
    Error::new(kind, object, format!("the store answered {status}{code}{message}"))
}

fn unanswered(object: &str, error: &(dyn StdError + 'static)) -> Error {
    let cause = rivet_http::describe(error);
    // The SDK's type for this is in a crate that it does not re-export.
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    if causes.any(|error| error.to_string().contains("credential")) {
        let cause = format!("no usable AWS credentials were found: {cause}");
        return Error::new(ErrorKind::Denied, object, cause);
    }
    Error::new(ErrorKind::Unavailable, object, format!("cannot reach the store: {cause}"))
}
