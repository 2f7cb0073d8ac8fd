//! `POST /v1/reports`.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Mutex;

use http::Response;
use hyper::body::Incoming;
use jiff::{SignedDuration, Timestamp};
use rivet_catalog::Digest;
use rivet_protocol::{ErrorCode, MAX_REPORT_BYTES, REPORT_IDS, ReportRequest, ReportResponse};
use rivet_registry::Run;

use super::body::{self, Body};
use super::{Caller, Exchange, Failure, intake};
use crate::config::Limits;
use crate::lock;

pub(super) async fn store(
    exchange: &mut Exchange<'_>,
    caller: &Caller,
    request: &mut Incoming,
) -> Result<Response<Body>, Failure> {
    let (bytes, _room) = exchange.state.intake.read(request).await?;
    let registry = exchange.state.registry.clone().ok_or_else(|| {
        Failure::new(ErrorCode::NotFound, "this service has no `state` block, and keeps no reports")
    })?;
    if bytes.len() > MAX_REPORT_BYTES {
        let message = format!("a report may take {MAX_REPORT_BYTES} bytes at most");
        return Err(Failure::new(ErrorCode::TooLarge, message));
    }
    let request: ReportRequest = intake::parse(&bytes)?;
    let ReportRequest { report, age_secs, target_identity } = request;
    if report.id >= REPORT_IDS {
        let message = format!("a report's `id` must be below {REPORT_IDS}");
        return Err(Failure::new(ErrorCode::BadRequest, message));
    }
    let permit = caller.authorize(exchange, &report.environment, target_identity.as_deref())?;
    let _turn = exchange.service.report_turns.take(caller.key, &exchange.state.limits)?;

    let now = Timestamp::now();
    let run = Run { finished_at: now - SignedDuration::from_secs(age_secs.into()), report };
    let (node, quota) = (permit.identity().node().as_str(), exchange.state.limits.report_quota());
    registry.store_report(node, &run, now, quota).await.map_err(|error| {
        Failure::new(ErrorCode::Unavailable, "the report cannot be stored now").because(error)
    })?;
    exchange.service.metrics.run(&run.report);
    Ok(body::json(&ReportResponse { stored: true }))
}

/// How many reports each node has waiting for the registry, whose queue all nodes share.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<Digest, usize>>);

struct Turn<'a>(&'a Turns, Digest);

impl Turns {
    fn take(&self, node: Digest, limits: &Limits) -> Result<Turn<'_>, Failure> {
        let mut waiting = lock(&self.0);
        let count = waiting.entry(node).or_default();
        if *count >= limits.queue_per_node.get() {
            let message = "this node has too many reports in progress";
            return Err(Failure::new(ErrorCode::Overloaded, message));
        }
        *count += 1;
        Ok(Turn(self, node))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = lock(&self.0.0).entry(self.1) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_gets_only_its_share_of_turns() {
        let (turns, limits) = (Turns::default(), Limits::default());
        let take = |node: &str| turns.take(Digest::of(node), &limits).map_err(|it| it.code());
        let held: Vec<_> = (0..limits.queue_per_node.get()).map(|_| take("a").unwrap()).collect();
        assert_eq!(take("a").err(), Some(ErrorCode::Overloaded));
        assert!(take("b").is_ok());
        drop(held);
        assert!(lock(&turns.0).is_empty());
    }
}
