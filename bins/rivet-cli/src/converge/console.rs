//! Shows a run as it goes: a line for each resource with news, and a spinner on a terminal.

use std::cell::{OnceCell, RefCell};
use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use rivet_agent::{Notice, Observer};
use rivet_diagnostic::harmless;
use rivet_resources::{Event, Events, Outcome, Report, RunMode, Status};

use super::{Options, render};
use crate::output;

const TICK: Duration = Duration::from_millis(100);

pub(super) struct Console<'a> {
    options: &'a Options,
    mode: RunMode,
    /// Whether a person is reading, rather than a log that must not quote private files.
    local: bool,
    /// Made when there is first something to wait for, and only on a terminal.
    spinner: OnceCell<Option<ProgressBar>>,
    /// Output that cannot be written does not stop a run; the first failure is told at its end.
    written: RefCell<anyhow::Result<()>>,
}

impl<'a> Console<'a> {
    pub(super) fn new(options: &'a Options, mode: RunMode) -> Self {
        let local = mode == RunMode::DryRun || io::stdout().is_terminal();
        Self { options, mode, local, spinner: OnceCell::new(), written: RefCell::new(Ok(())) }
    }

    /// Clears the spinner.
    pub(super) fn finish(self) -> anyhow::Result<()> {
        if let Some(Some(spinner)) = self.spinner.get() {
            spinner.finish_and_clear();
        }
        self.written.into_inner()
    }

    fn spin(&self, activity: impl FnOnce() -> String) {
        let spinner = self.spinner.get_or_init(|| {
            (io::stderr().is_terminal() && !self.options.quiet).then(|| {
                let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
                let spinner =
                    ProgressBar::new_spinner().with_style(style.expect("the template is fixed"));
                spinner.enable_steady_tick(TICK);
                spinner
            })
        });
        if let Some(spinner) = spinner {
            spinner.set_message(harmless(&activity()).replace('\n', " "));
        }
    }

    /// Prints with the spinner out of the way.
    fn above_spinner<T>(&self, print: impl FnOnce() -> T) -> T {
        match self.spinner.get() {
            Some(Some(spinner)) => spinner.suspend(print),
            _ => print(),
        }
    }

    fn has_news(&self, outcome: &Outcome) -> bool {
        match outcome.status {
            _ if self.options.json => false,
            Status::Failed => true,
            _ if self.options.quiet => false,
            Status::Changed => true,
            Status::Unchanged => outcome.unknown || !outcome.notes.is_empty(),
            // What a tag filter or an interruption leaves out is only counted.
            Status::Skipped => outcome.reason.as_ref().is_some_and(|why| why.ends_with(" failed")),
        }
    }

    fn show(&self, outcome: &Outcome) {
        let text = if self.local {
            render::outcome(outcome, self.mode)
        } else {
            let alone = Report { resources: vec![outcome.clone()], ..Report::default() };
            render::outcome(&alone.into_shared().resources[0], self.mode)
        };
        let written = self.above_spinner(|| output::print(text));
        if self.written.borrow().is_ok() {
            *self.written.borrow_mut() = written;
        }
    }
}

impl Events for Console<'_> {
    fn event(&self, event: Event<'_>) {
        match event {
            Event::Applying { address } => self.spin(|| address.to_owned()),
            Event::Progress { address, message } => self.spin(|| format!("{address}: {message}")),
            Event::Finished(outcome) if self.has_news(outcome) => self.show(outcome),
            Event::Finished(_) => {}
        }
    }
}

impl Observer for Console<'_> {
    fn notice(&self, notice: Notice<'_>) {
        match notice {
            Notice::Downloading { remaining, bytes } => self
                .spin(|| format!("downloading assets: {}, {remaining} to go", HumanBytes(bytes))),
            Notice::WaitingForLock { limit } => self.above_spinner(|| {
                let limit = humantime::format_duration(limit);
                output::status(format_args!("Waiting up to {limit} for another run to end."));
            }),
            Notice::Retrying { error, delay } => self.above_spinner(|| {
                output::warn(format_args!("{error}; trying again in {:.1} s", delay.as_secs_f64()));
            }),
            Notice::Warning(text) => self.above_spinner(|| output::warn(harmless(text))),
        }
    }
}
