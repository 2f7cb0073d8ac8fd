//! What `run`, `plan` and `apply` have in common: options, signals, and showing a run.

mod console;
mod render;
mod signals;

use std::path::Path;
use std::time::Duration;

use rivet_agent::{CatalogSource, Run};
use rivet_plugin::Approved;
use rivet_resources::RunMode;

use self::console::Console;
pub(crate) use self::signals::Signals;
use crate::exit::Exit;
use crate::output;

// The options of every command that converges a host, or previews that.
#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only resources with one of these tags
    #[arg(long, value_name = "TAG", value_delimiter = ',', value_parser = tag)]
    tags: Vec<String>,

    /// No resource with one of these tags
    #[arg(long, value_name = "TAG", value_delimiter = ',', value_parser = tag)]
    skip_tags: Vec<String>,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,

    /// Print only failures and the summary
    #[arg(long, short, conflicts_with = "json")]
    quiet: bool,

    /// Exit with 2 if something changed or would, and nothing failed
    #[arg(long)]
    detailed_exitcode: bool,

    /// The longest wait for another run to end
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = humantime::parse_duration)]
    lock_timeout: Duration,
}

/// One run, to be made and shown.
pub(crate) struct Job<'a> {
    pub(crate) source: &'a dyn CatalogSource,
    pub(crate) state_dir: &'a Path,
    pub(crate) plugins: &'a Approved,
    pub(crate) mode: RunMode,
    /// It is one of a series, so its JSON takes one line.
    pub(crate) repeats: bool,
}

impl Options {
    /// Makes the run and prints what it did. An error means that the host was not touched, or
    /// that the output could not be written.
    pub(crate) fn converge(&self, job: &Job<'_>, signals: &Signals) -> anyhow::Result<Exit> {
        let (tags, skip_tags) = (self.tags.clone(), self.skip_tags.clone());
        let options = rivet_resources::Options { mode: job.mode, tags, skip_tags };
        let console = Console::new(self, job.mode);
        let run = Run {
            state_dir: job.state_dir,
            options: &options,
            plugins: job.plugins,
            lock_timeout: self.lock_timeout,
            observer: &console,
            stop: signals.stop(),
        };
        let result = run.execute(job.source);
        let shown = console.finish();
        let mut report = result?;
        shown?;

        let exit = match report.result.summary.changed {
            _ if !report.result.succeeded() => Exit::Failure,
            1.. if self.detailed_exitcode => Exit::Changed,
            _ => Exit::Success,
        };
        render::remarks(&report);
        if !self.json {
            output::print(render::ending(&report, self.quiet))?;
            return Ok(exit);
        }
        // A real run's report ends up in logs, which must not quote the host's private files.
        if job.mode == RunMode::Apply {
            report = report.into_shared();
        }
        if job.repeats {
            output::raw((serde_json::to_string(&report)? + "\n").as_bytes())?;
        } else {
            output::json(&report)?;
        }
        Ok(exit)
    }
}

/// An empty tag usually comes from an unset shell variable, and must not mean "everything".
fn tag(text: &str) -> Result<String, &'static str> {
    Some(text.trim())
        .filter(|tag| !tag.is_empty())
        .map(str::to_owned)
        .ok_or("a tag cannot be empty")
}
