//! `type = "join_token"`: a pre-shared token, which signs a challenge and is never sent.

use async_trait::async_trait;
use rivet_config::{FilePath, Located};
use rivet_protocol::{Base64, Proof, ProofKind};
use serde::Deserialize;

use super::{Claim, Claimer, Settings};
use crate::Error;
use crate::retry::Retry;

#[derive(Debug, Deserialize)]
pub(crate) struct JoinToken {
    verifier: Located<String>,
    token_file: FilePath,
    audience: Option<Located<String>>,
}

#[async_trait(?Send)]
impl Claimer for JoinToken {
    fn settings(&self) -> Settings<'_> {
        Settings {
            audience: self.audience.as_ref(),
            ..Settings::new(ProofKind::JoinToken, &self.verifier)
        }
    }

    async fn claim(&self, _: &str, _: Retry<'_>) -> Result<Claim, Error> {
        let token = rivet_protocol::JoinToken::new(&self.token_file.read_token()?);
        let key = token.public_key();
        Ok(Claim::Challenged {
            sign: Box::new(move |statement| Ok(token.sign(statement))),
            proof: Box::new(move |answer| Proof::JoinToken {
                public_key: Base64(key.0.into()),
                answer,
            }),
        })
    }
}
