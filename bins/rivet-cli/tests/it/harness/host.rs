//! A folder that stands for a machine.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rivet_testkit::TestFolder;
use serde_json::Value;

use super::rivet;

/// Holds `root/` for what the site manages, `site/`, `facts.d/`, `state/` and `agent.hcl`.
pub(crate) struct Host(TestFolder);

impl Host {
    /// A host whose site is this `main.hcl`, as for [`Host::set_site`].
    pub(crate) fn with_site(main: &str) -> Self {
        let host = Self(TestFolder::new());
        host.folder("root");
        host.folder("facts.d");
        host.set_site(main);
        host
    }

    /// Replaces the site's `main.hcl`. `@ROOT@` stands for the managed folder.
    pub(crate) fn set_site(&self, main: &str) {
        self.write("site/main.hcl", main.replace("@ROOT@", self.join("root").to_str().unwrap()));
    }

    /// Writes `agent.hcl`: this host's folders, then these blocks.
    pub(crate) fn configure(&self, blocks: &str) {
        self.write(
            "agent.hcl",
            format!("state_dir = \"state\"\nfacts_dir = \"facts.d\"\n{blocks}\n"),
        );
    }

    /// Writes a file with this mode.
    pub(crate) fn write_with_mode(&self, path: &str, content: &str, mode: u32) {
        fs::set_permissions(self.write(path, content), Permissions::from_mode(mode)).unwrap();
    }

    /// `rivet` with these arguments, in the host's folder.
    pub(crate) fn rivet(&self, arguments: &[&str]) -> Command {
        let mut command = rivet();
        command.current_dir(self.path()).args(arguments);
        command
    }

    pub(crate) fn apply(&self) -> Command {
        self.rivet(&["apply", "site", "--state-dir", "state", "--facts-dir", "facts.d"])
    }

    pub(crate) fn plan(&self) -> Command {
        self.rivet(&["plan", "site", "--state-dir", "state", "--facts-dir", "facts.d"])
    }

    pub(crate) fn run(&self) -> Command {
        self.rivet(&["run", "--config", "agent.hcl"])
    }

    pub(crate) fn read_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    /// Every file under a folder of the host, with its bytes.
    pub(crate) fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let top = self.join(folder);
        let entries = walkdir::WalkDir::new(&top).into_iter().flatten();
        let file =
            |path: &Path| (path.strip_prefix(&top).unwrap().to_owned(), fs::read(path).unwrap());
        entries
            .filter(|entry| entry.file_type().is_file())
            .map(|entry| file(entry.path()))
            .collect()
    }

    #[track_caller]
    pub(crate) fn assert_untouched(&self) {
        let entries: Vec<_> = fs::read_dir(self.join("root")).unwrap().collect();
        assert!(entries.is_empty(), "the host was changed: {entries:?}");
    }

    #[track_caller]
    pub(crate) fn assert_state_lacks(&self, secret: &str) {
        let files = self.files("state");
        assert!(!files.is_empty(), "there is no state to search");
        for (path, bytes) in files {
            assert!(!String::from_utf8_lossy(&bytes).contains(secret), "{path:?} holds {secret:?}");
        }
    }
}

impl std::ops::Deref for Host {
    type Target = TestFolder;

    fn deref(&self) -> &TestFolder {
        &self.0
    }
}
