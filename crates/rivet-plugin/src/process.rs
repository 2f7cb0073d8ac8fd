//! A running plugin: one request and its answer at a time, within limits of time and size.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rivet_catalog::plugin::{Answer, Fault};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::image::Image;
use crate::sandbox::Sandbox;
use crate::{Limits, protocol, spawn};

/// The longest answer, and the most that a confined plugin may log on the way to one.
const MAX_OUTPUT_BYTES: usize = 8 << 20;
/// How much of the end of its log a fault shows.
const SHOWN_LOG_BYTES: usize = 2000;
/// A pipe's capacity, so that one read empties it.
const CHUNK_BYTES: usize = 64 << 10;
/// How soon a wait notices an order to stop, or an exit that left the pipes open.
const TICK: Duration = Duration::from_millis(100);
/// How long a process that is done gets to exit by itself.
const GRACE: Duration = Duration::from_secs(1);

/// How long to wait for an answer.
#[derive(Clone, Copy)]
pub(crate) struct Patience<'a> {
    pub(crate) timeout: Duration,
    pub(crate) stop: Option<&'a AtomicBool>,
}

/// Dropping it kills its process group and reaps it.
pub(crate) struct Process {
    name: String,
    confined: bool,
    /// `None` once it is reaped, when its id may be another's.
    child: Option<Child>,
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    stderr: Option<ChildStderr>,
    last_id: u64,
    chunk: Box<[u8]>,
    /// The end of what it has logged during this request, and the size of the whole.
    log: Vec<u8>,
    logged: usize,
}

impl Process {
    /// Runs `image`; with `limits`, confined or not at all.
    pub(crate) fn start(name: &str, image: &Image, limits: Option<&Limits>) -> Result<Self, Fault> {
        let sandbox = limits.map(Sandbox::new).transpose().map_err(|why| {
            Fault::new(name, "is not run, since this kernel cannot confine it").help(why)
        })?;
        let unstarted = |error: io::Error| {
            let fault = Fault::new(name, format_args!("cannot be started: {error}"));
            match error.raw_os_error() {
                Some(libc::ENOENT) => fault.help(
                    "it must be a program for this machine, or start with a `#!` line that names \
                     an installed interpreter",
                ),
                Some(libc::EACCES) if limits.is_some() => fault
                    .help("an interpreter outside /usr needs `rivet plugin approve --read FOLDER`"),
                _ => fault,
            }
        };
        let mut child = spawn::spawn(image, sandbox).map_err(unstarted)?;
        let process = Self {
            name: name.to_owned(),
            confined: limits.is_some(),
            stdin: child.stdin.take(),
            stdout: child.stdout.take().expect("it is piped"),
            stderr: child.stderr.take(),
            child: Some(child),
            last_id: 0,
            chunk: vec![0; CHUNK_BYTES].into(),
            log: Vec::new(),
            logged: 0,
        };
        // A plugin that does not read must not hold up the writer past its deadline.
        let stdin = process.stdin.as_ref().expect("it is piped");
        rustix::io::ioctl_fionbio(stdin, true).map_err(|error| unstarted(error.into()))?;
        Ok(process)
    }

    /// Whether it is still there and has said nothing unasked.
    pub(crate) fn is_quiet(&self) -> bool {
        !self.wait_for_output(Duration::ZERO)
    }

    /// Sends an encoded request, and gives the answer with its line. After a fault it is of no use.
    pub(crate) fn exchange(
        &mut self,
        request: &[u8],
        patience: Patience<'_>,
    ) -> Result<(Answer, Vec<u8>), Fault> {
        self.last_id += 1;
        self.log.clear();
        self.logged = 0;
        let line = self.transfer(&protocol::frame(self.last_id, request), patience)?;
        let why = match protocol::decode(&line) {
            Ok((id, answer)) if id == self.last_id => return Ok((answer, line)),
            Ok((id, _)) => format!("the answer to request {} has the id {id}", self.last_id),
            Err(why) => why,
        };
        let start = String::from_utf8_lossy(&line[..line.len().min(200)]);
        let why = &why[..why.floor_char_boundary(200)];
        Err(Fault::new(&self.name, "gave an answer that breaks the protocol")
            .help("it must print one line of JSON for each request, and log to standard error")
            .output(format!("{}\n({why})", start.trim_end())))
    }

    /// Closes its input, and gives it a moment to end by itself.
    pub(crate) fn dismiss(mut self) {
        self.stdin = None;
        self.wait_for_output(GRACE);
    }

    fn transfer(&mut self, mut unsent: &[u8], patience: Patience<'_>) -> Result<Vec<u8>, Fault> {
        let deadline = Instant::now() + patience.timeout;
        let mut line = Vec::new();
        loop {
            if let Some(stdin) = self.stdin.as_mut().filter(|_| !unsent.is_empty()) {
                match stdin.write(unsent) {
                    Ok(count) => unsent = &unsent[count..],
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    Err(_) => return Err(self.ended()),
                }
            }
            let left = deadline.saturating_duration_since(Instant::now());
            let [output, log] = self.ready(!unsent.is_empty(), left.min(TICK));
            if log {
                self.read_log();
            }
            if output {
                let count = self.stdout.read(&mut self.chunk).unwrap_or(0);
                line.extend_from_slice(&self.chunk[..count]);
                if count == 0 {
                    return Err(self.ended());
                } else if self.chunk[..count].contains(&b'\n') && line.len() <= MAX_OUTPUT_BYTES {
                    if !unsent.is_empty() {
                        return Err(self.fault("answered before it had read the request"));
                    }
                    return Ok(line);
                }
            } else if !log && self.has_exited() && self.is_quiet() {
                return Err(self.ended());
            }

            if line.len() > MAX_OUTPUT_BYTES || (self.confined && self.logged > MAX_OUTPUT_BYTES) {
                let limit = MAX_OUTPUT_BYTES >> 20;
                return Err(self.fault(format_args!("printed more than {limit} MiB")));
            } else if left.is_zero() {
                let limit = patience.timeout.as_secs();
                let fault = self.fault(format_args!("gave no answer in {limit} s"));
                // One that has never been heard from may have an answer in its buffer.
                return Err(match self.last_id {
                    1 if self.confined => {
                        fault.help("it must end each answer with a newline, and flush it")
                    }
                    _ => fault,
                });
            } else if patience.stop.is_some_and(|stop| stop.load(Ordering::Relaxed)) {
                return Err(self.fault("was interrupted"));
            }
        }
    }

    /// Waits, and says whether its output and its log can be read.
    fn ready(&self, writing: bool, timeout: Duration) -> [bool; 2] {
        let mut fds = vec![PollFd::new(&self.stdout, PollFlags::IN)];
        fds.extend(self.stderr.iter().map(|log| PollFd::new(log, PollFlags::IN)));
        let stdin = self.stdin.iter().filter(|_| writing);
        fds.extend(stdin.map(|stdin| PollFd::new(stdin, PollFlags::OUT)));
        wait(&mut fds, timeout);
        let is_ready = |index: usize| !fds[index].revents().is_empty();
        [is_ready(0), self.stderr.is_some() && is_ready(1)]
    }

    fn wait_for_output(&self, timeout: Duration) -> bool {
        wait(&mut [PollFd::new(&self.stdout, PollFlags::IN)], timeout)
    }

    fn read_log(&mut self) {
        match self.stderr.as_mut().map(|log| log.read(&mut self.chunk)) {
            Some(Ok(count @ 1..)) => {
                self.logged += count;
                self.log.extend_from_slice(&self.chunk[..count]);
                self.log.drain(..self.log.len().saturating_sub(SHOWN_LOG_BYTES));
            }
            _ => self.stderr = None,
        }
    }

    /// It is left unreaped, so that its id still names its group.
    fn has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        self.child.as_ref().is_none_or(|child| {
            !matches!(waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None))
        })
    }

    /// The fault of a plugin that has closed its end.
    fn ended(&mut self) -> Fault {
        let deadline = Instant::now() + GRACE;
        while !self.has_exited() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        let status = self.kill();
        if self.ready(false, Duration::ZERO)[1] {
            self.read_log();
        }
        let fault = match status {
            Some(status) => self.fault(format_args!("ended without an answer ({status})")),
            None => self.fault("ended without an answer"),
        };
        if !self.confined {
            return fault;
        }
        fault.help(
            "in a compile a plugin cannot connect, write, start a process, read beyond the \
             system's programs or pass its memory limit",
        )
    }

    fn fault(&self, what: impl Display) -> Fault {
        Fault::new(&self.name, what).output(String::from_utf8_lossy(&self.log).trim())
    }

    fn kill(&mut self) -> Option<std::process::ExitStatus> {
        let mut child = self.child.take()?;
        // It fails only if the whole group is gone.
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        child.wait().ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Whether any of `fds` became ready. A signal only cuts the wait short.
fn wait(fds: &mut [PollFd<'_>], timeout: Duration) -> bool {
    poll(fds, Some(&Timespec::try_from(timeout).unwrap_or_default())).is_ok_and(|ready| ready > 0)
}
