//! JSON strings. Most of a catalog is the text of files, which serde_json would write a byte at a time.

use wide::u8x32;

/// How many bytes are looked at together.
const BLOCK: usize = 32;

/// Appends `text` in quotes, byte for byte as serde_json does: catalogs' digests depend on that.
pub(crate) fn quote(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        let block = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [b' '; BLOCK];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        // Copying the whole block and taking some back is quicker than copying a varying number.
        out.extend_from_slice(&block);
        let plain = rest.len().min(specials(&block).trailing_zeros() as usize);
        out.truncate(out.len() - BLOCK + plain);
        rest = &rest[plain..];
        if plain < BLOCK
            && let Some(special) = rest.split_off_first()
        {
            escape(out, *special);
        }
    }
    out.push(b'"');
}

/// A bit for each control character, quote and backslash.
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
