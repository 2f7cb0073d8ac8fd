//! Values to and from text.

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, GeneralPurposeConfig},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rivet_diagnostic::Source;

use super::{
    Fault, Flow, Function, Outcome,
    arguments::{Arguments, built, copied, wrong},
    function,
    readers::{self, Reader},
};
use crate::{
    budget::Budget,
    formats::{EncodeError, ini, json, toml, yaml},
    value::Value,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "base64decode(string)",
        "The text that the Base64 stands for, which must be UTF-8.",
        r#"base64decode("cml2ZXQ=")"#,
        base64decode,
    )
    .with(Flow::Decodes),
    function(
        "base64encode(string)",
        "The string's bytes in Base64.",
        r#"base64encode("rivet")"#,
        |budget, args| {
            let text = args.text(0)?;
            built(budget, text.len().div_ceil(3) * 4, || BASE64.encode(&*text))
        },
    )
    .with(Flow::Decodes),
    function(
        "csvdecode(string)",
        "A map of strings for each row, keyed by the first row.",
        r#"csvdecode("name,port\nweb,80")"#,
        |budget, args| decode(budget, args, &readers::CSV),
    )
    .with(Flow::Decodes),
    function(
        "iniencode(map)",
        "An INI file or systemd unit: plain values first, then a section for each map. A list repeats its key, and \
         null leaves it out. Text that would break out of its line is an error.",
        r#"iniencode({ Unit = { After = ["a", "b"] } })"#,
        |budget, args| encode(budget, args, ini::encode),
    ),
    function(
        "jsondecode(string)",
        "The value that the JSON stands for.",
        r#"jsondecode("{\"a\": [1]}")"#,
        |budget, args| decode(budget, args, &readers::JSON),
    )
    .with(Flow::Decodes),
    function(
        "jsonencode(value)",
        "The value as JSON on one line, its keys sorted.",
        "jsonencode({ b = [1], a = null })",
        |budget, args| encode(budget, args, json::encode),
    ),
    function(
        "tomldecode(string)",
        "The map that the TOML stands for. Dates and times are strings.",
        r#"tomldecode("[server]\nport = 80")"#,
        |budget, args| decode(budget, args, &readers::TOML),
    )
    .with(Flow::Decodes),
    function(
        "tomlencode(map)",
        "The map as TOML. A key whose value is null is left out.",
        "tomlencode({ server = { port = 80 } })",
        |budget, args| encode(budget, args, toml::encode),
    ),
    function(
        "urldecode(string)",
        "The text that part of a URL's query stands for.",
        r#"urldecode("a+b%26c")"#,
        urldecode,
    )
    .with(Flow::Decodes),
    function(
        "urlencode(string)",
        "The string as part of a URL's query.",
        r#"urlencode("a b&c")"#,
        |budget, args| {
            const RESERVED: &AsciiSet =
                &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');
            let text = args.text(0)?;
            built(budget, text.len() * 3, || {
                utf8_percent_encode(&text, RESERVED).to_string().replace(' ', "+")
            })
        },
    ),
    function(
        "yamldecode(string)",
        "The value that one YAML 1.2 document stands for.",
        r#"yamldecode("ports: [80, 443]")"#,
        |budget, args| decode(budget, args, &readers::YAML),
    )
    .with(Flow::Decodes),
    function(
        "yamlencode(value)",
        "The value as YAML, every string quoted so that any reader takes it the same way.",
        "yamlencode({ ports = [80] })",
        |budget, args| encode(budget, args, yaml::encode),
    ),
];

/// Go ignores the unused bits of the last character.
pub(super) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

impl EncodeError {
    /// As a fault of the argument at `index`.
    pub(super) fn of(self, index: usize) -> Fault {
        match self {
            Self::Unfit(why) => wrong(index, why),
            Self::Limit(limit) => limit.into(),
        }
    }
}

fn encode(
    budget: &mut Budget,
    args: &[Value],
    encoder: fn(&mut Budget, &Value) -> Result<String, EncodeError>,
) -> Outcome {
    Ok(encoder(budget, &args[0]).map_err(|error| error.of(0))?.into())
}

fn decode(budget: &mut Budget, args: &[Value], reader: &Reader) -> Outcome {
    let (text, format) = (args.text(0)?, reader.format);
    reader.charge(budget, &text)?;
    let value = Source::from_text_file(format, text.as_bytes())
        .and_then(|source| (reader.decode)(&source))
        .map_err(|error| {
            let start = error.span().map(|span| span.start());
            let place = start
                .map(|at| format!(" at line {}, column {}", at.line, at.column))
                .unwrap_or_default();
            wrong(0, format!("is not valid {format}{place}: {}", error.message))
        });
    // Aliases can make a little text costly, whether or not it then turns out to be valid.
    if format == "YAML" && text.contains('*') {
        budget.scan(value.as_ref().map_or(yaml::MOST_ALIASED_BYTES, Value::weight))?;
        budget.bytes(value.as_ref().map_or(0, Value::weight))?;
    }
    value
}

fn base64decode(budget: &mut Budget, args: &[Value]) -> Outcome {
    let text = args.text(0)?;
    budget.bytes(text.len() as u64)?;
    budget.scratch(2 * text.len() as u64)?;
    let bytes = BASE64
        .decode(text.replace(['\r', '\n'], ""))
        .map_err(|_| wrong(0, "is not padded Base64"))?;
    let text = String::from_utf8(bytes).map_err(|_| {
        wrong(0, "does not decode to UTF-8 text; deliver binary files with `asset()`")
    })?;
    Ok(text.into())
}

fn urldecode(budget: &mut Budget, args: &[Value]) -> Outcome {
    let text = args.text(0)?;
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err(wrong(0, "has a `%` without two hexadecimal digits after it"));
    }
    budget.bytes(text.len() as u64)?;
    budget.scratch(2 * text.len() as u64)?;
    let spaced = text.replace('+', " ");
    copied(
        budget,
        &percent_decode_str(&spaced)
            .decode_utf8()
            .map_err(|_| wrong(0, "does not decode to UTF-8 text"))?,
    )
}
