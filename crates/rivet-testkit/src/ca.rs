//! A certificate authority that mints certificates and revocation lists as a test runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CustomExtension,
    DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyIdMethod, KeyPair,
    KeyUsagePurpose, RevokedCertParams, SanType, SerialNumber,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use x509_cert::der::Encode;
use x509_cert::der::asn1::Utf8StringRef;

use crate::{DAY, HOUR, TestFolder};

/// A root or intermediate CA with a P-256 key.
#[derive(Debug)]
pub struct TestCa {
    issuer: Issuer<'static, KeyPair>,
    certificate: TestCertificate,
    /// What a certificate from this CA is sent with: the CAs from here up to, but not, the root.
    intermediates_pem: String,
}

impl TestCa {
    /// A root with this common name, valid for ten years.
    pub fn new(common_name: &str) -> Self {
        Self::until(common_name, SystemTime::now() + 3650 * DAY)
    }

    /// A root that expires at this time.
    pub fn until(common_name: &str, not_after: SystemTime) -> Self {
        Self::create(common_name, not_after, None)
    }

    /// A CA below this one, valid for five years.
    pub fn intermediate(&self, common_name: &str) -> Self {
        self.intermediate_until(common_name, SystemTime::now() + 1825 * DAY)
    }

    /// A CA below this one that expires at this time.
    pub fn intermediate_until(&self, common_name: &str, not_after: SystemTime) -> Self {
        Self::create(common_name, not_after, Some(self))
    }

    /// This CA's own certificate, as a `ca_file` holds it.
    pub fn pem(&self) -> &str {
        self.certificate.pem()
    }

    /// This CA's certificate and key.
    pub fn certificate(&self) -> &TestCertificate {
        &self.certificate
    }

    /// Starts a client certificate for `urn:rivet:node:NAME`, valid for thirty days.
    pub fn node(&self, name: &str) -> CertificateBuilder<'_> {
        self.client(name).uri(&format!("urn:rivet:node:{name}"))
    }

    /// Starts a client certificate with no alternative names.
    pub fn client(&self, common_name: &str) -> CertificateBuilder<'_> {
        self.leaf(common_name, ExtendedKeyUsagePurpose::ClientAuth)
    }

    /// Starts a server certificate for `localhost` and `127.0.0.1`.
    pub fn server(&self) -> CertificateBuilder<'_> {
        self.leaf("localhost", ExtendedKeyUsagePurpose::ServerAuth)
            .dns_name("localhost")
            .with(|params| params.subject_alt_names.push(SanType::IpAddress([127, 0, 0, 1].into())))
    }

    /// A PEM revocation list that is good for a week.
    pub fn crl(&self, revoked: &[&TestCertificate]) -> String {
        let now = SystemTime::now();
        self.crl_between(revoked, now - HOUR, now + 7 * DAY)
    }

    /// A PEM revocation list with these dates.
    pub fn crl_between(
        &self,
        revoked: &[&TestCertificate],
        this_update: SystemTime,
        next_update: SystemTime,
    ) -> String {
        let entry = |certificate: &&TestCertificate| RevokedCertParams {
            serial_number: certificate.serial.clone(),
            revocation_time: this_update.into(),
            reason_code: None,
            invalidity_date: None,
        };
        let params = CertificateRevocationListParams {
            this_update: this_update.into(),
            next_update: next_update.into(),
            crl_number: next_serial(),
            issuing_distribution_point: None,
            revoked_certs: revoked.iter().map(entry).collect(),
            key_identifier_method: KeyIdMethod::Sha256,
        };
        params.signed_by(&self.issuer).and_then(|crl| crl.pem()).expect("the CRL can be signed")
    }

    /// TLS settings for a client that trusts this CA and may present a certificate.
    pub fn client_config(&self, identity: Option<&TestCertificate>) -> ClientConfig {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.chain().remove(0)).expect("the CA is a valid root");
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("the provider has the default versions")
            .with_root_certificates(roots);
        match identity {
            Some(identity) => builder
                .with_client_auth_cert(identity.chain(), identity.key())
                .expect("the key fits the certificate"),
            None => builder.with_no_client_auth(),
        }
    }

    fn create(common_name: &str, not_after: SystemTime, parent: Option<&Self>) -> Self {
        let mut params = params(common_name, not_after);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let (certificate, key) = sign(&params, parent);
        let intermediates_pem = parent.map(|_| certificate.chain_pem.clone()).unwrap_or_default();
        Self { issuer: Issuer::new(params, key), certificate, intermediates_pem }
    }

    fn leaf(&self, common_name: &str, usage: ExtendedKeyUsagePurpose) -> CertificateBuilder<'_> {
        let mut params = params(common_name, SystemTime::now() + 30 * DAY);
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![usage];
        CertificateBuilder { ca: self, params }
    }
}

/// A certificate that is valid until a test spoils it.
#[derive(Debug)]
#[must_use]
pub struct CertificateBuilder<'a> {
    ca: &'a TestCa,
    params: CertificateParams,
}

impl CertificateBuilder<'_> {
    /// Adds a URI alternative name.
    pub fn uri(self, uri: &str) -> Self {
        let name = SanType::URI(uri.try_into().expect("the URI is ASCII"));
        self.with(|params| params.subject_alt_names.push(name))
    }

    /// Adds a DNS alternative name.
    pub fn dns_name(self, name: &str) -> Self {
        let name = SanType::DnsName(name.try_into().expect("the name is ASCII"));
        self.with(|params| params.subject_alt_names.push(name))
    }

    /// Sets the subject's organization.
    pub fn organization(self, name: &str) -> Self {
        self.with(|params| params.distinguished_name.push(DnType::OrganizationName, name))
    }

    /// Adds an extension that holds a UTF8String, as `trusted_extensions` reads it.
    pub fn extension(self, oid: &str, text: &str) -> Self {
        let value = Utf8StringRef::new(text).and_then(|text| text.to_der());
        self.raw_extension(oid, value.expect("text can be encoded"))
    }

    /// Adds an extension that holds exactly these bytes.
    pub fn raw_extension(self, oid: &str, value: Vec<u8>) -> Self {
        let arcs: Vec<u64> = oid.split('.').map(|arc| arc.parse().expect("a dotted OID")).collect();
        self.with(|params| {
            params.custom_extensions.push(CustomExtension::from_oid_content(&arcs, value));
        })
    }

    /// Sets when the certificate is valid.
    pub fn valid_between(self, not_before: SystemTime, not_after: SystemTime) -> Self {
        self.with(|params| {
            params.not_before = not_before.into();
            params.not_after = not_after.into();
        })
    }

    /// Changes anything else.
    pub fn with(mut self, change: impl FnOnce(&mut CertificateParams)) -> Self {
        change(&mut self.params);
        self
    }

    /// Signs the certificate, for a new key.
    pub fn issue(self) -> TestCertificate {
        sign(&self.params, Some(self.ca)).0
    }
}

/// A certificate, its intermediates and its key.
#[derive(Clone, Debug)]
pub struct TestCertificate {
    serial: SerialNumber,
    pem: String,
    chain_pem: String,
    key_pem: String,
}

impl TestCertificate {
    /// The certificate alone.
    pub fn pem(&self) -> &str {
        &self.pem
    }

    /// The certificate and then its intermediates, as a `cert_file` holds them.
    pub fn chain_pem(&self) -> &str {
        &self.chain_pem
    }

    /// The private key, as a `key_file` holds it.
    pub fn key_pem(&self) -> &str {
        &self.key_pem
    }

    /// The certificate and then its intermediates.
    pub fn chain(&self) -> Vec<CertificateDer<'static>> {
        let chain = CertificateDer::pem_slice_iter(self.chain_pem.as_bytes());
        chain.collect::<Result<_, _>>().expect("rcgen writes valid PEM")
    }

    /// The private key.
    pub fn key(&self) -> PrivateKeyDer<'static> {
        PrivateKeyDer::from_pem_slice(self.key_pem.as_bytes()).expect("rcgen writes valid PEM")
    }

    /// Writes `STEM.pem` and `STEM-key.pem`, and returns their paths in that order.
    pub fn write(&self, folder: &TestFolder, stem: &str) -> (PathBuf, PathBuf) {
        (
            folder.write(format!("{stem}.pem"), &self.chain_pem),
            folder.write(format!("{stem}-key.pem"), &self.key_pem),
        )
    }

    /// TLS settings for a server that presents this certificate and asks for none.
    pub fn server_config(&self) -> ServerConfig {
        ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("the provider has the default versions")
            .with_no_client_auth()
            .with_single_cert(self.chain(), self.key())
            .expect("the key fits the certificate")
    }
}

fn params(common_name: &str, not_after: SystemTime) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.serial_number = Some(next_serial());
    params.not_before = (SystemTime::now().min(not_after) - DAY).into();
    params.not_after = not_after.into();
    params
}

fn sign(params: &CertificateParams, ca: Option<&TestCa>) -> (TestCertificate, KeyPair) {
    let key =
        KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("a key can be generated");
    let signed = match ca {
        Some(ca) => params.signed_by(&key, &ca.issuer),
        None => params.self_signed(&key),
    };
    let pem = signed.expect("the certificate can be signed").pem();
    let certificate = TestCertificate {
        serial: params.serial_number.clone().expect("every certificate is given a serial"),
        chain_pem: pem.clone() + ca.map_or("", |ca| &ca.intermediates_pem),
        pem,
        key_pem: key.serialize_pem(),
    };
    (certificate, key)
}

fn next_serial() -> SerialNumber {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed).into()
}

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}
