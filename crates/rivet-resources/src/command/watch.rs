//! Collects a command's output until it exits, runs out of time or is told to stop.

use std::io::{self, PipeReader, Read};
use std::process::{Child, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, Signal};

use super::spawn::{Running, drain_in_background};
use super::{Command, Ended};
use crate::failure::{Failure, Result};

/// How much of the end of its output a failure shows.
const TAIL_BYTES: usize = 4096;

/// The most standard output that is captured.
const MAX_CAPTURED_BYTES: usize = 64 << 20;

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// How often the stop flag is read, and progress shown.
const TICK: Duration = Duration::from_millis(100);

/// How often a process is looked at when the kernel cannot tell of its exit.
const SHORT_TICK: Duration = Duration::from_millis(5);

/// What is still read after an exit: the most that a pipe can hold, by default limits.
const PIPE_BYTES: usize = 1 << 20;

pub(super) fn watch(
    command: &Command,
    name: String,
    running: Running,
    stop: &AtomicBool,
    progress: &dyn Fn(&str),
) -> Result<Ended> {
    let mut watcher = Watcher::new(running);
    let cut_short = watcher.wait(command, stop, progress);
    if !matches!(cut_short, Ok(None)) {
        watcher.kill();
    }
    let lost = |error: io::Error| Failure::new(format!("cannot wait for {name}: {error}"));
    let cut_short = cut_short.map_err(lost)?;
    // A process that is stuck in the kernel outlives even SIGKILL, and is not waited for.
    let status = watcher.child.try_wait().map_err(lost)?.unwrap_or(ExitStatus::default());
    watcher.read_the_rest().map_err(lost)?;
    let cut_short = cut_short.or_else(|| watcher.overflow());
    let ended = Ended {
        tail: watcher.tail(),
        stdout: watcher.captured.bytes,
        status,
        name,
        command: command.display(),
        public: command.public,
    };
    match cut_short {
        Some(why) => Err(ended.failure_because(&why)),
        None => Ok(ended),
    }
}

struct Stream {
    /// `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    bytes: Vec<u8>,
}

struct Watcher {
    child: Child,
    /// Becomes readable when the child exits. Linux has had these since 5.3.
    exit: Option<std::os::fd::OwnedFd>,
    output: Stream,
    output_was_cut: bool,
    captured: Stream,
}

impl Watcher {
    fn new(Running { child, output, captured }: Running) -> Self {
        Self {
            exit: process::pidfd_open(Pid::from_child(&child), PidfdFlags::empty()).ok(),
            child,
            output: Stream { pipe: Some(output), bytes: Vec::new() },
            output_was_cut: false,
            captured: Stream { pipe: captured, bytes: Vec::new() },
        }
    }

    /// Returns when the child has exited, or with the reason to kill it.
    fn wait(
        &mut self,
        command: &Command,
        stop: &AtomicBool,
        progress: &dyn Fn(&str),
    ) -> io::Result<Option<String>> {
        let started = Instant::now();
        let mut shown = started;
        while self.child.try_wait()?.is_none() {
            if started.elapsed() >= command.timeout {
                return Ok(Some(format!("timed out after {} s", command.timeout.as_secs())));
            }
            if command.interruptible && stop.load(Ordering::Relaxed) {
                return Ok(Some("was interrupted".to_owned()));
            }
            if let Some(why) = self.overflow() {
                return Ok(Some(why));
            }
            self.read(if self.exit.is_some() { TICK } else { SHORT_TICK })?;
            if shown.elapsed() >= TICK {
                shown = Instant::now();
                // Only whole lines: the first half of a secret would not be recognised.
                let tail = String::from_utf8_lossy(self.whole_lines());
                let mut lines = tail.rsplit(['\n', '\r']).skip(1);
                if let Some(line) = lines.find(|line| !line.trim().is_empty()) {
                    progress(line);
                }
            }
        }
        Ok(None)
    }

    fn overflow(&self) -> Option<String> {
        let over = self.captured.bytes.len() > MAX_CAPTURED_BYTES;
        over.then(|| format!("printed over {} MiB", MAX_CAPTURED_BYTES >> 20))
    }

    /// Waits up to `patience` for output or the exit. Says how many bytes and ends it read.
    fn read(&mut self, patience: Duration) -> io::Result<usize> {
        let pipes = [&self.output.pipe, &self.captured.pipe];
        let mut fds: Vec<_> =
            pipes.into_iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        fds.extend(self.exit.as_ref().map(|exit| PollFd::new(exit, PollFlags::IN)));
        let patience = Timespec::try_from(patience).expect("a tick is short");
        while let Err(error) = poll(&mut fds, Some(&patience)) {
            if error != Errno::INTR {
                return Err(error.into());
            }
        }
        let ready: Vec<_> = fds.iter().map(|fd| !fd.revents().is_empty()).collect();
        let open = [&mut self.output, &mut self.captured].into_iter();
        let mut total = 0;
        for (stream, ready) in open.filter(|stream| stream.pipe.is_some()).zip(ready) {
            if let Some(pipe) = stream.pipe.as_mut().filter(|_| ready) {
                let mut buffer = [0; 32 * 1024];
                let count = pipe.read(&mut buffer)?;
                stream.bytes.extend_from_slice(&buffer[..count]);
                if count == 0 {
                    stream.pipe = None;
                }
                total += count.max(1);
            }
        }
        if self.output.bytes.len() > TAIL_BYTES {
            self.output.bytes.drain(..self.output.bytes.len() - TAIL_BYTES);
            self.output_was_cut = true;
        }
        Ok(total)
    }

    /// Takes what the child left in the pipes, without waiting for children that it left running.
    fn read_the_rest(&mut self) -> io::Result<()> {
        let mut total = 0;
        while total <= 2 * PIPE_BYTES {
            match self.read(Duration::ZERO)? {
                0 => break,
                count => total += count,
            }
        }
        for pipe in [self.output.pipe.take(), self.captured.pipe.take()].into_iter().flatten() {
            // The command itself is done; at worst, its children find their output closed.
            let _ = drain_in_background(pipe);
        }
        Ok(())
    }

    /// Ends the whole process group, politely at first.
    fn kill(&mut self) {
        let group = Pid::from_child(&self.child);
        self.exit = None;
        for signal in [Signal::TERM, Signal::KILL] {
            // It fails only if the group is gone already.
            let _ = process::kill_process_group(group, signal);
            let sent = Instant::now();
            while sent.elapsed() < GRACE {
                let reaped = !matches!(self.child.try_wait(), Ok(None));
                let gone = || process::test_kill_process_group(group).is_err();
                if reaped && (signal == Signal::KILL || gone()) {
                    return;
                }
                if self.read(SHORT_TICK).is_err() {
                    std::thread::sleep(SHORT_TICK);
                }
            }
        }
    }

    /// The kept output, less a first line whose start was dropped.
    fn whole_lines(&self) -> &[u8] {
        let bytes = &self.output.bytes[..];
        let line_end = bytes.trim_ascii_end().iter().position(|byte| *byte == b'\n');
        match line_end {
            Some(end) if self.output_was_cut => &bytes[end + 1..],
            _ => bytes,
        }
    }

    fn tail(&self) -> String {
        String::from_utf8_lossy(self.whole_lines()).trim_end().to_owned()
    }
}
