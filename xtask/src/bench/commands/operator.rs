//! The commands of `rivet-server` that read its configuration or its registry.

use std::num::NonZeroU32;

use anyhow::{Context, Result};
use rivet_identity::store::NodeStore;
use rivet_protocol::{COMPILE_PATH, JoinToken, REPORTS_PATH};
use rivet_registry::{Inputs, Quota};
use rivet_testkit::TestFolder;
use serde_json::json;

use super::within;
use crate::bench::Bench;
use crate::bench::support::fleet::{Fleet, facts, report};
use crate::bench::support::growth::Costs;
use crate::bench::support::measure::cost_of_printing;
use crate::bench::support::newcomer::{attestation, token_record};
use crate::bench::support::registry::{Database, Deployment, await_check_ins, block_on, wave};
use crate::bench::support::server::published;

const SITE: Fleet = Fleet(100);
/// The node of which all others are copies.
const MODEL: &str = "host-model";

pub(super) fn measure(bench: &Bench, factor: usize, costs: &mut Costs) -> Result<()> {
    let (scratch, count) = (TestFolder::new(), 1000 * factor);
    let rule = |n| {
        format!(
            "allow \"n{n}\" {{\n principal = \"mtls:uri:urn:rivet:node:other-{n}\"\n environments = [\"production\"]\n}}\n"
        )
    };
    let blocks = (0..100 * factor).map(rule).collect::<String>() + attestation(&scratch);
    let service = Deployment::start(bench, scratch, (Database::Sqlite, SITE), &blocks)?;
    block_on(add_nodes(&service, count))?;
    let tokens = add_tokens(&service, count)?;
    let command = |words: &str| service.command(bench, words);

    let last = format!("node:host-{}", count - 1);
    for (words, expected) in [
        ("check", "is valid"),
        ("node list", &last),
        ("node list --json", &last),
        ("node list --failed", "No node matches"),
        ("node show host-7", "10 changed"),
        ("node explain host-7", "host.name"),
        ("token list", &tokens[count - 1]),
        ("token create", "rivet_join_"),
    ] {
        costs.command(&format!("rivet-server {words}"), &mut command(words), expected)?;
    }

    let asset = "site/modules/app/static.txt";
    service.scratch.write(asset, service.scratch.read(asset) + "one more line\n");
    let release = published(&mut within(
        &service.scratch,
        bench.rivet(),
        "release publish site --store store",
    ))?;
    let mut preview = command(&format!("preview --environment production --release {release}"));
    costs.command("rivet-server preview", &mut preview, &format!("{} would change", count + 1))?;

    // Each run takes a node or a token of its own.
    let mut tokens = tokens.iter();
    costs.add("rivet-server token revoke", || {
        let token = tokens.next().context("no token is left")?;
        cost_of_printing(command("token revoke").arg(token), "is revoked")
    })?;
    let mut nodes = (0..count).map(|number| format!("host-{number}"));
    for (verb, expected) in [("revoke", "is revoked"), ("forget", "is forgotten")] {
        costs.add(&format!("rivet-server node {verb}"), || {
            let node = nodes.next().context("no node is left")?;
            cost_of_printing(command(&format!("node {verb}")).arg(node), expected)
        })?;
    }
    let [mut revoke, mut restore] =
        ["revoke", "restore"].map(|verb| command(&format!("node {verb} {MODEL}")));
    costs.command_after("rivet-server node restore", &mut revoke, &mut restore, "is restored")
}

/// Has one host check in and report, and copies what the registry keeps of it under other names.
async fn add_nodes(service: &Deployment, count: usize) -> Result<()> {
    let client = service.client(Some(&service.server.ca.node(MODEL).issue()))?;
    let request = json!({"environment": "production", "facts": facts(MODEL)?}).to_string();
    service.post(&client, COMPILE_PATH, request.clone()).await?;
    service.post(&client, REPORTS_PATH, report(SITE, 10).replace("\"@ID@\"", "1")).await?;

    let registry = service.registry()?;
    await_check_ins(&registry, 1).await?;
    let node = registry.nodes().await?.remove(0);
    let check_in = node.check_in.context("the check-in was not recorded")?;
    let model = registry.inputs(&node.name, &check_in.environment).await?.context("no facts")?;
    let run = registry.runs(&node.name).await?.pop().context("the report was not stored")?;
    let quota = Quota { reports: NonZeroU32::MIN, bytes: NonZeroU32::MAX };
    let copy = async |number| {
        let rename = |text: &str| text.replace(MODEL, &format!("host-{number}"));
        let inputs = Inputs {
            node: rename(&model.node),
            rules: model.rules.clone(),
            trusted: rename(&model.trusted),
            request: Some(rename(&request).into()),
        };
        registry.store_report(&inputs.node, &run, run.finished_at, quota).await?;
        Ok(registry.record_check_ins(vec![(check_in.clone(), inputs)]).await?)
    };
    wave(count, 64, copy).await.map(drop)
}

/// Returns the new tokens' names.
fn add_tokens(service: &Deployment, count: usize) -> Result<Vec<String>> {
    let registry = service.registry()?;
    let records: Vec<_> = (0..count).map(|_| token_record(&JoinToken::generate())).collect();
    block_on(wave(count, 256, async |n| Ok(registry.create_token(records[n].clone()).await?)))?;
    Ok(records.into_iter().map(|record| record.name).collect())
}
