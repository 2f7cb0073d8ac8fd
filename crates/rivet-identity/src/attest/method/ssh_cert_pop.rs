//! `SSHCertPOP`: an OpenSSH host certificate, and a challenge answered by its key.
//!
//! `ssh-key` parses everything and verifies Ed25519 and ECDSA. RSA is left to aws-lc, which Rivet
//! has already.

use async_trait::async_trait;
use aws_lc_rs::signature::{
    RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_2048_8192_SHA512, RsaPublicKeyComponents,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use rivet_protocol::{Proof, ProofKind, SSH_NAMESPACE};
use ssh_key::public::{KeyData, RsaPublicKey};
use ssh_key::{Algorithm, Certificate, EcdsaCurve, HashAlg, PublicKey, Signature, SshSig};

use super::{Attempt, Evidence, Method, sha256};
use crate::attest::Refusal;
use crate::attest::labels::Labels;
use crate::attest::manifest::SshCertPopSpec;
use crate::rejection::quote;
use crate::{Rejection, UnixTime};

const HASH: &str = "sshcertpop:hash";
const PRINCIPAL: &str = "sshcertpop:principal";
const SUPPORTED: &str = "Ed25519, ECDSA on P-256 or P-384, or RSA of 2048 bits or more";

#[derive(Debug)]
pub(super) struct SshCertPop(Vec<KeyData>);

impl SshCertPop {
    pub(super) fn new(spec: &SshCertPopSpec) -> Result<Self, String> {
        let lines = (1..).zip(spec.ca_bundle.lines().map(str::trim));
        let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let parse = |(number, line)| {
            let key = PublicKey::from_openssh(line).ok().map(|key| key.key_data().clone());
            key.filter(is_supported).ok_or_else(|| {
                format!("line {number} of `caBundle` is not a `.pub` file's line for {SUPPORTED}")
            })
        };
        match lines.map(parse).collect::<Result<Vec<_>, _>>()? {
            keys if keys.is_empty() => Err("`caBundle` holds no key".into()),
            keys => Ok(Self(keys)),
        }
    }

    /// The certificate, and its bytes.
    fn check(&self, line: &str, now: UnixTime) -> Result<(Certificate, Vec<u8>), String> {
        let bytes = line.split_whitespace().nth(1).and_then(|it| BASE64_STANDARD.decode(it).ok());
        let bytes = bytes.ok_or("is not a line of a `-cert.pub` file")?;
        let certificate = Certificate::from_bytes(&bytes)
            .map_err(|error| format!("cannot be parsed: {}", quote(&error.to_string())))?;
        let ca = certificate.signature_key();
        if !self.0.contains(ca) {
            return Err(format!(
                "is from {}, not a key of `caBundle`",
                ca.fingerprint(HashAlg::Sha256)
            ));
        }
        let is_signed = match ca.rsa() {
            None => certificate.verify_signature().is_ok(),
            Some(ca) => signed_part(&bytes, certificate.signature())
                .is_some_and(|signed| rsa_signed(ca, signed, certificate.signature())),
        };
        let problem = if !is_signed {
            "is not validly signed by its CA; an `ssh-rsa` signature is SHA-1, and is refused"
        } else if !certificate.cert_type().is_host() {
            "is a user's; sign a host's with `ssh-keygen -h`"
        } else if !(certificate.valid_after()..certificate.valid_before()).contains(&now.as_secs())
        {
            "has expired, or is not yet valid"
        } else if !certificate.critical_options().is_empty() {
            "has a critical option, and none is defined for a host"
        } else if !is_supported(certificate.public_key()) {
            return Err(format!("must be for a key that is {SUPPORTED}"));
        } else {
            return Ok((certificate, bytes));
        };
        Err(problem.into())
    }
}

#[async_trait]
impl Method for SshCertPop {
    fn kind(&self) -> ProofKind {
        ProofKind::SshCertPop
    }

    fn labels(&self) -> Vec<&str> {
        vec![HASH, PRINCIPAL]
    }

    async fn verify(&self, proof: &Proof, attempt: &Attempt<'_>) -> Result<Evidence, Rejection> {
        let Proof::SshCertPop { certificate, answer } = proof else {
            return Err(self.wrong_type(proof));
        };
        let (certificate, bytes) =
            self.check(certificate, attempt.now).map_err(Refusal::BadSshCertificate)?;
        let spent = attempt.check_answer(self.kind().as_str(), answer, |message, signature| {
            SshSig::from_pem(signature)
                .is_ok_and(|it| answers(certificate.public_key(), message, &it))
        })?;

        let principals = certificate.valid_principals();
        let is_name = |name: &&String| !name.is_empty() && !name.contains(['*', '?', '!']);
        let mut names: Vec<_> = principals.iter().filter(is_name).map(String::as_str).collect();
        let first = names.first().ok_or(Refusal::Unidentified(
            "is a certificate with no principal but wildcards; name the host with `ssh-keygen -n`",
        ))?;
        let ca = certificate.signature_key().fingerprint(HashAlg::Sha256);
        let id = format!("{}/{first}", hex::encode(&ca.as_bytes()[..8]));
        // Two hosts may share their first principal, but not all of them.
        names.sort_unstable();

        let mut labels = Labels::default();
        labels.set(HASH, Some(sha256(&bytes)));
        labels.set_all(PRINCIPAL, principals.to_vec());
        Ok(Evidence {
            origin: names.join(","),
            single_use: Some(spent),
            ..Evidence::new(labels, id)
        })
    }
}

fn is_supported(key: &KeyData) -> bool {
    match key {
        KeyData::Ed25519(_) => true,
        KeyData::Ecdsa(key) => key.curve() != EcdsaCurve::NistP521,
        KeyData::Rsa(key) => (2048..=8192).contains(&key.key_size()),
        _ => false,
    }
}

/// All that comes before the signature, which is a string that holds two more.
fn signed_part<'a>(certificate: &'a [u8], signature: &Signature) -> Option<&'a [u8]> {
    let length = 3 * 4 + signature.algorithm().as_str().len() + signature.as_bytes().len();
    certificate.get(..certificate.len().checked_sub(length)?)
}

fn answers(key: &KeyData, message: &[u8], signature: &SshSig) -> bool {
    match key.rsa() {
        None => PublicKey::from(key.clone()).verify(SSH_NAMESPACE, message, signature).is_ok(),
        Some(key) => SshSig::signed_data(SSH_NAMESPACE, signature.hash_alg(), message)
            .is_ok_and(|signed| rsa_signed(key, &signed, signature.signature())),
    }
}

fn rsa_signed(key: &RsaPublicKey, message: &[u8], signature: &Signature) -> bool {
    let scheme = match signature.algorithm() {
        Algorithm::Rsa { hash: Some(HashAlg::Sha256) } => &RSA_PKCS1_2048_8192_SHA256,
        Algorithm::Rsa { hash: Some(HashAlg::Sha512) } => &RSA_PKCS1_2048_8192_SHA512,
        _ => return false,
    };
    // An SSH integer has a leading zero byte if its top bit is set.
    let [n, e] =
        [key.n(), key.e()].map(|it| it.as_bytes().strip_prefix(&[0]).unwrap_or(it.as_bytes()));
    RsaPublicKeyComponents { n, e }.verify(scheme, message, signature.as_bytes()).is_ok()
}
