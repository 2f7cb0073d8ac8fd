//! JSON strings. Most of a catalog is the text of files, which serde_json would write a byte at a time.

/// Appends `text` in quotes, byte for byte as serde_json does: catalogs' digests depend on that.
pub(crate) fn quote(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    let mut rest = text.as_bytes();
    while let Some(word) = rest.first_chunk() {
        // Copying all eight and taking some back is quicker than copying a varying number.
        out.extend_from_slice(word);
        match first_special(*word) {
            None => rest = &rest[word.len()..],
            Some(at) => {
                out.truncate(out.len() - word.len() + at);
                push(out, word[at]);
                rest = &rest[at + 1..];
            }
        }
    }
    rest.iter().for_each(|byte| push(out, *byte));
    out.push(b'"');
}

/// The position of the first control character, quote or backslash.
#[inline]
fn first_special(word: [u8; 8]) -> Option<usize> {
    let each = |byte| u64::from_le_bytes([byte; 8]);
    // Sets the top bit of the first byte under `limit`. Its borrow can reach only later bytes.
    let under = |bytes: u64, limit| bytes.wrapping_sub(each(limit)) & !bytes & each(0x80);
    let bytes = u64::from_le_bytes(word);
    let found = under(bytes, b' ') | under(bytes ^ each(b'"'), 1) | under(bytes ^ each(b'\\'), 1);
    (found != 0).then(|| found.trailing_zeros() as usize / 8)
}

#[inline(always)]
fn push(out: &mut Vec<u8>, byte: u8) {
    match byte {
        b'\n' => out.extend_from_slice(br"\n"),
        b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
        b' '.. => out.push(byte),
        _ => push_control(out, byte),
    }
}

#[inline(never)]
fn push_control(out: &mut Vec<u8>, byte: u8) {
    match byte {
        b'\t' => out.extend_from_slice(br"\t"),
        b'\r' => out.extend_from_slice(br"\r"),
        0x08 => out.extend_from_slice(br"\b"),
        0x0c => out.extend_from_slice(br"\f"),
        _ => {
            let digit = |half: u8| b"0123456789abcdef"[usize::from(half)];
            out.extend_from_slice(&[b'\\', b'u', b'0', b'0', digit(byte >> 4), digit(byte & 15)]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::quote;

    #[test]
    fn every_character_at_every_offset_is_written_as_serde_json_writes_it() {
        for character in ('\0'..='\u{ff}').chain(['€', '😀']) {
            for offset in 0..18 {
                for after in ["", " !#[]", "\n\"\\\u{1}é and more than a word"] {
                    let text = format!("{}{character}{after}", "a".repeat(offset));
                    let mut written = Vec::new();
                    quote(&mut written, &text);
                    assert_eq!(written, serde_json::to_vec(&text).unwrap(), "{text:?}");
                }
            }
        }
    }
}
