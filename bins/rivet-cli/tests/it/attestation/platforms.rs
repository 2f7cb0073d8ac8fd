//! The types whose proof comes from a metadata service or a token file.

use rivet_testkit::{
    AwsRegion, AzureVm, GcpInstance, GcpMetadataServer, GithubJob, TestFolder, TestIssuer, manifest,
};
use serde_json::json;

use super::{Attesting, age_certificate};
use crate::harness::Run;

#[test]
fn an_ec2_instance_enrols_and_a_copy_of_its_document_does_not() {
    let (region, folder) = (AwsRegion::new(2048), TestFolder::new());
    let setting = format!("aws_certificates_file = {:?}", folder.write("aws.pem", region.pem()));
    let spec = json!({"AWSIID": {}, "requiredMetadata": [{"awsiid:account:id": "111111111111"}]});
    let service = Attesting::start_with(folder, &manifest("Verifier", "v", &spec), &setting, "");
    let imds = region.metadata_server(&AwsRegion::document("111111111111", "i-1"));
    let new_host = || service.host("aws_iid", &format!("metadata_url = {:?}", imds.url()));
    let host = new_host();
    let trusted = service.enrols_converges_and_renews(&host, || host.run());
    assert_eq!(trusted["node"], "attested:v:111111111111/us-east-1/i-1");
    new_host().run().ran().fails_with("bound to another key");
}

#[test]
fn a_compute_engine_vm_enrols() {
    let google = TestIssuer::google();
    let scope = json!([{"gcpiit:project:id": "example-project"}]);
    let service = Attesting::start(
        &json!({"GCPIIT": google.provider_spec("rivet"), "requiredMetadata": scope}),
    );
    let metadata = GcpMetadataServer::start(&google, GcpInstance::default());
    let host = service
        .host("gcp_iit", &format!("audience = \"rivet\"\nmetadata_url = {:?}", metadata.url()));
    let trusted = service.enrols_converges_and_renews(&host, || host.run());
    assert_eq!(trusted["claims"]["labels"]["gcpiit:region"], "us-central1");
    assert_eq!(metadata.requests(), 2, "one token to enrol, and one to renew");

    // The old certificate serves while it lasts, and no longer.
    metadata.fail_next(&[403, 403]);
    age_certificate(&host, 1800);
    host.run().ran().succeeds().says("not renewed yet");
    age_certificate(&host, 1800);
    host.run().ran().fails_with("403");
}

#[test]
fn an_azure_vm_enrols_while_its_metadata_service_is_updated() {
    let entra = TestIssuer::new();
    let scope = json!([{"azureimds:tenant:id": AzureVm::TENANT}]);
    let service = Attesting::start(
        &json!({"AzureIMDS": entra.provider_spec(AzureVm::AUDIENCE), "requiredMetadata": scope}),
    );
    let resource = "Microsoft.ManagedIdentity/userAssignedIdentities/pool".into();
    let vm = AzureVm { resource, ..AzureVm::default() };
    let imds = vm.metadata_server(&entra, &[410, 404]);
    let settings = format!("audience = {:?}\nmetadata_url = {:?}", AzureVm::AUDIENCE, imds.url());
    let host = service.host("azure_imds", &settings);
    let trusted = service.enrols_converges_and_renews(&host, || host.run());
    assert!(trusted["node"].as_str().unwrap().ends_with(&vm.vm_id), "{trusted}");
}

#[test]
fn a_github_actions_job_enrols() {
    let github = TestIssuer::named(GithubJob::ISSUER);
    let scope = json!([{"githubactions:repository:id": "74"}]);
    let service = Attesting::start(
        &json!({"GitHubActions": github.provider_spec("rivet"), "requiredMetadata": scope}),
    );
    let (job, host) =
        (GithubJob::start(&github), service.host("github_actions", "audience = \"rivet\""));
    let trusted = service.enrols_converges_and_renews(&host, || {
        let mut run = host.run();
        run.envs(job.variables());
        run
    });
    assert_eq!(trusted["node"], "attested:v:74/9001/1/31");

    let outside = service.host("github_actions", "");
    outside.run().env_remove("ACTIONS_ID_TOKEN_REQUEST_URL").ran().fails_with("id-token: write");
}

#[test]
fn a_pod_enrols() {
    let cluster = TestIssuer::new();
    let keys = json!({"inline": cluster.jwks().to_string()});
    let service = Attesting::start(&json!({"K8sSAT": {"clusterID": "prod", "jwksSource": keys}}));
    let host = service.host("k8s_sat", "token_file = \"token\"");
    let trusted = service.enrols_converges_and_renews(&host, || {
        host.write("token", cluster.pod_token("a", "n1").sign());
        host.run()
    });
    assert_eq!(trusted["node"], "attested:v:prod/uid-n1");
}

fn accepting(issuer: &TestIssuer) -> Attesting {
    let keys = json!({"remote": {"url": issuer.jwks_url(), "caBundle": issuer.ca_pem()}});
    let map = json!({"rack": "rack"});
    Attesting::start(
        &json!({"JWT": {"issuer": issuer.issuer(), "jwksSource": keys, "metadataMap": map}}),
    )
}

#[test]
fn a_host_with_any_issuers_token_enrols() {
    let issuer = TestIssuer::new();
    issuer.rotate_to_es256();
    let service = accepting(&issuer);
    let host = service.host("jwt", "token_file = \"token\"");
    let trusted = service.enrols_converges_and_renews(&host, || {
        host.write("token", issuer.token().sign());
        host.run()
    });
    assert_eq!(trusted["node"], "attested:v:https://identity.example.com/rivet-agent");
}

#[test]
fn an_attested_nodes_claims_are_bounded() {
    let issuer = TestIssuer::new();
    let service = accepting(&issuer);
    let _caps = service.fleet.cap();
    let host = service.host("jwt", "token_file = \"token\"");
    service.fleet.publish(&host, "production");
    let show = |bytes: usize| {
        host.write("token", issuer.token().claim("rack", "x".repeat(bytes)).sign());
        host.run().ran()
    };
    // The second is about the most that a request can carry.
    for bytes in [16 << 10, 45_000] {
        let refusals = || service.fleet.log().matches("too_many_claims").count();
        let before = refusals();
        show(bytes).fails_with("401");
        assert!(refusals() > before, "{}", service.fleet.log());
    }
    // The other claims and the node's ID take a few hundred bytes.
    show(15_800).changes(1);
}
