//! `type = "mtls"`: a client certificate that names one node.

use std::ops::Range;

use quick_cache::sync::Cache;
use rivet_config::Error;
use serde_json::json;

use crate::identity::is_name;
use crate::rejection::quote;
use crate::x509::{Purpose, TrustStore, TrustedExtensions, VerifiedCertificate};
use crate::{
    Claims, Mechanism, MtlsConfig, NODE_URI_PREFIX, PeerCertificates, Rejection, UnixTime,
    VerifiedIdentity,
};

/// About 3 KiB each. A chain that has dropped out is simply verified again.
const REMEMBERED_CHAINS: usize = 10_000;

#[derive(Debug)]
pub(crate) struct MtlsVerifier {
    trust: TrustStore,
    extensions: TrustedExtensions,
    /// The CAs and CRLs never change under a verifier, so only time can overturn a verdict.
    accepted: Cache<[u8; 32], (VerifiedIdentity, Range<UnixTime>)>,
}

impl MtlsVerifier {
    pub(crate) fn new(config: &MtlsConfig) -> Result<Self, Error> {
        let extensions = TrustedExtensions::new(&config.trusted_extensions)?;
        let mut trust = TrustStore::new(config.ca_file.read_certificates()?)
            .map_err(|problem| config.ca_file.error(problem.to_string()))?;
        if let Some(file) = &config.crl_file {
            trust = (trust.with_crls(&file.read_crls()?))
                .map_err(|problem| file.error(problem.to_string()))?;
        }
        Ok(Self { trust, extensions, accepted: Cache::new(REMEMBERED_CHAINS) })
    }

    pub(crate) fn trust(&self) -> &TrustStore {
        &self.trust
    }

    pub(crate) fn verify(
        &self,
        peer: &PeerCertificates,
        now: UnixTime,
    ) -> Result<VerifiedIdentity, Rejection> {
        if let Some((identity, period)) = self.accepted.get(&peer.fingerprint)
            && period.contains(&now)
        {
            return Ok(identity);
        }
        let certificate = self.trust.verify(&peer.chain, Purpose::TlsClient, now)?;
        let identity = self.identify(&certificate)?;
        let period = now..certificate.good_until();
        self.accepted.insert(peer.fingerprint, (identity.clone(), period));
        Ok(identity)
    }

    fn identify(&self, certificate: &VerifiedCertificate) -> Result<VerifiedIdentity, Rejection> {
        let names = certificate.alternative_names()?;
        let node = node_uri(&names.uris)?;
        let alternative_names = json!({"uris": names.uris, "dns_names": names.dns_names});
        let claims = Claims::from_iter([
            ("subject".into(), certificate.subject()?.into()),
            ("issuer".into(), certificate.issuer()?.into()),
            ("subject_alt_names".into(), alternative_names),
            ("extensions".into(), self.extensions.read(certificate)?.into()),
        ]);
        Ok(VerifiedIdentity::new(Mechanism::Mtls, &format!("mtls:uri:{node}"), node, claims))
    }
}

fn node_uri(uris: &[String]) -> Result<&str, Rejection> {
    let nodes: Vec<_> = uris.iter().filter(|uri| uri.starts_with(NODE_URI_PREFIX)).collect();
    let [uri] = nodes[..] else {
        return Err(Rejection::NodeUriCount { count: nodes.len() });
    };
    let name = &uri[NODE_URI_PREFIX.len()..];
    if !is_name(name) || name.contains(' ') {
        return Err(Rejection::InvalidNodeUri { found: quote(uri) });
    }
    Ok(uri)
}
