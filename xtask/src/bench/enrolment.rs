//! A wave of new hosts with join tokens, and what a large registry adds to a check-in.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join;
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256, PublicKeyData};
use rivet_identity::UnixTime;
use rivet_identity::store::{Basis, Enrolment, KeyFingerprint, NodeRecord, NodeStore, TokenRecord};
use rivet_protocol::{
    ATTEST_PATH, Answer, AttestRequest, Base64, CHALLENGE_PATH, COMPILE_PATH, CertificateResponse,
    ChallengeResponse, JoinToken, Proof, ProofKind, Statement,
};
use rivet_registry::{Registry, StateConfig};
use rivet_testkit::{TestCa, TestFolder};
use serde_json::{Value, json};

use super::Bench;
use super::support::fleet::{Fleet, facts};
use super::support::load::Exchange;
use super::support::registry::{Database, Deployment, block_on, rate, wave};
use super::support::table::{Table, time};

const VERIFIER: &str = "join";
const MANIFEST: &str = "apiVersion: auth.riptides.io/v1alpha1
kind: Verifier
metadata: {name: join}
spec: {joinToken: {}}
";
const ATTESTATION: &str = r#"attestation {
  manifests    = "manifests"
  ca_cert_file = "attestation.pem"
  ca_key_file  = "attestation-key.pem"
  audience     = "https://rivet.example.com"
}
"#;
const AT_ONCE: usize = 32;

/// What a new host has before it makes contact.
struct Newcomer {
    token: JoinToken,
    key: Vec<u8>,
    csr: String,
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    let hosts = bench.options.nodes as usize;
    let many = format!("CPU of a check-in, {} nodes", hosts * 10);
    let mut table = Table::new(
        format!("Enrolling {hosts} hosts, each with its own token and connection"),
        &[
            "",
            "Enrolments a second",
            "Check-ins meanwhile",
            "Slowest",
            "CPU of a check-in, 10 nodes",
            &many,
        ],
    );
    for database in Database::BOTH {
        table.row([database.name()].into_iter().chain(measure(bench, database, hosts)?));
    }
    table.print();
    Ok(())
}

fn measure(bench: &Bench, database: Database, hosts: usize) -> Result<[String; 5]> {
    let scratch = TestFolder::new();
    scratch.write("manifests/join.yaml", MANIFEST);
    TestCa::new("Attestation CA").certificate().write(&scratch, "attestation");
    let service = Deployment::start(bench, scratch, (database, Fleet(1000)), ATTESTATION)?;
    let registry = Registry::new(&StateConfig::new(&service.uri))?;
    registry.connect()?;

    let (server, mut request) =
        (&service.server, json!({"environment": "production", "facts": facts("known")?}));
    let answer: Value = serde_json::from_str(&server.compile.post(request.to_string())?)?;
    request["known_digest"] = answer["catalog"]["digest"].clone();
    let request = request.to_string();
    let check_in = || {
        let exchange = |_| Exchange { body: request.clone().into(), expected: "unchanged".into() };
        server.compile.load(server.process(), bench.budget(), exchange).map(|it| time(it.cpu))
    };

    block_on(register(&registry, 0..9))?;
    let with_few = check_in()?;
    let newcomers = (0..hosts).map(|_| Newcomer::new()).collect::<Result<Vec<_>>>()?;
    block_on(wave(hosts, 256, async |n| Ok(registry.create_token(newcomers[n].record()).await?)))?;

    let (known, over) = (server.ca.node("bench").issue(), Cell::new(false));
    let enrolments = async {
        let taken = wave(hosts, AT_ONCE, async |n| newcomers[n].enrol(&service).await).await;
        over.set(true);
        taken
    };
    let check_ins = async {
        let (mut served, mut slowest) = (0, Duration::ZERO);
        while !over.get() {
            let start = Instant::now();
            service.post(&service.client(Some(&known))?, COMPILE_PATH, request.clone()).await?;
            (served, slowest) = (served + 1, slowest.max(start.elapsed()));
        }
        Ok((served, slowest))
    };
    let (taken, (served, slowest)) = block_on(try_join(enrolments, check_ins))?;

    block_on(register(&registry, hosts + 10..hosts * 10))?;
    let registered = block_on(async { Ok(registry.nodes().await?.len()) })?;
    ensure!(registered == hosts * 10, "{registered} nodes are registered, not {}", hosts * 10);
    Ok([rate(hosts, taken), served.to_string(), time(slowest), with_few, check_in()?])
}

/// Adds nodes straight to the registry.
async fn register(registry: &Registry, numbers: std::ops::Range<usize>) -> Result<()> {
    let add = async |offset| {
        let (name, now) = (format!("attested:join:{}", numbers.start + offset), UnixTime::now());
        let node = NodeRecord {
            key: KeyFingerprint::of(name.as_bytes()),
            origin: name.clone(),
            name,
            verifier: VERIFIER.into(),
            bound: true,
            claims: Default::default(),
            enrolled_at: now,
            attested_at: now,
            expires_at: None,
            rebind_until: None,
        };
        Ok(registry.enrol(Enrolment { node, basis: Basis::Proof, single_use: None }).await??)
    };
    wave(numbers.len(), 256, add).await.map(drop)
}

impl Newcomer {
    fn new() -> Result<Self> {
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let csr = CertificateParams::default().serialize_request(&key)?.pem()?;
        Ok(Self { token: JoinToken::generate(), key: key.subject_public_key_info(), csr })
    }

    fn record(&self) -> TokenRecord {
        let key = self.token.public_key();
        TokenRecord {
            key,
            name: key.name(),
            verifier: VERIFIER.into(),
            workload_id: None,
            claims: Default::default(),
            created_by: None,
            expires_at: None,
            max_uses: 1,
            revoked: false,
        }
    }

    async fn enrol(&self, service: &Deployment) -> Result<()> {
        let client = service.client(None)?;
        let request = json!({"verifier": VERIFIER, "csr": self.csr}).to_string();
        let ChallengeResponse { nonce, audience } =
            serde_json::from_slice(&service.post(&client, CHALLENGE_PATH, request).await?)?;
        let statement = Statement {
            purpose: ProofKind::JoinToken.as_str(),
            audience: &audience,
            verifier: VERIFIER,
            nonce: &nonce.0,
            node_key: &self.key,
        };
        let answer = Answer { signature: Base64(self.token.sign(&statement.to_bytes())), nonce };
        let proof =
            Proof::JoinToken { public_key: Base64(self.token.public_key().0.into()), answer };
        let request = AttestRequest { verifier: VERIFIER.into(), csr: self.csr.clone(), proof };
        let answer = service.post(&client, ATTEST_PATH, serde_json::to_string(&request)?).await?;
        let issued: CertificateResponse = serde_json::from_slice(&answer)?;
        ensure!(issued.certificate.contains("BEGIN CERTIFICATE"), "{} got nothing", issued.node);
        Ok(())
    }
}
