//! Runs programs the same way from a timer as from a terminal: a fixed environment, no terminal,
//! a time limit, and bounded output.

mod spawn;
mod watch;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use nix::unistd::{Uid, User};

use crate::ErrorReport;
use crate::failure::{Failure, Result};
use crate::host::{Account, Host};

/// The `PATH` of every command.
pub(crate) const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The time limit of a command that sets none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// The kernel takes no argument of 128 KiB or more.
const MAX_INLINE_SCRIPT: usize = 100 * 1024;

/// Runs `program` as a catalog's commands are run, and gives what it printed if it exits with 0.
pub fn capture(
    program: &Path,
    timeout: Duration,
    stop: &AtomicBool,
) -> Result<Vec<u8>, ErrorReport> {
    let command = Command::new(program).timeout(timeout).capture();
    let name = command.program().into_owned();
    let own = User::from_uid(Uid::effective()).ok().flatten().map(Account::from);
    spawn::spawn(&command, &name, own.as_ref())
        .and_then(|running| watch::watch(&command, name, running, stop, &|_| {})?.success())
        .map(|ended| ended.stdout)
        .map_err(|failure| failure.into_parts().0)
}

/// A program to run. It has no `Debug`, since any part of it may be sensitive.
#[derive(Clone)]
pub(crate) struct Command {
    argv: Vec<OsString>,
    /// What a failure shows in place of `argv`.
    script: Option<String>,
    env: Vec<(OsString, OsString)>,
    cwd: Option<PathBuf>,
    user: Option<Account>,
    stdin: Option<Vec<u8>>,
    timeout: Duration,
    capture: bool,
    interruptible: bool,
    public: bool,
    /// The program that starts it, and that program's arguments.
    launcher: &'static [&'static str],
}

impl Command {
    /// A program, found on [`PATH`] unless it has a `/`.
    pub(crate) fn new(program: impl AsRef<OsStr>) -> Self {
        Self::from_argv([program])
    }

    /// A program and its arguments.
    pub(crate) fn from_argv(argv: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self {
            argv: argv.into_iter().map(|argument| argument.as_ref().to_owned()).collect(),
            script: None,
            env: Vec::new(),
            cwd: None,
            user: None,
            stdin: None,
            timeout: DEFAULT_TIMEOUT,
            capture: false,
            interruptible: true,
            public: false,
            launcher: &[],
        }
    }

    /// A script for `/bin/sh -eu`. Every user can read a command line, so a `sensitive` one
    /// reaches the shell through its standard input.
    pub(crate) fn shell(script: &str, sensitive: bool) -> Self {
        let shell = Self::from_argv(["/bin/sh", "-eu", "-c"]);
        let shell = if sensitive || script.len() > MAX_INLINE_SCRIPT {
            shell.arg(r#"eval "$(command -p cat || echo exit 126)" </dev/null"#).stdin(script)
        } else {
            shell.arg("--").arg(script)
        };
        Self { script: Some(script.trim_end().to_owned()), ..shell }
    }

    pub(crate) fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub(crate) fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.argv.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// Adds to the fixed environment, or overrides part of it.
    pub(crate) fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Its working directory, which is `/` otherwise.
    pub(crate) fn cwd(self, cwd: &Path) -> Self {
        Self { cwd: Some(cwd.to_owned()), ..self }
    }

    /// Runs it as this user, with that user's groups.
    pub(crate) fn user(self, user: Account) -> Self {
        Self { user: Some(user), ..self }
    }

    /// Its standard input, which is empty otherwise. This is how secrets reach a program.
    pub(crate) fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(bytes.into()), ..self }
    }

    /// After this long, it is killed with its whole process group.
    pub(crate) fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Keeps all of its standard output, in [`Ended::stdout`].
    pub(crate) fn capture(self) -> Self {
        Self { capture: true, ..self }
    }

    /// Lets it finish even when the run is told to stop, as a transaction must.
    pub(crate) fn uninterruptible(self) -> Self {
        Self { interruptible: false, ..self }
    }

    /// Vouches that nothing sensitive reaches it, so that its failure is shown in full even for a
    /// sensitive resource.
    pub(crate) fn public(self) -> Self {
        Self { public: true, ..self }
    }

    /// Keeps it from the signals that systemd sends to all of a unit when that is stopped, if
    /// Rivet runs in one, by giving it a scope of its own.
    pub(crate) fn outside_own_unit(self) -> Self {
        let in_unit = std::env::var_os("INVOCATION_ID").is_some() && crate::engine::is_booted();
        if in_unit && Uid::effective().is_root() {
            Self { launcher: &["systemd-run", "--scope", "--quiet", "--collect", "--"], ..self }
        } else {
            self
        }
    }

    fn program(&self) -> std::borrow::Cow<'_, str> {
        match (&self.script, self.argv.first()) {
            (None, Some(program)) => program.to_string_lossy(),
            _ => "the script".into(),
        }
    }

    /// As a shell would read it.
    pub(crate) fn display(&self) -> String {
        let quote = |argument: &OsString| {
            let text = argument.to_string_lossy();
            let plain = |c: char| c.is_ascii_alphanumeric() || "_-+=%/.,:@".contains(c);
            if !text.is_empty() && text.chars().all(plain) {
                text.into_owned()
            } else {
                format!("'{}'", text.replace('\'', r"'\''"))
            }
        };
        let argv = || self.argv.iter().map(quote).collect::<Vec<_>>().join(" ");
        self.script.clone().unwrap_or_else(argv)
    }
}

/// A command that ran to its end, well or badly.
pub(crate) struct Ended {
    /// Its standard output, if that was [captured](Command::capture).
    pub(crate) stdout: Vec<u8>,
    /// The end of all that it printed, less what was captured.
    pub(crate) tail: String,
    status: ExitStatus,
    name: String,
    command: String,
    public: bool,
}

impl Ended {
    /// Its exit status, unless a signal killed it.
    pub(crate) fn code(&self) -> Option<i32> {
        self.status.code()
    }

    /// Itself, if it exited with 0.
    pub(crate) fn success(self) -> Result<Self> {
        if self.status.success() { Ok(self) } else { Err(self.failure()) }
    }

    /// A failure that shows the command, its status and the end of its output.
    pub(crate) fn failure(&self) -> Failure {
        self.failure_because(&match (self.status.code(), self.status.signal()) {
            (Some(code), _) => format!("exited with status {code}"),
            (None, signal) => format!("was killed by signal {}", signal.unwrap_or_default()),
        })
    }

    fn failure_because(&self, what_happened: &str) -> Failure {
        let output = (!self.tail.is_empty()).then(|| self.tail.clone());
        Failure::new(format!("{} {what_happened}", self.name)).with_command(
            self.command.clone(),
            output,
            self.public,
        )
    }
}

impl Host<'_> {
    /// Runs a command that only reads, so in a dry run too. It fails if the command cannot start
    /// or is cut short, whatever its exit status.
    pub(crate) fn query(&self, command: &Command) -> Result<Ended> {
        watch::watch(
            command,
            self.name_of(command),
            self.start(command)?,
            self.stop_flag(),
            &|_| {},
        )
    }

    /// Runs a command that changes the host, as [`Host::query`] does, and shows its progress.
    pub(crate) fn run(&mut self, command: &Command) -> Result<Ended> {
        self.commit_own()?;
        let running = self.start(command)?;
        self.invalidate();
        let progress = |line: &str| self.progress(line);
        watch::watch(command, self.name_of(command), running, self.stop_flag(), &progress)
    }

    fn start(&self, command: &Command) -> Result<spawn::Running> {
        self.commit();
        if command.interruptible {
            self.check_stop()?;
        }
        // It may move, remove or mount over any of them, and an open one could not be unmounted.
        self.close_directories();
        let own = self.account_by_id(self.uid())?;
        spawn::spawn(command, &self.name_of(command), own.as_ref())
            .map_err(|failure| failure.with_command(command.display(), None, command.public))
    }

    /// What messages call the command. Even a program's name can be sensitive.
    fn name_of(&self, command: &Command) -> String {
        if self.is_sensitive() && !command.public {
            "the command".to_owned()
        } else {
            command.program().into_owned()
        }
    }
}
