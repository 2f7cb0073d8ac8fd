//! The `%` sequences of a format string.

/// `%[flags][width][.precision][[index]]letter`, as in Go.
#[derive(Default)]
pub(super) struct Verb {
    pub(super) sharp: bool,
    pub(super) zero: bool,
    pub(super) minus: bool,
    pub(super) plus: bool,
    pub(super) space: bool,
    pub(super) width: usize,
    pub(super) precision: Option<usize>,
    /// The argument to take, counted from 1.
    pub(super) index: Option<usize>,
    pub(super) letter: u8,
}

impl Verb {
    /// Reads the verb after a `%`, and returns it with the text that follows.
    pub(super) fn parse(text: &str) -> Option<(Self, &str)> {
        let mut verb = Self::default();
        let mut rest = text;
        loop {
            match rest.as_bytes().first()? {
                b'#' => verb.sharp = true,
                b'0' => verb.zero = true,
                b'-' => verb.minus = true,
                b'+' => verb.plus = true,
                b' ' => verb.space = true,
                _ => break,
            }
            rest = &rest[1..];
        }
        (verb.width, rest) = number(rest);
        if let Some(after) = rest.strip_prefix('.') {
            let (precision, after) = number(after);
            (verb.precision, rest) = (Some(precision), after);
        }
        if let Some(after) = rest.strip_prefix('[') {
            let (index, after) = number(after);
            (verb.index, rest) = (Some(index), after.strip_prefix(']').filter(|_| index > 0)?);
        }
        verb.letter = rest.bytes().next().filter(u8::is_ascii_alphabetic)?;
        Some((verb, &rest[1..]))
    }

    /// The sign that a number starts with.
    pub(super) fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (_, _, true) => " ",
            _ => "",
        }
    }
}

/// Saturates, so that an absurd width meets the budget and not an overflow.
fn number(text: &str) -> (usize, &str) {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let push = |value: usize, digit: u8| {
        value.saturating_mul(10).saturating_add(usize::from(digit - b'0'))
    };
    (digits.bytes().fold(0, push), rest)
}
