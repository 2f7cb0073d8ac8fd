//! Setting up Google's SDK, and putting its failures into words.

use std::error::Error as StdError;
use std::time::Duration;

use google_cloud_auth::credentials::{self as auth, CacheableResource, service_account};
use google_cloud_auth::signer::Signer;
use google_cloud_gax::exponential_backoff::ExponentialBackoffBuilder;
use google_cloud_gax::retry_policy::RetryPolicyExt;
use google_cloud_gax::retry_throttler::CircuitBreaker;
use google_cloud_storage::client::Storage;
use google_cloud_storage::read_resume_policy::{ReadResumePolicyExt, Recommended};
use google_cloud_storage::retry_policy::RetryableErrors;
use rivet_http::{Bytes, HeaderMap, Method, describe};
use tokio::sync::OnceCell;

use super::iam::{IamSigner, is_machine_account};
use crate::retry::retry;
use crate::store::cloud::{ATTEMPTS, PART, READ_LIMIT, within};
use crate::{Credentials, Endpoint, Error, ErrorKind, Result, SourceConfig};

const GOOGLE: &str = "https://storage.googleapis.com";
/// The variable by which `gcloud`, too, is told of a private endpoint.
const OVERRIDE: &str = "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE";
/// Far above a full page of a thousand objects.
const MAX_ANSWER_BYTES: usize = 16 << 20;

/// The SDK's clients, each made on first use.
pub(super) struct Connection {
    config: SourceConfig,
    source: Credentials,
    credentials: OnceCell<auth::Credentials>,
    storage: OnceCell<Storage>,
    signer: OnceCell<Signer>,
    http: rivet_http::Client,
}

impl Connection {
    pub(super) fn new(config: &SourceConfig, credentials: &Credentials) -> Result<Self> {
        let http = rivet_http::Client::builder().allow_http().proxy_from_environment().build();
        let endpoint = config.endpoint.clone().map(Ok).or_else(overridden_endpoint).transpose()?;
        Ok(Self {
            config: SourceConfig { endpoint, ..config.clone() },
            source: credentials.clone(),
            credentials: OnceCell::new(),
            storage: OnceCell::new(),
            signer: OnceCell::new(),
            http: http.expect("no certificate was given"),
        })
    }

    pub(super) fn endpoint(&self) -> &str {
        self.config.endpoint.as_ref().map_or(GOOGLE, |endpoint| endpoint.as_str())
    }

    pub(super) async fn storage(&self) -> Result<&Storage> {
        let connect = || async {
            // One object name takes one write a second, so the waits have to outlast that.
            let backoff = ExponentialBackoffBuilder::new()
                .with_initial_delay(Duration::from_millis(600))
                .with_maximum_delay(Duration::from_secs(5))
                .clamp();
            let builder = Storage::builder()
                .with_endpoint(self.endpoint())
                .with_credentials(self.credentials().await?.clone())
                .with_retry_policy(RetryableErrors.with_attempt_limit(ATTEMPTS))
                .with_backoff_policy(backoff)
                // The default throttler holds retries back without end, which hides the store's
                // answer behind a timeout. Attempts are few anyway, so failures cost nothing here.
                .with_retry_throttler(CircuitBreaker::clamp(1, 0, 0))
                .with_read_resume_policy(Recommended.with_attempt_limit(ATTEMPTS))
                .with_resumable_upload_threshold(PART as usize + 1)
                .with_resumable_upload_buffer_size(PART as usize);
            let storage = builder.build().await;
            storage.map_err(|error| Error::invalid(&self.config.uri, describe(&error)))
        };
        self.storage.get_or_try_init(connect).await
    }

    /// With a service-account key it signs here; otherwise by one IAM `signBlob` call for each URL.
    pub(super) async fn signer(&self) -> Result<&Signer> {
        let unfit = |error: &(dyn StdError + 'static)| {
            let why = describe(error);
            let cause =
                format!("these credentials cannot sign URLs ({why}); use a service account");
            Error::new(ErrorKind::Denied, &self.config.uri, cause)
        };
        let build = || async {
            if let Some(key) = self.key()? {
                return key.build_signer().map_err(|error| unfit(&error));
            }
            let signer = auth::Builder::default().build_signer().map_err(|error| unfit(&error))?;
            if !is_machine_account() {
                return Ok(signer);
            }
            let account = signer.client_email().await.map_err(|error| unfit(&error))?;
            Ok(IamSigner { account, api: self.api().await? }.into())
        };
        self.signer.get_or_try_init(build).await
    }

    pub(super) async fn api(&self) -> Result<Api> {
        Ok(Api { http: self.http.clone(), credentials: self.credentials().await?.clone() })
    }

    async fn credentials(&self) -> Result<&auth::Credentials> {
        let build = || async {
            let credentials = match self.key()? {
                Some(key) => key.build(),
                None => auth::Builder::default().build(),
            };
            credentials.map_err(|error| no_credentials(&self.config.uri, &error))
        };
        self.credentials.get_or_try_init(build).await
    }

    fn key(&self) -> Result<Option<service_account::Builder>> {
        let Credentials::ServiceAccountKey(json) = &self.source else { return Ok(None) };
        let key = serde_json::from_str(json).map_err(|e| no_credentials(&self.config.uri, &e))?;
        Ok(Some(service_account::Builder::new(key)))
    }
}

/// The endpoint that the environment names, without the API's path that `gcloud` wants on it.
fn overridden_endpoint() -> Option<Result<Endpoint>> {
    let url = std::env::var(OVERRIDE).ok().filter(|url| !url.is_empty())?;
    let endpoint = url.trim_end_matches('/').trim_end_matches("/storage/v1").parse();
    Some(endpoint.map_err(|why: String| Error::invalid(OVERRIDE, why)))
}

/// Makes the calls to Google's JSON APIs that do not go through the SDK.
#[derive(Debug)]
pub(super) struct Api {
    http: rivet_http::Client,
    credentials: auth::Credentials,
}

impl Api {
    /// Makes a call that is safe to repeat, and returns the body of its answer.
    pub(super) async fn call(
        &self,
        object: &str,
        method: Method,
        url: &str,
        json: Option<String>,
    ) -> Result<Bytes> {
        let attempt = || async {
            let mut request = self.http.request(method.clone(), url);
            if let Some(json) = json.clone() {
                request = request.json(json);
            }
            for (name, value) in &self.headers(object).await? {
                request = request.header(name, value);
            }
            let failed = |error| Error::http(object, &error);
            let response = request.send().await.map_err(failed)?;
            let status = response.status();
            let body = response.bytes(MAX_ANSWER_BYTES).await.map_err(failed)?;
            if status.is_success() {
                return Ok(body);
            }
            let json: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
            let text = String::from_utf8_lossy(&body);
            let message = json["error"]["message"].as_str().unwrap_or(&text);
            Err(refusal(object, status.as_u16(), message))
        };
        let passing = |error: &Error| error.kind() == ErrorKind::Unavailable;
        within(READ_LIMIT, object, retry(ATTEMPTS, passing, attempt)).await
    }

    async fn headers(&self, object: &str) -> Result<HeaderMap> {
        match self.credentials.headers(http::Extensions::new()).await {
            Ok(CacheableResource::New { data, .. }) => Ok(data),
            Ok(CacheableResource::NotModified) => unreachable!("no entity tag was offered"),
            Err(error) => Err(no_credentials(object, &error)),
        }
    }
}

pub(super) fn explain(object: &str, error: &google_cloud_storage::Error) -> Error {
    let outermost: &(dyn StdError + 'static) = error;
    for cause in std::iter::successors(Some(outermost), |&error| error.source()) {
        // An upload's own source failed.
        if let Some(ours) = cause.downcast_ref::<Error>() {
            return ours.clone();
        }
        // Retries that ran out wrap their last failure.
        let Some(error) = cause.downcast_ref::<google_cloud_storage::Error>() else { continue };
        if error.is_authentication() {
            return no_credentials(object, error);
        }
        if let Some(status) = error.http_status_code() {
            let payload = error.http_payload().map(|payload| String::from_utf8_lossy(payload));
            let message = error.status().map(|status| &*status.message).or(payload.as_deref());
            return refusal(object, status, message.unwrap_or_default());
        }
    }
    let cause = format!("cannot reach the store: {}", describe(error));
    Error::new(ErrorKind::Unavailable, object, cause)
}

fn refusal(object: &str, status: u16, message: &str) -> Error {
    let kind = match status {
        // Only its message tells this 404 from that of a missing object.
        404 if message.contains("bucket does not exist") => ErrorKind::NoStore,
        _ => ErrorKind::of_status(status),
    };
    let message: String = message.trim().chars().take(400).collect();
    Error::new(kind, object, format!("the store answered {status}: {message}"))
}

fn no_credentials(object: impl ToString, error: &(dyn StdError + 'static)) -> Error {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    let unreachable = is_machine_account() && causes.any(|cause| cause.is::<std::io::Error>());
    let place = if unreachable { " in a file or from the metadata service" } else { "" };
    let cause = format!("no usable Google credentials were found{place}: {}", describe(error));
    Error::new(ErrorKind::Denied, object, cause)
}
