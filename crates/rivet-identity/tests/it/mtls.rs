//! `type = "mtls"`: chains, names and claims.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CustomExtension, DnType, ExtendedKeyUsagePurpose, IsCa, KeyUsagePurpose,
};
use rivet_identity::{PeerCertificates, Rejection, UnixTime};
use rivet_testkit::{DAY, HOUR, TestCa, TestClock};
use serde_json::{Value, json};

use crate::support::{ROLE, mtls, present, present_at, unix};

#[test]
fn repeated_fields_are_arrays_and_only_mapped_extensions_appear() {
    let ca = TestCa::new("Node CA");
    let certificate = (ca.node("web-01").uri("spiffe://example.com/web"))
        .extension("1.3.6.1.4.1.55555.9", "unmapped")
        .with(|params| {
            let name = &mut params.distinguished_name;
            name.push(DnType::OrganizationalUnitName, "Web");
            name.push(DnType::CustomDnType(vec![2, 5, 4, 11]), "Zürich");
            name.push(DnType::CountryName, "CH");
            name.push(DnType::StateOrProvinceName, "ZH");
            name.push(DnType::LocalityName, "Uster");
        })
        .issue();
    let identity = present(&mtls(ca.pem(), None), &certificate).unwrap();
    assert_eq!(identity.node().as_str(), "urn:rivet:node:web-01");
    assert_eq!(
        Value::from(identity.claims().clone()),
        json!({
            "subject": {
                "common_name": "web-01",
                "organizational_unit": ["Web", "Zürich"],
                "country": "CH",
                "state": "ZH",
                "locality": "Uster",
            },
            "issuer": {"common_name": "Node CA"},
            "subject_alt_names": {
                "uris": ["urn:rivet:node:web-01", "spiffe://example.com/web"],
                "dns_names": [],
            },
            "extensions": {},
        })
    );
}

#[test]
fn each_spoilt_certificate_has_its_own_rejection() {
    use Rejection::*;

    let (ca, stranger, namesake) =
        (TestCa::new("Node CA"), TestCa::new("Other CA"), TestCa::new("Node CA"));
    let (authenticator, clock) = (mtls(ca.pem(), None), TestClock::new());
    let (now, time) = (clock.now(), clock.system_time());
    let node = || ca.node("web-01");
    let extension = |problem| InvalidExtension { name: "role".into(), problem };
    let not_utf8 = "is not a DER UTF8String; with OpenSSL, write `ASN1:UTF8String:VALUE`";
    let mut critical =
        CustomExtension::from_oid_content(&[1, 3, 6, 1, 4, 1, 55555, 1], vec![12, 0]);
    critical.set_criticality(true);
    let cases = [
        (stranger.node("web-01"), UnknownCa { issuer: "\"CN=Other CA\"".into() }),
        (namesake.node("web-01"), BadCertificateSignature),
        (
            node().valid_between(time - DAY, time - HOUR),
            CertificateExpired { expired_at: unix(time - HOUR), now },
        ),
        (
            node().valid_between(time + HOUR, time + DAY),
            CertificateNotYetValid { valid_from: unix(time + HOUR), now },
        ),
        (node().with(|p| p.is_ca = IsCa::Ca(BasicConstraints::Unconstrained)), CaCertificate),
        (
            node().with(|p| p.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth]),
            WrongUsage("extended key usage lacks clientAuth"),
        ),
        (
            node().with(|p| p.key_usages = vec![KeyUsagePurpose::KeyEncipherment]),
            WrongUsage("key usage lacks digitalSignature"),
        ),
        (node().with(|p| p.custom_extensions.push(critical)), CriticalExtension),
        (ca.client("urn:rivet:node:web-01"), NodeUriCount { count: 0 }),
        (ca.client("web-01").dns_name("urn:rivet:node:web-01"), NodeUriCount { count: 0 }),
        (node().uri("urn:rivet:node:db-01"), NodeUriCount { count: 2 }),
        (node().uri("urn:rivet:node:web-01"), NodeUriCount { count: 2 }),
        (ca.node(""), InvalidNodeUri { found: "\"urn:rivet:node:\"".into() }),
        (ca.node("a\0b"), InvalidNodeUri { found: "\"urn:rivet:node:a\\0b\"".into() }),
        (node().raw_extension(ROLE, b"web".to_vec()), extension(not_utf8)),
        (node().raw_extension(ROLE, vec![12, 1, 0xff]), extension(not_utf8)),
        (node().raw_extension(ROLE, vec![12, 1, b'a', b'b']), extension(not_utf8)),
        (node().extension(ROLE, &"a".repeat(4097)), extension("is longer than 4 KiB")),
        (node().extension(ROLE, "web").extension(ROLE, "db"), extension("appears more than once")),
    ];
    for (certificate, want) in cases {
        let peer = PeerCertificates::new(&certificate.issue().chain());
        assert_eq!(present_at(&authenticator, &peer, now), Err(want));
    }

    let largest = node().extension(ROLE, &"a".repeat(4096)).issue();
    assert!(present(&authenticator, &largest).is_ok());
    let unrestricted = node().with(|p| (p.key_usages, p.extended_key_usages) = (vec![], vec![]));
    assert!(present(&authenticator, &unrestricted.issue()).is_ok());
}

#[test]
fn intermediates_come_from_the_host_or_from_the_bundle() {
    let root = TestCa::new("Root");
    let issuing = root.intermediate("Issuing");
    let chain = issuing.node("web-01").issue().chain();
    let outcome = |bundle: &str, chain: &[_]| {
        let outcome =
            present_at(&mtls(bundle, None), &PeerCertificates::new(chain), UnixTime::now());
        outcome.map(drop).map_err(|why| why.code())
    };
    assert_eq!(outcome(root.pem(), &chain), Ok(()));
    assert_eq!(outcome(root.pem(), &chain[..1]), Err("unknown_ca"));
    assert_eq!(outcome(&[issuing.pem(), root.pem()].concat(), &chain[..1]), Ok(()));
    assert_eq!(outcome(issuing.pem(), &chain[..1]), Ok(()));

    let sibling = root.intermediate("Sibling").node("web-01").issue().chain();
    assert_eq!(outcome(issuing.pem(), &sibling), Err("unknown_ca"));
    assert_eq!(outcome(root.pem(), &vec![chain[0].clone(); 9]), Err("chain_too_long"));
    assert_eq!(outcome(root.pem(), &[vec![48, 0].into()]), Err("malformed_certificate"));
}

#[test]
fn a_bundle_rolls_a_ca_over_however_an_editor_saved_it() {
    let (old, new) = (TestCa::new("Node CA"), TestCa::new("Node CA"));
    let bundle = format!("\u{feff}{}\n# new\n{}", old.pem(), new.pem()).replace('\n', "\r\n");
    let authenticator = mtls(&bundle, None);
    let identities = [old, new].map(|ca| present(&authenticator, &ca.node("web-01").issue()));
    assert!(identities[0].is_ok());
    assert_eq!(identities[0], identities[1], "a renewed certificate is the same identity");
}

#[test]
fn a_chain_that_was_accepted_is_refused_once_any_link_expires() {
    let clock = TestClock::new();
    let (start, end) = (clock.system_time(), clock.system_time() + HOUR);
    let (lasting, brief) = (TestCa::new("Root"), TestCa::until("Brief Root", end));
    for (link, root, certificate) in [
        ("leaf", &lasting, lasting.node("a").valid_between(start, end).issue()),
        ("intermediate", &lasting, lasting.intermediate_until("Brief", end).node("a").issue()),
        ("root", &brief, brief.node("a").issue()),
    ] {
        let authenticator = mtls(root.pem(), None);
        let peer = PeerCertificates::new(&certificate.chain());
        for time in [start, start + HOUR / 2, end] {
            assert!(present_at(&authenticator, &peer, unix(time)).is_ok(), "{link}");
        }
        let now = unix(end + Duration::from_secs(1));
        let want = Rejection::CertificateExpired { expired_at: unix(end), now };
        assert_eq!(present_at(&authenticator, &peer, now), Err(want), "{link}");
    }
}

#[test]
fn no_change_to_a_certificate_is_accepted() {
    let ca = TestCa::new("Node CA");
    let authenticator = mtls(ca.pem(), None);
    let valid = ca.node("web-01").extension(ROLE, "web").issue();
    assert!(present(&authenticator, &valid).is_ok());
    let mut random = fastrand::Rng::with_seed(5);
    for place in 0..valid.chain()[0].len() {
        let mut der = valid.chain()[0].to_vec();
        der[place] ^= random.u8(1..);
        let peer = PeerCertificates::new(&[der.into()]);
        assert!(present_at(&authenticator, &peer, UnixTime::now()).is_err(), "byte {place}");
    }
}
