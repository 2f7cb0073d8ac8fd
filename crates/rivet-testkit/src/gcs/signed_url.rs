//! Downloads by V4 signed URL, checked by Google's documented algorithm. It shares no code with
//! the SDK that signs.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use josekit::jws::JwsVerifier;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::{ACCOUNT, GcsServer, State, decode, header, json_api, query};
use crate::{Request, Response, respond};

const ALGORITHM: &str = "GOOG4-RSA-SHA256";
const LONGEST_LIFE: i64 = 7 * 24 * 3600;
/// All but RFC 3986's unreserved characters.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

type Refusal = (u16, &'static str);

pub(super) fn answer(state: &State, request: &Request) -> Response {
    download(state, request).unwrap_or_else(|(status, code)| {
        // Google repeats the request in its refusals, so a client must not log them whole.
        let target = request.uri().to_string().replace('&', "&amp;");
        respond(status, format!("<Error><Code>{code}</Code><Details>{target}</Details></Error>"))
    })
}

fn download(state: &State, request: &Request) -> Result<Response, Refusal> {
    verify(state, request)?;
    let path = decode(request.uri().path());
    let name = path.strip_prefix(&format!("/{}/", GcsServer::BUCKET));
    let object = state.objects.get(name.ok_or((404, "NoSuchBucket"))?);
    object.map(json_api::media).ok_or((404, "NoSuchKey"))
}

fn verify(state: &State, request: &Request) -> Result<(), Refusal> {
    const MALFORMED: Refusal = (400, "MalformedSecurityHeader");
    let mut query = query(request);
    let signature = query.remove("X-Goog-Signature").ok_or((403, "AccessDenied"))?;
    let parameter = |name| query.get(name).map(String::as_str).ok_or(MALFORMED);
    let date = parameter("X-Goog-Date")?;
    let signed_at = DateTime::strptime("%Y%m%dT%H%M%SZ", date);
    let signed_at =
        signed_at.and_then(|time| TimeZone::UTC.to_timestamp(time)).or(Err(MALFORMED))?;
    let lifetime: i64 = parameter("X-Goog-Expires")?.parse().or(Err(MALFORMED))?;
    let scope = format!("{}/auto/storage/goog4_request", &date[..8]);
    if parameter("X-Goog-Algorithm")? != ALGORITHM
        || parameter("X-Goog-Credential")? != format!("{ACCOUNT}/{scope}")
        || parameter("X-Goog-SignedHeaders")? != "host"
        || !(1..=LONGEST_LIFE).contains(&lifetime)
        || request.headers().contains_key("authorization")
    {
        return Err(MALFORMED);
    }

    let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
    let path: Vec<_> = decode(request.uri().path()).split('/').map(encode).collect();
    let pairs: Vec<_> = query.iter().map(|(k, v)| format!("{}={}", encode(k), encode(v))).collect();
    let host = header(request, "host").split(':').next().unwrap_or_default();
    let canonical_request = format!(
        "{}\n{}\n{}\nhost:{host}\n\nhost\nUNSIGNED-PAYLOAD",
        request.method(),
        path.join("/"),
        pairs.join("&"),
    );
    let hash = hex::encode(Sha256::digest(canonical_request));
    let string_to_sign = format!("{ALGORITHM}\n{date}\n{scope}\n{hash}");
    let signature = hex::decode(signature).or(Err(MALFORMED))?;
    let verified = state.account.verify(string_to_sign.as_bytes(), &signature);
    verified.or(Err((403, "SignatureDoesNotMatch")))?;

    if state.now().duration_since(signed_at).as_secs_f64() > lifetime as f64 {
        return Err((400, "ExpiredToken"));
    }
    Ok(())
}
