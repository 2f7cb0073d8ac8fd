//! `POST /v1/compile`.

use std::time::Instant;

use bytes::Bytes;
use http::Response;
use hyper::body::Incoming;
use jiff::Timestamp;
use rivet_catalog::{Digest, Environment};
use rivet_compile::{JsonFacts, Value};
use rivet_protocol::{CompileRequest, Delivery, ErrorCode, UnchangedAnswer};
use rivet_registry::CheckIn;

use super::body::{self, Body};
use super::{Caller, Exchange, Failure, intake};
use crate::check_ins::Entry;
use crate::compile::{Answer, Job, Origin};
use crate::tickets::Holder;

/// A real one has 71 characters. It goes into the ticket, which has to fit in a header.
const LONGEST_TARGET_IDENTITY: usize = 256;

pub(super) async fn compile(
    exchange: &mut Exchange<'_>,
    caller: &Caller,
    request: &mut Incoming,
) -> Result<Response<Body>, Failure> {
    let (request, room) = exchange.state.intake.read(caller, request).await?;
    let CompileRequest { environment, facts: JsonFacts(facts), known_digest } =
        intake::compile_request(&request, &exchange.state.limits)?;
    let target_identity = target_identity(&facts);
    // Before the release is looked for, so that a stranger cannot learn which environments exist.
    let permit = caller.authorize(exchange, &environment, target_identity.as_deref())?;

    let Exchange { service, state, record } = exchange;
    let site = state.library.site(&environment, permit.identity().node().as_str()).await?;
    let release = site.release.digest();
    record.release = Some(release);

    let job = Job::new(permit.clone(), site, facts, state, known_digest, room)?;
    let result = state.compiler.answer(caller.key, job).await;
    if state.registry.is_some()
        && let Some(check_in) = check_in(&environment, release, &result)
    {
        let request = (request.len() <= state.limits.fact_bytes_per_node).then(|| request.into());
        service.check_ins.note(Entry { check_in, permit, request }, &state.limits);
    }
    let (answer, origin) = result?;
    record.cached = Some(origin == Origin::Cache);
    record.unchanged = Some(matches!(answer, Answer::Unchanged(_)));
    match answer {
        Answer::Unchanged(digest) => {
            record.digest = Some(digest);
            Ok(body::json(&UnchangedAnswer::new(release)))
        }
        Answer::Catalog(catalog) => {
            record.digest = Some(catalog.digest);
            let assets = state.delivery.locate(&state.library, &catalog.assets).await?;
            let holder = Holder { node: caller.key, environment, target_identity };
            let budget = state.limits.ticket_bytes.get();
            let ticket = service.tickets.issue(holder, &catalog.assets, budget, Instant::now());
            let (head, tail) = Delivery { release, assets, ticket }.envelope();
            Ok(body::json_parts([Bytes::from_static(head), catalog.json.clone(), tail.into()]))
        }
    }
}

/// What is recorded of a compile, unless it was never tried.
fn check_in(
    environment: &Environment,
    release: Digest,
    result: &Result<(Answer, Origin), Failure>,
) -> Option<CheckIn> {
    let (catalog, compile_error) = match result {
        Ok((Answer::Unchanged(digest), _)) => (Some(*digest), None),
        Ok((Answer::Catalog(catalog), _)) => (Some(catalog.digest), None),
        Err(it) if it.code() == ErrorCode::CompileError => (None, Some(it.message.clone())),
        Err(_) => return None,
    };
    let (environment, at) = (environment.clone(), Timestamp::now());
    Some(CheckIn { environment, at, release, catalog, compile_error })
}

fn target_identity(facts: &Value) -> Option<String> {
    let identity = facts.get("target")?.get("identity")?;
    identity.as_str().filter(|text| text.len() <= LONGEST_TARGET_IDENTITY).map(str::to_owned)
}
