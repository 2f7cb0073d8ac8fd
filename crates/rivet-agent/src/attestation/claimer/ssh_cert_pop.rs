//! `type = "ssh_cert_pop"`: an OpenSSH host certificate, and its key.
//!
//! The key also signs SSH handshakes, so it answers as an SSHSIG, which can never pass for one.

use async_trait::async_trait;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeyPairComponents, PublicKeyComponents};
use aws_lc_rs::signature::RSA_PKCS1_SHA512;
use num_bigint::BigUint;
use rivet_config::{FilePath, Located};
use rivet_protocol::{Proof, ProofKind, SSH_NAMESPACE};
use serde::Deserialize;
use ssh_key::private::RsaKeypair;
use ssh_key::{Algorithm, Certificate, HashAlg, LineEnding, Mpint, PrivateKey, Signature, SshSig};

use super::{Claim, Claimer, Settings};
use crate::Error;
use crate::retry::Retry;

const HASH: HashAlg = HashAlg::Sha512;

#[derive(Debug, Deserialize)]
pub(crate) struct SshCertPop {
    verifier: Located<String>,
    cert_file: FilePath,
    key_file: FilePath,
    audience: Option<Located<String>>,
}

#[async_trait(?Send)]
impl Claimer for SshCertPop {
    fn settings(&self) -> Settings<'_> {
        Settings {
            audience: self.audience.as_ref(),
            ..Settings::new(ProofKind::SshCertPop, &self.verifier)
        }
    }

    async fn claim(&self, _: &str, _: Retry<'_>) -> Result<Claim, Error> {
        let certificate = self.cert_file.read_protected_text()?.trim().to_owned();
        let parsed = Certificate::from_openssh(&certificate).map_err(|error| {
            (self.cert_file.error(format!("this is not an OpenSSH certificate: {error}")))
                .help("name the `-cert.pub` file that `ssh-keygen -s CA -h` wrote")
        })?;
        let unusable = self.key_file.error("this key cannot sign").help(
            "name an OpenSSH key with no passphrase: Ed25519, P-256, P-384, or RSA of 2048 bits or more",
        );
        let key = PrivateKey::from_openssh(self.key_file.read_private()?.trim_ascii()).ok();
        let key = key.filter(|key| !key.is_encrypted()).ok_or(unusable.clone())?;
        if key.public_key().key_data() != parsed.public_key() {
            return Err(self.key_file.error("this key does not belong to `cert_file`").into());
        }
        Ok(Claim::Challenged {
            sign: Box::new(move |statement| {
                sign(&key, statement).ok_or_else(|| unusable.clone().into())
            }),
            proof: Box::new(move |answer| Proof::SshCertPop {
                certificate: certificate.clone(),
                answer,
            }),
        })
    }
}

fn sign(key: &PrivateKey, statement: &[u8]) -> Option<Vec<u8>> {
    let signature = match key.key_data().rsa() {
        None => key.sign(SSH_NAMESPACE, HASH, statement),
        Some(rsa) => {
            let signed = sign_rsa(rsa, &SshSig::signed_data(SSH_NAMESPACE, HASH, statement).ok()?)?;
            let signature = Signature::new(Algorithm::Rsa { hash: Some(HASH) }, signed).ok()?;
            SshSig::new(key.public_key().key_data().clone(), SSH_NAMESPACE, HASH, signature)
        }
    };
    Some(signature.ok()?.to_pem(LineEnding::LF).ok()?.into_bytes())
}

/// With aws-lc, since `ssh-key` would use a crate whose signing leaks time (RUSTSEC-2023-0071).
fn sign_rsa(key: &RsaKeypair, message: &[u8]) -> Option<Vec<u8>> {
    let number = |value: &Mpint| BigUint::from_bytes_be(value.as_bytes());
    let bytes = |value: &Mpint| number(value).to_bytes_be();
    let (public, private) = (key.public(), key.private());
    // OpenSSH does not store the two CRT exponents.
    let exponent = |prime: &Mpint| {
        let prime = Some(number(prime)).filter(|prime| prime.bits() > 1)?;
        Some((number(private.d()) % (prime - 1_u8)).to_bytes_be())
    };
    let components = KeyPairComponents {
        public_key: PublicKeyComponents { n: bytes(public.n()), e: bytes(public.e()) },
        d: bytes(private.d()),
        p: bytes(private.p()),
        q: bytes(private.q()),
        dP: exponent(private.p())?,
        dQ: exponent(private.q())?,
        qInv: bytes(private.iqmp()),
    };
    let pair = KeyPair::from_components(&components).ok()?;
    let mut signature = vec![0; pair.public_modulus_len()];
    pair.sign(&RSA_PKCS1_SHA512, &SystemRandom::new(), message, &mut signature).ok()?;
    Some(signature)
}
