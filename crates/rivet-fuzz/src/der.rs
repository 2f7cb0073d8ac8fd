//! DER with end marks in place of lengths, so that a mutant of a certificate is still well formed.
//!
//! A constructed value is its tag, its members and a zero. Any other is its tag, its content and
//! [`END`]. An octet string that holds DER, as an extension's does, has the tag [`WRAPPER`].

const END: &[u8] = b"\xff\xfe\xfd";
const CONSTRUCTED: u8 = 0x20;
const OCTET_STRING: u8 = 0x04;
const WRAPPER: u8 = OCTET_STRING | CONSTRUCTED;

/// The value with this tag and content.
pub(crate) fn value(tag: u8, content: &[u8]) -> Vec<u8> {
    let header = match content.len().to_be_bytes() {
        _ if content.len() < 0x80 => vec![tag, content.len() as u8],
        length => {
            let length = &length[content.len().leading_zeros() as usize / 8..];
            [&[tag, 0x80 | length.len() as u8], length].concat()
        }
    };
    [&header, content].concat()
}

/// The tag and content of the first value, and what follows it.
pub(crate) fn split(der: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let (&[tag, first], rest) = der.split_first_chunk()?;
    let (length, rest) = match first {
        ..=0x7f => (first.into(), rest),
        0x81..=0x82 => {
            let (length, rest) = rest.split_at_checked(usize::from(first & 3))?;
            (length.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)), rest)
        }
        _ => return None,
    };
    let (content, rest) = rest.split_at_checked(length)?;
    Some((tag, content, rest))
}

/// From lengths to end marks, or `None` for what is not DER.
pub(crate) fn loosen(mut der: &[u8]) -> Option<Vec<u8>> {
    let mut loose = Vec::new();
    while !der.is_empty() {
        let (tag, content, rest) = split(der).filter(|(tag, ..)| *tag != 0)?;
        loose.extend(
            match (tag & CONSTRUCTED != 0 || tag == OCTET_STRING).then(|| loosen(content)) {
                Some(Some(members)) => [&[tag | CONSTRUCTED], &members[..], &[0]].concat(),
                Some(None) if tag != OCTET_STRING => return None,
                _ => [&[tag], content, END].concat(),
            },
        );
        der = rest;
    }
    Some(loose)
}

/// From end marks to lengths. Whatever is still open at the end is closed.
pub(crate) fn tighten(mut loose: &[u8]) -> Vec<u8> {
    members(&mut loose)
}

fn members(loose: &mut &[u8]) -> Vec<u8> {
    let mut der = Vec::new();
    while let Some(&tag) = loose.split_off_first().filter(|tag| **tag != 0) {
        der.extend(match tag {
            WRAPPER => value(OCTET_STRING, &members(loose)),
            _ if tag & CONSTRUCTED != 0 => value(tag, &members(loose)),
            _ => {
                let end = loose.windows(END.len()).position(|it| it == END).unwrap_or(loose.len());
                let (content, rest) = loose.split_at(end);
                *loose = rest.get(END.len()..).unwrap_or_default();
                value(tag, content)
            }
        });
    }
    der
}
