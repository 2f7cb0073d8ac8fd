//! `joinToken`: a challenge, answered by the key that is derived from a pre-shared token.

use async_trait::async_trait;
use rivet_protocol::{JoinKey, Proof, ProofKind};

use super::{Attempt, Evidence, Method};
use crate::Rejection;
use crate::attest::Refusal;
use crate::attest::labels::Labels;
use crate::store::{Basis, TokenUse};

const WORKLOAD_ID: &str = "jointoken:workload:id";
const CREATED_BY: &str = "jointoken:created-by:email";
/// 128 bits, so that no holder of a token can find a key that spells another's node.
const FINGERPRINT_DIGITS: usize = 32;

#[derive(Debug)]
pub(super) struct JoinToken;

#[async_trait]
impl Method for JoinToken {
    fn kind(&self) -> ProofKind {
        ProofKind::JoinToken
    }

    fn labels(&self) -> Vec<&str> {
        vec![WORKLOAD_ID, CREATED_BY]
    }

    async fn verify(&self, proof: &Proof, attempt: &Attempt<'_>) -> Result<Evidence, Rejection> {
        let Proof::JoinToken { public_key, answer } = proof else {
            return Err(self.wrong_type(proof));
        };
        let key = JoinKey(public_key.0[..].try_into().map_err(|_| Refusal::UnknownToken)?);
        let spent =
            attempt.check_answer(self.kind().as_str(), answer, |m, s| key.verifies(m, s))?;
        let token = match attempt.manifests.join_token(key) {
            Some(token) => Some(token.clone()),
            None => attempt.store.token(key).await?,
        };
        let token = token.filter(|token| token.verifier == attempt.verifier);
        let token = token.ok_or(Refusal::UnknownToken)?;

        let mut labels = Labels::default();
        labels.set(WORKLOAD_ID, token.workload_id.as_ref());
        labels.set(CREATED_BY, token.created_by);
        let fingerprint = &attempt.key.fingerprint().to_string()[..FINGERPRINT_DIGITS];
        let id = token.workload_id.unwrap_or_else(|| format!("{}/{fingerprint}", token.name));
        let terms = TokenUse { key, max_uses: token.max_uses, expires_at: token.expires_at };
        Ok(Evidence {
            extensions: token.claims,
            origin: key.name(),
            bound: true,
            basis: Basis::Token(terms),
            single_use: Some(spent),
            ..Evidence::new(labels, id)
        })
    }
}
