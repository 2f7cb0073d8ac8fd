//! Warnings of certificates and revocation lists that are about to stop working.

use std::time::{Duration, SystemTime};

/// Long enough to get a certificate issued. Let's Encrypt's clients renew with 30 days left, so
/// one that is on schedule never draws a warning.
const NOTICE: Duration = Duration::from_secs(21 * 24 * 3600);

/// What to tell the operator about `what`, if anything.
pub(crate) fn warning(what: &str, expires: SystemTime, now: SystemTime) -> Option<String> {
    let at = humantime::format_rfc3339_seconds(expires);
    match expires.duration_since(now) {
        Ok(left) if left > NOTICE => None,
        Ok(_) => Some(format!("{what} expires at {at}")),
        Err(_) => Some(format!("{what} expired at {at}")),
    }
}
