//! Requests to a platform's metadata service.

use std::fmt::Display;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rivet_http::{Client, Request};
use rivet_protocol::Token;

use crate::Error;

/// A real token or document is a few KiB.
const MAX_ANSWER_BYTES: usize = 32 << 10;
/// The service is on the same machine, or near it.
const TIMEOUT: Duration = Duration::from_secs(5);

/// A client that uses no proxy, as Google and Microsoft require, and follows no redirect.
pub(crate) fn client() -> Result<Client, Error> {
    Client::builder().allow_http().build().map_err(Error::Tls)
}

/// The body of a successful answer, without the white space around it.
pub(crate) async fn text(request: Request, left: Duration) -> Result<String, rivet_http::Error> {
    let response = request.timeout(left.min(TIMEOUT)).send().await?;
    let body = response.success()?.bytes(MAX_ANSWER_BYTES).await?;
    Ok(String::from_utf8_lossy(&body).trim().to_owned())
}

/// A value for a query.
pub(crate) fn encode(value: &str) -> impl Display {
    utf8_percent_encode(value, NON_ALPHANUMERIC)
}

/// The JWT that is an answer's whole text. No error shows the text.
pub(crate) fn token(text: &str, from: &str) -> Result<Token, Error> {
    let base64url = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if text.split('.').count() != 3 || !text.bytes().all(base64url) {
        let reason = "it is not an identity token".to_owned();
        return Err(Error::BadAnswer { from: from.to_owned(), reason });
    }
    Ok(Token::new(text))
}

/// The JWT in this member of a JSON answer.
pub(crate) fn token_in(json: &str, member: &str, from: &str) -> Result<Token, Error> {
    let answer: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
    token(answer[member].as_str().unwrap_or_default(), from)
}
