//! A plugin's file, copied into sealed memory. The copy is what is hashed and what runs, so no
//! change to the file can come between the two.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use rivet_catalog::Digest;
use rivet_catalog::plugin::Fault;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

const MAX_BYTES: u64 = 256 << 20;

pub(crate) struct Image {
    pub(crate) file: File,
    pub(crate) digest: Digest,
}

impl Image {
    /// Copies the file at `path`, which is that of the plugin `name`.
    pub(crate) fn read(name: &str, path: &Path) -> Result<Self, Fault> {
        Self::copy(path).map_err(|error| {
            Fault::new(name, format_args!("cannot be read: {error}"))
                .help(format!("its file is {}", path.display()))
        })
    }

    /// Whether the kernel can run it. The C library would hand anything else to a shell.
    pub(crate) fn is_program(&self) -> bool {
        let mut start = [0; 4];
        self.file.read_exact_at(&mut start, 0).is_ok()
            && matches!(&start, b"\x7fELF" | [b'#', b'!', ..])
    }

    /// Whether its `#!` line has one, which the kernel takes as part of the interpreter's name.
    pub(crate) fn has_carriage_return(&self) -> bool {
        // The kernel reads no more of that line.
        let mut start = [0; 256];
        let count = self.file.read_at(&mut start, 0).unwrap_or(0);
        let mut line = start[..count].iter().take_while(|byte| **byte != b'\n');
        start.starts_with(b"#!") && line.any(|byte| *byte == b'\r')
    }

    fn copy(path: &Path) -> io::Result<Self> {
        // Opening a FIFO must not wait for a writer.
        let source = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let metadata = source.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.len() > MAX_BYTES {
            return Err(io::Error::other(format!("it is larger than {} MiB", MAX_BYTES >> 20)));
        }
        let create = |more| {
            memfd_create(c"rivet-plugin", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING | more)
        };
        let mut file = File::from(match create(MemfdFlags::EXEC) {
            // Before Linux 6.3 there is no such flag, and every such file is executable.
            Err(rustix::io::Errno::INVAL) => create(MemfdFlags::empty())?,
            created => created?,
        });
        io::copy(&mut source.take(MAX_BYTES), &mut file)?;
        let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
        fcntl_add_seals(&file, seals)?;
        file.rewind()?;
        let (digest, _) = Digest::of_reader(&file)?;
        Ok(Self { file, digest })
    }
}
