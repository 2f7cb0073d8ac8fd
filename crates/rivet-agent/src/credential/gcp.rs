//! A Compute Engine instance's identity token, from its metadata server.

use rivet_http::StatusCode;
use rivet_protocol::Token;

use super::metadata;
use crate::Error;
use crate::retry::Retry;

pub(crate) const METADATA_URL: &str = "http://metadata.google.internal";

const IDENTITY_PATH: &str = "/computeMetadata/v1/instance/service-accounts/default/identity";

/// Asks for a token in the full format: only that one names the instance and its licences.
pub(crate) async fn identity_token(
    base: &str,
    audience: &str,
    retry: Retry<'_>,
) -> Result<Token, Error> {
    let (base, audience) = (base.trim_end_matches('/'), metadata::encode(audience));
    let url = format!("{base}{IDENTITY_PATH}?audience={audience}&format=full&licenses=TRUE");
    let client = metadata::client()?;
    let attempt = async |left| {
        let answer = metadata::text(client.get(&url).header("Metadata-Flavor", "Google"), left);
        answer.await.map_err(|cause| Error::Metadata { hint: hint(&cause), cause })
    };
    metadata::token(&retry.run(attempt).await?, base)
}

fn hint(error: &rivet_http::Error) -> &'static str {
    match error.kind() {
        rivet_http::ErrorKind::Status(StatusCode::NOT_FOUND) => {
            "attach a service account to the instance; it needs no IAM role"
        }
        rivet_http::ErrorKind::Status(_) => "check that the instance's metadata server is enabled",
        _ => "this `type` works only on a Compute Engine instance",
    }
}
