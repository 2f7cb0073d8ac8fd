//! An AWS region's signing key, and an instance metadata service that demands IMDSv2.

use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkcs7::{Pkcs7, Pkcs7Flags};
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use openssl::stack::Stack;
use openssl::x509::{X509, X509Name};
use serde_json::{Value, json};

use crate::{LoopbackServer, Request, Response, respond};

const SESSION: &str = "AQAEAFTNrA4eEGx0AQgJ1arIq_Cc-t4tWt3fB0Hd8RKhXlKc5ccvMQ==";

/// Signs instance identity documents. Every one has the same name and serial, as a forger's would.
#[derive(Debug)]
pub struct AwsRegion {
    key: PKey<Private>,
    certificate: X509,
}

impl AwsRegion {
    /// A region with an RSA key of this size. AWS's have 2048 bits, and its older ones 1024.
    pub fn new(bits: u32) -> Self {
        let make = || {
            let key = PKey::from_rsa(Rsa::generate(bits)?)?;
            let mut name = X509Name::builder()?;
            name.append_entry_by_text("O", "Test Web Services")?;
            let (name, mut builder) = (name.build(), X509::builder()?);
            builder.set_serial_number(&*BigNum::from_u32(1)?.to_asn1_integer()?)?;
            builder.set_subject_name(&name)?;
            builder.set_issuer_name(&name)?;
            builder.set_not_before(&*Asn1Time::days_from_now(0)?)?;
            builder.set_not_after(&*Asn1Time::days_from_now(365)?)?;
            builder.set_pubkey(&key)?;
            builder.sign(&key, MessageDigest::sha256())?;
            Ok::<_, ErrorStack>(Self { key, certificate: builder.build() })
        };
        make().expect("OpenSSL makes a certificate")
    }

    /// The content for `aws_certificates_file`.
    pub fn pem(&self) -> Vec<u8> {
        self.certificate.to_pem().expect("a certificate has a PEM form")
    }

    /// The document of an instance in `us-east-1`.
    pub fn document(account: &str, instance: &str) -> Value {
        json!({
            "accountId": account, "architecture": "x86_64", "availabilityZone": "us-east-1a",
            "billingProducts": ["bp-6fa54006"], "devpayProductCodes": null,
            "marketplaceProductCodes": null, "imageId": "ami-0abcdef1234567890",
            "instanceId": instance, "instanceType": "t3.micro", "kernelId": "aki-5c21674b",
            "pendingTime": "2026-02-16T00:38:27Z", "privateIp": "10.0.0.5",
            "ramdiskId": "ari-5a21674d", "region": "us-east-1", "version": "2017-09-30",
        })
    }

    /// The `rsa2048` form of a document. Unlike AWS's, it carries its signer's certificate, which
    /// a verifier must not believe.
    pub fn sign(&self, document: &Value) -> String {
        let (others, content) = (Stack::new().expect("a stack"), format!("{document:#}"));
        let signed = Pkcs7::sign(
            &self.certificate,
            &self.key,
            &others,
            content.as_bytes(),
            Pkcs7Flags::BINARY,
        );
        let der = signed.and_then(|signed| signed.to_der()).expect("OpenSSL signs");
        der.chunks(57).map(|line| BASE64_STANDARD.encode(line)).collect::<Vec<_>>().join("\n")
    }

    /// Starts the metadata service of the instance with this document.
    pub fn metadata_server(&self, document: &Value) -> LoopbackServer {
        let (signed, has_session) = (self.sign(document), Mutex::new(false));
        LoopbackServer::http(move |request| {
            answer(&request, &signed, &mut has_session.lock().expect("no holder panics"))
        })
    }
}

fn answer(request: &Request, signed: &str, has_session: &mut bool) -> Response {
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    if header("x-forwarded-for").is_some() || request.uri().scheme().is_some() {
        return respond(403, "the request came through a proxy");
    }
    match (request.method(), request.uri().path()) {
        (&Method::PUT, "/latest/api/token") => {
            match header("x-aws-ec2-metadata-token-ttl-seconds").and_then(|ttl| ttl.parse().ok()) {
                Some(1..=21_600) => {
                    *has_session = true;
                    respond(200, SESSION)
                }
                _ => respond(400, "missing or invalid TTL"),
            }
        }
        (_, "/latest/api/token") => respond(405, "method not allowed"),
        _ if !*has_session || header("x-aws-ec2-metadata-token") != Some(SESSION) => {
            respond(401, "unauthorized")
        }
        (&Method::GET, "/latest/dynamic/instance-identity/rsa2048") => {
            respond(200, signed.to_owned())
        }
        _ => respond(404, "not found"),
    }
}
