//! `crl_file`.

use std::time::SystemTime;

use rivet_identity::{PeerCertificates, Rejection};
use rivet_testkit::{DAY, HOUR, TestCa, TestClock};

use crate::support::{mtls, present, present_at, unix};

fn revoked(name: &str) -> Option<Rejection> {
    Some(Rejection::Revoked { subject: format!("\"CN={name}\"") })
}

#[test]
fn only_a_listed_certificate_is_refused() {
    let ca = TestCa::new("Node CA");
    let (stolen, honest) = (ca.node("stolen").issue(), ca.node("honest").issue());
    let authenticator = mtls(ca.pem(), Some(&ca.crl(&[&stolen])));
    assert_eq!(present(&authenticator, &honest).err(), None);
    assert_eq!(present(&authenticator, &stolen).err(), revoked("stolen"));
}

#[test]
fn a_revoked_intermediate_takes_its_nodes_with_it_even_from_the_bundle() {
    let root = TestCa::new("Root");
    let issuing = root.intermediate("Issuing");
    let node = issuing.node("web-01").issue();
    for bundle in [root.pem().to_owned(), [issuing.pem(), root.pem()].concat()] {
        let outcome = |crls: String| present(&mtls(&bundle, Some(&crls)), &node).err();
        assert_eq!(outcome(root.crl(&[]) + &issuing.crl(&[])), None);
        assert_eq!(
            outcome(root.crl(&[issuing.certificate()]) + &issuing.crl(&[])),
            revoked("web-01")
        );
        assert_eq!(outcome(root.crl(&[])), Some(Rejection::NoCrl));
        assert_eq!(outcome(issuing.crl(&[])), Some(Rejection::NoCrl));
    }
}

#[test]
fn an_expired_crl_refuses_its_cas_certificates_and_no_others() {
    let (ca, other, start) = (TestCa::new("A"), TestCa::new("B"), TestClock::new().system_time());
    let crls = ca.crl_between(&[], start - HOUR, start + HOUR) + &other.crl(&[]);
    let authenticator = mtls(&[ca.pem(), other.pem()].concat(), Some(&crls));
    let [node, bystander] =
        [ca, other].map(|ca| PeerCertificates::new(&ca.node("a").issue().chain()));
    let (now, expired_at) = (unix(start), unix(start + HOUR));
    assert_eq!(present_at(&authenticator, &node, now).err(), None);
    assert_eq!(
        present_at(&authenticator, &node, expired_at).err(),
        Some(Rejection::CrlExpired { expired_at })
    );
    assert_eq!(present_at(&authenticator, &bystander, expired_at).err(), None);
}

#[test]
fn the_newest_crl_of_a_ca_decides_wherever_it_is_in_the_file() {
    let (ca, now) = (TestCa::new("Node CA"), SystemTime::now());
    let node = ca.node("web-01").issue();
    let earlier = ca.crl_between(&[], now - DAY, now + DAY);
    let same_second = ca.crl_between(&[], now, now + DAY);
    let newest = ca.crl_between(&[&node], now, now + DAY);
    for old in [earlier, same_second] {
        for crls in [format!("{old}{newest}"), format!("{newest}{old}")] {
            assert_eq!(present(&mtls(ca.pem(), Some(&crls)), &node).err(), revoked("web-01"));
        }
    }
}

#[test]
fn two_cas_of_one_name_each_have_their_own_crl() {
    let cas = [TestCa::new("Node CA"), TestCa::new("Node CA")];
    let stolen = cas.each_ref().map(|ca| ca.node("stolen").issue());
    let crls = cas[0].crl(&[&stolen[0]]) + &cas[1].crl(&[&stolen[1]]);
    let authenticator = mtls(&[cas[0].pem(), cas[1].pem()].concat(), Some(&crls));
    for (ca, stolen) in cas.iter().zip(&stolen) {
        assert_eq!(present(&authenticator, &ca.node("honest").issue()).err(), None);
        assert_eq!(present(&authenticator, stolen).err(), revoked("stolen"));
    }
}

#[test]
fn a_crl_signed_by_another_key_counts_for_nothing() {
    let (ca, impostor) = (TestCa::new("Node CA"), TestCa::new("Node CA"));
    let node = ca.node("web-01").issue();
    let outcome = |crls: &str| present(&mtls(ca.pem(), Some(crls)), &node).err();
    assert_eq!(outcome(&impostor.crl(&[])), Some(Rejection::BadCrlSignature));
    assert_eq!(outcome(&(ca.crl(&[&node]) + &impostor.crl(&[]))), revoked("web-01"));
}

#[test]
fn expiries_and_missing_crls_are_reported_ahead() {
    let now = TestClock::new().system_time();
    let (a, b) = (TestCa::until("A", now + 9 * DAY), TestCa::until("B", now + 8 * DAY));
    let crls = a.crl_between(&[], now - DAY, now) + &a.crl_between(&[], now, now + DAY);
    let authenticator = mtls(&[a.pem(), b.pem()].concat(), Some(&crls));
    let expiries = authenticator.expiries();
    assert_eq!(
        expiries.iter().map(|expiry| (expiry.what.as_str(), expiry.at)).collect::<Vec<_>>(),
        [
            ("the client CA CN=A", now + 9 * DAY),
            ("the client CA CN=B", now + 8 * DAY),
            ("the CRL of CN=A", now + DAY),
        ]
    );
    assert_eq!(
        authenticator.warnings(),
        ["`crl_file` has no CRL signed by CN=B, so its certificates are refused"]
    );
}

#[test]
fn a_namesakes_crl_hides_neither_an_expiry_nor_a_missing_crl() {
    let now = TestClock::new().system_time();
    let (old, new) = (TestCa::new("A"), TestCa::new("A"));
    let bundle = [old.pem(), new.pem()].concat();
    assert_eq!(mtls(&bundle, Some(&new.crl(&[]))).warnings().len(), 1);

    let crls = old.crl_between(&[], now - DAY, now + HOUR) + &new.crl(&[]);
    let authenticator = mtls(&bundle, Some(&crls));
    assert_eq!(authenticator.warnings().len(), 0);
    assert!(authenticator.expiries().iter().any(|expiry| expiry.at == now + HOUR));
}
