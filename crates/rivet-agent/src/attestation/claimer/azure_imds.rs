//! `type = "azure_imds"`: a managed identity's token, and the VM's id.

use async_trait::async_trait;
use rivet_config::Located;
use rivet_http::{ErrorKind, StatusCode};
use rivet_protocol::{Proof, ProofKind};
use serde::Deserialize;

use super::{Claim, Claimer, Settings};
use crate::Error;
use crate::credential::metadata::{self, encode};
use crate::retry::Retry;

const METADATA_URL: &str = "http://169.254.169.254";
const TOKEN_PATH: &str = "/metadata/identity/oauth2/token?api-version=2018-02-01";
const VM_ID_PATH: &str = "/metadata/instance/compute/vmId?api-version=2021-02-01&format=text";

#[derive(Debug, Deserialize)]
pub(crate) struct AzureImds {
    verifier: Located<String>,
    audience: Option<Located<String>>,
    /// Chooses among several user-assigned identities.
    client_id: Option<String>,
    metadata_url: Option<Located<String>>,
}

#[async_trait(?Send)]
impl Claimer for AzureImds {
    fn settings(&self) -> Settings<'_> {
        Settings {
            kind: ProofKind::AzureImds,
            verifier: &self.verifier,
            audience: self.audience.as_ref(),
            metadata_url: self.metadata_url.as_ref(),
        }
    }

    async fn claim(&self, service_url: &str, retry: Retry<'_>) -> Result<Claim, Error> {
        let (base, client) = (self.settings().metadata_base(METADATA_URL), metadata::client()?);
        let get = async |url: &str| {
            let request = || client.get(url).header("Metadata", "true");
            retry.run(async |left| metadata::text(request(), left).await.map_err(explain)).await
        };
        let audience = self.settings().audience_or(service_url);
        let mut url = format!("{base}{TOKEN_PATH}&resource={}", encode(audience));
        url.extend(self.client_id.iter().map(|id| format!("&client_id={}", encode(id))));
        let token = metadata::token_in(&get(&url).await?, "access_token", base)?;
        let vm_id = Some(get(&format!("{base}{VM_ID_PATH}")).await?);
        Ok(Claim::Ready(Proof::AzureImds { token, vm_id }))
    }
}

/// Microsoft asks for 404 and 410 to be retried too, and for a second's wait after a 5xx.
fn explain(cause: rivet_http::Error) -> Error {
    let hint = match cause.kind() {
        ErrorKind::Status(status)
            if matches!(status.as_u16(), 404 | 410 | 429) || status.is_server_error() =>
        {
            let hint = "the metadata service is busy or being updated; try again in a minute";
            return Error::MetadataNotReady { cause, hint };
        }
        ErrorKind::Status(StatusCode::BAD_REQUEST) => {
            "check that the VM has a managed identity, that `audience` is an application ID URI \
             of its tenant, and that `client_id` is set if it has several identities"
        }
        _ => "`type = \"azure_imds\"` works only on an Azure VM",
    };
    Error::Metadata { cause, hint }
}
