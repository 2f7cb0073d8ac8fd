//! The lines that cross to and from a plugin.

use rivet_catalog::Data;
use rivet_catalog::plugin::{Answer, Definition, Objection, Request};
use serde::{Deserialize, Deserializer};

/// The most of an objection that is kept.
const MAX_MESSAGE_BYTES: usize = 2000;

/// A request without its `id`, so that equal requests are equal bytes.
pub(crate) fn encode(request: &Request<'_>) -> Vec<u8> {
    serde_json::to_vec(request).expect("maps have string keys")
}

/// The line that carries what [`encode`] gave.
pub(crate) fn frame(id: u64, request: &[u8]) -> Vec<u8> {
    [format!(r#"{{"id":{id},"#).as_bytes(), &request[1..], b"\n"].concat()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Response {
    id: u64,
    #[serde(default, deserialize_with = "even_null")]
    result: Option<Data>,
    error: Option<String>,
    attribute: Option<String>,
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Data>, D::Error> {
    Data::deserialize(deserializer).map(Some)
}

/// The `id` and the answer in a line. The error may quote the line.
pub(crate) fn decode(line: &[u8]) -> Result<(u64, Answer), String> {
    let Response { id, result, error, attribute } =
        serde_json::from_slice(line).map_err(|error| error.to_string())?;
    // Serde also reads a struct from a list of its members.
    if !line.trim_ascii_start().starts_with(b"{") {
        return Err("an answer is a JSON object".into());
    }
    match (result, error) {
        (Some(result), None) => Ok((id, Ok(result))),
        (None | Some(Data::Null), Some(mut message)) => {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
            Ok((id, Err(Objection { message, attribute })))
        }
        _ => Err("an answer has either `result` or `error`".into()),
    }
}

/// The definition in a line that answers `describe` with a result.
pub(crate) fn definition(line: &[u8]) -> Result<Definition, String> {
    #[derive(Deserialize)]
    struct Described<T> {
        result: T,
    }
    #[derive(Deserialize)]
    struct Versioned {
        protocol: u32,
    }

    // Another protocol may have other members, and then its number is the cause to name.
    if let Ok(Described { result: Versioned { protocol } }) = serde_json::from_slice(line) {
        Definition::check_protocol(protocol)?;
    }
    let Described::<Definition> { result } = serde_json::from_slice(line).map_err(|error| {
        let end = error.column().min(line.len());
        let before = String::from_utf8_lossy(&line[end.saturating_sub(60)..end]);
        format!("{error}, which is the end of `{before}`")
    })?;
    result.check().map(|()| result)
}
