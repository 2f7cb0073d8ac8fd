//! The fields of X.509 certificates and revocation lists, with OpenSSL as a second reader, and of
//! OpenSSH host certificates. An input is the part that the CA signs.

use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::x509::{CrlStatus, X509, X509Crl};
use rcgen::{DnType, KeyPair, PublicKeyData, SanType, SigningKey};
use rivet_identity::VerifiedIdentity;
use rivet_identity::x509::{Purpose, TrustStore};
use rivet_protocol::{Base64, Proof};
use rivet_testkit::{Applicant, DAY, TestCertificate, manifest};
use serde_json::{Value, json};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use crate::service::{NOW, Service};
use crate::{Entry, der};

const ROLE: &str = "1.3.6.1.4.1.55555.1";
const ECDSA_WITH_SHA256: &[u8] = b"\x30\x0a\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02";
/// The bytes from which the hosts' key and the SSH CA's are made, in every process.
const HOST_KEY: [u8; 32] = [1; 32];
const SSH_CA_KEY: [u8; 32] = [2; 32];

pub(super) fn entries() -> Vec<Entry> {
    let service = Rc::new(Service::new());
    let now = UNIX_EPOCH + Duration::from_secs(NOW.as_secs());
    let leaf = service.ca.node("web-01").organization("Example").dns_name("web-01");
    let leaf = leaf.extension(ROLE, "web").valid_between(now - DAY, now + DAY).with(|params| {
        params.serial_number = Some(7.into());
        params.distinguished_name.push(DnType::CountryName, "NZ");
        params.subject_alt_names.push(SanType::IpAddress([10, 0, 0, 5].into()));
        params.subject_alt_names.push(SanType::Rfc822Name("a@b.c".try_into().expect("ASCII")));
    });
    let leaf = leaf.issue();
    let lists = [&[][..], &[&leaf]].map(|revoked| {
        let pem = service.ca.crl_between(revoked, now - DAY, now + DAY);
        signed_part(&X509Crl::from_pem(pem.as_bytes()).and_then(|it| it.to_der()).expect("a CRL"))
    });
    let block = format!(
        "authentication {{\ntype = \"mtls\"\nca_file = \"ca.pem\"\n\
         trusted_extensions {{ role = \"{ROLE}\" }}\n}}\n"
    );
    let (by, mtls_service) = (service.authenticator(&block), service.clone());
    let present = Rc::new(move |der: &[u8]| mtls_service.present(&by, der));
    let (genuine, sign) = (leaf.chain()[0].to_vec(), signer(&service));
    vec![
        Entry::new("mtls", [signed_part(&genuine)], {
            let present = present.clone();
            move |input| {
                let certificate = sign(input);
                present(&certificate).inspect(|it| agrees_with_openssl(&certificate, it)).is_some()
            }
        }),
        Entry::tampered("altered certificate", genuine.clone(), move |der| {
            let identity = present(der);
            assert!(identity.is_none() || identity == present(&genuine), "another identity");
            identity.is_some()
        }),
        possession(service.clone(), &leaf),
        revocation(&service, &leaf, lists),
        bundle(&service),
        ssh(service),
    ]
}

fn agrees_with_openssl(certificate: &[u8], identity: &VerifiedIdentity) {
    let Some(names) = X509::from_der(certificate).ok().and_then(|it| it.subject_alt_names()) else {
        return;
    };
    let uris: Vec<_> = names.iter().filter_map(|name| name.uri()).collect();
    let dns_names: Vec<_> = names.iter().filter_map(|name| name.dnsname()).collect();
    assert!(uris.contains(&identity.node().as_str()), "{identity:?} is not in {uris:?}");
    let expected = json!({"uris": uris, "dns_names": dns_names});
    assert_eq!(identity.claims()["subject_alt_names"], expected);
}

/// `X509CertPOP`, with a seed that certifies the key which answers.
fn possession(service: Rc<Service>, leaf: &TestCertificate) -> Entry {
    let settings = json!({"caBundle": service.ca.pem(), "trustedExtensions": {"role": ROLE}});
    let by = service.attestor(&manifest("Verifier", "v", &json!({"X509CertPOP": settings})));
    let (by, host, key) = (by.expect("a sound manifest"), Applicant::new("v"), ed25519(HOST_KEY));
    let challenge = by.challenge(&host.challenge(), NOW).expect("a sound request");
    let answer = host.answer("x509_cert_pop", &challenge, |it| key.sign(it).expect("it signs"));

    let issued = KeyPair::from_pem(leaf.key_pem()).expect("a key");
    let [old, new] =
        [&issued, &key].map(|it| der::loosen(&it.subject_public_key_info()).expect("DER"));
    let mut seed = signed_part(&leaf.chain()[0]);
    let at = seed.windows(old.len()).position(|it| it == old).expect("it holds its key");
    seed.splice(at..at + old.len(), new);

    let sign = signer(&service);
    Entry::new("X509CertPOP", [seed], move |input| {
        let proof = Proof::X509CertPop { chain: vec![Base64(sign(input))], answer: answer.clone() };
        service.attest(&by, &host.attest(proof)).is_some()
    })
}

/// A certificate that OpenSSL finds on the list is refused.
fn revocation(service: &Service, leaf: &TestCertificate, seeds: [Vec<u8>; 2]) -> Entry {
    let (sign, ca, chain) = (signer(service), service.ca.certificate().chain(), leaf.chain());
    let leaf = X509::from_der(&chain[0]).expect("a certificate");
    Entry::new("revocation list", seeds, move |input| {
        let (list, trust) = (sign(input), TrustStore::new(ca.clone()).expect("a CA"));
        let Ok(trust) = trust.with_crls(&[list[..].into()]) else { return false };
        std::hint::black_box((trust.expiries(), trust.warnings()));
        let accepted = trust.verify(&chain, Purpose::TlsClient, NOW).is_ok();
        let list = X509Crl::from_der(&list).expect("OpenSSL has read it once");
        let revoked = matches!(list.get_by_serial(leaf.serial_number()), CrlStatus::Revoked(_));
        assert!(!(accepted && revoked), "a revoked certificate is accepted");
        accepted
    })
}

fn bundle(service: &Service) -> Entry {
    let sign = signer(service);
    Entry::new("CA", [signed_part(&service.ca.certificate().chain()[0])], move |input| {
        TrustStore::new(vec![sign(input).into()]).is_ok_and(|trust| trust.expiries().len() == 1)
    })
}

/// `SSHCertPOP`. An input is all that comes before the CA's key (OpenSSH's `PROTOCOL.certkeys`).
fn ssh(service: Rc<Service>) -> Entry {
    let spec = json!({"SSHCertPOP": {"caBundle": ssh_ca_line()}});
    let by = service.attestor(&manifest("Verifier", "v", &spec)).expect("a sound manifest");
    let (host, key) = (Applicant::new("v"), PrivateKey::from(Ed25519Keypair::from_seed(&HOST_KEY)));
    let challenge = by.challenge(&host.challenge(), NOW).expect("a sound request");
    let answer = host.answer("ssh_cert_pop", &challenge, |statement| {
        let signature = key.sign(rivet_protocol::SSH_NAMESPACE, HashAlg::Sha512, statement);
        signature.and_then(|it| it.to_pem(LineEnding::LF)).expect("it signs").into_bytes()
    });
    let seed = [
        strings(&[
            b"ssh-ed25519-cert-v01@openssh.com",
            &[0; 32],
            ed25519(HOST_KEY).public_key_raw(),
        ]),
        [&7_u64.to_be_bytes()[..], &2_u32.to_be_bytes()].concat(),
        strings(&[b"id", &strings(&[b"*.example.com", b"web-01"])]),
        [NOW.as_secs() - 60, NOW.as_secs() + 60].map(u64::to_be_bytes).concat(),
        strings(&[b"", &strings(&[b"extension", b""]), b""]),
    ];
    let ca = ed25519(SSH_CA_KEY);
    Entry::new("SSHCertPOP", [seed.concat()], move |input| {
        let signed = [input, &strings(&[&ssh_key_of(&ca)])].concat();
        let signature = strings(&[b"ssh-ed25519", &ca.sign(&signed).expect("it signs")]);
        let bytes = [signed, strings(&[&signature])].concat();
        let certificate = format!("type {}", BASE64_STANDARD.encode(bytes));
        let proof = Proof::SshCertPop { certificate, answer: answer.clone() };
        let Some(identity) = service.attest(&by, &host.attest(proof)) else { return false };
        let principals = identity.claims()["labels"]["sshcertpop:principal"].as_array();
        for principal in principals.into_iter().flatten().filter_map(Value::as_str) {
            let field = strings(&[principal.as_bytes()]);
            assert!(input.windows(field.len()).any(|it| it == field), "unsigned: {principal:?}");
        }
        true
    })
}

/// The SSH CA, as a line of `caBundle`.
pub(super) fn ssh_ca_line() -> String {
    format!("ssh-ed25519 {}", BASE64_STANDARD.encode(ssh_key_of(&ed25519(SSH_CA_KEY))))
}

fn ssh_key_of(key: &KeyPair) -> Vec<u8> {
    strings(&[b"ssh-ed25519", key.public_key_raw()])
}

/// Each after its length, as SSH writes them.
fn strings(all: &[&[u8]]) -> Vec<u8> {
    all.iter().flat_map(|it| [&(it.len() as u32).to_be_bytes()[..], it].concat()).collect()
}

fn ed25519(seed: [u8; 32]) -> KeyPair {
    // RFC 8410, 7.
    let header = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
    KeyPair::try_from([&header[..], &seed].concat()).expect("any seed makes a key")
}

/// The signed fields of a certificate or revocation list, with end marks.
fn signed_part(signed: &[u8]) -> Vec<u8> {
    let fields = der::split(signed).and_then(|(_, whole, _)| der::split(whole));
    fields.and_then(|(_, fields, _)| der::loosen(fields)).expect("rcgen writes DER")
}

/// The reverse of [`signed_part`], by the service's CA.
fn signer(service: &Service) -> impl Fn(&[u8]) -> Vec<u8> + use<> {
    let key = KeyPair::from_pem(service.ca.certificate().key_pem()).expect("a key");
    move |fields| {
        let fields = der::value(0x30, &der::tighten(fields));
        let signature = [&[0], &key.sign(&fields).expect("it signs")[..]].concat();
        der::value(0x30, &[&fields[..], ECDSA_WITH_SHA256, &der::value(0x03, &signature)].concat())
    }
}
