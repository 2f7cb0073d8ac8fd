//! Temporary folders that meet the permission rules whatever the umask.

use std::fs::{self, DirBuilder, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir};

/// A private folder, removed on drop.
#[derive(Debug)]
pub struct TestFolder(TempDir);

impl TestFolder {
    /// Makes an empty folder with mode 0700.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("rivet-test-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir();
        Self(folder.expect("the temporary folder is writable"))
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// A path inside the folder, which need not exist.
    pub fn join(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.path().join(relative)
    }

    /// Makes a folder, and those above it, and returns its path.
    pub fn folder(&self, relative: impl AsRef<Path>) -> PathBuf {
        let path = self.join(relative);
        DirBuilder::new().recursive(true).mode(0o700).create(&path).expect("a folder can be made");
        path
    }

    /// Replaces a file atomically, with mode 0600, making its folders. Returns its path.
    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(relative);
        let parent = self.folder(path.parent().expect("a file has a folder"));
        let mut file = NamedTempFile::new_in(parent).expect("a file can be made");
        file.write_all(content.as_ref()).expect("a file can be written");
        file.persist(&path).expect("a file can be renamed");
        path
    }

    /// The text of a file in the folder.
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        let path = self.join(relative);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }
}

impl Default for TestFolder {
    fn default() -> Self {
        Self::new()
    }
}

impl AsRef<Path> for TestFolder {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}
