//! Throwaway Debian hosts with real systemd, for tests that must change a whole machine.
//!
//! A host boots in about a second from a tree that `cargo xtask test --full` builds. It has no
//! network, its changes stay in memory, and its one repository is the folder `/srv/packages`,
//! whose packages `fixtures/host/build-trees.sh` lists.

mod run;

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

pub use run::HostRun;

/// Capabilities that reach past the host's namespaces to the machine, in `setpriv`'s form.
const DROPPED_CAPABILITIES: &str =
    "-sys_time,-sys_module,-sys_rawio,-syslog,-audit_control,-audit_read,-mknod";

/// How long to wait for anything; generous, since the machine may be loaded.
const PATIENCE: Duration = Duration::from_secs(180);

/// A running host, destroyed on drop or when this process dies.
#[derive(Debug)]
pub struct Throwaway {
    /// `boot.sh`, which destroys the host when its input closes.
    keeper: Child,
    /// The id of the host's systemd, as this process sees it.
    init: String,
}

impl Throwaway {
    /// Boots a bare Debian, whose package index is still empty.
    pub fn boot() -> Self {
        Self::boot_tree(&trees().join("bare"), &crate::binary("rivet"))
    }

    /// Boots a Debian that also has dnf, rpm, `createrepo_c`, `apt-ftparchive`, GnuPG and strace.
    pub fn boot_with_tools() -> Self {
        Self::boot_tree(&trees().join("tools"), &crate::binary("rivet"))
    }

    /// Boots `tree`, with the binary `rivet` on its `PATH`.
    pub fn boot_tree(tree: &Path, rivet: &Path) -> Self {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/host/boot.sh");
        let mut keeper = Command::new(script)
            .args([tree, rivet])
            .env("DROPPED_CAPABILITIES", DROPPED_CAPABILITIES)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("boot.sh starts");
        let mut init = String::new();
        let mut output = BufReader::new(keeper.stdout.take().expect("its output is piped"));
        output.read_line(&mut init).expect("boot.sh prints text");
        let host = Self { keeper, init: init.trim().to_owned() };
        assert!(!host.init.is_empty(), "the host did not boot; it needs root and cgroup2");
        host.wait_until("systemctl is-system-running --wait | grep -qx -e running -e degraded");
        host
    }

    /// A command that runs `program` in the host, as root, in `/`, with a plain environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("/usr/bin/nsenter");
        command
            .args(["--all", "--target", &self.init, "/usr/bin/setpriv"])
            .arg(format!("--bounding-set={DROPPED_CAPABILITIES}"))
            .arg(program)
            .env_clear()
            .env("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
            .env("HOME", "/root")
            .env("LANG", "C.UTF-8")
            .env("DEBIAN_FRONTEND", "noninteractive")
            .stdin(Stdio::null());
        command
    }

    /// Runs a shell script that must succeed, and returns its output without the last line end.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = succeeded(script, self.try_sh(script));
        String::from_utf8_lossy(&output).trim_end_matches('\n').to_owned()
    }

    /// Runs a shell script that may fail. It stops at its first failing command.
    pub fn try_sh(&self, script: &str) -> Output {
        self.command("bash").args(["-euc", script]).output().expect("nsenter starts")
    }

    /// Whether a shell script succeeds.
    pub fn holds(&self, script: &str) -> bool {
        self.try_sh(script).status.success()
    }

    /// Waits until a shell script succeeds.
    #[track_caller]
    pub fn wait_until(&self, script: &str) {
        let start = Instant::now();
        while !self.holds(script) {
            assert!(start.elapsed() < PATIENCE, "`{script}` never succeeded");
            sleep(Duration::from_millis(100));
        }
    }

    /// Writes a file, making its folders.
    #[track_caller]
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.feed(r#"mkdir -p "$(dirname "$0")" && cat > "$0""#, path, content.as_ref());
    }

    /// The text of a file.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        let output = self.command("cat").arg(path).output().expect("nsenter starts");
        String::from_utf8_lossy(&succeeded(path, output)).into_owned()
    }

    /// Copies what a folder of this machine holds into the host's folder `to`, owned by root.
    #[track_caller]
    pub fn copy_in(&self, folder: &Path, to: &str) {
        let packed = Command::new("tar").arg("-cC").arg(folder).arg(".").output();
        let archive = succeeded("tar", packed.expect("tar starts"));
        self.feed(
            r#"mkdir -p "$0" && tar --no-same-owner --no-same-permissions -xC "$0""#,
            to,
            &archive,
        );
    }

    /// Files pass through a process in the host, since a link there that is followed from here
    /// could lead to this machine's own files.
    #[track_caller]
    fn feed(&self, script: &str, path: &str, input: &[u8]) {
        let mut command = self.command("sh");
        command.args(["-c", script, path]).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("nsenter starts");
        let written = child.stdin.take().expect("its input is piped").write_all(input);
        succeeded(path, child.wait_with_output().expect("nsenter ends"));
        written.expect("a command that succeeds reads all its input");
    }
}

impl Drop for Throwaway {
    fn drop(&mut self) {
        // Waiting closes the keeper's input first. A drop has no one to report a failure to.
        let _ = self.keeper.wait();
    }
}

fn trees() -> PathBuf {
    let trees = std::env::var_os("RIVET_TEST_TREES");
    trees.expect("RIVET_TEST_TREES is not set: run this with `cargo xtask test --full`").into()
}

#[track_caller]
fn succeeded(what: &str, output: Output) -> Vec<u8> {
    assert!(
        output.status.success(),
        "{what}: {}\n{}{}",
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    output.stdout
}
