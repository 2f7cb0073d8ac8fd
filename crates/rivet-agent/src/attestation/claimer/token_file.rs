//! `type = "k8s_sat"` and `type = "jwt"`: a token that something else keeps fresh in a file.

use async_trait::async_trait;
use rivet_config::{FilePath, Located};
use rivet_protocol::{Proof, ProofKind, Token};
use serde::Deserialize;

use super::{Claim, Claimer, Settings};
use crate::Error;
use crate::retry::Retry;

/// `token_file` has no default: the token that every pod is given is an API server's credential.
#[derive(Debug, Deserialize)]
pub(crate) struct K8sSat {
    verifier: Located<String>,
    token_file: FilePath,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Jwt {
    verifier: Located<String>,
    token_file: FilePath,
}

#[async_trait(?Send)]
impl Claimer for K8sSat {
    fn settings(&self) -> Settings<'_> {
        Settings::new(ProofKind::K8sSat, &self.verifier)
    }

    async fn claim(&self, _: &str, _: Retry<'_>) -> Result<Claim, Error> {
        Ok(Claim::Ready(Proof::K8sSat { token: Token::new(self.token_file.read_token()?) }))
    }
}

#[async_trait(?Send)]
impl Claimer for Jwt {
    fn settings(&self) -> Settings<'_> {
        Settings::new(ProofKind::Jwt, &self.verifier)
    }

    async fn claim(&self, _: &str, _: Retry<'_>) -> Result<Claim, Error> {
        Ok(Claim::Ready(Proof::Jwt { token: Token::new(self.token_file.read_token()?) }))
    }
}
