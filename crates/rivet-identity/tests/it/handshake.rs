//! The listener's verifier, in real handshakes between rustls peers in memory.

use std::sync::Arc;

use rivet_identity::{Authenticator, PeerCertificates, UnixTime};
use rivet_testkit::{TestCa, TestCertificate};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{
    CertificateError, ClientConnection, Connection, Error, ServerConfig, ServerConnection,
    SupportedProtocolVersion,
};

use crate::support::{mtls, present_at};

/// What the server learns from a client that sends one certificate and signs with another's key.
fn handshake(
    authenticator: &Authenticator,
    version: &'static SupportedProtocolVersion,
    client: Option<(&TestCertificate, &TestCertificate)>,
) -> Result<Option<PeerCertificates>, Error> {
    let server_ca = TestCa::new("Server CA");
    let own = server_ca.server().issue();
    let server = ServerConfig::builder_with_provider(default_provider().into())
        .with_protocol_versions(&[version])?
        .with_client_cert_verifier(authenticator.client_cert_verifier())
        .with_single_cert(own.chain(), own.key())?;
    let mut config = server_ca.client_config(None);
    if let Some((shown, signing)) = client {
        let key = default_provider().key_provider.load_private_key(signing.key())?;
        let resolver = SingleCertAndKey::from(CertifiedKey::new(shown.chain(), key));
        config.client_auth_cert_resolver = Arc::new(resolver);
    }

    let name = "localhost".try_into().unwrap();
    let mut client = Connection::from(ClientConnection::new(config.into(), name)?);
    let mut server = Connection::from(ServerConnection::new(server.into())?);
    while server.is_handshaking() {
        deliver(&mut client, &mut server)?;
        deliver(&mut server, &mut client)?;
    }
    Ok(server.peer_certificates().map(PeerCertificates::new))
}

fn deliver(from: &mut Connection, to: &mut Connection) -> Result<(), Error> {
    let mut bytes = Vec::new();
    while from.wants_write() {
        from.write_tls(&mut bytes).unwrap();
    }
    let mut unread = bytes.as_slice();
    while !unread.is_empty() {
        to.read_tls(&mut unread).unwrap();
        to.process_new_packets()?;
    }
    Ok(())
}

#[test]
fn a_certificate_without_its_key_fails_the_handshake() {
    let ca = TestCa::new("Node CA");
    let (victim, thief) = (ca.node("victim").issue(), ca.node("thief").issue());
    let authenticator = mtls(ca.pem(), None);
    for version in [&TLS12, &TLS13] {
        let peer = handshake(&authenticator, version, Some((&victim, &victim))).unwrap().unwrap();
        let identity = present_at(&authenticator, &peer, UnixTime::now()).unwrap();
        assert_eq!(identity.node().as_str(), "urn:rivet:node:victim");
        let stolen = handshake(&authenticator, version, Some((&victim, &thief)));
        assert_eq!(stolen.err(), Some(CertificateError::BadSignature.into()));
    }
}

#[test]
fn a_stranger_finishes_the_handshake_and_is_refused_with_a_reason() {
    let authenticator = mtls(TestCa::new("Node CA").pem(), None);
    let stranger = TestCa::new("Other CA").node("web-01").issue();
    let peer = handshake(&authenticator, &TLS13, Some((&stranger, &stranger))).unwrap().unwrap();
    let refused = present_at(&authenticator, &peer, UnixTime::now()).unwrap_err();
    assert_eq!(refused.code(), "unknown_ca");
    assert!(handshake(&authenticator, &TLS13, None).unwrap().is_none());
}

#[test]
fn no_certificate_is_asked_for_without_an_mtls_block() {
    let node = TestCa::new("Node CA").node("web-01").issue();
    let peer = handshake(&Authenticator::default(), &TLS13, Some((&node, &node)));
    assert!(peer.unwrap().is_none());
}
