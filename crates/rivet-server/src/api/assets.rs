//! `GET /v1/assets/DIGEST` and `POST /v1/assets/refresh`.

use std::io;
use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt};
use http::Response;
use http::request::Parts;
use hyper::body::Incoming;
use rivet_catalog::Digest;
use rivet_protocol::{
    ASSETS_PATH, ErrorCode, RefreshRequest, RefreshResponse, TICKET_HEADER, Ticket,
};

use super::body::{self, Body};
use super::{Caller, Exchange, Failure, intake};
use crate::tickets::Grant;

pub(super) async fn download(
    exchange: &mut Exchange<'_>,
    caller: &Caller,
    request: &Parts,
) -> Result<Response<Body>, Failure> {
    let ticket = request.headers.get(TICKET_HEADER).and_then(|value| value.to_str().ok());
    let ticket = ticket.map(Ticket::new).ok_or_else(|| {
        Failure::new(
            ErrorCode::Forbidden,
            "a download needs the catalog's ticket in `Rivet-Ticket`",
        )
    })?;
    let grant = redeem(exchange, caller, &ticket)?;
    let digest: Digest = request.uri.path()[ASSETS_PATH.len()..].parse().map_err(|_| {
        Failure::new(ErrorCode::BadRequest, "an asset is named `sha256:` and 64 hexadecimal digits")
    })?;
    exchange.record.digest = Some(digest);

    let state = &exchange.state;
    let bytes = state.delivery.open(&state.library, &grant.assets, digest).await?;
    let length = bytes.size().expect("a release knows the size of its assets");
    let request_id = exchange.record.id.clone();
    // The answer has begun, so all that the host can see of a failure is that it is cut short.
    let bytes = bytes.map_err(move |error| {
        tracing::error!(request_id, cause = error.to_string(), "a download failed part way");
        io::Error::other(error)
    });
    Ok(body::download(length, bytes.boxed()))
}

pub(super) async fn refresh(
    exchange: &mut Exchange<'_>,
    caller: &Caller,
    request: &mut Incoming,
) -> Result<Response<Body>, Failure> {
    let (request, _room) = exchange.state.intake.read(caller, request).await?;
    let RefreshRequest { ticket } = intake::parse(&request)?;
    let grant = redeem(exchange, caller, &ticket)?;
    let (tickets, state) = (&exchange.service.tickets, &exchange.state);
    tickets.spend(&grant, Instant::now())?;
    let assets = state.delivery.locate(&state.library, &grant.assets).await;
    let assets = assets.inspect_err(|_| tickets.refund(&grant, Instant::now()))?;
    Ok(body::json(&RefreshResponse { assets }))
}

/// A ticket is no credential: its holder must still be admitted by today's rules.
fn redeem(exchange: &mut Exchange<'_>, caller: &Caller, ticket: &Ticket) -> Result<Grant, Failure> {
    let grant = exchange.service.tickets.open(ticket, caller.key, Instant::now())?;
    exchange.record.release = Some(grant.assets.release());
    caller.authorize(
        exchange,
        &grant.holder.environment,
        grant.holder.target_identity.as_deref(),
    )?;
    Ok(grant)
}
