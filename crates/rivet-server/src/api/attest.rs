//! `POST /v1/attest`, `/v1/attest/challenge` and `/v1/attest/renew`: all that a stranger can reach.

use std::sync::Arc;
use std::time::Instant;

use http::Response;
use hyper::body::Incoming;
use rivet_identity::UnixTime;
use rivet_identity::attest::Attestor;
use rivet_identity::store::NodeStore;
use rivet_protocol::ErrorCode;

use super::body::{self, Body};
use super::caller::refuse;
use super::throttle::Throttle;
use super::{Exchange, Failure, Intake};
use crate::config::Limits;
use crate::net::Peer;

/// A refusal counts as this many requests, so that a wave of good hosts passes and guesses do not.
const REFUSAL_WEIGHT: u32 = 50;

#[derive(Clone, Copy)]
pub(super) enum Step {
    Challenge,
    Attest,
    Renew,
}

/// The bounds on strangers. They share nothing with known hosts, and so cannot crowd them out.
pub(crate) struct Gate {
    intake: Intake,
    throttle: Throttle,
}

impl Gate {
    pub(crate) fn new(limits: &Limits) -> Self {
        let throttle = Throttle::new(limits.attestations_per_sec, Instant::now());
        Self { intake: Intake::for_strangers(limits), throttle }
    }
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
    let (throttle, address) = (&state.gate.throttle, peer.address.ip());
    if !throttle.admit(address, Instant::now()) {
        let message = "too many attestation requests have come from this address";
        return Err(Failure::new(ErrorCode::Overloaded, message));
    }
    let result = serve(exchange, step, attestor, &**registry, request).await;
    if result.as_ref().is_err_and(|failure| failure.code().status() < 500) {
        throttle.charge(address, REFUSAL_WEIGHT - 1, Instant::now());
    }
    result
}

async fn serve(
    exchange: &mut Exchange<'_>,
    step: Step,
    attestor: &Attestor,
    store: &dyn NodeStore,
    request: &mut Incoming,
) -> Result<Response<Body>, Failure> {
    let Exchange { state, record, .. } = exchange;
    let intake = &state.gate.intake;
    let verdict = match step {
        Step::Challenge => {
            let (request, _room) = intake.json(request).await?;
            let challenge = attestor.challenge(&request, UnixTime::now());
            return Ok(body::json(&challenge.map_err(|rejection| refuse(record, rejection))?));
        }
        Step::Attest => {
            let (request, _room) = intake.json(request).await?;
            attestor.attest(&request, store, UnixTime::now()).await
        }
        Step::Renew => {
            let (request, _room) = intake.json(request).await?;
            attestor.renew(&request, store, UnixTime::now()).await
        }
    };
    let issued = verdict.map_err(|rejection| refuse(record, rejection))?;
    record.identity = Some(issued.identity);
    Ok(body::json(&issued.response))
}
