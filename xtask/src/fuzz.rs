//! `cargo xtask fuzz`: libFuzzer on each target of `rivet-fuzz`, for a given time of CPU.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};

use crate::bench::support::measure::Process;
use crate::process::Run;
use crate::workspace::{cargo, metadata, root};

/// A process is replaced after this much CPU, since each plugin type that it has seen stays in it.
const ROUND: Duration = Duration::from_secs(150);
/// A target whose process dies this often is given up.
const MOST_CRASHES: usize = 20;
/// With debug assertions, a compile maps a stack of its own for each input unless it has this much.
const STACK_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The targets to run [default: all]
    targets: Vec<String>,
    /// Minutes of CPU for each target
    #[arg(long, default_value_t = 10)]
    minutes: u32,
    /// How many targets run at once [default: one for each core]
    #[arg(long)]
    jobs: Option<NonZeroUsize>,
    /// Run this `rivet-fuzz` instead of building one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

/// What the processes of one target did together.
#[derive(Default)]
struct Tally {
    cpu: Duration,
    inputs: u64,
    edges: u64,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let built = metadata()?.target_directory;
    let binary = match &options.binary {
        Some(binary) => binary.canonicalize()?,
        None => {
            cargo()
                .env("RUSTC_WORKSPACE_WRAPPER", root().join("crates/rivet-fuzz/instrument.sh"))
                // Optimizing the whole program at the link would take minutes for each build.
                .env("CARGO_PROFILE_RELEASE_LTO", "false")
                .args(["build", "--release", "--package=rivet-fuzz", "--features=libfuzzer"])
                .run()?;
            built.join("release/rivet-fuzz")
        }
    };
    let known = Command::new(&binary).env_remove("RIVET_FUZZ_TARGET").read()?;
    let known: Vec<_> = known.lines().map(str::to_owned).collect();
    for target in &options.targets {
        ensure!(known.contains(target), "`{target}` is not one of {}", known.join(", "));
    }
    let targets = if options.targets.is_empty() { &known } else { &options.targets };
    setrlimit(
        Resource::Stack,
        Rlimit { current: Some(STACK_BYTES), ..getrlimit(Resource::Stack) },
    )?;

    println!("| Target | CPU minutes | Inputs | Edges covered | Findings |");
    println!("| --- | --- | --- | --- | --- |");
    let waiting = Mutex::new(targets.iter());
    let work = || -> Result<Vec<PathBuf>> {
        let mut all = Vec::new();
        for target in std::iter::from_fn(|| waiting.lock().expect("no holder panics").next()) {
            let folder = built.join("fuzz").join(target);
            let budget = Duration::from_secs(60) * options.minutes;
            let Tally { cpu, inputs, edges } = fuzz(&binary, target, &folder, budget)?;
            let (minutes, found) = (cpu.as_secs_f64() / 60.0, findings(&folder)?);
            println!("| `{target}` | {minutes:.1} | {inputs} | {edges} | {} |", found.len());
            all.extend(found);
        }
        Ok(all)
    };
    let jobs = options.jobs.map_or_else(thread::available_parallelism, Ok)?;
    let found = thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.get()).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .map(|it| it.join().expect("no worker panics"))
            .collect::<Result<Vec<_>>>()
    })?;
    let found: Vec<_> = found.iter().flatten().map(|file| file.display().to_string()).collect();
    ensure!(found.is_empty(), "these inputs are findings:\n{}", found.join("\n"));
    Ok(())
}

/// Runs one process after another until they have had `budget`.
fn fuzz(binary: &Path, target: &str, folder: &Path, budget: Duration) -> Result<Tally> {
    for part in ["corpus", "findings"] {
        fs::create_dir_all(folder.join(part))?;
    }
    // A process that is stopped cannot remove its own temporary folders.
    let scratch = tempfile::tempdir()?;
    let (mut tally, mut crashes, log) = (Tally::default(), 0, folder.join("log"));
    while tally.cpu < budget && crashes < MOST_CRASHES {
        let known = findings(folder)?.len();
        let mut child = Command::new(binary)
            .current_dir(folder)
            .env("RIVET_FUZZ_TARGET", target)
            .env("TMPDIR", scratch.path())
            .args(["corpus", "seeds", "-dict=dictionary", "-artifact_prefix=findings/"])
            .args(["-max_len=4096", "-rss_limit_mb=1536", "-print_final_stats=1"])
            // These go by wall time. The binary has a limit of its own, on CPU.
            .args(["-timeout=0", "-report_slow_units=1000000"])
            .stdin(Stdio::null())
            .stderr(File::create(&log)?)
            .spawn()?;
        let (pid, mut cpu) = (Pid::from_child(&child), Duration::ZERO);
        let status = loop {
            thread::sleep(Duration::from_secs(1));
            cpu = cpu.max(Process(child.id()).cpu()?);
            if let Some(status) = child.try_wait()? {
                break status;
            } else if cpu >= ROUND.min(budget - tally.cpu) {
                // libFuzzer finishes its input, prints its figures and exits.
                kill_process(pid, Signal::USR1)?;
            }
        };
        let said = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        let inputs = last_number(&said, "stat::number_of_executed_units:");
        tally.inputs += inputs.with_context(|| format!("`{target}` did not run:\n{said}"))?;
        tally.edges = tally.edges.max(last_number(&said, " cov:").unwrap_or(0));
        tally.cpu += cpu;
        if !status.success() {
            crashes += 1;
            fs::copy(&log, folder.join(format!("findings/crash-{known}.txt")))?;
        }
    }
    Ok(tally)
}

fn last_number(log: &str, label: &str) -> Option<u64> {
    log.rsplit_once(label)?.1.split_whitespace().next()?.parse().ok()
}

/// The inputs in `findings/`, without the messages beside them.
fn findings(folder: &Path) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(folder.join("findings"))?.map(|entry| Ok(entry?.path()));
    let files = files.collect::<Result<Vec<_>>>()?;
    Ok(files.into_iter().filter(|file| file.extension().is_none()).collect())
}
