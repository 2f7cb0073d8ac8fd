//! AWS's real documents, and certificates and signatures from the real `ssh-keygen`.

use base64::prelude::{BASE64_STANDARD, Engine};
use rivet_protocol::{Proof, SSH_NAMESPACE, Token};
use rivet_testkit::{Applicant, TestFolder, manifest, run_tool};
use serde_json::json;

use super::{Service, V, labels, outcome};
use crate::full::{sample, samples};

#[tokio::test]
#[ignore = "needs the samples"]
async fn real_instance_documents_verify_and_the_dsa_one_does_not() {
    let regions = std::fs::read_dir(samples().join("aws/certs-rsa2048")).unwrap();
    let mut bundle: Vec<_> =
        regions.map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap()).collect();
    bundle.extend(
        ["aws/us-east-1-dsa/cert-dsa.pem", "aws/ap-southeast-2/cert-rsa1024.pem"].map(sample),
    );
    for (folder, form, is_good) in [
        ("ap-southeast-2", "rsa2048", true),
        ("us-west-1", "rsa2048", true),
        ("ap-southeast-2", "signature", false),
        ("us-east-1-dsa", "pkcs7", false),
    ] {
        let plain: serde_json::Value =
            serde_json::from_str(&sample(&format!("aws/{folder}/document"))).unwrap();
        let spec =
            json!({"AWSIID": {}, "requiredMetadata": [{"awsiid:account:id": plain["accountId"]}]});
        let service =
            Service::load(&manifest("Verifier", V, &spec), Some(bundle.join("\n").as_bytes()))
                .unwrap();
        let document = Token::new(sample(&format!("aws/{folder}/{form}")));
        let result = service.show(Proof::AwsIid { document }).await;
        if is_good {
            let id = ["accountId", "region", "instanceId"].map(|it| plain[it].as_str().unwrap());
            assert_eq!(result.unwrap().response.node, format!("attested:v:{}", id.join("/")));
        } else {
            assert_eq!(outcome(result), "bad_instance_document", "{folder}/{form}");
        }
    }
}

#[tokio::test]
#[ignore = "needs ssh-keygen"]
async fn only_a_sound_host_certificate_with_its_key_is_admitted() {
    let folder = TestFolder::new();
    let keygen = |words: &str| run_tool(folder.path(), &format!("ssh-keygen -q {words}"));
    for (name, kind) in [("ca", "rsa -b 2048"), ("other", "ed25519"), ("host", "ed25519")] {
        keygen(&format!("-t {kind} -N '' -f {name}"));
    }
    let service = Service::with(json!({"SSHCertPOP": {"caBundle": folder.read("ca.pub")}}));
    let cases = [
        ("-s ca -h -n *.example.com,web", "host", SSH_NAMESPACE, "/web"),
        ("-s ca -h -n web -t rsa-sha2-256 -V -5m:+1h", "host", SSH_NAMESPACE, "/web"),
        ("-s ca -h -n web,db", "host", SSH_NAMESPACE, "the name belongs to"),
        ("-s ca -h -n web", "other", SSH_NAMESPACE, "not signed by the proof's key"),
        ("-s ca -h -n web", "host", "git", "not signed by the proof's key"),
        ("-s other -h -n web", "host", SSH_NAMESPACE, "not a key of `caBundle`"),
        ("-s ca -n web", "host", SSH_NAMESPACE, "is a user's"),
        ("-s ca -h", "host", SSH_NAMESPACE, "no principal"),
        ("-s ca -h -n web -V -2d:-1d", "host", SSH_NAMESPACE, "has expired"),
        ("-s ca -h -n web -t ssh-rsa", "host", SSH_NAMESPACE, "the SSH certificate"),
        ("-s ca -h -n web -O critical:odd@example.com", "host", SSH_NAMESPACE, "critical option"),
    ];
    for (number, (options, key, namespace, want)) in cases.into_iter().enumerate() {
        keygen(&format!("{options} -I id host.pub"));
        let host = Applicant::new(V);
        let answer = host.answer("ssh_cert_pop", &service.challenge(&host), |statement| {
            folder.write(format!("m{number}"), statement);
            keygen(&format!("-Y sign -f {key} -n {namespace} m{number}"));
            folder.read(format!("m{number}.sig")).into()
        });
        let proof = Proof::SshCertPop { certificate: folder.read("host-cert.pub"), answer };
        let request = host.attest(proof);
        let result = service.attest(&request).await;
        if let Ok(issued) = &result {
            let line = folder.read("host-cert.pub");
            let bytes = BASE64_STANDARD.decode(line.split(' ').nth(1).unwrap()).unwrap();
            let hash = hex::encode(openssl::sha::sha256(&bytes));
            assert_eq!(labels(issued)["sshcertpop:hash"], hash);
            assert_eq!(outcome(service.attest(&request).await), "replayed");
        }
        let found = result.map_or_else(|rejection| rejection.to_string(), |it| it.response.node);
        assert!(found.contains(want), "{options}: {found}");
    }
}
