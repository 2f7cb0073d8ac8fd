//! The nine methods of attestation. Each checks one kind of proof and draws labels from it.

mod aws_iid;
mod azure_imds;
mod gcp_iit;
mod github_actions;
mod join_token;
mod jwt;
mod k8s_sat;
mod ssh_cert_pop;
mod tokens;
mod x509_cert_pop;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use rivet_protocol::{Answer, Proof, ProofKind, Statement};

pub(super) use aws_iid::AwsCertificates;

use super::Refusal;
use super::challenge::Challenges;
use super::labels::Labels;
use super::manifest::{Defaults, Manifests, VerifierSpec};
use super::node_key::NodeKey;
use super::template::Template;
use crate::jwt::KeyCache;
use crate::store::{Basis, NodeStore, SingleUse};
use crate::{Claims, Expiry, Rejection, UnixTime};

#[async_trait]
pub(super) trait Method: Debug + Send + Sync {
    fn kind(&self) -> ProofKind;

    /// Every label that it can yield.
    fn labels(&self) -> Vec<&str>;

    /// If strangers can get a valid proof: the labels that tell the operator's hosts from theirs.
    fn tenant_labels(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Whether the provider spells one value in varying case.
    fn ignores_case(&self) -> bool {
        false
    }

    /// The issuer's keys, if it takes tokens.
    fn keys(&self) -> Option<&KeyCache> {
        None
    }

    /// When each CA that it trusts stops working.
    fn expiries(&self) -> Vec<Expiry> {
        Vec::new()
    }

    async fn verify(&self, proof: &Proof, attempt: &Attempt<'_>) -> Result<Evidence, Rejection>;

    fn wrong_type(&self, proof: &Proof) -> Rejection {
        Refusal::WrongType { found: proof.kind(), expected: self.kind() }.into()
    }
}

/// What a verified proof says.
pub(super) struct Evidence {
    pub(super) labels: Labels,
    pub(super) extensions: Claims,
    /// The workload ID when there is no template.
    pub(super) default_id: String,
    /// Which machine, pod or subject this is, whatever ID it renders.
    pub(super) origin: String,
    /// Whether another could present the same proof, so that the first key must keep the node.
    pub(super) bound: bool,
    pub(super) basis: Basis,
    pub(super) single_use: Option<SingleUse>,
}

impl Evidence {
    /// For a proof that is fresh each time, and whose default ID tells its machine.
    fn new(labels: Labels, default_id: String) -> Self {
        Self {
            labels,
            extensions: Claims::new(),
            origin: default_id.clone(),
            default_id,
            bound: false,
            basis: Basis::Proof,
            single_use: None,
        }
    }
}

/// One request's circumstances.
pub(super) struct Attempt<'a> {
    pub(super) verifier: &'a str,
    pub(super) audience: &'a str,
    pub(super) key: NodeKey,
    pub(super) challenges: &'a Challenges,
    pub(super) manifests: Arc<Manifests>,
    pub(super) store: &'a dyn NodeStore,
    pub(super) now: UnixTime,
}

impl Attempt<'_> {
    /// Checks that the challenge is this request's, and that `is_signed(statement, signature)`.
    pub(super) fn check_answer(
        &self,
        purpose: &str,
        answer: &Answer,
        is_signed: impl FnOnce(&[u8], &[u8]) -> bool,
    ) -> Result<SingleUse, Refusal> {
        let (audience, verifier, nonce) = (self.audience, self.verifier, &answer.nonce.0);
        let single_use = self.challenges.check(nonce, verifier, &self.key, self.now)?;
        let statement = Statement { purpose, audience, verifier, nonce, node_key: self.key.der() };
        match is_signed(&statement.to_bytes(), &answer.signature.0) {
            true => Ok(single_use),
            false => Err(Refusal::BadAnswer),
        }
    }
}

/// The one method that a verifier's `spec` names.
pub(super) fn of(
    spec: &VerifierSpec,
    template: Option<&Template>,
    defaults: &Defaults,
) -> Result<Box<dyn Method>, String> {
    fn boxed(method: Result<impl Method + 'static, String>) -> Result<Box<dyn Method>, String> {
        Ok(Box::new(method?))
    }

    let audience = &defaults.audience;
    let all = [
        spec.join_token.as_ref().map(|_| boxed(Ok(join_token::JoinToken))),
        spec.aws_iid.as_ref().map(|_| boxed(aws_iid::AwsIid::new(defaults))),
        spec.gcp_iit.as_ref().map(|it| boxed(gcp_iit::GcpIit::new(it, audience))),
        spec.azure_imds.as_ref().map(|it| boxed(azure_imds::AzureImds::new(it, template))),
        spec.github_actions
            .as_ref()
            .map(|it| boxed(github_actions::GithubActions::new(it, audience))),
        spec.k8s_sat.as_ref().map(|it| boxed(k8s_sat::K8sSat::new(it, template, audience))),
        spec.jwt.as_ref().map(|it| boxed(jwt::Jwt::new(it, audience))),
        spec.x509_cert_pop.as_ref().map(|it| boxed(x509_cert_pop::X509CertPop::new(it))),
        spec.ssh_cert_pop.as_ref().map(|it| boxed(ssh_cert_pop::SshCertPop::new(it))),
    ];
    let mut named = all.into_iter().flatten();
    match (named.next(), named.next()) {
        (Some(method), None) => method,
        _ => Err("`spec` must have exactly one of `joinToken`, `AWSIID`, `GCPIIT`, `AzureIMDS`, \
                  `GitHubActions`, `K8sSAT`, `JWT`, `X509CertPOP` and `SSHCertPOP`; write `{}` \
                  after one that has no settings"
            .into()),
    }
}

/// The words of a configuration error that has no place of its own.
fn plain(error: rivet_config::Error) -> String {
    let diagnostics = error.diagnostics();
    let parts = diagnostics.errors().flat_map(|one| [&one.message].into_iter().chain(&one.help));
    parts.cloned().collect::<Vec<_>>().join("; ")
}

/// A short name for a CA, to go in a default ID.
fn short_hash(bytes: &[u8]) -> String {
    sha256(bytes)[..16].to_owned()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes))
}
