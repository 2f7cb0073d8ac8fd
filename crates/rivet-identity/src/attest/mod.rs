//! Node attestation: a new host shows what its platform gave it, and gets a short-lived
//! certificate from the node CA.
//!
//! The manifests (`manifest`) make verifiers (`verifier`), each of one `method`. A method turns a
//! proof into labels; the verifier scopes them and names the node; the [`NodeStore`] decides
//! whether that name is this host's to have. The certificate carries the node's claims, so a
//! check-in reads no database.

mod challenge;
mod labels;
mod manifest;
mod method;
mod node_ca;
mod node_key;
mod refusal;
mod template;
mod verifier;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use rivet_config::{Error, FilePath, Located};
use rivet_protocol::{
    AttestRequest, Base64, CertificateResponse, ChallengeRequest, ChallengeResponse, RenewRequest,
    Statement,
};
use serde::Deserialize;

pub use manifest::schema;
pub use refusal::Refusal;
pub use verifier::{check_token_claims, check_workload_id};

use self::challenge::Challenges;
use self::manifest::{Defaults, Manifests, Snapshot};
use self::method::Attempt;
use self::node_ca::NodeCa;
use self::node_key::{NodeKey, is_signed};
use self::verifier::NodeClaims;
use crate::store::{Basis, Conflict, Enrolment, NodeRecord, NodeStore};
use crate::{Expiry, PeerCertificates, Rejection, UnixTime, VerifiedIdentity};

const DEFAULT_TTL_SECS: u64 = 3600;
const LONGEST_TTL_SECS: u64 = 30 * 24 * 3600;
/// Far longer than an editor or a deployment tool takes to write a file in place.
const SETTLING: Duration = Duration::from_millis(200);

/// The server's `attestation` block.
#[derive(Clone, Debug, Deserialize)]
pub struct AttestationConfig {
    /// The folder of `Verifier` and `JoinToken` manifests.
    pub manifests: FilePath,
    /// The node CA, and any earlier one whose certificates are still in use.
    pub ca_cert_file: FilePath,
    /// The node CA's key.
    pub ca_key_file: FilePath,
    /// The name of this service in challenges, and the default `aud` of tokens.
    pub audience: Located<String>,
    /// How long a node certificate lasts.
    pub certificate_ttl_secs: Option<Located<u64>>,
    /// AWS's regional RSA-2048 certificates.
    pub aws_certificates_file: Option<FilePath>,
}

/// Verifies proofs, issues node certificates, and recognizes them again.
#[derive(Debug)]
pub struct Attestor {
    folder: FilePath,
    defaults: Defaults,
    ttl: Duration,
    ca: NodeCa,
    challenges: Challenges,
    manifests: ArcSwap<Manifests>,
}

/// A certificate that has been issued, and to whom.
#[derive(Debug)]
pub struct Issued {
    /// The node.
    pub identity: VerifiedIdentity,
    /// What to tell it.
    pub response: CertificateResponse,
}

impl Attestor {
    /// Reads the block's files. Nothing is contacted.
    ///
    /// A bad manifest is an error at start. With a `previous` attestor it is only logged and left
    /// out, so that one mistake cannot hold up the removal of another manifest.
    pub fn new(config: &AttestationConfig, previous: Option<&Self>) -> Result<Self, Error> {
        let ttl = match &config.certificate_ttl_secs {
            None => DEFAULT_TTL_SECS,
            Some(ttl) if (1..=LONGEST_TTL_SECS).contains(&**ttl) => **ttl,
            Some(ttl) => {
                return Err(ttl.error(format!(
                    "`certificate_ttl_secs` must be from 1 to {LONGEST_TTL_SECS}, which is 30 days"
                )));
            }
        };
        let ca = NodeCa::load(&config.ca_cert_file, &config.ca_key_file)?;
        let defaults = Defaults::new(config)?;

        let old = previous.map(|previous| previous.manifests.load_full());
        let (manifests, problems) =
            Manifests::admit(Snapshot::read(&config.manifests), &defaults, old.as_deref());
        match previous {
            None => Error::all(problems)?,
            Some(_) => log_problems(problems),
        }
        Ok(Self {
            folder: config.manifests.clone(),
            defaults,
            ttl: Duration::from_secs(ttl),
            challenges: Challenges::new(ca.secret()),
            ca,
            manifests: ArcSwap::from_pointee(manifests),
        })
    }

    /// Puts the manifests in force if they have changed. It blocks, and is to be called on a timer.
    pub fn refresh(&self) {
        let (old, seen) = (self.manifests.load_full(), Snapshot::read(&self.folder));
        if seen == *old.snapshot() {
            return;
        }
        // The first half of a verifier may be valid, and lack its `requiredMetadata`.
        std::thread::sleep(SETTLING);
        let settled = Snapshot::read(&self.folder).agreeing_with(&seen, old.snapshot());
        let (manifests, problems) = Manifests::admit(settled, &self.defaults, Some(&old));
        log_problems(problems);
        let (verifiers, tokens) = manifests.counts();
        self.manifests.store(Arc::new(manifests));
        tracing::info!(verifiers, tokens, "reloaded the manifests");
    }

    /// Makes a challenge. Nothing is stored, and nothing tells whether the verifier exists.
    pub fn challenge(
        &self,
        request: &ChallengeRequest,
        now: UnixTime,
    ) -> Result<ChallengeResponse, Rejection> {
        let key = NodeKey::from_csr(&request.csr)?;
        let nonce = Base64(self.challenges.issue(&request.verifier, &key, now));
        Ok(ChallengeResponse { nonce, audience: self.defaults.audience.clone() })
    }

    /// Verifies a proof, registers its node and issues a certificate.
    pub async fn attest(
        &self,
        request: &AttestRequest,
        store: &dyn NodeStore,
        now: UnixTime,
    ) -> Result<Issued, Rejection> {
        let attempt = self.attempt(&request.verifier, &request.csr, store, now)?;
        let verifier = attempt.manifests.verifier(attempt.verifier)?;
        let enrolment = verifier.verify(&request.proof, &attempt, self.ttl).await?;
        self.issue(enrolment, &attempt).await
    }

    /// Issues a certificate to the key that a node is bound to, however long ago it was last seen.
    pub async fn renew(
        &self,
        request: &RenewRequest,
        store: &dyn NodeStore,
        now: UnixTime,
    ) -> Result<Issued, Rejection> {
        let attempt = self.attempt(&request.verifier, &request.csr, store, now)?;
        let verifier = attempt.manifests.verifier(attempt.verifier)?;
        let key = &attempt.key;
        let single_use = attempt
            .check_answer(Statement::RENEWAL, &request.answer, |m, s| is_signed(key.der(), m, s))?;

        let node = match &request.node {
            Some(name) if crate::identity::is_name(name) => store.node(name).await?,
            Some(_) => None,
            None => store.node_with_key(&request.verifier, key.fingerprint()).await?,
        };
        let is_own =
            |node: &NodeRecord| node.verifier == request.verifier && node.key == key.fingerprint();
        let node = node.filter(is_own).ok_or(Refusal::Conflict(Conflict::NotBound))?;
        let claims = NodeClaims::read(node.claims.clone().into())?;
        if !verifier.renews_by_key() {
            return Err(Refusal::NeedsProof(claims.kind).into());
        }
        verifier.admits(&claims)?;
        let node = NodeRecord { attested_at: now, ..node };
        let enrolment = Enrolment { node, basis: Basis::Renewal, single_use: Some(single_use) };
        self.issue(enrolment, &attempt).await
    }

    /// The names of the join-token verifiers that a running service has in force, in order. The
    /// CA's key is not read.
    pub fn join_token_verifiers(config: &AttestationConfig) -> Result<Vec<String>, Error> {
        let defaults = Defaults::new(config)?;
        let (manifests, problems) =
            Manifests::admit(Snapshot::read(&config.manifests), &defaults, None);
        let names = manifests.join_token_verifiers();
        Error::all(problems.into_iter().filter(|_| names.is_empty())).map(|()| names)
    }

    /// The node that a client certificate names, or `None` if the node CA did not issue it.
    pub(crate) fn identify(
        &self,
        peer: &PeerCertificates,
        now: UnixTime,
    ) -> Option<Result<VerifiedIdentity, Rejection>> {
        Some(self.ca.read(peer.chain.first()?, now)?.and_then(|claims| {
            self.manifests.load().verifier(&claims.verifier)?.admits(&claims)?;
            Ok(claims.into_identity())
        }))
    }

    pub(crate) fn has_verifier(&self, name: &str) -> bool {
        self.manifests.load().verifier(name).is_ok()
    }

    pub(crate) fn expiries(&self) -> Vec<Expiry> {
        self.ca.expiries().into_iter().chain(self.manifests.load().expiries()).collect()
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.manifests.load().warnings()
    }

    fn attempt<'a>(
        &'a self,
        verifier: &'a str,
        csr: &str,
        store: &'a dyn NodeStore,
        now: UnixTime,
    ) -> Result<Attempt<'a>, Rejection> {
        let (key, manifests) = (NodeKey::from_csr(csr)?, self.manifests.load_full());
        let (audience, challenges) = (&self.defaults.audience, &self.challenges);
        Ok(Attempt { verifier, audience, key, challenges, manifests, store, now })
    }

    /// Signs first, so that no token is spent on a certificate that cannot be made.
    async fn issue(
        &self,
        enrolment: Enrolment,
        attempt: &Attempt<'_>,
    ) -> Result<Issued, Rejection> {
        let claims = NodeClaims::read(enrolment.node.claims.clone().into())?;
        let certificate = self.ca.issue(&claims, &attempt.key, attempt.now, self.ttl)?;
        let node = enrolment.node.name.clone();
        if let Err(conflict) = attempt.store.enrol(enrolment).await? {
            return Err(Refusal::Denied { node, conflict }.into());
        }
        let response = CertificateResponse { node, certificate, lifetime_secs: self.ttl.as_secs() };
        Ok(Issued { identity: claims.into_identity(), response })
    }
}

fn log_problems(problems: Vec<Error>) {
    for problem in problems {
        tracing::error!(problem = problem.to_string().trim_end(), "a manifest is not in force");
    }
}

fn after(time: UnixTime, span: Duration) -> UnixTime {
    UnixTime::since_unix_epoch(Duration::from_secs(time.as_secs()).saturating_add(span))
}
