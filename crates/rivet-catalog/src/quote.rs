//! JSON strings. Most of a catalog is the text of files, which serde_json would write a byte at a time.

use wide::u8x32;

/// How many bytes are looked at together.
const BLOCK: usize = 32;

/// Appends `text` in quotes, byte for byte as serde_json does: catalogs' digests depend on that.
pub(crate) fn quote(out: &mut Vec<u8>, text: &str) {
    let text = text.as_bytes();
    out.push(b'"');
    // All before this is in `out`.
    let mut written = 0;
    let mut escape_each = |start: usize, mut found: u32| {
        while found != 0 {
            let at = start + found.trailing_zeros() as usize;
            append_start(out, &text[written..], at - written);
            escape(out, text[at]);
            (written, found) = (at + 1, found & (found - 1));
        }
    };
    // The blocks lie at fixed places, so that looking at one need not wait for what the last held.
    let (blocks, rest) = text.as_chunks();
    for (number, block) in blocks.iter().enumerate() {
        escape_each(number * BLOCK, specials(block));
    }
    let found = match text.last_chunk() {
        Some(last) => specials(last).unbounded_shr((BLOCK - rest.len()) as u32),
        None => rest.iter().rfold(0, |found, byte| found << 1 | u32::from(is_special(*byte))),
    };
    escape_each(text.len() - rest.len(), found);
    out.extend_from_slice(&text[written..]);
    out.push(b'"');
}

/// Appends the first `count` of `bytes`.
#[inline(always)]
fn append_start(out: &mut Vec<u8>, bytes: &[u8], count: usize) {
    match bytes.first_chunk::<BLOCK>() {
        // Copying a whole block and taking some back is quicker than copying a varying number.
        Some(block) if count <= BLOCK => {
            let end = out.len() + count;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&bytes[..count]),
    }
}

fn is_special(byte: u8) -> bool {
    matches!(byte, ..0x20 | b'"' | b'\\')
}

/// A bit for each byte that [`is_special`].
#[inline]
fn specials(block: &[u8; BLOCK]) -> u32 {
    let (bytes, each) = (u8x32::from_array(*block), u8x32::splat);
    let controls = bytes.min(each(0x1f)).simd_eq(bytes);
    (controls | bytes.simd_eq(each(b'"')) | bytes.simd_eq(each(b'\\'))).to_bitmask()
}

#[inline(always)]
fn escape(out: &mut Vec<u8>, byte: u8) {
    match byte {
        b'\n' => out.extend_from_slice(br"\n"),
        b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
        _ => escape_control(out, byte),
    }
}

#[inline(never)]
fn escape_control(out: &mut Vec<u8>, byte: u8) {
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
    use super::{BLOCK, quote};

    #[test]
    fn every_character_at_every_offset_is_written_as_serde_json_writes_it() {
        for character in ('\0'..='\u{ff}').chain(['€', '😀']) {
            for offset in 0..2 * BLOCK + 2 {
                for after in ["", " !#[]", "\n\"\\\u{1}é and more than a whole block of others"] {
                    let text = format!("{}{character}{after}", "a".repeat(offset));
                    let mut written = Vec::new();
                    quote(&mut written, &text);
                    assert_eq!(written, serde_json::to_vec(&text).unwrap(), "{text:?}");
                }
            }
        }
    }
}
