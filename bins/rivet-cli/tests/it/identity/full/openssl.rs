//! Certificates and revocation lists from the `openssl` command.

use std::process::Command;

use rivet_testkit::{TestFolder, binary};
use serde_json::{Value, json};

use super::{curl, installed};
use crate::harness::{Fleet, Host, Run};
use crate::identity::{ROLE, deploy, mtls_block};

const P256: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256";
const PRINCIPAL: &str = "mtls:uri:urn:rivet:node:web-01";
const NODE: &str =
    "-addext basicConstraints=CA:FALSE -addext subjectAltName=URI:urn:rivet:node:web-01";

/// An RSA root `root` and, below it, a P-256 `node-ca`. Each has `NAME.pem` and `NAME-key.pem`.
struct Pki(TestFolder);

impl Pki {
    fn new() -> Self {
        let pki = Self(TestFolder::new());
        pki.sh("openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=Root \
                -keyout root-key.pem -out root.pem");
        pki.issue("node-ca", "root", &format!("{P256} -subj '/CN=Example Node CA'"));
        for ca in ["root", "node-ca"] {
            pki.0.write(format!("{ca}.index"), "");
            pki.0.write(format!("{ca}.number"), "01\n");
            let settings = format!(
                "[ca]\ndefault_ca = this\n[this]\ncertificate = {ca}.pem\n\
                 private_key = {ca}-key.pem\ndatabase = {ca}.index\ncrlnumber = {ca}.number\n\
                 default_md = sha256\ndefault_crl_days = 90\nunique_subject = no\n"
            );
            pki.0.write(format!("{ca}.cnf"), settings);
        }
        pki.write_crls();
        pki
    }

    fn sh(&self, script: &str) {
        let mut shell = installed("RIVET_TEST_TLS_TOOLS", "sh");
        shell.current_dir(&self.0).args(["-ec", &format!("umask 077\n{script}")]).ran().succeeds();
    }

    /// Makes `NAME.pem`, with its issuer's certificate after its own, and `NAME-key.pem`.
    fn issue(&self, name: &str, ca: &str, options: &str) {
        self.sh(&format!(
            "openssl req -x509 -noenc -CA {ca}.pem -CAkey {ca}-key.pem \
             -keyout {name}-key.pem -out {name}.pem {options}\ncat {ca}.pem >> {name}.pem"
        ));
    }

    fn write_crls(&self) {
        self.sh("for ca in root node-ca; do openssl ca -config $ca.cnf -gencrl; done > crls.pem");
    }

    fn block(&self) -> String {
        let (ca, crls) = (self.0.join("root.pem"), self.0.join("crls.pem"));
        mtls_block(&format!("ca_file = {ca:?}\ncrl_file = {crls:?}"))
    }

    fn deploy(&self) -> (Fleet, Host) {
        let (fleet, host) = deploy(&self.block(), PRINCIPAL, "trusted.claims");
        let (certificate, key) = (self.0.join("node.pem"), self.0.join("node-key.pem"));
        let settings = format!("type = \"mtls\"\ncert_file = {certificate:?}\nkey_file = {key:?}");
        fleet.connect(&host, &settings);
        (fleet, host)
    }

    /// Asks for a catalog with curl as `node`, and returns what the server logged of the request.
    fn ask(&self, fleet: &Fleet, host: &Host, options: &[&str]) -> Value {
        let id = curl()
            .current_dir(&self.0)
            .args(["--cert", "node.pem", "--key", "node-key.pem", "--cacert"])
            .arg(host.join("server-ca.pem"))
            .args(["--json", r#"{"environment": "production", "facts": {}}"#])
            .args(["--output", "answer.json", "--write-out", "%header{rivet-request-id}"])
            .args(options)
            .arg(format!("{}/v1/compile", fleet.url()))
            .ran()
            .succeeds();
        fleet.logged("request_id", &id.stdout).unwrap()
    }
}

#[test]
#[ignore = "needs openssl and curl"]
fn the_manuals_command_makes_a_certificate_with_the_manuals_claims() {
    let manual = include_str!("../../../../../../docs/identity/mtls.md");
    let example = |language| manual.split_once(language).unwrap().1.split_once("```").unwrap().0;
    let pki = Pki::new();
    pki.sh(&format!("{}\ncat node-ca.pem >> node.pem", example("```sh")));
    let (_fleet, host) = pki.deploy();
    host.run().ran().changes(1);
    let documented: Value = serde_json::from_str(example("```json")).unwrap();
    assert_eq!(host.read_json("root/identity.json"), documented);
}

#[test]
#[ignore = "needs openssl and curl"]
fn each_kind_of_key_works_with_curl_and_with_the_agent() {
    let pki = Pki::new();
    let (fleet, host) = pki.deploy();
    let subject = "-utf8 -subj /C=CH/ST=ZH/L=Zürich/O=Example/OU=Web/OU=Ops/CN=web-01";
    for key in [P256, &P256.replace("256", "384"), "-newkey rsa:2048", "-newkey ed25519"] {
        pki.issue("node", "node-ca", &format!("{key} {subject} {NODE}"));
        for options in [&["--http1.1", "--tls-max", "1.2"][..], &["--http2", "--tlsv1.3"]] {
            let line = pki.ask(&fleet, &host, options);
            assert_eq!(line["status"], 200, "{key} {options:?}: {line}");
        }
        host.run().ran().succeeds();
    }
    assert_eq!(
        host.read_json("root/identity.json")["subject"],
        json!({
            "common_name": "web-01",
            "organization": "Example",
            "organizational_unit": ["Web", "Ops"],
            "country": "CH",
            "state": "ZH",
            "locality": "Zürich",
        })
    );
}

#[test]
#[ignore = "needs openssl and curl"]
fn the_usual_mistakes_with_openssl_are_explained_in_the_log() {
    let pki = Pki::new();
    let (fleet, host) = pki.deploy();
    let refused = |reason: &str, advice: &str| {
        let line = pki.ask(&fleet, &host, &[]);
        assert_eq!((&line["status"], &line["reason"]), (&json!(401), &json!(reason)), "{line}");
        assert!(line["cause"].as_str().unwrap().contains(advice), "{line}");
        assert!(!pki.0.read("answer.json").contains(advice));
    };
    for (options, reason, advice) in [
        (NODE.replace("FALSE", "TRUE"), "ca_certificate", "CA:FALSE"),
        (NODE.replace("URI:", "DNS:"), "node_uri_count", "exactly one"),
        (format!("{NODE} -addext extendedKeyUsage=serverAuth"), "wrong_usage", "clientAuth"),
        (format!("{NODE} -addext {ROLE}=DER:776562"), "invalid_extension", "ASN1:UTF8String"),
        (
            format!("{NODE} -addext {ROLE}=critical,ASN1:UTF8String:web"),
            "critical_extension",
            "must not be critical",
        ),
    ] {
        pki.issue("node", "node-ca", &format!("{P256} -subj /CN=web-01 {options}"));
        refused(reason, advice);
    }

    pki.issue("node", "node-ca", &format!("{P256} -subj /CN=web-01 {NODE}"));
    pki.sh("openssl x509 -in node.pem -out alone.pem; mv alone.pem node.pem");
    refused("unknown_ca", "intermediates");

    // Debian 12's OpenSSL makes version 1 when it is given no extensions.
    pki.sh("openssl req -new -key node-key.pem -subj /CN=web-01 |
            openssl x509 -req -CA node-ca.pem -CAkey node-ca-key.pem -out node.pem");
    refused("certificate_version", "-extfile");
}

#[test]
#[ignore = "needs openssl and curl"]
fn openssl_can_revoke_a_node_or_its_ca() {
    let pki = Pki::new();
    let (fleet, host) = pki.deploy();
    for (issuer, revoked) in [("node-ca", "node"), ("root", "node-ca")] {
        pki.issue("node", "node-ca", &format!("{P256} -subj /CN=web-01 {NODE}"));
        host.run().ran().succeeds();
        pki.sh(&format!(
            "openssl ca -config {issuer}.cnf -revoke {revoked}.pem -crl_reason keyCompromise"
        ));
        pki.write_crls();
        fleet.reload();
        assert_eq!(pki.ask(&fleet, &host, &[])["reason"], "revoked");
        host.run().ran().fails_with("401");
    }
}

#[test]
#[ignore = "needs openssl and curl"]
fn a_version_1_crl_is_refused_at_start_with_its_cure() {
    let pki = Pki::new();
    let (fleet, _host) = pki.deploy();
    pki.sh("sed -i /crlnumber/d node-ca.cnf");
    pki.write_crls();
    let mut check = Command::new(binary("rivet-server"));
    check.args(["check", "--config"]).arg(fleet.folder.join("server.hcl"));
    check.ran().fails_with("CRL 2 of the bundle").says("`crlnumber`").says("server.hcl:");
}

#[test]
#[ignore = "needs openssl and curl"]
fn curl_gets_a_refusal_that_comes_while_it_is_still_sending() {
    let pki = Pki::new();
    let (fleet, host) = pki.deploy();
    pki.issue("node", "node-ca", &format!("{P256} -subj /CN=web-01 {NODE}"));
    pki.0.write("padding", " ".repeat(5 << 20));
    for version in ["--http1.1", "--http2"] {
        let line = pki.ask(&fleet, &host, &[version, "--json", "@padding", "--limit-rate", "1M"]);
        assert_eq!(line["status"], 413, "{version}: {line}");
        assert!(pki.0.read("answer.json").contains("too_large"), "{version}");
    }
}
