//! A request that is refused: what the caller is told, and what only the log is.

use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode};
use rivet_protocol::{ErrorBody, ErrorCode, ErrorDetail};

use super::body::{self, Body};

/// Messages may quote a request, which may be megabytes long.
const LONGEST_MESSAGE: usize = 4096;

#[derive(Debug)]
pub(crate) struct Failure {
    code: ErrorCode,
    pub(super) message: String,
    pub(super) cause: Option<String>,
}

impl Failure {
    /// `message` goes to the caller.
    pub(crate) fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: shortened(message.into()), cause: None }
    }

    /// `cause` goes to the log alone.
    pub(crate) fn because(self, cause: impl ToString) -> Self {
        Self { cause: Some(shortened(cause.to_string())), ..self }
    }

    pub(crate) fn code(&self) -> ErrorCode {
        self.code
    }

    pub(super) fn into_response(self, request_id: &str) -> Response<Body> {
        let Self { code, message, .. } = self;
        let error = ErrorDetail { code, message, request_id: Some(request_id.to_owned()) };
        let mut response = body::json(&ErrorBody { error });
        let status = StatusCode::from_u16(code.status()).expect("every code has a valid status");
        *response.status_mut() = status;
        let headers = response.headers_mut();
        match code {
            ErrorCode::Overloaded => headers.insert(RETRY_AFTER, HeaderValue::from(1)),
            ErrorCode::Unavailable => headers.insert(RETRY_AFTER, HeaderValue::from(5)),
            ErrorCode::Unauthenticated => {
                headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            _ => None,
        };
        response
    }
}

fn shortened(mut text: String) -> String {
    if text.len() > LONGEST_MESSAGE {
        text.truncate(text.floor_char_boundary(LONGEST_MESSAGE));
        text.push_str("...");
    }
    text
}
