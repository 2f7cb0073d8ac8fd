//! `objects.get`, `list`, `delete` and `insert`, the last as a multipart or a resumable upload.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use josekit::jws::JwsVerifier;
use memchr::memmem;
use serde_json::{Value, json};

use super::{GcsServer, Object, State, decode, header, query};
use crate::{Request, Response, respond};

/// Google's pages hold up to 1,000 objects and may hold fewer. Small ones make every test page.
const PAGE: usize = 50;
/// Every chunk of a resumable upload but the last is a multiple of this.
const QUANTUM: usize = 256 << 10;

/// What an upload is to write.
pub(super) struct Write {
    name: String,
    if_generation_match: Option<u64>,
}

pub(super) fn answer(state: &mut State, request: &Request) -> Response {
    let query = query(request);
    if !is_authorized(state, request) {
        return error(401, "Invalid Credentials");
    }
    let path = request.uri().path();
    let segments: Vec<_> = path.trim_start_matches("/upload").split('/').skip(3).collect();
    let (bucket, name) = match segments[..] {
        ["b", bucket, "o"] => (bucket, None),
        ["b", bucket, "o", name] => (bucket, Some(decode(name))),
        _ => return error(400, "No such method."),
    };
    if bucket != GcsServer::BUCKET {
        return error(404, "The specified bucket does not exist.");
    }
    match (request.method().as_str(), name) {
        ("GET", None) => list(state, &query),
        ("POST", None) => insert(state, request, &query),
        ("PUT", None) => resume(state, request, &query["upload_id"]),
        (_, Some(name)) if !state.objects.contains_key(&name) => {
            error(404, &format!("No such object: {bucket}/{name}"))
        }
        ("GET", Some(name)) if query.get("alt").is_some_and(|alt| alt == "media") => {
            media(&state.objects[&name])
        }
        ("GET", Some(name)) => respond(200, resource(&name, &state.objects[&name]).to_string()),
        ("DELETE", Some(name)) => {
            state.objects.remove(&name);
            respond(204, "")
        }
        _ => error(405, "Method not allowed."),
    }
}

/// A service account's key signs its own access tokens, as JWTs.
pub(super) fn is_authorized(state: &State, request: &Request) -> bool {
    let token = header(request, "authorization").strip_prefix("Bearer ").unwrap_or_default();
    let (message, signature) = token.rsplit_once('.').unwrap_or_default();
    let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap_or_default();
    state.account.verify(message.as_bytes(), &signature).is_ok()
}

pub(super) fn media(object: &Object) -> Response {
    let response = http::Response::builder()
        .header("x-goog-generation", object.generation)
        .header("x-goog-stored-content-encoding", "identity")
        .header("x-goog-stored-content-length", object.bytes.len());
    response.body(object.bytes.clone()).expect("the headers are valid")
}

fn list(state: &State, query: &BTreeMap<String, String>) -> Response {
    let parameter = |name| query.get(name).map_or("", String::as_str);
    let delimiter = parameter("delimiter");
    let mut matches = state.objects.iter().filter(|(name, _)| {
        let rest = name.strip_prefix(parameter("prefix"));
        rest.is_some_and(|rest| delimiter.is_empty() || !rest.contains(delimiter))
            && name.as_str() > parameter("pageToken")
    });
    let items: Vec<_> =
        matches.by_ref().take(PAGE).map(|(n, object)| resource(n, object)).collect();
    let page = match items.last() {
        None => json!({}),
        Some(last) if matches.next().is_some() => {
            json!({ "items": items, "nextPageToken": last["name"] })
        }
        Some(_) => json!({ "items": items }),
    };
    respond(200, page.to_string())
}

fn insert(state: &mut State, request: &Request, query: &BTreeMap<String, String>) -> Response {
    let write = Write {
        name: query["name"].clone(),
        if_generation_match: query.get("ifGenerationMatch").and_then(|number| number.parse().ok()),
    };
    if query["uploadType"] == "multipart" {
        return match media_part(request) {
            Some(bytes) => commit(state, write, bytes),
            None => error(400, "Malformed multipart body."),
        };
    }
    state.generation += 1;
    let id = state.generation.to_string();
    let (endpoint, path) = (&state.endpoint, request.uri().path());
    let location = format!("{endpoint}{path}?uploadType=resumable&upload_id={id}");
    state.uploads.insert(id, (write, Vec::new()));
    http::Response::builder().header("location", location).body(Bytes::new()).expect("it is valid")
}

/// The second part of a `multipart/related` body. The first is the object's metadata.
fn media_part(request: &Request) -> Option<Bytes> {
    let (_, boundary) = header(request, "content-type").split_once("boundary=")?;
    let (body, delimiter) = (request.body(), format!("\r\n--{boundary}"));
    let mut ends = memmem::find_iter(body, delimiter.as_bytes());
    let part = body.slice(ends.next()? + delimiter.len()..ends.next()?);
    Some(part.slice(memmem::find(&part, b"\r\n\r\n")? + 4..))
}

fn resume(state: &mut State, request: &Request, id: &str) -> Response {
    let Some((write, mut bytes)) = state.uploads.remove(id) else {
        return error(404, "No such upload.");
    };
    let range = header(request, "content-range").trim_start_matches("bytes ");
    let (range, total) = range.split_once('/').unwrap_or_default();
    let start = range.split_once('-').map(|(start, _)| start);
    if start.is_some_and(|start| start.parse() != Ok(bytes.len())) {
        return error(400, "The chunk does not start where the upload stands.");
    }
    bytes.extend_from_slice(request.body());
    if total.parse() == Ok(bytes.len()) {
        return commit(state, write, bytes.into());
    }
    if !request.body().len().is_multiple_of(QUANTUM) {
        return error(400, "The chunk is not a multiple of 256 KiB.");
    }
    let mut response = http::Response::builder().status(308);
    if !bytes.is_empty() {
        response = response.header("range", format!("bytes=0-{}", bytes.len() - 1));
    }
    state.uploads.insert(id.to_owned(), (write, bytes));
    response.body(Bytes::new()).expect("the headers are valid")
}

fn commit(state: &mut State, write: Write, bytes: Bytes) -> Response {
    let current = state.objects.get(&write.name).map_or(0, |object| object.generation);
    if write.if_generation_match.is_some_and(|expected| expected != current) {
        return error(412, "At least one of the pre-conditions you specified did not hold.");
    }
    state.generation += 1;
    let object = Object { bytes, generation: state.generation, created: state.now() };
    let answer = resource(&write.name, &object);
    state.objects.insert(write.name, object);
    respond(200, answer.to_string())
}

fn resource(name: &str, object: &Object) -> Value {
    json!({
        "bucket": GcsServer::BUCKET,
        "name": name,
        "generation": object.generation.to_string(),
        "size": object.bytes.len().to_string(),
        "timeCreated": object.created.to_string(),
    })
}

pub(super) fn error(status: u16, message: &str) -> Response {
    respond(status, json!({ "error": { "code": status, "message": message } }).to_string())
}
