//! Running the real binaries, and asserting on how they ended.

use std::ffi::OsStr;
use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rivet_testkit::TestFolder;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus, kill_process, waitid};
use serde_json::Value;

/// Reached only by a test that is failing, so it is long enough for any machine.
const PATIENCE: Duration = Duration::from_secs(120);

/// The `rivet` binary, with nothing of this machine's environment.
pub(crate) fn rivet() -> Command {
    hermetic(env!("CARGO_BIN_EXE_rivet"))
}

/// Any program, with nothing of this machine's environment.
pub(crate) fn hermetic(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    // Without credentials, each cloud's SDK would look for a metadata service.
    command.env_clear().env("AWS_EC2_METADATA_DISABLED", "true").stdin(Stdio::null());
    command.env("GOOGLE_APPLICATION_CREDENTIALS", "/nonexistent/credentials.json");
    command
}

/// Sleeps until something has happened.
#[track_caller]
pub(crate) fn wait_until(what: &str, happened: impl Fn() -> bool) {
    wait_for(what, || happened().then_some(()));
}

/// Tries until there is a value, and sleeps between tries.
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Ways to run a command.
pub(crate) trait Run {
    /// Starts it in the background.
    fn start(&mut self) -> Running;

    /// Runs it to its end.
    fn ran(&mut self) -> Ran {
        self.start().wait()
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        let streams = TestFolder::new();
        let file = |name| File::create(streams.join(name)).unwrap();
        let child = self.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        Running { child, streams }
    }
}

/// A process in the background, killed on drop.
pub(crate) struct Running {
    child: Child,
    streams: TestFolder,
}

impl Running {
    pub(crate) fn stdout(&self) -> String {
        self.streams.read("stdout")
    }

    pub(crate) fn stderr(&self) -> String {
        self.streams.read("stderr")
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.peek(WaitIdOptions::NOHANG).is_some()
    }

    /// Stops it where it is, until SIGCONT. False if it had ended.
    pub(crate) fn freeze(&self) -> bool {
        self.signal(Signal::STOP);
        self.peek(WaitIdOptions::STOPPED).is_some_and(|status| status.stopped())
    }

    /// It is not reaped, so its id stays its own and a later signal can reach no other process.
    fn peek(&self, options: WaitIdOptions) -> Option<WaitIdStatus> {
        let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(self.pid()), options).unwrap()
    }

    pub(crate) fn wait(mut self) -> Ran {
        let code = self.child.wait().unwrap().code();
        Ran { code, stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// How a process ended. Each assertion returns it, for the next.
pub(crate) struct Ran {
    /// `None` if a signal killed it.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.both());
        self
    }

    #[track_caller]
    pub(crate) fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// It exited with 1, and its stderr holds this text.
    #[track_caller]
    pub(crate) fn fails_with(self, text: &str) -> Self {
        self.exits(1).says(text)
    }

    /// Its stdout holds this text.
    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on stdout\n{}", self.both());
        self
    }

    /// Its stderr holds this text.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr\n{}", self.both());
        self
    }

    /// Neither stream holds this text.
    #[track_caller]
    pub(crate) fn never_shows(self, text: &str) -> Self {
        assert!(!self.both().contains(text), "{text:?} is shown\n{}", self.both());
        self
    }

    /// It succeeded, and its summary line counts this many changes.
    #[track_caller]
    pub(crate) fn changes(self, count: usize) -> Self {
        let summary = self.stdout.lines().last().unwrap_or_default();
        let counted = summary.trim_start_matches("Dry run: ").starts_with(&format!("{count} "));
        assert!(counted, "not {count} changes\n{}", self.both());
        self.succeeds()
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}", self.both()))
    }

    pub(crate) fn both(&self) -> String {
        format!("--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}
