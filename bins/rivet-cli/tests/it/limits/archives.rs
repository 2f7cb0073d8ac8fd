//! What an archive may hold, and what its compression may ask for.

use std::io::Write;

use tar::{Builder, EntryType, Header};

use super::{MIB, apply};
use crate::harness::Host;

fn extracting(archive: impl AsRef<[u8]>) -> Host {
    let host =
        Host::with_site("archive \"a\" {\n path = \"@ROOT@/a\"\n source = asset(\"a.tar\")\n}\n");
    host.write("site/a.tar", archive);
    host
}

/// Asserts that it is extracted, and that `path` is then the file of [`tar_of`].
#[track_caller]
fn assert_extracts(archive: impl AsRef<[u8]>, path: &str) {
    let host = extracting(archive);
    apply(&host).changes(1);
    assert_eq!(host.read(format!("root/a/{path}")), "x");
}

#[track_caller]
fn assert_refused(archive: impl AsRef<[u8]>, words: &str) {
    let host = extracting(archive);
    let ran = apply(&host).exits(1).prints(words);
    assert!(ran.stdout.len() < 8000, "{} bytes of errors", ran.stdout.len());
    host.assert_untouched();
}

/// One file, whose one byte is `x` whatever its header claims.
fn tar_of(path: &str, claimed_bytes: u64) -> Vec<u8> {
    let (mut archive, mut header) = (Builder::new(Vec::new()), Header::new_gnu());
    header.set_mode(0o644);
    header.set_size(claimed_bytes);
    archive.append_data(&mut header, path, &b"x"[..]).unwrap();
    archive.into_inner().unwrap()
}

fn header(kind: EntryType, bytes: usize) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.set_path("d").unwrap();
    header.set_entry_type(kind);
    header.set_size(bytes as u64);
    header.set_cksum();
    header.as_bytes().to_vec()
}

/// Such pieces can be joined and repeated, so a large archive costs little to make.
fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn depth_and_size() {
    let path = |levels: usize| "d/".repeat(levels - 1) + "f";
    assert_extracts(tar_of(&path(128), 1), &path(128));
    for levels in [129, 2000] {
        assert_refused(tar_of(&path(levels), 1), "over 128 directories deep");
    }
    assert_refused(tar_of("f", 256 << 30), "is not a whole tar");
    for bytes in [(256 << 30) + 1, 1 << 50] {
        assert_refused(tar_of("f", bytes), "more than 1000000 members or 256 GiB");
    }
}

#[test]
fn members() {
    let thousand = gzip(&header(EntryType::Directory, 0).repeat(1000));
    assert_refused(thousand.repeat(10_000), "more than 1000000 members");
}

#[test]
fn a_members_name_and_link() {
    let named = |kind, name: &str| {
        let mut bytes = [header(kind, name.len()), name.into()].concat();
        bytes.resize(bytes.len().next_multiple_of(512), 0);
        bytes
    };
    let name = |bytes: usize| format!(".{}f", "/".repeat(bytes - 2));
    let file = |bytes| [named(EntryType::GNULongName, &name(bytes)), tar_of("f", 1)].concat();
    let link = |bytes| {
        let target = named(EntryType::GNULongLink, &name(bytes));
        [target, header(EntryType::Symlink, 0), tar_of("f", 1)].concat()
    };
    assert_extracts(file(4095), "f");
    assert_extracts(link(4095), "d");
    for bytes in [4096, MIB] {
        assert_refused(file(bytes), "a name or a link of 4 KiB or more");
        assert_refused(link(bytes), "a name or a link of 4 KiB or more");
    }
}

#[test]
fn a_members_headers() {
    // Two blocks are the record's own header and the member's.
    let with_comment = |bytes: usize| {
        let start = format!("{bytes} comment=");
        let record = format!("{start}{}\n", "x".repeat(bytes - start.len() - 1));
        [header(EntryType::XHeader, bytes), record.into(), tar_of("f", 1)].concat()
    };
    assert_extracts(with_comment(8 * MIB - 1024), "f");
    assert_refused(with_comment(8 * MIB - 512), "over 8 MiB of headers");
    let gibibytes = gzip(&vec![b'x'; MIB]).repeat(4096);
    for kind in [EntryType::XHeader, EntryType::GNULongName, EntryType::GNULongLink] {
        let start = gzip(&header(kind, 4096 * MIB));
        assert_refused([&*start, &gibibytes].concat(), "over 8 MiB of headers");
    }
}

#[test]
fn the_memory_of_an_xz_stream() {
    let options = lzma_rust2::XzOptions::with_preset(0);
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), options).unwrap();
    encoder.write_all(&tar_of("f", 1)).unwrap();
    let stream = encoder.finish().unwrap();
    // The first block's header: its size, flags, the LZMA2 filter and its dictionary, then a CRC.
    assert_eq!(stream[12..16], [2, 0, 0x21, 1]);
    let with_dictionary = |code: u8| {
        let (mut bytes, mut crc) = (stream.clone(), flate2::Crc::new());
        bytes[16] = code;
        crc.update(&bytes[12..20]);
        bytes[20..24].copy_from_slice(&crc.sum().to_le_bytes());
        bytes
    };
    // These are 192 MiB; the next above, which leaves the decoder nothing; and 4 GiB.
    assert_extracts(with_dictionary(31), "f");
    for code in [32, 40] {
        assert_refused(with_dictionary(code), "needs over 256 MiB of memory");
    }
}

#[test]
fn the_window_of_a_zstd_stream() {
    // RFC 8878, 3.1.1: the magic number, no flags, the window, and one last block that is raw.
    let with_window = |exponent: u8, eighths: u8| {
        let (tar, window) = (tar_of("f", 1), (exponent - 10) << 3 | eighths);
        let block = (tar.len() << 3 | 1).to_le_bytes();
        [&[0x28, 0xb5, 0x2f, 0xfd, 0, window], &block[..3], &tar].concat()
    };
    assert_extracts(with_window(27, 0), "f");
    for (exponent, eighths) in [(27, 1), (40, 0)] {
        assert_refused(with_window(exponent, eighths), "needs over 128 MiB of memory");
    }
}
