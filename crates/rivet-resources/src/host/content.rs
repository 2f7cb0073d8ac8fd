//! The bytes that a file should hold.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};

use rivet_catalog::{Digest, Hasher};

use super::Host;
use crate::failure::{Failure, Result};

/// A file's bytes, or the digest that stands for them.
#[derive(Clone, Debug)]
pub(crate) enum Content<'a> {
    /// Bytes in memory.
    Bytes(Cow<'a, [u8]>),
    /// An asset. One from outside the release has no known size.
    Asset { digest: Digest, size: Option<u64> },
    /// A member of an archive, which whoever reads the archive supplies.
    Member { digest: Digest, size: u64 },
}

impl Content<'_> {
    pub(crate) fn size(&self) -> Option<u64> {
        match self {
            Self::Bytes(bytes) => Some(bytes.len() as u64),
            Self::Asset { size, .. } => *size,
            Self::Member { size, .. } => Some(*size),
        }
    }

    pub(crate) fn digest(&self) -> Digest {
        match self {
            Self::Bytes(bytes) => Digest::of(bytes),
            Self::Asset { digest, .. } | Self::Member { digest, .. } => *digest,
        }
    }

    /// The digest to check while writing; bytes in memory need none.
    pub(crate) fn checksum(&self) -> Option<Digest> {
        (!matches!(self, Self::Bytes(_))).then(|| self.digest())
    }

    pub(crate) fn to_owned(&self) -> Content<'static> {
        match *self {
            Self::Bytes(ref bytes) => Content::Bytes(Cow::Owned(bytes.to_vec())),
            Self::Asset { digest, size } => Content::Asset { digest, size },
            Self::Member { digest, size } => Content::Member { digest, size },
        }
    }
}

impl Host<'_> {
    /// A reader of `content`.
    pub(crate) fn open<'c>(&self, content: &'c Content<'_>) -> Result<Box<dyn Read + 'c>> {
        match content {
            Content::Bytes(bytes) => Ok(Box::new(&bytes[..])),
            Content::Asset { digest, .. } => Ok(Box::new(self.open_asset(digest)?)),
            Content::Member { .. } => {
                Err(Failure::new("a member can be read only with its archive"))
            }
        }
    }

    pub(crate) fn open_asset(&self, digest: &Digest) -> Result<File> {
        let opened = self.assets.open(digest);
        opened.map_err(|error| Failure::new(format!("cannot open the asset {digest}: {error}")))
    }
}

/// Hashes all that `reader` yields, through `buffer`.
pub(crate) fn digest_of(reader: &mut dyn Read, buffer: &mut [u8]) -> io::Result<Digest> {
    let mut hasher = Hasher::new();
    loop {
        match reader.read(buffer) {
            Ok(0) => return Ok(hasher.finish()),
            Ok(count) => hasher.update(&buffer[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
