//! The numeric verbs.

use super::{super::arguments::wrong, Fault, Verb};
use crate::{budget::Limit, formats::Output, value::Number};

/// `%d`, `%b`, `%o`, `%x` and `%X`.
pub(super) fn write_integer(
    out: &mut Output,
    verb: &Verb,
    number: Number,
    index: usize,
) -> Result<(), Fault> {
    let whole = number.as_i128().or_else(|| number.to_string().parse().ok());
    let whole = whole.ok_or_else(|| wrong(index, "must be a whole number of at most 38 digits"))?;
    let magnitude = whole.unsigned_abs();
    let (mut buffer, other_base) =
        (itoa::Buffer::new(), |digits: String, prefix| (Some(digits), prefix));
    let (digits, prefix) = match verb.letter {
        b'b' => other_base(format!("{magnitude:b}"), "0b"),
        b'o' => other_base(format!("{magnitude:o}"), "0"),
        b'x' => other_base(format!("{magnitude:x}"), "0x"),
        b'X' => other_base(format!("{magnitude:X}"), "0X"),
        _ => (None, ""),
    };
    let digits = match &digits {
        _ if whole == 0 && verb.precision == Some(0) => "",
        Some(digits) => digits,
        None => buffer.format(magnitude),
    };
    let zeros = verb.precision.unwrap_or(0).saturating_sub(digits.len());
    let lead = [verb.sign(whole < 0), if verb.sharp { prefix } else { "" }];
    Ok(write_padded(out, verb, lead, zeros, digits, verb.zero && verb.precision.is_none())?)
}

/// `%e`, `%E`, `%f`, `%g` and `%G`.
pub(super) fn write_float(out: &mut Output, verb: &Verb, number: Number) -> Result<(), Limit> {
    let negative = number.as_f64() < 0.0;
    let magnitude = if negative { -number } else { number };
    let precision = verb.precision.unwrap_or(6);
    out.budget().bytes(precision as u64)?;
    let mut digits = match verb.letter.to_ascii_lowercase() {
        b'f' => fixed(magnitude, precision),
        b'e' => Decimal::new(magnitude, Some(precision + 1)).scientific(precision),
        _ => general(magnitude, verb.precision.map(|precision| precision.max(1))),
    };
    if verb.letter.is_ascii_uppercase() {
        digits.make_ascii_uppercase();
    }
    write_padded(out, verb, [verb.sign(negative), ""], 0, &digits, verb.zero)
}

/// `%v`, which is `%g`.
pub(super) fn shortest(number: Number) -> String {
    if number.as_f64() < 0.0 {
        format!("-{}", general(-number, None))
    } else {
        general(number, None)
    }
}

fn write_padded(
    out: &mut Output,
    verb: &Verb,
    [sign, prefix]: [&str; 2],
    zeros: usize,
    digits: &str,
    fill_with_zeros: bool,
) -> Result<(), Limit> {
    let missing =
        verb.width.saturating_sub(zeros.saturating_add(sign.len() + prefix.len() + digits.len()));
    let (before, zeros, after) = match (verb.minus, fill_with_zeros) {
        (true, _) => (0, zeros, missing),
        (_, true) => (0, zeros + missing, 0),
        _ => (missing, zeros, 0),
    };
    out.repeat(' ', before)?;
    out.push(sign)?;
    out.push(prefix)?;
    out.repeat('0', zeros)?;
    out.push(digits)?;
    out.repeat(' ', after)
}

/// Past its shortest form a number has zeros, as it was written, and not the float's binary residue.
fn fixed(magnitude: Number, decimals: usize) -> String {
    let mut text = magnitude.to_string();
    let present = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    if present > decimals {
        return format!("{:.decimals$}", magnitude.as_f64());
    }
    if present == 0 && decimals > 0 {
        text.push('.');
    }
    text.extend(std::iter::repeat_n('0', decimals - present));
    text
}

fn general(magnitude: Number, significant: Option<usize>) -> String {
    let decimal = Decimal::new(magnitude, significant);
    let digits = &decimal.digits;
    match usize::try_from(decimal.exponent) {
        Ok(exponent) if exponent >= significant.unwrap_or(6) => {
            decimal.scientific(digits.len() - 1)
        }
        Ok(exponent) if exponent + 1 >= digits.len() => format!("{digits:0<0$}", exponent + 1),
        Ok(exponent) => format!("{}.{}", &digits[..=exponent], &digits[exponent + 1..]),
        Err(_) if decimal.exponent < -4 => decimal.scientific(digits.len() - 1),
        Err(_) => format!("0.{}{digits}", "0".repeat(decimal.exponent.unsigned_abs() as usize - 1)),
    }
}

/// `d.ddd × 10^exponent`, with no zeros at the end.
struct Decimal {
    digits: String,
    exponent: i32,
}

impl Decimal {
    fn new(magnitude: Number, significant: Option<usize>) -> Self {
        let (whole, float) = (magnitude.as_i128(), magnitude.as_f64());
        let number: &dyn std::fmt::LowerExp = match &whole {
            Some(whole) => whole,
            None => &float,
        };
        let shortest = Self::parse(&format!("{number:e}"));
        match significant {
            Some(count) if count < shortest.digits.len() => {
                Self::parse(&format!("{number:.0$e}", count - 1))
            }
            _ => shortest,
        }
    }

    fn parse(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let mut digits = mantissa.replace('.', "");
        digits.truncate(digits.trim_end_matches('0').len().max(1));
        Self { digits, exponent: exponent.parse().unwrap_or(0) }
    }

    fn scientific(&self, decimals: usize) -> String {
        let (first, rest) = self.digits.split_at(1);
        let point = if decimals > 0 { "." } else { "" };
        format!("{first}{point}{rest}{}e{:+03}", "0".repeat(decimals - rest.len()), self.exponent)
    }
}
