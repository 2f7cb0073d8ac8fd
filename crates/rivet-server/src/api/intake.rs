//! Reads requests' bodies, within limits on the size and time of each and the memory of all.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use rivet_compile::JsonFacts;
use rivet_protocol::{CompileRequest, ErrorCode};
use serde::Deserialize;

use super::shares::{Ceiling, Full, Share, Shares};
use super::{Caller, Failure};
use crate::config::Limits;

/// So much of each body is never refused for want of memory. Most hosts' facts are within it.
const FREE_BYTES: usize = 64 << 10;

pub(crate) struct Intake {
    request: Bounds,
    report: Bounds,
    proof: Bounds,
    memory: Shares,
    ceiling: Ceiling,
}

/// The limits on one kind of body.
struct Bounds {
    /// The key of `limits` that sets `bytes`.
    key: &'static str,
    bytes: usize,
    patience: Duration,
}

/// A request's claim on the shared memory, to be held for as long as what was read from it.
pub(crate) type Room = Share;

pub(super) fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Failure> {
    serde_json::from_slice(body)
        .map_err(|error| Failure::new(ErrorCode::BadRequest, format!("invalid request: {error}")))
}

/// A request for a catalog, whose facts are within `fact_depth`.
pub(super) fn compile_request(
    body: &[u8],
    limits: &Limits,
) -> Result<CompileRequest<JsonFacts>, Failure> {
    let most = limits.fact_depth.get();
    let too_deep = || {
        let message = format!("the facts nest deeper than `limits.fact_depth`, which is {most}");
        Failure::new(ErrorCode::BadRequest, message)
    };
    match parse::<CompileRequest<JsonFacts>>(body) {
        Ok(request) if request.facts.depth() > most => Err(too_deep()),
        // serde_json's own limit is just above the highest `fact_depth`.
        Err(failure) if failure.message.starts_with("invalid request: recursion limit") => {
            Err(too_deep())
        }
        other => other,
    }
}

impl Intake {
    pub(crate) fn new(limits: &Limits) -> Self {
        let bounds = |key, bytes, patience| Bounds { key, bytes, patience };
        let largest = limits.request_bytes.max(limits.report_bytes).get();
        // With less, a body of an allowed size would never fit, or one node could shut out all others.
        let total = limits.body_memory_bytes.max(largest.saturating_mul(2));
        let per_node = limits.body_memory_bytes_per_node.min(total - largest).max(largest);
        Self {
            request: bounds("request_bytes", limits.request_bytes.get(), limits.request()),
            report: bounds("report_bytes", limits.report_bytes.get(), limits.request()),
            proof: bounds("attestation_bytes", limits.attestation_bytes.get(), limits.handshake()),
            memory: Shares::default(),
            ceiling: Ceiling { per_node, total },
        }
    }

    /// The body of a request for a catalog, or for fresh URLs.
    pub(super) async fn read(
        &self,
        caller: &Caller,
        body: &mut Incoming,
    ) -> Result<(Vec<u8>, Room), Failure> {
        self.shared(&self.request, caller, body).await
    }

    pub(super) async fn report(
        &self,
        caller: &Caller,
        body: &mut Incoming,
    ) -> Result<(Vec<u8>, Room), Failure> {
        self.shared(&self.report, caller, body).await
    }

    /// A stranger's body. It takes none of the shared memory, which strangers could then hold
    /// against each other; a connection reads only one at a time.
    pub(super) async fn proof(&self, body: &mut Incoming) -> Result<Vec<u8>, Failure> {
        self.proof.read(body, |_| Ok(())).await
    }

    /// Reads the rest of a refused HTTP/2 request while its answer goes out, and keeps none of it.
    /// Dropping it would reset the stream, which curl 7.88 reports in place of the answer.
    pub(super) fn discard(&self, mut body: Incoming) {
        let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(tokio::time::timeout(self.request.patience, drain));
    }

    async fn shared(
        &self,
        bounds: &Bounds,
        caller: &Caller,
        body: &mut Incoming,
    ) -> Result<(Vec<u8>, Room), Failure> {
        let mut room = self.memory.open(caller.key);
        let fits = |size: usize| room.grow_to(size.saturating_sub(FREE_BYTES), self.ceiling);
        Ok((bounds.read(body, fits).await?, room))
    }
}

impl Bounds {
    /// `fits` is asked for the memory before each growth.
    async fn read(
        &self,
        body: &mut Incoming,
        mut fits: impl FnMut(usize) -> Result<(), Full>,
    ) -> Result<Vec<u8>, Failure> {
        let Self { key, bytes: most, patience } = *self;
        let mut reserve = |size| {
            if size > most {
                let message = format!("the request is over `limits.{key}`, which is {most}");
                return Err(Failure::new(ErrorCode::TooLarge, message));
            }
            fits(size).map_err(|full| {
                let message = match full {
                    Full::Node => {
                        "this node's large requests fill `limits.body_memory_bytes_per_node`"
                    }
                    Full::Total => "the large requests in progress fill `limits.body_memory_bytes`",
                };
                Failure::new(ErrorCode::Overloaded, message)
            })
        };
        let whole = async {
            let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
            reserve(announced)?;
            let mut bytes = Vec::with_capacity(announced);
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|error| {
                    Failure::new(ErrorCode::BadRequest, "the request was cut short").because(error)
                })?;
                if let Some(data) = frame.data_ref() {
                    reserve(bytes.len() + data.len())?;
                    bytes.extend_from_slice(data);
                }
            }
            Ok(bytes)
        };
        tokio::time::timeout(patience, whole).await.map_err(|_| {
            let message = format!("the request took over the limit of {patience:?} to arrive");
            Failure::new(ErrorCode::Timeout, message)
        })?
    }
}
