//! The verifiers that take a platform's document or token.

use base64::prelude::{BASE64_STANDARD, Engine};
use rivet_identity::store::NodeStore;
use rivet_protocol::{Answer, Base64, Proof, Token};
use rivet_testkit::{
    Applicant, AwsRegion, AzureVm, DAY, GcpInstance, GithubJob, HOUR, LoopbackServer, MINUTE,
    TestCa, TestFolder, TestIssuer, TokenBuilder, manifest, respond,
};
use serde_json::{Value, json};
use ssh_key::PrivateKey;
use ssh_key::private::Ed25519Keypair;

use super::{Service, V, labels, outcome};

const ACCOUNT: &str = "111111111111";

fn signed(token: TokenBuilder) -> Token {
    Token::new(token.sign())
}

fn aws(trusted: &[&AwsRegion]) -> Service {
    let spec = json!({"AWSIID": {}, "requiredMetadata": [
        {"awsiid:account:id": "222222222222", "awsiid:region": "eu-west-1"},
        {"awsiid:account:id": ACCOUNT, "awsiid:region": "us-east-1"},
    ]});
    let bundle: Vec<_> = trusted.iter().flat_map(|region| region.pem()).collect();
    Service::load(&manifest("Verifier", V, &spec), Some(&bundle)).unwrap()
}

fn document(region: &AwsRegion, account: &str) -> Proof {
    Proof::AwsIid { document: Token::new(region.sign(&AwsRegion::document(account, "i-1"))) }
}

#[tokio::test]
async fn an_instance_document_yields_its_labels_and_serves_only_its_first_key() {
    let region = AwsRegion::new(2048);
    let (service, host, proof) = (aws(&[&region]), Applicant::new(V), document(&region, ACCOUNT));
    let issued = service.attest(&host.attest(proof.clone())).await.unwrap();
    assert_eq!(issued.response.node, "attested:v:111111111111/us-east-1/i-1");
    let expected = json!({
        "awsiid:architecture": "x86_64", "awsiid:billing_products": ["bp-6fa54006"],
        "awsiid:startup_time": "2026-02-16T00:38:27Z", "awsiid:private_ip": "10.0.0.5",
        "awsiid:region": "us-east-1", "awsiid:availability:zone": "us-east-1a",
        "awsiid:image:id": "ami-0abcdef1234567890", "awsiid:account:id": ACCOUNT,
        "awsiid:instance:id": "i-1", "awsiid:instance:type": "t3.micro",
        "awsiid:ramdisk:id": "ari-5a21674d", "awsiid:kernel:id": "aki-5c21674b",
    });
    assert_eq!(labels(&issued), &expected);

    service.clock.advance(100 * DAY);
    service.store.expire(service.clock.now()).await.unwrap();
    assert_eq!(outcome(service.show(proof.clone()).await), "bound_to_another_key");
    assert_eq!(outcome(service.attest(&host.attest(proof)).await), "admitted");
    assert_eq!(outcome(service.renew(&host, None).await), "admitted");
}

#[tokio::test]
async fn a_document_of_another_account_or_signer_is_refused() {
    let (region, forger, weak) = (AwsRegion::new(2048), AwsRegion::new(2048), AwsRegion::new(1024));
    let service = aws(&[&weak, &region]);
    // The second account is listed, but for another region.
    for account in ["999999999999", "222222222222"] {
        assert_eq!(
            outcome(service.show(document(&region, account)).await),
            "required_metadata_not_met"
        );
    }
    for signer in [&forger, &weak] {
        assert_eq!(outcome(service.show(document(signer, ACCOUNT)).await), "bad_instance_document");
    }
    assert_eq!(
        outcome(service.show(Proof::Jwt { token: Token::new("") }).await),
        "wrong_proof_type"
    );
}

#[tokio::test]
async fn each_group_admits_by_itself_and_absent_fields_yield_no_label() {
    let region = AwsRegion::new(2048);
    let mut document = AwsRegion::document("222222222222", "i-1");
    document["region"] = "eu-west-1".into();
    (document["kernelId"], document["ramdiskId"]) = (Value::Null, Value::Null);
    let proof = Proof::AwsIid { document: Token::new(region.sign(&document)) };
    let issued = aws(&[&region]).show(proof).await.unwrap();
    assert_eq!(issued.response.node, "attested:v:222222222222/eu-west-1/i-1");
    for label in ["awsiid:kernel:id", "awsiid:ramdisk:id"] {
        assert_eq!(labels(&issued).get(label), None);
    }
}

#[tokio::test]
async fn what_a_refusal_quotes_from_a_proof_is_escaped() {
    let region = AwsRegion::new(2048);
    let refusal = aws(&[&region]).show(document(&region, "1\u{7f}\u{9b}2J")).await.unwrap_err();
    assert!(refusal.to_string().contains(r"1\u{7f}\u{9b}2J"), "{refusal:?}");

    let ca = PrivateKey::from(Ed25519Keypair::from_seed(&[1; 32])).public_key().to_openssh();
    let service = Service::with(json!({"SSHCertPOP": {"caBundle": ca.unwrap()}}));
    let certificate = format!("type {}", BASE64_STANDARD.encode(b"\0\0\0\x06@\n\x1b[2J"));
    let answer = Answer { nonce: Base64(Vec::new()), signature: Base64(Vec::new()) };
    let refusal = service.show(Proof::SshCertPop { certificate, answer }).await.unwrap_err();
    assert!(refusal.to_string().contains(r"@\n\u{1b}[2J"), "{refusal:?}");
}

fn gcp(google: &TestIssuer, template: Option<&str>) -> Service {
    Service::with(json!({
        "GCPIIT": google.provider_spec("rivet"),
        "requiredMetadata": [{"gcpiit:project:id": "example-project"}],
        "workloadIDTemplate": template,
    }))
}

#[tokio::test]
async fn a_compute_engine_token_yields_its_labels_in_its_own_project_only() {
    let google = TestIssuer::google();
    let (service, token) = (gcp(&google, None), GcpInstance::default().token(&google, "rivet"));
    let host = Applicant::new(V);
    let issued =
        service.attest(&host.attest(Proof::GcpIit { token: signed(token.clone()) })).await.unwrap();
    assert_eq!(
        issued.response.node,
        "attested:v:example-project/us-central1-a/1234567890123456789"
    );
    let expected = json!({
        "gcpiit:email": "rivet-agent@example-project.iam.gserviceaccount.com",
        "gcpiit:instance:created_at": "1700000000", "gcpiit:instance:name": "web-01",
        "gcpiit:instance:id": "1234567890123456789", "gcpiit:project:id": "example-project",
        "gcpiit:project:number": "123456789012", "gcpiit:zone": "us-central1-a",
        "gcpiit:region": "us-central1", "gcpiit:token:issuer": "https://accounts.google.com",
        "gcpiit:token:audience": "rivet", "gcpiit:token:subject": "109876543210987654321",
    });
    assert_eq!(labels(&issued), &expected);
    assert_eq!(outcome(service.renew(&host, None).await), "needs_proof");

    let cases = [
        (
            token.clone().claim("google/compute_engine/project_id", "theirs"),
            "required_metadata_not_met",
        ),
        (token.clone().without("google"), "not_an_instance"),
        (token.clone().audience("billing"), "wrong_audience"),
        (token.signed_by(&TestIssuer::google()), "bad_signature"),
    ];
    for (token, want) in cases {
        assert_eq!(outcome(service.show(Proof::GcpIit { token: signed(token) }).await), want);
    }
}

#[tokio::test]
async fn of_two_machines_that_render_one_id_the_second_is_refused() {
    let google = TestIssuer::google();
    let service = gcp(&google, Some("vm- {{- index . `gcpiit:instance:name` }}{{/* reused */}}\n"));
    let show = async |id: &str| {
        let vm = GcpInstance { instance_id: id.into(), ..GcpInstance::default() };
        service.show(Proof::GcpIit { token: signed(vm.token(&google, "rivet")) }).await
    };
    assert_eq!(show("1").await.unwrap().response.node, "attested:v:vm-web-01");
    let refusal = show("2").await.unwrap_err();
    assert_eq!(refusal.code(), "name_taken");
    assert!(refusal.to_string().contains("us-central1-a/1"), "{refusal}");
    assert_eq!(outcome(show("1").await), "admitted", "the same machine, with a new key");
    service.store.forget("attested:v:vm-web-01", service.clock.now()).await.unwrap();
    assert_eq!(outcome(show("2").await), "admitted");
    assert_eq!(outcome(show("1").await), "name_taken");
}

fn azure(entra: &TestIssuer) -> Service {
    let scope =
        json!({"azureimds:tenant:id": AzureVm::TENANT, "azureimds:resource_group": "prod-rg"});
    Service::with(
        json!({"AzureIMDS": entra.provider_spec(AzureVm::AUDIENCE), "requiredMetadata": [scope]}),
    )
}

fn managed(token: TokenBuilder, vm_id: &str) -> Proof {
    Proof::AzureImds { token: signed(token), vm_id: Some(vm_id.into()) }
}

#[tokio::test]
async fn a_managed_identity_yields_its_labels_in_its_own_tenant_only() {
    let entra = TestIssuer::new();
    let (service, token) = (azure(&entra), AzureVm::default().token(&entra));
    let (tenant, object) = (AzureVm::TENANT, AzureVm::OBJECT);
    let issued = service.show(managed(token.clone(), "any")).await.unwrap();
    assert_eq!(issued.response.node, format!("attested:v:{tenant}/{object}"));
    let expected = json!({
        "azureimds:tenant:id": tenant, "azureimds:identity:object_id": object,
        "azureimds:identity:client_id": "33333333-3333-3333-3333-333333333333",
        "azureimds:token:subject": object,
        "azureimds:token:issuer": format!("https://sts.windows.net/{tenant}/"),
        "azureimds:subscription:id": "55555555-5555-5555-5555-555555555555",
        "azureimds:resource_group": "Prod-RG", "azureimds:instance:name": "web-01",
    });
    assert_eq!(labels(&issued), &expected);

    let theirs = AzureVm { tenant: "9999".into(), ..AzureVm::default() }.token(&entra);
    let version_2 = format!("https://login.microsoftonline.com/{tenant}/v2.0");
    let cases = [
        (token.clone().claim("iss", version_2), "admitted"),
        (theirs.clone(), "required_metadata_not_met"),
        (theirs.claim("tid", tenant), "wrong_issuer"),
        (token.clone().without("xms_mirid"), "required_metadata_not_met"),
        (token.claim("scp", "user_impersonation"), "unidentified"),
    ];
    for (token, want) in cases {
        assert_eq!(outcome(service.show(managed(token, "any")).await), want);
    }
}

#[tokio::test]
async fn a_version_2_token_names_its_client_and_a_vm_id_overrides_no_label() {
    let entra = TestIssuer::new();
    let service = Service::with(json!({
        "AzureIMDS": entra.provider_spec(AzureVm::AUDIENCE),
        "requiredMetadata": [{"azureimds:tenant:id": AzureVm::TENANT}],
        "workloadIDTemplate":
            r#"{{ index . "azureimds:instance:name" }}/{{ index . "azureimds:instance:vm_id" }}"#,
    }));
    let issuer = format!("https://login.microsoftonline.com/{}/v2.0", AzureVm::TENANT);
    let token = AzureVm::default().token(&entra).claim("iss", issuer);
    let token = token.without("appid").claim("azp", "the-client");
    let issued = service.show(managed(token, "db-01")).await.unwrap();
    assert_eq!(issued.response.node, "attested:v:web-01/db-01");
    assert_eq!(labels(&issued)["azureimds:identity:client_id"], "the-client");
    assert_eq!(labels(&issued)["azureimds:instance:name"], "web-01");
}

#[tokio::test]
async fn vms_that_share_an_identity_are_each_bound_to_their_key() {
    let entra = TestIssuer::new();
    for (resource, label) in [
        ("Microsoft.ManagedIdentity/userAssignedIdentities/pool", "azureimds:identity:name"),
        ("Microsoft.Compute/virtualMachineScaleSets/pool", "azureimds:instance:scale_set"),
    ] {
        let service = azure(&entra);
        let token = AzureVm { resource: resource.into(), ..AzureVm::default() }.token(&entra);
        let first = service.show(managed(token.clone(), "vm-1")).await.unwrap();
        assert!(first.response.node.ends_with("/vm-1"));
        assert_eq!(labels(&first)[label], "pool");
        assert_eq!(labels(&first).get("azureimds:instance:vm_id"), None);
        for (vm_id, want) in
            [("vm-2", "admitted"), ("vm-1", "bound_to_another_key"), ("../x", "unidentified")]
        {
            assert_eq!(outcome(service.show(managed(token.clone(), vm_id)).await), want);
        }
    }
}

#[tokio::test]
async fn a_jobs_token_yields_its_labels_and_cannot_be_replayed() {
    let github = TestIssuer::named(GithubJob::ISSUER);
    let scope = json!([{"githubactions:repository:owner_id": "65"}]);
    let service = Service::with(
        json!({"GitHubActions": github.provider_spec("rivet"), "requiredMetadata": scope}),
    );
    let (host, proof) =
        (Applicant::new(V), Proof::GithubActions { token: signed(GithubJob::token(&github)) });
    let issued = service.attest(&host.attest(proof.clone())).await.unwrap();
    assert_eq!(issued.response.node, "attested:v:74/9001/1/31");
    let expected = json!({
        "githubactions:repository:full_name": "example/site", "githubactions:repository:id": "74",
        "githubactions:repository:owner": "example", "githubactions:repository:owner_id": "65",
        "githubactions:workflow": "deploy", "githubactions:run:id": "9001",
        "githubactions:actor": "example-bot", "githubactions:ref": "refs/heads/main",
        "githubactions:environment": "production", "githubactions:event:name": "push",
        "githubactions:runner:environment": "self-hosted",
        "githubactions:sha": "0123456789abcdef0123456789abcdef01234567",
        "githubactions:job:workflow_ref": "example/site/.github/workflows/deploy.yml@refs/heads/main",
        "githubactions:token:issuer": GithubJob::ISSUER,
        "githubactions:token:subject": "repo:example/site:environment:production",
    });
    assert_eq!(labels(&issued), &expected);
    assert_eq!(outcome(service.attest(&host.attest(proof.clone())).await), "admitted");
    assert_eq!(outcome(service.show(proof).await), "replayed");

    let namesake = signed(GithubJob::token(&github).claim("repository_owner_id", "66"));
    assert_eq!(
        outcome(service.show(Proof::GithubActions { token: namesake }).await),
        "required_metadata_not_met"
    );
    service.clock.advance(2 * HOUR);
    service.store.expire(service.clock.now()).await.unwrap();
    assert_eq!(service.store.rows(), 0, "a job leaves nothing behind");
}

fn k8s(cluster: &TestIssuer, template: Option<&str>) -> Service {
    let settings = json!({"clusterID": "prod", "jwksSource": {"inline": cluster.jwks()}});
    let scope = json!([{"k8ssat:namespace": "rivet", "k8ssat:sa:name": "agent"}]);
    Service::with(
        json!({"K8sSAT": settings, "requiredMetadata": scope, "workloadIDTemplate": template}),
    )
}

#[tokio::test]
async fn a_pods_token_yields_its_labels_and_its_successor_keeps_the_node() {
    let cluster = TestIssuer::new();
    let (service, token) = (k8s(&cluster, None), cluster.pod_token("a", "n1"));
    let issued = service.show(Proof::K8sSat { token: signed(token.clone()) }).await.unwrap();
    assert_eq!(issued.response.node, "attested:v:prod/uid-n1");
    let expected = json!({
        "k8ssat:namespace": "rivet", "k8ssat:node:name": "n1", "k8ssat:node:uid": "uid-n1",
        "k8ssat:pod:name": "a", "k8ssat:pod:uid": "uid-a", "k8ssat:sa:name": "agent",
        "k8ssat:sa:uid": "uid-agent", "k8ssat:token:audience": "rivet",
        "k8ssat:token:issuer": TestIssuer::ISSUER, "k8ssat:cluster:id": "prod",
        "k8ssat:token:subject": "system:serviceaccount:rivet:agent",
    });
    assert_eq!(labels(&issued), &expected);
    let cases = [
        (cluster.pod_token("b", "n1"), "admitted"),
        (token.clone().claim("kubernetes.io/namespace", "default"), "required_metadata_not_met"),
        (token.clone().audience("https://kubernetes.default.svc"), "wrong_audience"),
        (token.clone().lifetime(365 * DAY), "lifetime_too_long"),
        (token.without("kubernetes.io/pod").without("kubernetes.io/node"), "unidentified"),
        (TestIssuer::new().pod_token("a", "n1"), "unknown_key"),
    ];
    for (token, want) in cases {
        assert_eq!(outcome(service.show(Proof::K8sSat { token: signed(token) }).await), want);
    }

    let service = k8s(&cluster, Some(r#"{{ index . "k8ssat:sa:name" }}"#));
    for (pod, want) in [("a", "admitted"), ("b", "name_taken")] {
        let token = signed(cluster.pod_token(pod, "n1"));
        assert_eq!(outcome(service.show(Proof::K8sSat { token }).await), want);
    }
}

pub(super) fn jwt_spec(issuer: &TestIssuer) -> Value {
    json!({"JWT": {
        "issuer": issuer.issuer(),
        "jwksSource": {"remote": {"url": issuer.jwks_url(), "caBundle": issuer.ca_pem()}},
        "metadataMap": {"rack": "example.com.rack", "groups": "groups"},
    }})
}

#[tokio::test]
async fn claims_are_limited_to_what_a_certificate_can_carry() {
    let issuer = TestIssuer::new();
    // The other labels and the node's ID take a few hundred bytes.
    for (bytes, want) in
        [(15_800, "admitted"), (16 << 10, "too_many_claims"), (45_000, "too_many_claims")]
    {
        let token = signed(issuer.token().claim("example.com/rack", "a".repeat(bytes)));
        let service = Service::with(jwt_spec(&issuer));
        assert_eq!(outcome(service.show(Proof::Jwt { token }).await), want, "{bytes}");
    }
}

#[tokio::test]
async fn any_issuers_token_yields_its_mapped_claims() {
    let issuer = TestIssuer::new();
    let mut spec = jwt_spec(&issuer);
    spec["requiredMetadata"] = json!([{"jwt:groups": "web"}]);
    spec["workloadIDTemplate"] =
        r#"{{ index . "jwt:rack" }}/{{ index (index . "jwt:groups") 1 }}"#.into();
    let service = Service::with(spec);
    let token = issuer.token().claim("example.com/rack", 7).claim("groups", json!(["all", "web"]));
    let issued = service.show(Proof::Jwt { token: signed(token.clone()) }).await.unwrap();
    assert_eq!(issued.response.node, "attested:v:7/web");
    let expected = json!({
        "jwt:audience": "rivet", "jwt:issuer": TestIssuer::ISSUER, "jwt:subject": TestIssuer::SUBJECT,
        "jwt:rack": "7", "jwt:groups": ["all", "web"],
    });
    assert_eq!(labels(&issued), &expected);
    let cases = [
        (token.clone().without("example.com"), "template_label"),
        (token.clone().claim("example.com/rack", "7\nforged log line"), "bad_workload_id"),
        (token.clone().subject("another"), "name_taken"),
        (token.claim("iss", "https://other.example.com"), "wrong_issuer"),
    ];
    for (token, want) in cases {
        assert_eq!(outcome(service.show(Proof::Jwt { token: signed(token) }).await), want);
    }
}

#[tokio::test]
async fn a_tokens_id_is_a_label_that_can_name_a_node() {
    let (issuer, github) = (TestIssuer::new(), TestIssuer::named(GithubJob::ISSUER));
    let with_id = |token: TokenBuilder| signed(token.claim("jti", "the-id"));
    let cases = [
        ("jwt:id", jwt_spec(&issuer), Proof::Jwt { token: with_id(issuer.token()) }),
        (
            "k8ssat:token:id",
            json!({"K8sSAT": {"clusterID": "prod", "jwksSource": {"inline": issuer.jwks()}}}),
            Proof::K8sSat { token: with_id(issuer.pod_token("a", "n1")) },
        ),
        (
            "githubactions:token:id",
            json!({
                "GitHubActions": github.provider_spec("rivet"),
                "requiredMetadata": [{"githubactions:repository:owner": "example"}],
            }),
            Proof::GithubActions { token: with_id(GithubJob::token(&github)) },
        ),
    ];
    for (label, mut spec, proof) in cases {
        spec["workloadIDTemplate"] = format!("{{{{ index . {label:?} }}}}").into();
        let issued = Service::with(spec).show(proof).await.unwrap();
        assert_eq!(issued.response.node, "attested:v:the-id", "{label}");
    }
}

#[tokio::test]
async fn a_job_outside_any_environment_has_no_such_label() {
    let github = TestIssuer::named(GithubJob::ISSUER);
    let scope = json!([{"githubactions:repository:full_name": "example/site"}]);
    let service = Service::with(
        json!({"GitHubActions": github.provider_spec("rivet"), "requiredMetadata": scope}),
    );
    let token = signed(GithubJob::token(&github).without("environment"));
    let issued = service.show(Proof::GithubActions { token }).await.unwrap();
    assert_eq!(labels(&issued).get("githubactions:environment"), None);
}

#[tokio::test]
async fn a_clusters_keys_are_fetched_with_a_bearer_token() {
    let (cluster, ca, folder) = (TestIssuer::new(), TestCa::new("Cluster CA"), TestFolder::new());
    let keys = cluster.jwks().to_string();
    let api = LoopbackServer::https(&ca.server().issue(), move |request| {
        match request.headers().get("authorization").is_some_and(|it| it == "Bearer reader") {
            true => respond(200, keys.clone()),
            false => respond(401, "unauthorized"),
        }
    });
    let remote = json!({"url": api.url(), "caBundle": ca.pem(), "tokenFile": folder.write("token", "stale\n")});
    let service =
        Service::with(json!({"K8sSAT": {"clusterID": "prod", "jwksSource": {"remote": remote}}}));
    let proof = Proof::K8sSat { token: signed(cluster.pod_token("a", "n1")) };
    assert_eq!(outcome(service.show(proof.clone()).await), "keys_unavailable");
    folder.write("token", "reader\n");
    service.clock.advance(MINUTE);
    assert_eq!(outcome(service.show(proof).await), "admitted");
}
