//! What verifying a credential, authorizing it and building `trusted` add to a request.
//!
//! `cargo xtask bench identity` runs this and lays out what it prints: one JSON object for each
//! case, with its median time in microseconds.

use std::hint::black_box;
use std::time::Instant;

use rivet_authz::{AllowRule, Authorizer};
use rivet_catalog::{Digest, Environment};
use rivet_config::Labelled;
use rivet_identity::{
    AuthenticationConfig, Authenticator, Credentials, PeerCertificates, UnixTime, VerifiedIdentity,
};
use rivet_protocol::Token;
use rivet_testkit::{GcpInstance, TestCa, TestFolder, TestIssuer};
use rivet_trusted::TrustedContext;
use serde::Deserialize;
use serde_json::json;

/// Each credential is of a different host, as in a fleet.
const HOSTS: usize = 1000;
const RULE_COUNTS: [usize; 2] = [10, 50_000];
const NODES: &str = "mtls:uri:urn:rivet:node:";
const ROLE: &str = "1.3.6.1.4.1.55555.1";

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    authentication: Vec<AuthenticationConfig>,
    #[serde(default)]
    allow: Vec<Labelled<AllowRule>>,
}

struct Service {
    folder: TestFolder,
    node_ca: TestCa,
    google: TestIssuer,
    issuer: TestIssuer,
    authenticator: Authenticator,
    production: Environment,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let service = Service::new();
    credentials(&service).await;
    rules(&service).await;
}

async fn credentials(service: &Service) {
    let authorizer = service.authorizer([
        format!("principal_prefix = {NODES:?}"),
        format!("principal = \"gcp:service-account:{}\"", GcpInstance::default().email),
        format!("principal_prefix = \"oidc:{}:hosts/\"", TestIssuer::ISSUER),
    ]);
    let admit = async |certificates: Option<&PeerCertificates>, token: Option<&Token>| {
        let identity = service.verify(Credentials { certificates, token }).await;
        let permit = authorizer.authorize(&identity, &service.production, None).unwrap();
        black_box(TrustedContext::new(permit.identity()).unwrap());
    };

    // The first pass verifies each chain, and the second finds it remembered.
    let chains: Vec<_> = (0..HOSTS).map(|host| service.chain(host)).collect();
    for case in ["mtls, a new certificate", "mtls, a known certificate"] {
        let request = async |chain: &Vec<_>| admit(Some(&PeerCertificates::new(chain)), None).await;
        report(case, median_micros(&chains, request).await);
    }

    let gcp = |host: usize| {
        let vm = GcpInstance { instance_id: host.to_string(), ..GcpInstance::default() };
        vm.token(&service.google, "rivet")
    };
    let oidc = |host| service.issuer.token().subject(&format!("hosts/{host}"));
    let tokens: [Vec<_>; 2] = [(0..HOSTS).map(gcp).collect(), (0..HOSTS).map(oidc).collect()];
    for (case, tokens) in ["gcp", "oidc"].into_iter().zip(tokens) {
        let tokens: Vec<_> = tokens.iter().map(|token| Token::new(token.sign())).collect();
        report(case, median_micros(&tokens, async |token| admit(None, Some(token)).await).await);
    }
}

/// A rule for each host, told apart in each of the three ways that rules can be.
async fn rules(service: &Service) {
    let machine = |host: usize| Digest::of(host.to_string().as_bytes()).to_string();
    let fleet = format!("principal_prefix = {NODES:?}");
    let ways: [(_, &dyn Fn(usize) -> String); 3] = [
        ("principal", &|host| format!("principal = \"{NODES}host-{host}\"")),
        ("target_identity", &|host| format!("{fleet}\ntarget_identity = {:?}", machine(host))),
        ("claims", &|host| {
            let group = json!({
                "extensions": {"role": "web"},
                "subject": {"common_name": format!("host-{host}")},
            });
            format!("{fleet}\nclaims = [{group}]")
        }),
    ];
    for count in RULE_COUNTS {
        // Requests are spread over all the rules, and each is timed at its first use of one.
        let mut requests = Vec::new();
        for host in (0..HOSTS).map(|step| step * count / HOSTS) {
            let peer = PeerCertificates::new(&service.chain(host));
            let credentials = Credentials { certificates: Some(&peer), token: None };
            requests.push((service.verify(credentials).await, machine(host)));
        }
        for (way, rule) in ways {
            let authorizer = service.authorizer((0..count).map(rule));
            let request = async |(identity, machine): &(_, String)| {
                let permit = authorizer.authorize(identity, &service.production, Some(machine));
                black_box(permit.unwrap());
            };
            report(&format!("{count} rules by {way}"), median_micros(&requests, request).await);
        }
    }
}

impl Service {
    fn new() -> Self {
        let (folder, root) = (TestFolder::new(), TestCa::new("Root CA"));
        let (google, issuer) = (TestIssuer::google(), TestIssuer::new());
        let node_ca = root.intermediate("Node CA");
        folder.write("ca.pem", root.pem());
        folder.write("crls.pem", root.crl(&[]) + &node_ca.crl(&[]));
        let mtls = format!(
            "authentication {{\ntype = \"mtls\"\nca_file = \"ca.pem\"\ncrl_file = \"crls.pem\"\n\
             trusted_extensions {{\nrole = {ROLE:?}\n}}\n}}\n"
        );
        let blocks = mtls + &google.gcp_block(&folder, "rivet") + &issuer.oidc_block(&folder);
        let authenticator = Authenticator::new(&parse(&folder, &blocks).authentication).unwrap();
        let production = "production".parse().unwrap();
        Self { folder, node_ca, google, issuer, authenticator, production }
    }

    fn chain(&self, host: usize) -> Vec<rustls::pki_types::CertificateDer<'static>> {
        self.node_ca.node(&format!("host-{host}")).extension(ROLE, "web").issue().chain()
    }

    fn authorizer(&self, rules: impl IntoIterator<Item = String>) -> Authorizer {
        let block = |(name, settings)| {
            format!("allow \"{name}\" {{\n{settings}\nenvironments = [\"production\"]\n}}\n")
        };
        let blocks: String = rules.into_iter().enumerate().map(block).collect();
        Authorizer::new(&parse(&self.folder, &blocks).allow, &self.authenticator).unwrap()
    }

    async fn verify(&self, credentials: Credentials<'_>) -> VerifiedIdentity {
        self.authenticator.authenticate(credentials, UnixTime::now()).await.unwrap()
    }
}

fn parse(folder: &TestFolder, text: &str) -> File {
    rivet_config::parse(&folder.join("server.hcl"), text).unwrap()
}

async fn median_micros<T>(requests: &[T], serve: impl AsyncFn(&T)) -> f64 {
    let mut times = Vec::with_capacity(requests.len());
    for request in requests {
        let start = Instant::now();
        serve(request).await;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64() * 1e6
}

fn report(case: &str, micros: f64) {
    println!("{}", json!({"case": case, "micros": micros}));
}
