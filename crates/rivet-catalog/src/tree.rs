//! The files of a site, wherever they are kept.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use crate::{Blob, Digest};

/// The largest file that the compiler reads. A larger one can only be an asset.
pub const MAX_SOURCE_BYTES: u64 = 4 << 20;

/// Whether `path` is code, data or a test, which the compiler reads and hosts may never download.
pub fn is_source_only(path: &str) -> bool {
    path.ends_with(".hcl") || path.starts_with("data/") || path.starts_with("tests/")
}

/// A site's files. Paths are relative to its root, with `/` between segments.
pub trait SourceTree: Send + Sync {
    /// Every file, sorted bytewise.
    fn paths(&self) -> &[String];

    /// The bytes of a file of at most [`MAX_SOURCE_BYTES`].
    fn read(&self, path: &str) -> Result<Arc<[u8]>, TreeError>;

    /// The digest and size of a file of any size.
    fn blob(&self, path: &str) -> Result<Blob, TreeError>;

    /// Whether the file is executable.
    fn is_executable(&self, path: &str) -> bool;

    /// The place of `path` in [`paths`](Self::paths).
    fn position(&self, path: &str) -> Option<usize> {
        self.paths().binary_search_by(|probe| probe.as_str().cmp(path)).ok()
    }

    /// The files at any depth under `folder`; all of them for `""`.
    fn under(&self, folder: &str) -> &[String] {
        let paths = self.paths();
        if folder.is_empty() {
            return paths;
        }
        let prefix = format!("{folder}/");
        let rest = &paths[paths.partition_point(|path| *path < prefix)..];
        &rest[..rest.partition_point(|path| path.starts_with(&prefix))]
    }
}

/// Why a site's file could not be had.
#[derive(Debug, thiserror::Error)]
pub enum TreeError {
    /// There is no such file.
    #[error("the site has no file `{0}`")]
    NotFound(String),
    /// The file is over [`MAX_SOURCE_BYTES`].
    #[error("`{0}` is larger than the {mib} MiB that the compiler reads; deliver it with `asset()`", mib = MAX_SOURCE_BYTES >> 20)]
    TooLarge(String),
    /// The entry cannot be part of a site.
    #[error("`{path}` {reason}")]
    Refused {
        /// The entry.
        path: PathBuf,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// The file system failed.
    #[error("cannot read `{path}`: {error}")]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        error: io::Error,
    },
}

/// A site in a folder. It is listed once; files are read and hashed when first asked for.
#[derive(Debug)]
pub struct FolderTree {
    root: PathBuf,
    paths: Vec<String>,
    blobs: Vec<OnceLock<Blob>>,
}

impl FolderTree {
    /// Lists the site at `root`, leaving out the dot files at its top and every `.git`, and
    /// refusing a symlink that leaves it.
    pub fn open(root: impl AsRef<Path>) -> Result<Self, TreeError> {
        let given = root.as_ref();
        let root = given.canonicalize().map_err(io_error(given))?;
        let refuse = |path: &Path, reason| TreeError::Refused { path: path.into(), reason };
        if !root.is_dir() {
            return Err(refuse(
                given,
                "is not a folder; name the folder that holds the site's `.hcl` files",
            ));
        }
        let mut paths = Vec::new();
        let mut walk = walkdir::WalkDir::new(&root).min_depth(1).follow_links(true).into_iter();
        // A module that was cloned into the site has its history in `.git`, and often a token.
        let outside = |path: &Path| {
            path.strip_prefix(&root).map_or(true, |rest| {
                rest.as_os_str().as_encoded_bytes().starts_with(b".")
                    || rest.iter().any(|name| name == ".git")
            })
        };
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = error.path().unwrap_or(&root).to_owned();
                    match error.into_io_error() {
                        _ if outside(&path) => continue,
                        Some(_) if path.is_symlink() => {
                            return Err(refuse(&path, "is a symlink that leads nowhere"));
                        }
                        Some(error) => return Err(TreeError::Io { path, error }),
                        None => {
                            return Err(refuse(&path, "is a symlink to a folder that holds it"));
                        }
                    }
                }
            };
            let path = entry.path();
            if outside(path) {
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
            } else if entry.path_is_symlink()
                && outside(&path.canonicalize().map_err(io_error(path))?)
            {
                return Err(refuse(
                    path,
                    "is a symlink that leaves the site; copy what it points to into the site",
                ));
            } else if entry.file_type().is_file() {
                let relative = path.strip_prefix(&root).ok().and_then(Path::to_str);
                paths.push(
                    relative
                        .ok_or_else(|| refuse(path, "has a name that is not UTF-8"))?
                        .to_owned(),
                );
            } else if !entry.file_type().is_dir() {
                return Err(refuse(path, "is neither a regular file nor a folder"));
            }
        }
        paths.sort_unstable();
        Ok(Self { blobs: vec![OnceLock::new(); paths.len()], root, paths })
    }

    /// The site's folder, with symlinks resolved.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where the files are that have been hashed so far: after a compile, every asset of its catalog.
    pub fn hashed(&self) -> impl Iterator<Item = (Blob, PathBuf)> {
        self.paths
            .iter()
            .zip(&self.blobs)
            .filter_map(|(path, blob)| Some((*blob.get()?, self.root.join(path))))
    }

    fn open_file(&self, path: &str) -> Result<(usize, PathBuf, fs::File), TreeError> {
        let position = self.position(path).ok_or_else(|| TreeError::NotFound(path.into()))?;
        let full = self.root.join(path);
        let file = fs::File::open(&full).map_err(io_error(&full))?;
        Ok((position, full, file))
    }
}

impl SourceTree for FolderTree {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, TreeError> {
        let (_, full, mut file) = self.open_file(path)?;
        if file.metadata().map_err(io_error(&full))?.len() > MAX_SOURCE_BYTES {
            return Err(TreeError::TooLarge(path.into()));
        }
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut file, &mut bytes).map_err(io_error(&full))?;
        Ok(bytes.into())
    }

    fn blob(&self, path: &str) -> Result<Blob, TreeError> {
        if let Some(blob) = self.position(path).and_then(|position| self.blobs[position].get()) {
            return Ok(*blob);
        }
        let (position, full, file) = self.open_file(path)?;
        let (digest, size) = Digest::of_reader(file).map_err(io_error(&full))?;
        Ok(*self.blobs[position].get_or_init(|| Blob { digest, size }))
    }

    fn is_executable(&self, path: &str) -> bool {
        self.position(path).is_some()
            && self.root.join(path).metadata().is_ok_and(|status| status.mode() & 0o100 != 0)
    }
}

fn io_error(path: &Path) -> impl FnOnce(io::Error) -> TreeError {
    move |error| TreeError::Io { path: path.into(), error }
}

/// A site held in memory, collected from pairs of a path and its content.
#[derive(Debug, Clone, Default)]
pub struct MemoryTree {
    paths: Vec<String>,
    contents: Vec<Arc<[u8]>>,
}

impl MemoryTree {
    fn content(&self, path: &str) -> Result<&Arc<[u8]>, TreeError> {
        self.position(path)
            .map(|position| &self.contents[position])
            .ok_or_else(|| TreeError::NotFound(path.into()))
    }
}

impl<P: Into<String>, C: AsRef<[u8]>> FromIterator<(P, C)> for MemoryTree {
    fn from_iter<I: IntoIterator<Item = (P, C)>>(files: I) -> Self {
        let sorted: BTreeMap<String, Arc<[u8]>> = files
            .into_iter()
            .map(|(path, content)| (path.into(), content.as_ref().into()))
            .collect();
        let (paths, contents) = sorted.into_iter().unzip();
        Self { paths, contents }
    }
}

impl SourceTree for MemoryTree {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Result<Arc<[u8]>, TreeError> {
        let content = self.content(path)?;
        if content.len() as u64 > MAX_SOURCE_BYTES {
            Err(TreeError::TooLarge(path.into()))
        } else {
            Ok(content.clone())
        }
    }

    fn blob(&self, path: &str) -> Result<Blob, TreeError> {
        self.content(path)
            .map(|content| Blob { digest: Digest::of(content), size: content.len() as u64 })
    }

    fn is_executable(&self, _: &str) -> bool {
        false
    }
}
