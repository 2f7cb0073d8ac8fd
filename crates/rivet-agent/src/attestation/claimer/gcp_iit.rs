//! `type = "gcp_iit"`: a Compute Engine VM's identity token.

use async_trait::async_trait;
use rivet_config::Located;
use rivet_protocol::{Proof, ProofKind};
use serde::Deserialize;

use super::{Claim, Claimer};
use crate::Error;
use crate::credential::gcp;
use crate::retry::Retry;

#[derive(Debug, Deserialize)]
pub(crate) struct GcpIit {
    verifier: Located<String>,
    audience: Option<Located<String>>,
    metadata_url: Option<Located<String>>,
}

#[async_trait(?Send)]
impl Claimer for GcpIit {
    fn kind(&self) -> ProofKind {
        ProofKind::GcpIit
    }

    fn verifier(&self) -> &Located<String> {
        &self.verifier
    }

    fn audience(&self) -> Option<&Located<String>> {
        self.audience.as_ref()
    }

    fn metadata_url(&self) -> Option<&Located<String>> {
        self.metadata_url.as_ref()
    }

    async fn claim(&self, service_url: &str, retry: Retry<'_>) -> Result<Claim, Error> {
        let audience = self.audience.as_ref().map_or(service_url, |it| it.as_str());
        let token =
            gcp::identity_token(self.metadata_base(gcp::METADATA_URL), audience, retry).await?;
        Ok(Claim::Ready(Proof::GcpIit { token }))
    }
}
