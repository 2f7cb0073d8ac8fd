//! `type = "gcp_iit"`: a Compute Engine VM's identity token.

use async_trait::async_trait;
use rivet_config::Located;
use rivet_protocol::{Proof, ProofKind};
use serde::Deserialize;

use super::{Claim, Claimer, Settings};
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
    fn settings(&self) -> Settings<'_> {
        Settings {
            kind: ProofKind::GcpIit,
            verifier: &self.verifier,
            audience: self.audience.as_ref(),
            metadata_url: self.metadata_url.as_ref(),
        }
    }

    async fn claim(&self, service_url: &str, retry: Retry<'_>) -> Result<Claim, Error> {
        let audience = self.settings().audience_or(service_url);
        let token =
            gcp::identity_token(self.settings().metadata_base(gcp::METADATA_URL), audience, retry)
                .await?;
        Ok(Claim::Ready(Proof::GcpIit { token }))
    }
}
