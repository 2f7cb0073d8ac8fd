//! What an upload sends.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use rivet_catalog::{Digest, Hasher};

use crate::{Error, Result};

/// An object to write.
#[derive(Debug, Clone)]
pub struct Upload {
    /// Its key.
    pub key: String,
    /// Its bytes.
    pub content: Content,
}

/// The bytes of an [`Upload`].
#[derive(Debug, Clone)]
pub enum Content {
    /// Bytes in memory.
    Bytes(Bytes),
    /// A file to stream. If it no longer has this digest, the upload fails and writes nothing.
    File {
        /// Where it is.
        path: PathBuf,
        /// Its size when it was hashed.
        size: u64,
        /// Its digest then.
        digest: Digest,
    },
}

impl Content {
    /// The number of bytes.
    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File { size, .. } => *size,
        }
    }

    /// Cuts the content into pieces of `length` bytes. Reading them may block.
    pub(super) fn pieces(self, length: u64) -> Pieces {
        Pieces { left: self.size(), content: self, length, open: None }
    }
}

/// Content, piece by piece. A file's last piece is given only if the whole has the right digest,
/// so an edit during a publish cannot put wrong bytes under a content address.
pub(super) struct Pieces {
    content: Content,
    length: u64,
    left: u64,
    open: Option<(File, Hasher)>,
}

impl Iterator for Pieces {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Result<Bytes>> {
        let length = self.length.min(self.left);
        if length == 0 {
            return None;
        }
        self.left -= length;
        Some(match &mut self.content {
            Content::Bytes(bytes) => Ok(bytes.split_to(length as usize)),
            Content::File { path, digest, .. } => {
                let last = (self.left == 0).then_some(*digest);
                read_piece(&mut self.open, path, length, last).inspect_err(|_| self.left = 0)
            }
        })
    }
}

fn read_piece(
    open: &mut Option<(File, Hasher)>,
    path: &Path,
    length: u64,
    last: Option<Digest>,
) -> Result<Bytes> {
    let unreadable = |error| Error::invalid(path.display(), error);
    let changed = || Error::invalid(path.display(), "it changed while it was being published");
    let (file, mut hasher) = match open.take() {
        Some(open) => open,
        None => (File::open(path).map_err(unreadable)?, Hasher::new()),
    };
    let mut piece = Vec::with_capacity(length as usize);
    (&file).take(length).read_to_end(&mut piece).map_err(unreadable)?;
    if piece.len() as u64 != length {
        return Err(changed());
    }
    hasher.update(&piece);
    match last {
        Some(digest) if hasher.clone().finish() != digest => return Err(changed()),
        _ => *open = Some((file, hasher)),
    }
    Ok(piece.into())
}
