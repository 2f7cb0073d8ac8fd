//! Reads the members of a tar or zip file in order, as a stream. The format is told by its first
//! bytes, since an asset has no name.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rivet_catalog::schema::PATH_MAX;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, DEFAULT_MAX_WINDOW_SIZE, FrameDecoder};

use crate::failure::{Failure, Result};

/// `xz -9` needs 65 MiB.
const MAX_XZ_MEMORY_KIB: u32 = 256 * 1024;

/// The tar crate holds a member's long names, pax records and map of holes in memory, whatever
/// their size.
const MAX_HEADER_BYTES: usize = 8 << 20;

/// What an archive says of one member.
pub(super) struct Header {
    pub(super) path: PathBuf,
    pub(super) kind: MemberKind,
    pub(super) mode: Option<u32>,
    pub(super) size: u64,
    /// In seconds since 1970.
    pub(super) modified: Option<u64>,
}

pub(super) enum MemberKind {
    File,
    Directory,
    Link(PathBuf),
    /// Another name for the earlier member at this path.
    HardLink(PathBuf),
    /// A device or a FIFO.
    Special,
}

/// Gets a member's position, header and bytes.
pub(super) type Visit<'a> = dyn FnMut(usize, Header, &mut dyn Read) -> Result<()> + 'a;

pub(super) fn damaged(error: impl std::fmt::Display) -> Failure {
    Failure::new(format!(
        "`source` is not a whole tar, tar.gz, tar.xz, tar.zst or zip file: {error}"
    ))
}

/// Calls `visit` for each member of `file`.
pub(super) fn each_member(file: File, visit: &mut Visit<'_>) -> Result<()> {
    let mut input = BufReader::with_capacity(64 * 1024, file);
    match input.fill_buf().map_err(damaged)? {
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => zip(input, visit),
        [0x1f, 0x8b, ..] => tar(&mut flate2::bufread::MultiGzDecoder::new(input), visit),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => xz(input, visit),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => zstd(input, visit),
        _ => tar(&mut input, visit),
    }
}

fn xz(input: impl Read, visit: &mut Visit<'_>) -> Result<()> {
    let decoder = lzma_rust2::XzReader::new_mem_limit(input, true, MAX_XZ_MEMORY_KIB);
    compressed_tar(decoder, (MAX_XZ_MEMORY_KIB >> 10).into(), "xz a smaller dictionary", visit)
}

fn zstd(input: BufReader<File>, visit: &mut Visit<'_>) -> Result<()> {
    let decoder = Zstd { input, frame: FrameDecoder::new(), started: false };
    compressed_tar(decoder, DEFAULT_MAX_WINDOW_SIZE >> 20, "zstd a smaller window", visit)
}

/// `decoder` is out of memory if its stream asks for over `mib`.
fn compressed_tar(decoder: impl Read, mib: u64, remedy: &str, visit: &mut Visit<'_>) -> Result<()> {
    let mut stream = Watched { decoder, wants_memory: false };
    let result = tar(&mut stream, visit);
    if stream.wants_memory {
        return Err(Failure::new(format!(
            "`source` needs over {mib} MiB of memory to decompress; give {remedy}"
        )));
    }
    result
}

/// Tells a stream that is over the limit from a damaged one.
struct Watched<R> {
    decoder: R,
    wants_memory: bool,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = self.decoder.read(buffer);
        result.inspect_err(|error| self.wants_memory |= error.kind() == io::ErrorKind::OutOfMemory)
    }
}

/// Reads no more than is `left`, while that is set.
struct Rationed<'a> {
    input: &'a mut dyn Read,
    left: &'a Cell<Option<usize>>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        if let Some(left) = self.left.get() {
            let left = left.checked_sub(count).ok_or(io::ErrorKind::QuotaExceeded)?;
            self.left.set(Some(left));
        }
        Ok(count)
    }
}

fn unreadable_header(error: io::Error) -> Failure {
    if error.kind() != io::ErrorKind::QuotaExceeded {
        return damaged(error);
    }
    Failure::new(format!(
        "`source` has a member with over {} MiB of headers",
        MAX_HEADER_BYTES >> 20
    ))
}

fn path(bytes: impl Into<Vec<u8>>) -> PathBuf {
    OsString::from_vec(bytes.into()).into()
}

fn tar(input: &mut dyn Read, visit: &mut Visit<'_>) -> Result<()> {
    use tar::EntryType;

    let left = Cell::new(Some(MAX_HEADER_BYTES));
    // What was not read of a member would count as the next one's headers.
    let finish = |member: &mut dyn Read| {
        left.set(None);
        io::copy(member, &mut io::sink()).map_err(damaged)?;
        left.set(Some(MAX_HEADER_BYTES));
        Ok(())
    };
    let mut archive = tar::Archive::new(Rationed { input, left: &left });
    for (position, entry) in archive.entries().map_err(damaged)?.enumerate() {
        let mut entry = entry.map_err(unreadable_header)?;
        let target = || path(entry.link_name_bytes().unwrap_or_default());
        let kind = match entry.header().entry_type() {
            EntryType::XGlobalHeader => {
                finish(&mut entry)?;
                continue;
            }
            // The oldest tars mark a directory only by its last slash.
            EntryType::Regular if entry.path_bytes().ends_with(b"/") => MemberKind::Directory,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => MemberKind::File,
            EntryType::Directory => MemberKind::Directory,
            EntryType::Symlink => MemberKind::Link(target()),
            EntryType::Link => MemberKind::HardLink(target()),
            _ => MemberKind::Special,
        };
        let mut extensions =
            entry.pax_extensions().map_err(unreadable_header)?.into_iter().flatten();
        // The tar crate would hand over the map of holes as if it were the file.
        if extensions.any(|it| it.is_ok_and(|it| it.key_bytes().starts_with(b"GNU.sparse."))) {
            return Err(Failure::new(
                "`source` has a sparse file in the pax format, which is not read",
            ));
        }
        let header = Header {
            path: path(entry.path_bytes()),
            kind,
            mode: entry.header().mode().ok(),
            size: entry.size(),
            modified: entry.header().mtime().ok(),
        };
        left.set(None);
        visit(position, header, &mut entry)?;
        finish(&mut entry)?;
    }
    // A compressed stream's own checksum comes after the last member.
    finish(&mut archive.into_inner())
}

fn zip(input: BufReader<File>, visit: &mut Visit<'_>) -> Result<()> {
    let mut archive = zip::ZipArchive::new(input).map_err(damaged)?;
    for position in 0..archive.len() {
        let mut member = archive.by_index(position).map_err(damaged)?;
        let kind = if member.is_symlink() {
            let mut target = Vec::new();
            (&mut member).take(PATH_MAX as u64).read_to_end(&mut target).map_err(damaged)?;
            MemberKind::Link(path(target))
        } else if member.is_dir() {
            MemberKind::Directory
        } else {
            MemberKind::File
        };
        let header = Header {
            path: path(member.name_raw()),
            kind,
            mode: member.unix_mode().filter(|mode| mode & 0o777 != 0),
            size: member.size(),
            // It is in the local time of a place unknown.
            modified: None,
        };
        visit(position, header, &mut member)?;
    }
    Ok(())
}

/// Decodes every frame of a zstd stream; the crate's own reader stops after the first.
struct Zstd {
    input: BufReader<File>,
    frame: FrameDecoder,
    started: bool,
}

impl Read for Zstd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.started && self.frame.can_collect() > 0 {
                return self.frame.read(buffer);
            }
            if self.started && !self.frame.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.input, one_block).map_err(io::Error::other)?;
                continue;
            }
            if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            }
            self.started = match self.frame.reset(&mut self.input) {
                Ok(()) => true,
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) => self.input.seek_relative(length.into()).map(|()| false)?,
                Err(FrameDecoderError::WindowSizeTooBig { .. }) => {
                    return Err(io::ErrorKind::OutOfMemory.into());
                }
                Err(error) => return Err(io::Error::other(error)),
            };
        }
    }
}
