//! The time, CPU and memory of commands and of running processes.

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::process::Run;

/// How many turns each side of a comparison gets, so that a slow spell of the machine falls on all.
pub(crate) const ROUNDS: u32 = 5;
/// More runs than this make a median no better.
const RUNS_PER_ROUND: usize = 11;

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
    cost_of_printing(command, "")
}

/// The same, for a command that must print `expected` on either stream.
pub(crate) fn cost_of_printing(command: &mut Command, expected: &str) -> Result<Cost> {
    let mut output = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
    // Setting the group makes std fork rather than vfork. After a vfork, the kernel would count
    // this process's own peak memory as the child's.
    command.gid(rustix::process::getegid().as_raw());
    let start = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot start `{}`", command.display()))?;
    let (status, usage) = wait(child.id())?;
    let wall = start.elapsed();

    // A line at a time, since the next command's peak memory starts at what this process holds.
    output.rewind()?;
    let mut lines = BufReader::new(&output).lines();
    let printed =
        expected.is_empty() || lines.any(|line| line.is_ok_and(|it| it.contains(expected)));
    if !status.success() || !printed {
        let mut text = Vec::new();
        output.rewind()?;
        output.read_to_end(&mut text)?;
        let text = String::from_utf8_lossy(&text);
        ensure!(status.success(), "`{}` failed: {status}\n{text}", command.display());
        bail!("`{}` did not print {expected:?}:\n{text:.2000}", command.display());
    }
    let duration = |time: libc::timeval| {
        Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
    };
    let cpu = duration(usage.ru_utime) + duration(usage.ru_stime);
    Ok(Cost { wall, cpu, memory: usage.ru_maxrss as u64 * 1024 })
}

/// The median of each figure, over as many runs as start within `budget`, and at least one.
pub(crate) fn median(budget: Duration, mut run: impl FnMut() -> Result<Cost>) -> Result<Cost> {
    Ok(medians(budget, 1, |_| run())?[0])
}

/// The same for `count` rivals, each with a `budget` of its own. They take turns.
pub(crate) fn medians(
    budget: Duration,
    count: usize,
    mut run: impl FnMut(usize) -> Result<Cost>,
) -> Result<Vec<Cost>> {
    let mut rivals = vec![(Vec::new(), Duration::ZERO); count];
    for round in 1..=ROUNDS {
        for (rival, (costs, spent)) in rivals.iter_mut().enumerate() {
            while costs.len() < RUNS_PER_ROUND * round as usize && *spent < budget * round / ROUNDS
            {
                let start = Instant::now();
                costs.push(run(rival)?);
                *spent += start.elapsed();
            }
        }
    }
    fn middle<T: Ord + Copy>(costs: &[Cost], figure: fn(&Cost) -> T) -> T {
        let mut figures: Vec<_> = costs.iter().map(figure).collect();
        figures.sort();
        figures[(figures.len() - 1) / 2]
    }
    let medians = rivals.iter().map(|(costs, _)| Cost {
        wall: middle(costs, |cost| cost.wall),
        cpu: middle(costs, |cost| cost.cpu),
        memory: middle(costs, |cost| cost.memory),
    });
    Ok(medians.collect())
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

    /// What one piece of work costs this service, which must be idle otherwise, and its result.
    pub(crate) fn cost_of<T>(self, work: impl FnOnce() -> Result<T>) -> Result<(Cost, T)> {
        let (before, start) = (self.exact_cpu()?, Instant::now());
        let result = work()?;
        let wall = start.elapsed();
        Ok((Cost { wall, cpu: self.exact_cpu()? - before, memory: self.peak_memory()? }, result))
    }

    /// Its CPU time to a nanosecond, for work too short to count in ticks.
    #[expect(unsafe_code, reason = "std and rustix do not wrap another process's CPU clock")]
    fn exact_cpu(self) -> Result<Duration> {
        // A thread's time is added when it stops running.
        std::thread::sleep(Duration::from_millis(1));
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: both pointers are to live values of the types that the calls fill in.
        let read = unsafe {
            libc::clock_getcpuclockid(self.0 as libc::pid_t, &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
        };
        ensure!(read, "cannot read the CPU clock of process {}", self.0);
        Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    /// The most resident memory that it has had, in bytes.
    pub(crate) fn peak_memory(self) -> Result<u64> {
        self.bytes("VmHWM:")
    }

    /// Its resident memory now, in bytes.
    pub(crate) fn memory(self) -> Result<u64> {
        self.bytes("VmRSS:")
    }

    fn bytes(self, field: &str) -> Result<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0))?;
        let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        let line = line.with_context(|| format!("no {field} in /proc/PID/status"))?;
        Ok(line.trim().parse::<u64>()? * 1024)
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
