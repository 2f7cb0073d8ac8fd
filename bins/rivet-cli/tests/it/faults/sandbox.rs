//! Namespaces of the test's own, so that no mount, process or connection of it is the machine's.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, mem};

use rivet_testkit::TestFolder;

/// Tells the test that it is inside, and where its output goes.
const INSIDE: &str = "RIVET_TEST_SANDBOX";
/// The shell stays, as the first process, to reap the commands of killed agents.
const INIT: &str = r#"ip link set lo up && "$@"; exit"#;

/// Proof that this process has its own mounts, process ids and loopback.
pub(super) struct Sandbox {
    /// A folder that is kept if the test fails.
    pub(super) output: PathBuf,
}

impl Sandbox {
    /// Runs the ignored test of this name again, inside. There it runs `body`, whose text is shown.
    pub(super) fn enter(test: &str, body: impl FnOnce(&Self) -> String) {
        if let Some(output) = env::var_os(INSIDE) {
            let sandbox = Self { output: output.into() };
            let summary = body(&sandbox);
            eprintln!("\n{summary}");
            return fs::write(sandbox.output.join("summary"), summary).unwrap();
        }

        let folder = TestFolder::new();
        // PostgreSQL runs as another user, and a host reports diffs only of what others can reach.
        fs::set_permissions(folder.path(), Permissions::from_mode(0o711)).unwrap();
        let output = folder.folder("output");
        let status = Command::new("setpriv")
            .args(["--pdeathsig=KILL", "unshare", "--mount", "--net", "--ipc", "--pid"])
            .args(["--kill-child", "--mount-proc", "sh", "-c", INIT, "sh"])
            .arg(env::current_exe().unwrap())
            .args([test, "--exact", "--ignored", "--nocapture"])
            .env(INSIDE, &output)
            .env("TMPDIR", folder.path())
            .stdout(Stdio::null())
            .status()
            .expect("util-linux is installed");
        // A name that matches no test succeeds too, but leaves no summary.
        if !(status.success() && output.join("summary").exists()) {
            mem::forget(folder);
            panic!("it failed as told above; all output is kept in {}", output.display());
        }
    }
}
