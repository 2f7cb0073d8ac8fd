//! `AWSIID`: an EC2 instance identity document, in its `rsa2048` form.
//!
//! OpenSSL reads it, since it is BER and strict DER parsers refuse it.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::pkcs7::{Pkcs7, Pkcs7Flags};
use openssl::pkey::Id;
use openssl::stack::Stack;
use openssl::x509::X509;
use openssl::x509::store::X509StoreBuilder;
use rivet_config::{Error, FilePath};
use rivet_protocol::{Proof, ProofKind};

use super::{Attempt, Evidence, Method};
use crate::attest::Refusal;
use crate::attest::labels::{Labels, text};
use crate::attest::manifest::Defaults;
use crate::{Claims, Rejection};

const ACCOUNT: &str = "awsiid:account:id";
const REGION: &str = "awsiid:region";
const INSTANCE: &str = "awsiid:instance:id";
const BILLING_PRODUCTS: &str = "awsiid:billing_products";
const FIELDS: [(&str, &str); 11] = [
    ("awsiid:architecture", "architecture"),
    ("awsiid:startup_time", "pendingTime"),
    ("awsiid:private_ip", "privateIp"),
    (REGION, "region"),
    ("awsiid:availability:zone", "availabilityZone"),
    ("awsiid:image:id", "imageId"),
    (ACCOUNT, "accountId"),
    (INSTANCE, "instanceId"),
    ("awsiid:instance:type", "instanceType"),
    ("awsiid:ramdisk:id", "ramdiskId"),
    ("awsiid:kernel:id", "kernelId"),
];
/// A real one has about 1,500.
const MAX_DOCUMENT_BYTES: usize = 16 << 10;

/// The keys with which AWS's regions sign.
#[derive(Debug)]
pub(crate) struct AwsCertificates(Vec<X509>);

impl AwsCertificates {
    /// AWS lists each region's DSA and RSA-1024 certificates beside the RSA-2048 one. They are
    /// left out, so that nothing which they signed is ever believed.
    pub(crate) fn load(file: &FilePath) -> Result<Self, Error> {
        let all = file.read_certificates()?;
        let all = all.iter().map(|der| X509::from_der(der)).collect::<Result<Vec<_>, _>>();
        let mut all = all.map_err(|_| file.error("a certificate in the file is malformed"))?;
        all.retain(|it| it.public_key().is_ok_and(|key| key.id() == Id::RSA && key.bits() >= 2048));
        if all.is_empty() {
            return Err(file.error("the file has no RSA-2048 certificate").help(
                "AWS lists three for each region; copy those headed RSA-2048, not RSA or DSA",
            ));
        }
        Ok(Self(all))
    }

    /// The content that one of these keys signed. Certificates inside `signed` are never used.
    fn open(&self, signed: &Pkcs7) -> Option<Vec<u8>> {
        let mut signers = Stack::new().ok()?;
        self.0.iter().try_for_each(|signer| signers.push(signer.clone())).ok()?;
        // The certificates are pinned, so there is no chain to build.
        let flags = Pkcs7Flags::NOINTERN | Pkcs7Flags::NOVERIFY | Pkcs7Flags::BINARY;
        let (no_roots, mut content) = (X509StoreBuilder::new().ok()?.build(), Vec::new());
        signed.verify(&signers, &no_roots, None, Some(&mut content), flags).ok()?;
        Some(content)
    }
}

#[derive(Debug)]
pub(super) struct AwsIid(Arc<AwsCertificates>);

impl AwsIid {
    pub(super) fn new(defaults: &Defaults) -> Result<Self, String> {
        defaults.aws.clone().map(Self).ok_or_else(|| {
            "`AWSIID` needs `aws_certificates_file` in the `attestation` block: a PEM bundle of \
             the RSA-2048 certificates that AWS publishes for your regions"
                .into()
        })
    }

    fn read(&self, encoded: &str) -> Result<Claims, &'static str> {
        if encoded.len() > MAX_DOCUMENT_BYTES {
            return Err("is over 16 KiB");
        }
        let ber = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>()).ok();
        let signed = ber.and_then(|ber| Pkcs7::from_der(&ber).ok());
        let content = self.0.open(&signed.ok_or("is not PKCS #7 in base64")?).ok_or(
            "is not validly signed by an RSA-2048 key of `aws_certificates_file`; add the \
             certificate of the instance's region",
        )?;
        serde_json::from_slice(&content).map_err(|_| "is not a JSON object")
    }
}

#[async_trait]
impl Method for AwsIid {
    fn kind(&self) -> ProofKind {
        ProofKind::AwsIid
    }

    fn labels(&self) -> Vec<&str> {
        FIELDS.iter().map(|(label, _)| *label).chain([BILLING_PRODUCTS]).collect()
    }

    fn tenant_labels(&self) -> Vec<&str> {
        vec![ACCOUNT]
    }

    async fn verify(&self, proof: &Proof, _: &Attempt<'_>) -> Result<Evidence, Rejection> {
        let Proof::AwsIid { document } = proof else { return Err(self.wrong_type(proof)) };
        let document = self.read(document.expose()).map_err(Refusal::BadDocument)?;
        let mut labels = Labels::default();
        for (label, field) in FIELDS {
            labels.set(label, document.get(field).and_then(text));
        }
        let products = document.get("billingProducts").and_then(|list| list.as_array());
        labels.set_all(BILLING_PRODUCTS, products.into_iter().flatten().filter_map(text).collect());

        let [Some(account), Some(region), Some(instance)] =
            [ACCOUNT, REGION, INSTANCE].map(|label| labels.get(label))
        else {
            return Err(Refusal::BadDocument("lacks its account, region or instance").into());
        };
        let id = format!("{account}/{region}/{instance}");
        // It has no expiry, audience or nonce, so a copy is as good as the original for ever.
        Ok(Evidence { bound: true, ..Evidence::new(labels, id) })
    }
}
