//! Hashes of strings, and what is derived from them.

use base64::Engine;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use uuid::Uuid;

use super::{
    Flow, Function, Outcome,
    arguments::{Arguments, copied, wrong},
    encoding::BASE64,
    function,
};
use crate::{budget::Budget, value::Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "base64sha256(string)",
        "The SHA-256, in Base64.",
        r#"base64sha256("rivet")"#,
        in_base64::<Sha256>,
    )
    .with(Flow::Decodes),
    function(
        "base64sha512(string)",
        "The SHA-512, in Base64.",
        r#"length(base64sha512("rivet"))"#,
        in_base64::<Sha512>,
    )
    .with(Flow::Decodes),
    function("md5(string)", "The MD5, in hexadecimal.", r#"md5("rivet")"#, in_hex::<Md5>),
    function("sha1(string)", "The SHA-1, in hexadecimal.", r#"sha1("rivet")"#, in_hex::<Sha1>),
    function(
        "sha256(string)",
        "The SHA-256, in hexadecimal.",
        r#"substr(sha256("rivet"), 0, 12)"#,
        in_hex::<Sha256>,
    ),
    function(
        "sha512(string)",
        "The SHA-512, in hexadecimal.",
        r#"substr(sha512("rivet"), 0, 12)"#,
        in_hex::<Sha512>,
    ),
    function(
        "stable_random(seed, n)",
        "An integer from 0 to `n` - 1 that depends only on the seed: for spreading hosts out, and not for secrets.",
        r#"stable_random("web-01", 60)"#,
        stable_random,
    ),
    function(
        "uuidv5(namespace, name)",
        "The name-based UUID. The namespace is `dns`, `url`, `oid`, `x500` or a UUID.",
        r#"uuidv5("dns", "example.com")"#,
        uuidv5,
    ),
];

/// Starting and finishing a hash takes about as long as this many steps.
const SETUP_STEPS: u64 = 10;

fn in_hex<D: Digest>(budget: &mut Budget, args: &[Value]) -> Outcome {
    budget.steps(SETUP_STEPS)?;
    copied(budget, &hex::encode(D::digest(&*args.text(0)?)))
}

fn in_base64<D: Digest>(budget: &mut Budget, args: &[Value]) -> Outcome {
    budget.steps(SETUP_STEPS)?;
    copied(budget, &BASE64.encode(D::digest(&*args.text(0)?)))
}

/// The seed's SHA-256, as a big-endian number, modulo `n`. Changing this would move every host's schedules.
fn stable_random(budget: &mut Budget, args: &[Value]) -> Outcome {
    budget.steps(SETUP_STEPS)?;
    let (seed, n) = (args.text(0)?, args.int(1)?);
    if n < 1 {
        return Err(wrong(1, "must be at least 1"));
    }
    let remainder = Sha256::digest(&*seed)
        .iter()
        .fold(0, |rest, &byte| (rest << 8 | i128::from(byte)) % i128::from(n));
    Ok((remainder as i64).into())
}

fn uuidv5(budget: &mut Budget, args: &[Value]) -> Outcome {
    budget.steps(SETUP_STEPS)?;
    let namespace = match &*args.text(0)? {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => {
            other.parse().map_err(|_| wrong(0, "must be `dns`, `url`, `oid`, `x500` or a UUID"))?
        }
    };
    copied(budget, &Uuid::new_v5(&namespace, args.text(1)?.as_bytes()).to_string())
}
