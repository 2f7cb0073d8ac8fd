//! Signing as the machine's service account, by IAM's `signBlob`.
//!
//! The SDK can do this too, but for each signature it makes a new HTTP client, which reads the
//! system's roots and opens a new TLS connection. A catalog can have thousands of assets.

use std::env;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use google_cloud_auth::signer::{self, SigningError, SigningProvider};
use rivet_http::Method;
use serde_json::{Value, json};

use super::client::Api;

const GOOGLE: &str = "https://iamcredentials.googleapis.com";
/// The variable by which `gcloud`, too, is told of a private endpoint.
const OVERRIDE: &str = "CLOUDSDK_API_ENDPOINT_OVERRIDES_IAMCREDENTIALS";

#[derive(Debug)]
pub(super) struct IamSigner {
    pub(super) account: String,
    pub(super) api: Api,
}

/// Whether Application Default Credentials find no file, and so come from the metadata service.
pub(super) fn is_machine_account() -> bool {
    let gcloud =
        |home| Path::new(&home).join(".config/gcloud/application_default_credentials.json");
    env::var_os("GOOGLE_APPLICATION_CREDENTIALS").is_none()
        && !env::var_os("HOME").is_some_and(|home| gcloud(home).exists())
}

impl SigningProvider for IamSigner {
    async fn client_email(&self) -> signer::Result<String> {
        Ok(self.account.clone())
    }

    async fn sign(&self, content: &[u8]) -> signer::Result<Bytes> {
        let endpoint = env::var(OVERRIDE).unwrap_or_else(|_| GOOGLE.to_owned());
        let (endpoint, account) = (endpoint.trim_end_matches('/'), &self.account);
        let url = format!("{endpoint}/v1/projects/-/serviceAccounts/{account}:signBlob");
        let request = json!({ "payload": BASE64_STANDARD.encode(content) }).to_string();
        let object = format!("IAM signBlob as {account}");
        let answer = self.api.call(&object, Method::POST, &url, Some(request)).await;
        let answer = answer.map_err(SigningError::from_msg)?;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        let signature = answer["signedBlob"].as_str().map(|text| BASE64_STANDARD.decode(text));
        let signature = signature.and_then(Result::ok).map(Bytes::from);
        signature.ok_or_else(|| SigningError::from_msg(format!("{object} gave no signature")))
    }
}
