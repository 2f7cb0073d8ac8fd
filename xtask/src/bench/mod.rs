//! `cargo xtask bench`: measures release binaries beside their peers, in one run.
//!
//! Each subject is a module with a `run` function, and prints Markdown tables. A measurement
//! counts only after its result has been checked.

mod apply;
mod asset;
mod authoring;
mod chart;
mod commands;
mod enrolment;
mod fleet;
mod identity;
mod mixed;
mod plugin;
mod publish;
mod scale;
mod service;
mod shapes;
pub(crate) mod support;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use self::chart::Chart;
use crate::needs::{Need, missing_packages};
use crate::process::{Run, is_root};
use crate::workspace::{BINARIES, EXAMPLE_PLUGIN, cargo, fixture, metadata};

/// Set for a copy of this process that measures one subject: its position, `:`, and the binaries'
/// folder.
const JOB: &str = "RIVET_BENCH_JOB";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to measure; everything by default
    subjects: Vec<Subject>,
    /// Leave the peers out and measure briefly, for tuning
    #[arg(long)]
    quick: bool,
    /// The sizes of the fleet site, in resources
    #[arg(long, value_delimiter = ',', default_value = "100,1000,10000", value_parser = size)]
    sizes: Vec<usize>,
    /// How many nodes `enrolment` and `fleet` have
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(10..))]
    nodes: u32,
    /// How many hosts `scale` has
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(10..))]
    hosts: u32,
    /// Seconds of load that warm puppetserver's JIT before it is measured
    #[arg(long, default_value_t = 180, value_name = "SECONDS")]
    warm_up: u64,
    /// Measure the `rivet` and `rivet-server` in this folder instead of building them
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Draw the figures of `service` and `apply` at 1,000 resources into this SVG file
    #[arg(long, value_name = "FILE", conflicts_with = "quick")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Subject {
    /// `rivet apply` of the fleet site, beside cf-agent and `puppet apply`
    Apply,
    /// The service's CPU for an answer, memory and start, beside puppetserver
    Service,
    /// Files, packages, services and users on a real host, beside `puppet apply`; needs root
    Mixed,
    /// The memory that delivering a 1 GB asset takes
    Asset,
    /// `check`, `fmt`, `test` and `compile` on sites of 50, 500 and 5,000 modules
    Authoring,
    /// A wave of hosts with join tokens, on SQLite and on PostgreSQL
    Enrolment,
    /// Reports, `node list` and `preview`, on SQLite and on PostgreSQL
    Fleet,
    /// What each kind of credential, and 50,000 `allow` rules, add to a request
    Identity,
    /// A site with 1,000 calls to a plugin, and one without plugins
    Plugin,
    /// Publishing 5,000 files and a 1 GB asset to MinIO, beside `rclone copy`
    Publish,
    /// 100,000 hosts that each get a catalog and report, from one service
    Scale,
    /// Sites of other shapes than the fleet's, at a usual size and ten times it
    Shapes,
    /// Every other command and endpoint, at a usual size and ten times it
    Commands,
}

impl Subject {
    fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Apply => apply::run(bench),
            Self::Service => service::run(bench),
            Self::Mixed => mixed::run(bench),
            Self::Asset => asset::run(bench),
            Self::Authoring => authoring::run(bench),
            Self::Enrolment => enrolment::run(bench),
            Self::Fleet => fleet::run(bench),
            Self::Identity => identity::run(),
            Self::Plugin => plugin::run(bench),
            Self::Publish => publish::run(bench),
            Self::Scale => scale::run(bench),
            Self::Shapes => shapes::run(bench),
            Self::Commands => commands::run(bench),
        }
    }

    /// Installs what the subject needs, before the network is cut off.
    fn prepare(self, peers: bool) -> Result<()> {
        match self {
            Self::Apply | Self::Service if peers => {
                if missing_packages(&["puppetserver", "puppet-agent", "cfengine3"])?.is_empty()
                    && std::fs::exists("/etc/facter/facter.conf")?
                {
                    return Ok(());
                }
                Command::new(fixture("bench/peers/install.sh")).run()
            }
            Self::Enrolment | Self::Fleet => Need::Apt(&["postgresql"]).meet().map(drop),
            Self::Mixed => Need::Trees.meet().map(drop),
            Self::Identity => identity::build(),
            Self::Publish => publish::prepare(peers),
            _ => Ok(()),
        }
    }
}

/// What every subject is given.
struct Bench<'a> {
    options: &'a Options,
    binaries: PathBuf,
}

impl Bench<'_> {
    /// The path of `rivet` or `rivet-server`.
    fn binary(&self, name: &str) -> PathBuf {
        self.binaries.join(name)
    }

    /// A command that runs `rivet`.
    fn rivet(&self) -> Command {
        Command::new(self.binary("rivet"))
    }

    /// A command that runs `rivet-server`.
    fn rivet_server(&self) -> Command {
        Command::new(self.binary("rivet-server"))
    }

    /// Whether the peers are measured too. If so, this process is under `isolated.sh`.
    fn peers(&self) -> bool {
        !self.options.quick
    }

    /// How long to spend on one figure.
    fn budget(&self) -> Duration {
        Duration::from_secs(if self.options.quick { 2 } else { 10 })
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let subjects =
        if options.subjects.is_empty() { Subject::value_variants() } else { &options.subjects };
    if let Ok(job) = std::env::var(JOB) {
        let (position, binaries) = job.split_once(':').context("a job names its binaries")?;
        let subject = subjects.get(position.parse::<usize>()?).context("no such subject")?;
        return subject.run(&Bench { options, binaries: binaries.into() });
    }
    let peers = !options.quick;
    ensure!(!peers || is_root(), "the peers need root; `--quick` leaves them out");
    let chart = options.chart.as_deref().map(Chart::new).transpose()?;
    let is_charted = [Subject::Service, Subject::Apply].iter().all(|it| subjects.contains(it))
        && options.sizes.contains(&chart::RESOURCES);
    ensure!(
        chart.is_none() || is_charted,
        "a chart needs `service` and `apply` at 1,000 resources"
    );
    if peers {
        Need::Apt(&["iproute2"]).meet()?;
    }
    subjects.iter().try_for_each(|subject| subject.prepare(peers))?;
    let (harness, binaries) = programs(options)?;
    println!("{}\n", support::machine()?);
    // Each subject gets a process of its own, since a child's peak memory starts at its parent's.
    for position in 0..subjects.len() {
        let mut command = Command::new(&harness);
        if peers {
            // With only loopback no peer can reach anything, and none outlives the namespace.
            command = Command::new(fixture("bench/peers/isolated.sh"));
            command.arg(&harness);
        }
        command.args(std::env::args_os().skip(1));
        command.envs(chart.as_ref().map(Chart::variable));
        let status = command.env(JOB, format!("{position}:{}", binaries.display())).status()?;
        ensure!(status.success(), "the benchmark failed");
        // As soon as it can be drawn, so that a later subject's failure does not lose it.
        chart.as_ref().map(Chart::draw_if_complete).transpose()?;
    }
    Ok(())
}

/// The build of this program that measures, and the folder of the binaries that it measures. An
/// unoptimized load generator would take most of the cores that it shares with the service.
fn programs(options: &Options) -> Result<(PathBuf, PathBuf)> {
    if let Some(folder) = &options.binaries {
        let found = folder.canonicalize();
        let found = found.with_context(|| format!("cannot find {}", folder.display()))?;
        return Ok((std::env::current_exe()?, found));
    }
    cargo().args(["build", "--release", "--package=xtask", EXAMPLE_PLUGIN]).args(BINARIES).run()?;
    let folder = metadata()?.target_directory.join("release");
    Ok((folder.join("xtask"), folder))
}

fn size(text: &str) -> Result<usize, &'static str> {
    // These are the sizes that puppetserver's rig writes requests for.
    text.parse()
        .ok()
        .filter(|size| [100, 1000, 10000].contains(size))
        .ok_or("not 100, 1000 or 10000")
}
