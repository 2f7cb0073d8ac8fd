//! Certificates from the real `openssl` and `ssh-keygen`, with each type of key.

use rivet_testkit::{TestFolder, run_tool};
use serde_json::json;

use super::Attesting;
use crate::harness::Run;

#[test]
#[ignore = "needs openssl"]
fn a_host_enrols_with_an_x509_certificate() {
    for key in ["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-256", "ed25519"] {
        let pki = TestFolder::new();
        let make = |name: &str, more: &str| {
            let files = format!("-keyout {name}.key -out {name}.pem -subj /CN={name}");
            run_tool(pki.path(), &format!("openssl req -x509 -nodes -newkey {key} {files} {more}"));
        };
        make("ca", "");
        let role = "-addext 1.3.6.1.4.1.34380.1.1.13=ASN1:UTF8String:web";
        make(
            "web-01",
            &format!("-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE {role}"),
        );
        let extensions = json!({"pp_role": "1.3.6.1.4.1.34380.1.1.13"});
        let service = Attesting::start(
            &json!({"X509CertPOP": {"caBundle": pki.read("ca.pem"), "trustedExtensions": extensions}}),
        );
        let host = |key| {
            let files =
                format!("cert_file = {:?}\nkey_file = {:?}", pki.join("web-01.pem"), pki.join(key));
            service.host("x509_cert_pop", &files)
        };
        let own = host("web-01.key");
        let trusted = service.enrols_converges_and_renews(&own, || own.run());
        assert_eq!(trusted["claims"]["extensions"]["pp_role"], "web");
        host("ca.key").run().ran().fails_with("401");
        assert!(service.fleet.logged("reason", "bad_answer").is_some());
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_host_enrols_with_an_ssh_certificate() {
    for key in ["ed25519", "ecdsa", "ecdsa -b 384", "rsa"] {
        let pki = TestFolder::new();
        for name in ["ca", "host"] {
            run_tool(pki.path(), &format!("ssh-keygen -q -t {key} -N '' -f {name}"));
        }
        run_tool(pki.path(), "ssh-keygen -q -s ca -h -I id -n web-01,web-01.example.com host.pub");
        let service = Attesting::start(&json!({"SSHCertPOP": {"caBundle": pki.read("ca.pub")}}));
        let files = format!(
            "cert_file = {:?}\nkey_file = {:?}",
            pki.join("host-cert.pub"),
            pki.join("host")
        );
        let host = service.host("ssh_cert_pop", &files);
        let trusted = service.enrols_converges_and_renews(&host, || host.run());
        let labels = &trusted["claims"]["labels"];
        assert_eq!(labels["sshcertpop:principal"], json!(["web-01", "web-01.example.com"]));
        assert_eq!(labels["sshcertpop:hash"].as_str().unwrap().len(), 64);
    }
}
