//! The time, CPU and memory of commands and of running processes.

use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::process::Run;

/// More runs than this make a median no better.
const MAX_RUNS: usize = 51;

/// What a command cost, with the children that it waited for.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub(crate) wall: Duration,
    pub(crate) cpu: Duration,
    /// The peak resident memory of its largest process, in bytes.
    pub(crate) memory: u64,
}

/// Runs a command that must exit with 0. Its output is shown only if it does not.
pub(crate) fn cost(command: &mut Command) -> Result<Cost> {
    let mut output = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
    // Setting the group makes std fork rather than vfork. After a vfork, the kernel would count
    // this process's own peak memory as the child's.
    command.gid(rustix::process::getegid().as_raw());
    let start = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot start `{}`", command.display()))?;
    let (status, usage) = wait(child.id())?;
    let wall = start.elapsed();

    let mut text = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut text)?;
    let text = String::from_utf8_lossy(&text);
    ensure!(status.success(), "`{}` failed: {status}\n{text}", command.display());
    let duration = |time: libc::timeval| {
        Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
    };
    let cpu = duration(usage.ru_utime) + duration(usage.ru_stime);
    Ok(Cost { wall, cpu, memory: usage.ru_maxrss as u64 * 1024 })
}

/// The median of each figure, over as many runs as start within `budget`, and at least one.
pub(crate) fn median(budget: Duration, mut run: impl FnMut() -> Result<Cost>) -> Result<Cost> {
    let start = Instant::now();
    let mut costs = vec![run()?];
    while costs.len() < MAX_RUNS && start.elapsed() < budget {
        costs.push(run()?);
    }
    fn middle<T: Ord + Copy>(costs: &[Cost], figure: fn(&Cost) -> T) -> T {
        let mut figures: Vec<_> = costs.iter().map(figure).collect();
        figures.sort();
        figures[(figures.len() - 1) / 2]
    }
    Ok(Cost {
        wall: middle(&costs, |cost| cost.wall),
        cpu: middle(&costs, |cost| cost.cpu),
        memory: middle(&costs, |cost| cost.memory),
    })
}

/// A running process, by its id.
#[derive(Clone, Copy)]
pub(crate) struct Process(pub(crate) u32);

impl Process {
    /// The CPU time of all its threads so far, to a clock tick.
    pub(crate) fn cpu(self) -> Result<Duration> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0))?;
        // proc_pid_stat(5): utime and stime are fields 14 and 15, and the name is field 2.
        let (_, fields) = stat.rsplit_once(") ").context("no name in /proc/PID/stat")?;
        let ticks = fields.split(' ').skip(11).take(2).map(str::parse::<u32>);
        let ticks = ticks.sum::<Result<u32, _>>()?;
        Ok(Duration::from_secs(ticks.into()) / rustix::param::clock_ticks_per_second() as u32)
    }

    /// The most resident memory that it has had, in bytes.
    pub(crate) fn peak_memory(self) -> Result<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(line.context("no VmHWM in /proc/PID/status")?.trim().parse::<u64>()? * 1024)
    }
}

/// Only `wait4` tells what one child used.
#[expect(unsafe_code, reason = "std and rustix do not wrap wait4")]
fn wait(pid: u32) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, for which zeroes are valid.
    let mut usage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values of the types that the call fills in.
    if unsafe { libc::wait4(pid as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((ExitStatus::from_raw(status), usage))
}
