//! The host's side of the protocol.

mod refusal;

use std::io::{Seek, Write};
use std::sync::OnceLock;
use std::time::Duration;

use rivet_catalog::{Digest, Hasher};
use rivet_http::{Bytes, Client, ClientBuilder, Request, Response};
use rivet_protocol::{
    AssetLocations, COMPILE_PATH, CompileRequest, REFRESH_PATH, REPORTS_HEADER, REPORTS_PATH,
    RefreshRequest, RefreshResponse, Report, ReportRequest, ReportResponse, TICKET_HEADER, Ticket,
    asset_path,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

pub use self::refusal::Refusal;
use crate::config::ServerConfig;
use crate::credential::{AuthenticationConfig, Credential};
use crate::facts::Facts;
use crate::retry::Retry;
use crate::{Error, Session};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest silence inside an answer. One such stall leaves no time for a second attempt.
const IDLE_TIMEOUT: Duration = Duration::from_secs(17);
/// Bounds an answer that trickles, so that it cannot hold the lock for ever.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);
/// Several hundred times a catalog of 1,000 resources.
const MAX_ANSWER_BYTES: usize = 256 << 20;
const MAX_SMALL_ANSWER_BYTES: usize = 256 << 10;

/// The compile service, as one authenticated host sees it during one run.
pub(crate) struct Service {
    url: String,
    client: Client,
    credential: Credential,
    takes_reports: OnceLock<bool>,
}

impl Service {
    /// Gets the host's credential. The service is contacted only to attest.
    pub(crate) async fn new(
        server: &ServerConfig,
        authentication: &AuthenticationConfig,
        session: &Session<'_>,
        retry: Retry<'_>,
    ) -> Result<Self, Error> {
        let obtained = authentication.obtain(Self::client(server)?, server, session, retry);
        let (client, credential) = obtained.await?;
        Self::with(server, client, credential)
    }

    /// The service as a host sees it that has no certificate yet.
    pub(crate) fn anonymous(server: &ServerConfig) -> Result<Self, Error> {
        Self::with(server, Self::client(server)?, Credential::None)
    }

    fn client(server: &ServerConfig) -> Result<ClientBuilder, Error> {
        // With HTTP/2 the downloads share the compile's connection, and so reach the replica
        // that knows their ticket.
        let mut client = Client::builder()
            .http2()
            .proxy_from_environment()
            .connect_timeout(CONNECT_TIMEOUT)
            .idle_timeout(IDLE_TIMEOUT);
        if let Some(ca_file) = &server.ca_file {
            ca_file.read_certificates()?;
            client = client.ca_bundle(ca_file.read_protected()?);
        }
        Ok(client)
    }

    fn with(
        server: &ServerConfig,
        client: ClientBuilder,
        credential: Credential,
    ) -> Result<Self, Error> {
        let client = client.build().map_err(Error::Tls)?;
        Ok(Self {
            url: server.url().to_owned(),
            client,
            credential,
            takes_reports: OnceLock::new(),
        })
    }

    /// The body of the answer to a compile request.
    pub(crate) async fn compile(
        &self,
        request: &CompileRequest<&Facts>,
        retry: Retry<'_>,
    ) -> Result<Bytes, Error> {
        self.post(COMPILE_PATH, request, retry).await
    }

    /// Spends the ticket's one refresh.
    pub(crate) async fn refresh(
        &self,
        ticket: &Ticket,
        retry: Retry<'_>,
    ) -> Result<AssetLocations, Error> {
        let body =
            self.post(REFRESH_PATH, &RefreshRequest { ticket: ticket.clone() }, retry).await?;
        let answer: RefreshResponse =
            serde_json::from_slice(&body).map_err(|e| self.garbled(&e))?;
        Ok(answer.assets)
    }

    /// Whether the service keeps reports, if one of its answers has told.
    pub(crate) fn takes_reports(&self) -> Option<bool> {
        self.takes_reports.get().copied()
    }

    /// Returns once the service has the report on disk.
    pub(crate) async fn report(
        &self,
        request: &ReportRequest<&Report>,
        retry: Retry<'_>,
    ) -> Result<(), Error> {
        let body = self.post(REPORTS_PATH, request, retry).await?;
        serde_json::from_slice::<ReportResponse>(&body).map(drop).map_err(|e| self.garbled(&e))
    }

    /// Streams an asset into `staged`, and checks its size and digest.
    pub(crate) async fn download(
        &self,
        ticket: &Ticket,
        digest: Digest,
        size: Option<u64>,
        staged: &NamedTempFile,
        retry: Retry<'_>,
    ) -> Result<(), Error> {
        let url = format!("{}{}", self.url, asset_path(&digest));
        let attempt = async move |left| {
            let request = self.client.get(&url).header(TICKET_HEADER, ticket.expose());
            let mut response = self.send(request, left).await?;
            let (mut file, path) = (staged.as_file(), staged.path());
            file.set_len(0).and_then(|()| file.rewind()).map_err(Error::io("write", path))?;
            let (mut hasher, mut room) = (Hasher::new(), size.unwrap_or(u64::MAX));
            while let Some(chunk) = response.chunk().await.map_err(Error::Transport)? {
                room = room.checked_sub(chunk.len() as u64).ok_or(Error::WrongDigest(digest))?;
                hasher.update(&chunk);
                file.write_all(&chunk).map_err(Error::io("write", path))?;
            }
            if hasher.finish() == digest { Ok(()) } else { Err(Error::WrongDigest(digest)) }
        };
        retry.run(attempt).await
    }

    /// One attempt at a request whose answer is small, and must end in `left`.
    pub(crate) async fn exchange<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
        left: Duration,
    ) -> Result<T, Error> {
        let body = serde_json::to_vec(body).expect("requests have only string keys");
        let request = self.client.post(&format!("{}{path}", self.url)).json(body).timeout(left);
        let answer = self.send(request, left).await?.bytes(MAX_SMALL_ANSWER_BYTES).await;
        serde_json::from_slice(&answer.map_err(Error::Transport)?).map_err(|e| self.garbled(&e))
    }

    /// An answer that breaks the protocol.
    pub(crate) fn bad_answer(&self, reason: impl ToString) -> Error {
        Error::BadAnswer { from: self.url.clone(), reason: reason.to_string() }
    }

    /// An answer that does not parse. The parser's own words may quote a ticket or a URL.
    pub(crate) fn garbled(&self, error: &serde_json::Error) -> Error {
        let fault = if error.is_eof() { "is cut short" } else { "is not in Rivet's protocol" };
        self.bad_answer(format_args!(
            "it {fault} (line {}, column {})",
            error.line(),
            error.column()
        ))
    }

    async fn post(
        &self,
        path: &str,
        body: &impl Serialize,
        retry: Retry<'_>,
    ) -> Result<Bytes, Error> {
        let url = format!("{}{path}", self.url);
        let body = Bytes::from(serde_json::to_vec(body).expect("requests have only string keys"));
        let attempt = async |left| {
            let request = self.client.post(&url).json(body.clone()).timeout(ANSWER_TIMEOUT);
            let response = self.send(request, left).await?;
            response.bytes(MAX_ANSWER_BYTES).await.map_err(Error::Transport)
        };
        retry.run(attempt).await
    }

    /// Sends a request with the credential. A success must begin, and a refusal end, in `left`.
    async fn send(&self, mut request: Request, left: Duration) -> Result<Response, Error> {
        if let Some(token) = self.credential.token()? {
            request = request.bearer(token.expose());
        }
        let exchange = async {
            let response = request.send().await.map_err(Error::Transport)?;
            let takes_reports = response.header(REPORTS_HEADER).is_some();
            if takes_reports || response.status().is_success() {
                self.takes_reports.get_or_init(|| takes_reports);
            }
            if response.status().is_success() {
                return Ok(response);
            }
            Err(Error::Refused(Box::new(Refusal::read(&self.url, response).await)))
        };
        let silent = |_| Error::Silent { url: self.url.clone() };
        tokio::time::timeout(left, exchange).await.map_err(silent)?
    }
}
