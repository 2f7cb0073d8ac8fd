//! `POST /v1/reports`.

use http::Response;
use hyper::body::Incoming;
use jiff::{SignedDuration, Timestamp};
use rivet_protocol::{ErrorCode, REPORT_IDS, ReportRequest, ReportResponse};
use rivet_registry::Run;

use super::body::{self, Body};
use super::{Caller, Exchange, Failure, intake};

pub(super) async fn store(
    exchange: &mut Exchange<'_>,
    caller: &Caller,
    request: &mut Incoming,
) -> Result<Response<Body>, Failure> {
    let (bytes, _room) = exchange.state.intake.report(caller, request).await?;
    let registry = exchange.state.registry.clone().ok_or_else(|| {
        Failure::new(ErrorCode::NotFound, "this service has no `state` block, and keeps no reports")
    })?;
    let request: ReportRequest = intake::parse(&bytes)?;
    let ReportRequest { report, age_secs, target_identity } = request;
    if report.id >= REPORT_IDS {
        let message = format!("a report's `id` must be below {REPORT_IDS}");
        return Err(Failure::new(ErrorCode::BadRequest, message));
    }
    let permit = caller.authorize(exchange, &report.environment, target_identity.as_deref())?;
    // All nodes share the registry's queue.
    let limit = ("queue_per_node", exchange.state.limits.queue_per_node.get());
    let _place = exchange.service.reports.one(caller.key, "reports", limit)?;

    let now = Timestamp::now();
    let run = Run { finished_at: now - SignedDuration::from_secs(age_secs.into()), report };
    let (node, quota) = (permit.identity().node().as_str(), exchange.state.limits.report_quota());
    registry.store_report(node, &run, now, quota).await.map_err(|error| {
        Failure::new(ErrorCode::Unavailable, "the report cannot be stored now").because(error)
    })?;
    exchange.service.metrics.run(&run.report);
    Ok(body::json(&ReportResponse { stored: true }))
}
