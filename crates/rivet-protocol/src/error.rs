//! The body of every answer that is not a success.

use serde::{Deserialize, Serialize};

/// `{"error": {"code", "message", "request_id"}}`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ErrorBody {
    /// What went wrong.
    pub error: ErrorDetail,
}

/// What the caller may know of a failure. The service's log has the rest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ErrorDetail {
    /// For programs.
    pub code: ErrorCode,
    /// For people.
    pub message: String,
    /// The id under which the service logged the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
}

/// The kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    /// The request is malformed, or carries two credentials.
    BadRequest,
    /// There is no credential, or it was refused.
    Unauthenticated,
    /// No rule admits this identity, or the ticket is not for this node or this asset.
    Forbidden,
    /// The credential is good, but its node is revoked or bound to another, or its join token is
    /// spent.
    NodeRefused,
    /// The ticket's one refresh has been used.
    TicketSpent,
    /// No such endpoint.
    NotFound,
    /// No release has been published to the environment.
    UnknownEnvironment,
    /// The ticket has expired or is from another process. The host starts its run over, once.
    UnknownTicket,
    /// The endpoint takes another method.
    MethodNotAllowed,
    /// The request's body did not arrive in time.
    Timeout,
    /// The request is over the size limit.
    TooLarge,
    /// The release does not compile for this host.
    CompileError,
    /// A fault in the service.
    Internal,
    /// The compile queue is full. Retry after `Retry-After`.
    Overloaded,
    /// Something that the service depends on is away. Retry after `Retry-After`.
    Unavailable,
    /// A code from a newer service. The HTTP status still tells its class.
    #[serde(other)]
    Other,
}

impl ErrorCode {
    /// The HTTP status that goes with the code.
    pub fn status(self) -> u16 {
        match self {
            Self::BadRequest => 400,
            Self::Unauthenticated => 401,
            Self::Forbidden | Self::NodeRefused | Self::TicketSpent => 403,
            Self::NotFound | Self::UnknownEnvironment | Self::UnknownTicket => 404,
            Self::MethodNotAllowed => 405,
            Self::Timeout => 408,
            Self::TooLarge => 413,
            Self::CompileError => 422,
            Self::Internal | Self::Other => 500,
            Self::Overloaded | Self::Unavailable => 503,
        }
    }
}
