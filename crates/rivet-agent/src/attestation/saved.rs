//! `identity/` in the state folder: the node's key and its latest certificate.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PublicKeyData};
use rivet_catalog::Digest;
use rivet_protocol::{CertificateResponse, ProofKind};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::state::{State, files};

pub(super) struct Folder(PathBuf);

/// Who issued a certificate, how, and for which key. If any of that changes, it is of no use.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Issuer {
    url: String,
    verifier: String,
    #[serde(rename = "type")]
    kind: ProofKind,
    key: Digest,
}

#[derive(Serialize, Deserialize)]
pub(super) struct NodeCertificate {
    pub(super) issuer: Issuer,
    pub(super) node: String,
    pub(super) certificate: String,
    /// By this host's clock, which need not agree with the certificate's dates.
    obtained_at: u64,
    lifetime_secs: u64,
}

impl Folder {
    pub(super) fn of(state: &State) -> Self {
        Self(state.dir().join("identity"))
    }

    /// The node's key, and whether it has only now been made.
    pub(super) fn key(&self) -> Result<(KeyPair, bool), Error> {
        let path = self.0.join("key.pem");
        if let Some(pem) = files::read(&path)? {
            let key = KeyPair::from_pem(&String::from_utf8_lossy(&pem));
            return key.map(|key| (key, false)).map_err(|_| Error::BadState {
                path,
                reason: "it is not a private key".into(),
                hint: "restore it; or remove it, and run `rivet-server node forget` for this node",
            });
        }
        // rcgen's default is P-384, which triples the cost of every handshake.
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(super::unusable_key)?;
        files::create_dir(&self.0)
            .and_then(|()| files::sync_folder(&self.0))
            .and_then(|()| files::replace(&path, &[key.serialize_pem().as_bytes()]))
            .map_err(Error::io("write", &path))?;
        Ok((key, true))
    }

    /// One that is missing or damaged is simply asked for again.
    pub(super) fn certificate(&self) -> Option<NodeCertificate> {
        serde_json::from_slice(&files::read(&self.certificate_path()).ok()??).ok()
    }

    pub(super) fn save(&self, certificate: &NodeCertificate) -> Result<(), Error> {
        let path = self.certificate_path();
        let json = serde_json::to_vec_pretty(certificate).expect("it has only string keys");
        // Whichever write a killed run left unfinished, this one follows it.
        files::sweep(&self.0, Duration::ZERO);
        files::replace(&path, &[&json]).map(drop).map_err(Error::io("write", &path))
    }

    fn certificate_path(&self) -> PathBuf {
        self.0.join("certificate.json")
    }
}

impl Issuer {
    pub(super) fn new(url: &str, verifier: &str, kind: ProofKind, key: &KeyPair) -> Self {
        let key = Digest::of(key.subject_public_key_info());
        Self { url: url.into(), verifier: verifier.into(), kind, key }
    }
}

impl NodeCertificate {
    pub(super) fn new(issuer: Issuer, issued: CertificateResponse) -> Self {
        let CertificateResponse { node, certificate, lifetime_secs } = issued;
        Self { issuer, node, certificate, obtained_at: now(), lifetime_secs }
    }

    pub(super) fn expired(self) -> Self {
        Self { lifetime_secs: 0, ..self }
    }

    pub(super) fn is_due(&self) -> bool {
        self.age().is_none_or(|age| age >= self.lifetime_secs / 2)
    }

    pub(super) fn is_valid(&self) -> bool {
        self.age().is_some_and(|age| age < self.lifetime_secs)
    }

    /// `None` if the clock has been set back, so that the age is unknown.
    fn age(&self) -> Option<u64> {
        now().checked_sub(self.obtained_at)
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
