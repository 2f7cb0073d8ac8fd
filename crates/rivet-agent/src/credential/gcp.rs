//! A Compute Engine instance's identity token, from its metadata server.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rivet_http::{Client, StatusCode};
use rivet_protocol::Token;

use crate::Error;
use crate::retry::Retry;

pub(super) const METADATA_URL: &str = "http://metadata.google.internal";

const IDENTITY_PATH: &str = "/computeMetadata/v1/instance/service-accounts/default/identity";
/// A real token is about 1 KiB.
const MAX_TOKEN_BYTES: usize = 16 << 10;
/// The server is on the same machine.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Asks for a token in the full format: only that one names the instance and its licences.
pub(super) async fn identity_token(
    base: &str,
    audience: &str,
    retry: Retry<'_>,
) -> Result<Token, Error> {
    let audience = utf8_percent_encode(audience, NON_ALPHANUMERIC);
    let base = base.trim_end_matches('/');
    let url = format!("{base}{IDENTITY_PATH}?audience={audience}&format=full&licenses=TRUE");
    let client = Client::builder().allow_http().build().map_err(Error::Tls)?;
    let body = retry
        .run(async |left| {
            let request = client.get(&url).header("Metadata-Flavor", "Google");
            let answer = async {
                let response = request.timeout(left.min(TIMEOUT)).send().await?;
                response.success()?.bytes(MAX_TOKEN_BYTES).await
            };
            answer.await.map_err(|cause| Error::Metadata { hint: hint(&cause), cause })
        })
        .await?;

    let token = str::from_utf8(&body).unwrap_or_default().trim();
    let base64url = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if token.split('.').count() != 3 || !token.bytes().all(base64url) {
        let reason = "it is not an identity token".to_owned();
        return Err(Error::BadAnswer { from: base.to_owned(), reason });
    }
    Ok(Token::new(token))
}

fn hint(error: &rivet_http::Error) -> &'static str {
    match error.kind() {
        rivet_http::ErrorKind::Status(StatusCode::NOT_FOUND) => {
            "attach a service account to the instance; it needs no IAM role"
        }
        rivet_http::ErrorKind::Status(_) => "check that the instance's metadata server is enabled",
        _ => "`type = \"gcp\"` works only on a Compute Engine instance",
    }
}
