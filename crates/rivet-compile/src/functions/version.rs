//! Orders versions as dpkg does (Debian Policy, section 5.6.12).

use std::cmp::Ordering;

use super::{Function, arguments::Arguments, function};

pub(super) const FUNCTIONS: &[Function] = &[function(
    "versioncmp(a, b)",
    "-1, 0 or 1 as version `a` is older than, the same as or newer than `b`, in dpkg's order: \
     digits compare as numbers, `~` comes before anything, and `1:` is an epoch.",
    r#"versioncmp("1.10", "1.9")"#,
    |_, args| Ok((compare(&args.text(0)?, &args.text(1)?) as i64).into()),
)];

/// Compares `[epoch:]upstream[-revision]` part by part.
fn compare(a: &str, b: &str) -> Ordering {
    let orders = parts(a).into_iter().zip(parts(b)).map(|(a, b)| compare_part(a, b));
    orders.fold(Ordering::Equal, Ordering::then)
}

fn parts(version: &str) -> [&[u8]; 3] {
    let (epoch, rest) = version
        .split_once(':')
        .filter(|(epoch, _)| epoch.bytes().all(|byte| byte.is_ascii_digit()))
        .unwrap_or(("", version));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
    [epoch, upstream, revision].map(str::as_bytes)
}

/// Runs of digits compare as numbers, and what lies between them by [`weights`].
fn compare_part(mut a: &[u8], mut b: &[u8]) -> Ordering {
    while !a.is_empty() || !b.is_empty() {
        let order = weights(&mut a).cmp(weights(&mut b)).then(number(&mut a).cmp(&number(&mut b)));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// Takes the text before the next digit: `~` sorts before its end, and letters before the rest.
fn weights<'a>(rest: &mut &'a [u8]) -> impl Iterator<Item = i32> + use<'a> {
    let weight = |&byte: &u8| match byte {
        b'~' => -1,
        _ if byte.is_ascii_alphabetic() => i32::from(byte),
        _ => i32::from(byte) + 256,
    };
    take_while(rest, |byte| !byte.is_ascii_digit()).iter().map(weight).chain([0])
}

/// Takes a run of digits, as a key that orders numbers of any length.
fn number<'a>(rest: &mut &'a [u8]) -> (usize, &'a [u8]) {
    take_while(rest, |&byte| byte == b'0');
    let digits = take_while(rest, u8::is_ascii_digit);
    (digits.len(), digits)
}

fn take_while<'a>(rest: &mut &'a [u8], keep: fn(&u8) -> bool) -> &'a [u8] {
    let (taken, after) = rest.split_at(rest.iter().take_while(|byte| keep(byte)).count());
    *rest = after;
    taken
}
