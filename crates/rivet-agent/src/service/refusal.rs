//! An answer that is not a success.

use std::fmt;
use std::time::Duration;

use rivet_diagnostic::harmless;
use rivet_http::{Response, StatusCode, header};
use rivet_protocol::{ErrorBody, ErrorCode, REQUEST_ID_HEADER};

use crate::error::Recovery;

const MAX_BODY_BYTES: usize = 64 << 10;

/// What the service, or a proxy before it, said in place of an answer.
#[derive(Debug)]
pub struct Refusal {
    /// The HTTP status.
    pub status: StatusCode,
    /// The service's code; [`ErrorCode::Other`] if the body is not Rivet's.
    pub code: ErrorCode,
    url: String,
    message: Option<String>,
    request_id: Option<String>,
    retry_after: Option<Duration>,
}

impl Refusal {
    pub(super) async fn read(url: &str, response: Response) -> Self {
        let status = response.status();
        let seconds =
            response.header(header::RETRY_AFTER).and_then(|text| text.trim().parse().ok());
        let header_id = response.header(REQUEST_ID_HEADER).map(str::to_owned);
        // A body in another form is never shown: a proxy's page may echo the request's headers.
        let body = response.bytes(MAX_BODY_BYTES).await.unwrap_or_default();
        let detail = serde_json::from_slice::<ErrorBody>(&body).ok().map(|body| body.error);
        let (code, message, request_id) = match detail {
            Some(detail) => (detail.code, Some(detail.message), detail.request_id.or(header_id)),
            None => (ErrorCode::Other, None, header_id),
        };
        let retry_after = seconds.map(Duration::from_secs);
        Self { status, code, url: url.to_owned(), message, request_id, retry_after }
    }

    pub(crate) fn recovery(&self) -> Recovery {
        match self.status.as_u16() {
            429 | 503 => Recovery::Busy(self.retry_after),
            408 | 502 | 504 => Recovery::Down,
            _ => Recovery::None,
        }
    }

    pub(crate) fn hint(&self) -> Option<&'static str> {
        Some(match self.code {
            ErrorCode::Unauthenticated => {
                "check this host's credential; the service's log has the reason under that request id"
            }
            ErrorCode::Forbidden => {
                "an `allow` rule on the service must admit this host to this environment"
            }
            ErrorCode::NodeRefused => {
                "on the service, `rivet-server token create` makes a new token, `node forget` lets \
                 a rebuilt host in, and `node restore` undoes a revocation"
            }
            ErrorCode::UnknownEnvironment => "publish a release with `rivet release publish`",
            ErrorCode::TooLarge => "make the custom facts smaller, or raise the service's `limits`",
            ErrorCode::Overloaded => "try again later",
            _ if self.message.is_none() => "check that `url` leads to rivet-server",
            _ => {
                return self
                    .request_id
                    .as_ref()
                    .map(|_| "the service's log has more under that request id");
            }
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} answered {}", self.url, self.status)?;
        if let Some(message) = &self.message {
            write!(f, ": {}", harmless(message))?;
        }
        if let Some(id) = &self.request_id {
            write!(f, " (request {})", harmless(id))?;
        }
        Ok(())
    }
}
