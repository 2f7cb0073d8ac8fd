//! `POST /v1/attest`, `/v1/attest/challenge` and `/v1/attest/renew`: all that a stranger can reach.

use std::sync::Arc;

use http::Response;
use hyper::body::Incoming;
use rivet_identity::UnixTime;
use rivet_identity::attest::Attestor;
use rivet_identity::store::NodeStore;
use rivet_protocol::ErrorCode;

use super::body::{self, Body};
use super::caller::refuse;
use super::intake::parse;
use super::throttle::Turn;
use super::{Exchange, Failure};
use crate::net::Peer;

#[derive(Clone, Copy)]
pub(super) enum Step {
    Challenge,
    Attest,
    Renew,
}

pub(super) async fn answer(
    exchange: &mut Exchange<'_>,
    step: Step,
    peer: &Peer,
    request: &mut Incoming,
) -> Result<Response<Body>, Failure> {
    let state = Arc::clone(&exchange.state);
    let (Some(attestor), Some(registry)) = (state.authenticator.attestor(), &state.registry) else {
        return Err(Failure::new(ErrorCode::NotFound, "this service has no `attestation` block"));
    };
    let turn = peer.turns.take()?;
    let result = serve(exchange, step, attestor, &**registry, request, &turn).await;
    if result.as_ref().is_err_and(|failure| failure.code().status() < 500) {
        turn.refused();
    }
    result
}

async fn serve(
    exchange: &mut Exchange<'_>,
    step: Step,
    attestor: &Attestor,
    store: &dyn NodeStore,
    request: &mut Incoming,
    turn: &Turn<'_>,
) -> Result<Response<Body>, Failure> {
    let Exchange { state, record, .. } = exchange;
    // First, so that a slow sender has no place in the queue.
    let request = state.intake.proof(request).await?;
    state.throttle.admit(turn).await?;
    let verdict = match step {
        Step::Challenge => {
            let challenge = attestor.challenge(&parse(&request)?, UnixTime::now());
            return Ok(body::json(&challenge.map_err(|rejection| refuse(record, rejection))?));
        }
        Step::Attest => attestor.attest(&parse(&request)?, store, UnixTime::now()).await,
        Step::Renew => attestor.renew(&parse(&request)?, store, UnixTime::now()).await,
    };
    let issued = verdict.map_err(|rejection| refuse(record, rejection))?;
    record.identity = Some(issued.identity);
    Ok(body::json(&issued.response))
}
