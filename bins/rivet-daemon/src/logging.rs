//! The service's log, on stderr.

use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(Args)]
pub(crate) struct LogOptions {
    /// How each line of the log is written
    #[arg(long, value_enum, default_value_t = Format::Text)]
    log_format: Format,
    /// The least that is logged; `info` has a line for every request
    #[arg(long, value_enum, default_value_t = Threshold::Info)]
    log_level: Threshold,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Threshold {
    Error,
    Warn,
    Info,
    Debug,
}

impl LogOptions {
    pub(crate) fn install(&self) {
        let level = match self.log_level {
            Threshold::Error => Level::ERROR,
            Threshold::Warn => Level::WARN,
            Threshold::Info => Level::INFO,
            Threshold::Debug => Level::DEBUG,
        };
        // Rivet's crates alone: the HTTP and cloud libraries log headers and signed requests.
        let log = tracing_subscriber::registry().with(Targets::new().with_target("rivet", level));
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_target(false)
            // It would report a closed stderr to stderr, and panic.
            .log_internal_errors(false);
        match self.log_format {
            Format::Text => log.with(lines.with_ansi(io::stderr().is_terminal())).init(),
            Format::Json => log.with(lines.json().flatten_event(true)).init(),
        }
    }
}
