//! `rivet run`: get this host's catalog as its configuration says, and apply it.

use std::path::PathBuf;
use std::time::Duration;

use rivet_agent::{Config, DEFAULT_CONFIG_FILE, Error, Schedule};
use rivet_catalog::Environment;
use rivet_plugin::Approved;
use rivet_resources::RunMode;

use crate::converge::{self, Job, Signals};
use crate::exit::Exit;
use crate::{failure, output};

const LONGEST_WAIT: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent's configuration
    #[arg(long, value_name = "FILE", default_value = DEFAULT_CONFIG_FILE)]
    config: PathBuf,

    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Use the last saved catalog, and contact nothing
    #[arg(long)]
    offline: bool,

    /// Ask for this environment in place of the configured one
    #[arg(long, value_name = "NAME")]
    environment: Option<Environment>,

    /// Use this lock file of approved plugins in place of the configured one
    #[arg(long, value_name = "FILE")]
    plugin_lock: Option<PathBuf>,

    /// Keep running, about this often, such as `30m`
    #[arg(long, value_name = "DURATION", value_parser = interval, conflicts_with = "detailed_exitcode")]
    interval: Option<Duration>,

    /// First wait a random time up to this long [default: a tenth of --interval, at most 1m]
    #[arg(long, value_name = "DURATION", value_parser = wait)]
    splay: Option<Duration>,

    #[command(flatten)]
    converge: converge::Options,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let signals = Signals::install()?;
    // Before any wait, so that a service with a bad configuration fails as it starts.
    let config = args.config()?;
    let splay = args.splay.or(args.interval.map(Schedule::default_splay)).unwrap_or_default();
    signals.sleep(splay.mul_f64(fastrand::f64()))?;
    let Some(interval) = args.interval else { return args.once(&config, &signals) };

    let mut schedule = Schedule::new(interval, fastrand::Rng::new());
    while !signals.stopped() {
        // Read afresh each time, so that a catalog can manage the agent's own configuration.
        let error = args.config().and_then(|config| args.once(&config, &signals)).err();
        if let Some(error) = &error {
            failure::report(error);
        }
        let wait = schedule.next(error.as_ref().and_then(anyhow::Error::downcast_ref::<Error>));
        if !signals.stopped() {
            let rounded = Duration::from_secs(wait.as_secs_f64().round() as u64);
            output::status(format_args!("Next run in {}.", humantime::format_duration(rounded)));
        }
        signals.sleep(wait)?;
    }
    Ok(Exit::Success)
}

impl Args {
    fn config(&self) -> anyhow::Result<Config> {
        let mut config = Config::load(&self.config)?;
        if let Some(environment) = &self.environment {
            config.environment = environment.clone();
        }
        Ok(config)
    }

    fn once(&self, config: &Config, signals: &Signals) -> anyhow::Result<Exit> {
        let source = if self.offline { config.offline() } else { config.online() };
        let mode = if self.dry_run { RunMode::DryRun } else { RunMode::Apply };
        let repeats = self.interval.is_some();
        let plugins =
            &Approved::lazy(self.plugin_lock.as_deref().or(config.plugin_lock.as_deref()));
        let job = Job { source: &*source, state_dir: &config.state_dir, plugins, mode, repeats };
        self.converge.converge(&job, signals)
    }
}

fn wait(text: &str) -> Result<Duration, String> {
    let wait = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    // `30M` parses as thirty months.
    (wait <= LONGEST_WAIT)
        .then_some(wait)
        .ok_or_else(|| "the most is 30 days; minutes are `m`".into())
}

fn interval(text: &str) -> Result<Duration, String> {
    Some(wait(text)?).filter(|wait| wait.as_secs() > 0).ok_or_else(|| "the least is 1s".into())
}
