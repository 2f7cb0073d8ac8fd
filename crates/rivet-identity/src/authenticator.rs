//! Hands each credential to the one mechanism that can verify it.

use std::sync::Arc;

use rivet_config::{Error, Located};
use rivet_protocol::Token;
use rustls::server::NoClientAuth;
use rustls::server::danger::ClientCertVerifier;

use crate::attest::{Attestor, Refusal};
use crate::gcp::GcpVerifier;
use crate::jwt::{JwtVerifier, UnverifiedToken};
use crate::mtls::MtlsVerifier;
use crate::oidc::OidcVerifier;
use crate::store::{Conflict, NodeStore, Standing, StoreError};
use crate::tls::KeyPossession;
use crate::{
    AuthenticationConfig, Expiry, Mechanism, OidcConfig, PeerCertificates, Rejection, UnixTime,
    VerifiedIdentity,
};

/// What a request presents. Of its headers, only `Authorization` is ever a credential.
#[derive(Clone, Copy, Debug, Default)]
pub struct Credentials<'a> {
    /// The chain whose key the client proved, in this connection's handshake, that it holds.
    pub certificates: Option<&'a PeerCertificates>,
    /// The bearer token.
    pub token: Option<&'a Token>,
}

impl Credentials<'_> {
    /// Checks that the node which these credentials were found to be has not been shut out.
    pub fn check_standing(
        &self,
        identity: &VerifiedIdentity,
        store: &dyn NodeStore,
    ) -> Result<(), Rejection> {
        let attested = self.certificates.filter(|_| identity.mechanism() == Mechanism::Attested);
        let node = identity.node().as_str();
        let conflict = match store.standing(node, attested.and_then(PeerCertificates::key)) {
            Standing::Good => return Ok(()),
            Standing::Revoked => Conflict::Revoked,
            Standing::KeyRetired => Conflict::KeyRetired,
            Standing::Unknown => {
                return Err(StoreError("revocations cannot be read".into()).into());
            }
        };
        Err(Refusal::Denied { node: node.into(), conflict }.into())
    }
}

/// Verifies credentials as a server's `authentication` blocks direct.
#[derive(Debug, Default)]
pub struct Authenticator {
    mtls: Option<MtlsVerifier>,
    gcp: Option<GcpVerifier>,
    oidc: Vec<OidcVerifier>,
    attestor: Option<Arc<Attestor>>,
}

impl Authenticator {
    /// Checks the blocks and reads the files that they name. Nothing is contacted.
    ///
    /// With no blocks, every credential is refused.
    pub fn new(blocks: &[AuthenticationConfig]) -> Result<Self, Error> {
        let mut authenticator = Self::default();
        Error::all(blocks.iter().filter_map(|block| authenticator.add(block).err()))?;
        Ok(authenticator)
    }

    /// Also accepts the certificates that `attestor` issues.
    #[must_use]
    pub fn with_attestor(self, attestor: Option<Arc<Attestor>>) -> Self {
        Self { attestor, ..self }
    }

    /// What the `attestation` block made, if there is one.
    pub fn attestor(&self) -> Option<&Arc<Attestor>> {
        self.attestor.as_ref()
    }

    /// Whether an attestation verifier of this name is in force.
    pub fn has_verifier(&self, name: &str) -> bool {
        self.attestor.as_ref().is_some_and(|attestor| attestor.has_verifier(name))
    }

    /// Verifies a request's credential as of `now`.
    ///
    /// Call it for every request: a connection can outlive its certificate, and this
    /// authenticator may have newer revocation lists than the one that saw the handshake.
    pub async fn authenticate(
        &self,
        credentials: Credentials<'_>,
        now: UnixTime,
    ) -> Result<VerifiedIdentity, Rejection> {
        match (credentials.certificates, credentials.token) {
            (None, None) => Err(Rejection::NoCredential),
            (Some(_), Some(_)) => Err(Rejection::TwoCredentials),
            (Some(certificates), None) => {
                let attested = self.attestor.as_ref().and_then(|it| it.identify(certificates, now));
                attested.unwrap_or_else(|| match &self.mtls {
                    Some(mtls) => mtls.verify(certificates, now),
                    None => Err(Rejection::NotConfigured("client certificate")),
                })
            }
            (None, Some(token)) => self.verify_token(token, now).await,
        }
    }

    /// The listener's client-certificate verifier.
    ///
    /// It proves only that a client holds its certificate's key. The chain is left to
    /// [`Authenticator::authenticate`], so that kept and resumed connections are judged like new
    /// ones, and a refused host gets a request id in place of a bare TLS alert.
    pub fn client_cert_verifier(&self) -> Arc<dyn ClientCertVerifier> {
        match self.mtls.is_some() || self.attestor.is_some() {
            true => Arc::new(KeyPossession::new()),
            false => Arc::new(NoClientAuth),
        }
    }

    /// Shares the issuers' keys that `previous` has fetched, so that a reload during an issuer's
    /// outage does not stop the fleet.
    pub fn inherit_keys(&self, previous: &Self) {
        for verifier in self.token_verifiers() {
            previous.token_verifiers().for_each(|old| verifier.keys().inherit(old.keys()));
        }
    }

    /// Whether a block accepts this kind of credential.
    pub fn accepts(&self, mechanism: Mechanism) -> bool {
        match mechanism {
            Mechanism::Mtls => self.mtls.is_some(),
            Mechanism::Gcp => self.gcp.is_some(),
            Mechanism::Oidc => !self.oidc.is_empty(),
            Mechanism::Attested => self.attestor.is_some(),
        }
    }

    /// The issuers of the `oidc` blocks.
    pub fn oidc_issuers(&self) -> impl Iterator<Item = &str> {
        self.oidc.iter().map(|oidc| oidc.jwt().issuer())
    }

    /// When each CA and revocation list in force expires.
    pub fn expiries(&self) -> Vec<Expiry> {
        let attested = self.attestor.iter().flat_map(|attestor| attestor.expiries());
        self.mtls.iter().flat_map(|mtls| mtls.trust().expiries()).chain(attested).collect()
    }

    /// What is allowed in the configuration but will refuse hosts.
    pub fn warnings(&self) -> Vec<String> {
        let attested = self.attestor.iter().flat_map(|attestor| attestor.warnings());
        self.mtls.iter().flat_map(|mtls| mtls.trust().warnings()).chain(attested).collect()
    }

    async fn verify_token(
        &self,
        token: &Token,
        now: UnixTime,
    ) -> Result<VerifiedIdentity, Rejection> {
        if self.token_verifiers().next().is_none() {
            return Err(Rejection::NotConfigured("bearer token"));
        }
        // The unverified claims only choose the verifier, which then checks them itself. Google
        // may have a block of each type; their audiences differ, and one of them decides.
        let token = UnverifiedToken::parse(token.expose())?;
        let oidc = self.oidc.iter().find(|oidc| token.is_from(oidc.jwt().issuer()));
        let gcp = self.gcp.as_ref().filter(|gcp| token.is_from(gcp.jwt().issuer()));
        match (gcp, oidc) {
            (Some(gcp), None) => gcp.verify(token, now).await,
            (Some(gcp), Some(_)) if token.is_for(gcp.jwt().audience()) => {
                gcp.verify(token, now).await
            }
            (_, Some(oidc)) => oidc.verify(token, now).await,
            (None, None) => Err(token.wrong_issuer()),
        }
    }

    fn token_verifiers(&self) -> impl Iterator<Item = &JwtVerifier> {
        self.gcp.iter().map(GcpVerifier::jwt).chain(self.oidc.iter().map(OidcVerifier::jwt))
    }

    fn add(&mut self, block: &AuthenticationConfig) -> Result<(), Error> {
        match block {
            AuthenticationConfig::Mtls(config) if self.mtls.is_some() => Err(config
                .ca_file
                .error("a second `mtls` block could spell the same principals as the first")
                .help("put every CA in one `ca_file`; each of them can then name any node")),
            AuthenticationConfig::Mtls(config) => {
                self.mtls = Some(MtlsVerifier::new(config)?);
                Ok(())
            }
            AuthenticationConfig::Gcp(config) if self.gcp.is_some() => Err(config
                .audience
                .error("a second `gcp` block could spell the same principals as the first")
                .help("list every project in one block")),
            AuthenticationConfig::Gcp(config) => {
                let gcp = GcpVerifier::new(config)?;
                self.check_distinct(gcp.jwt(), &config.audience)?;
                self.gcp = Some(gcp);
                Ok(())
            }
            AuthenticationConfig::Oidc(config) => {
                let oidc = OidcVerifier::new(config)?;
                self.check_principals_differ(config)?;
                self.check_distinct(oidc.jwt(), &config.audience)?;
                self.oidc.push(oidc);
                Ok(())
            }
        }
    }

    /// `https://a` with the subject `8443:x` would be `https://a:8443` with the subject `x`.
    fn check_principals_differ(&self, config: &OidcConfig) -> Result<(), Error> {
        let new = format!("{}:", config.issuer);
        let clash = self.oidc_issuers().find(|issuer| {
            let old = format!("{issuer}:");
            old.starts_with(&new) || new.starts_with(&old)
        });
        clash.map_or(Ok(()), |issuer| {
            Err(config
                .issuer
                .error(format!("this issuer and {issuer:?} could spell the same principal"))
                .help("keep one of the two blocks"))
        })
    }

    fn check_distinct(&self, new: &JwtVerifier, audience: &Located<String>) -> Result<(), Error> {
        let same = |old: &JwtVerifier| old.issuer() == new.issuer() && old.audience() == **audience;
        if self.token_verifiers().any(same) {
            return Err(audience
                .error("a `gcp` block and an `oidc` block would accept the same tokens")
                .help("give each its own audience"));
        }
        Ok(())
    }
}
