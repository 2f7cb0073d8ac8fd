//! A load generator for services behind mutual TLS.

use std::ops::AddAssign;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rivet_http::{Bytes, Client};
use rivet_testkit::TestCertificate;

use super::measure::Process;

/// Requests in flight at once: one for each of puppetserver's JRuby instances.
const CONCURRENCY: usize = 2;

/// Far above any answer, and above the slowest of a cold puppetserver.
const MAX_ANSWER_BYTES: usize = 256 << 20;
const PATIENCE: Duration = Duration::from_secs(600);

/// A URL that takes POSTs, and what a client needs to be let in. Certificates and the key are PEM.
pub(crate) struct Endpoint {
    pub(crate) url: String,
    pub(crate) content_type: &'static str,
    pub(crate) ca: String,
    pub(crate) certificate: String,
    pub(crate) key: String,
}

/// One request of a load.
pub(crate) struct Exchange {
    pub(crate) body: Bytes,
    /// Text without which the answer is wrong.
    pub(crate) expected: String,
    /// The client's certificate, if not the endpoint's own.
    pub(crate) certificate: Option<TestCertificate>,
}

/// What loads cost the service.
#[derive(Clone, Copy, Default)]
pub(crate) struct Served {
    pub(crate) answers: u32,
    total_cpu: Duration,
}

impl Served {
    /// The service's own CPU time, for each answer.
    pub(crate) fn cpu(self) -> Duration {
        self.total_cpu / self.answers
    }
}

impl AddAssign for Served {
    fn add_assign(&mut self, other: Self) {
        self.answers += other.answers;
        self.total_cpu += other.total_cpu;
    }
}

impl Endpoint {
    /// Sends one request as a host would: on a new connection, with a full handshake.
    pub(crate) fn post(&self, body: impl Into<Bytes>) -> Result<String> {
        self.post_as(None, body.into())
    }

    fn post_as(&self, certificate: Option<&TestCertificate>, body: Bytes) -> Result<String> {
        let own = (&*self.certificate, &*self.key);
        let (chain, key) = certificate.map_or(own, |it| (it.chain_pem(), it.key_pem()));
        let client = Client::builder()
            .ca_bundle(&self.ca)
            .identity(chain, key)
            .idle_timeout(PATIENCE)
            .build()?;
        let request = client
            .post(&self.url)
            .header("content-type", self.content_type)
            .header("accept", "application/json")
            .body(body);
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let response = request.send().await?;
            let status = response.status();
            let answer = String::from_utf8(response.bytes(MAX_ANSWER_BYTES).await?.into())?;
            ensure!(status.is_success(), "{} answered {status}: {answer:.500}", self.url);
            Ok(answer)
        })
    }

    /// Keeps `service` busy for `duration`, and checks every answer. `exchange` is given each
    /// request's number.
    pub(crate) fn load(
        &self,
        service: Process,
        duration: Duration,
        exchange: impl Fn(u32) -> Exchange + Sync,
    ) -> Result<Served> {
        let (start, before, sent) = (Instant::now(), service.cpu()?, AtomicU32::new(0));
        let client = || loop {
            let Exchange { body, expected, certificate } =
                exchange(sent.fetch_add(1, Ordering::Relaxed));
            let answer = self.post_as(certificate.as_ref(), body)?;
            ensure!(answer.contains(&expected), "an answer lacks {expected:?}: {answer:.500}");
            if start.elapsed() >= duration {
                return Ok(());
            }
        };
        std::thread::scope(|scope| {
            let clients = [(); CONCURRENCY].map(|()| scope.spawn(client));
            clients.into_iter().try_for_each(|client| client.join().expect("a client panicked"))
        })?;
        Ok(Served { answers: sent.into_inner(), total_cpu: service.cpu()? - before })
    }
}
