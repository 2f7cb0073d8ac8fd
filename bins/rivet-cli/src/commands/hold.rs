//! `rivet disable` and `rivet enable`: hold runs on this host, and allow them again.

use std::env;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use rivet_agent::Config;
use rivet_agent::state::{Hold, State};
use rivet_diagnostic::harmless;
use serde_json::json;

use crate::exit::Exit;
use crate::{output, state_dir};

#[derive(clap::Args)]
pub(crate) struct DisableArgs {
    /// Why, for whoever finds runs held
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    reason: String,

    #[command(flatten)]
    target: Args,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The configuration that names the state folder [default: /etc/rivet/agent.hcl, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// The state folder itself
    #[arg(long, value_name = "DIR", conflicts_with = "config")]
    state_dir: Option<PathBuf>,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn disable(DisableArgs { reason, target }: DisableArgs) -> anyhow::Result<Exit> {
    let state = State::open(&target.state_dir()?)?;
    let by = env::var("SUDO_USER").or_else(|_| env::var("USER")).ok();
    let hold = state.disable(&reason, by)?;
    let dir = state.dir().display();
    target.tell(Some(&hold), &format!("Runs that use {dir} are held until `rivet enable`."))
}

pub(crate) fn enable(args: Args) -> anyhow::Result<Exit> {
    let state = State::peek(&args.state_dir()?)?;
    let text = match state.enable()? {
        Some(hold) => format!("Runs are allowed again. The reason was: {}", harmless(&hold.reason)),
        None => format!("Runs that use {} were not disabled.", state.dir().display()),
    };
    args.tell(None, &text)
}

impl Args {
    fn state_dir(&self) -> anyhow::Result<PathBuf> {
        match (&self.state_dir, &self.config) {
            (Some(dir), _) => Ok(dir.clone()),
            (None, Some(file)) => Ok(Config::load(file)?.state_dir),
            (None, None) => state_dir::of_agent(),
        }
    }

    fn tell(&self, hold: Option<&Hold>, text: &str) -> anyhow::Result<Exit> {
        if self.json {
            output::json(&json!({ "disabled": hold.is_some(), "hold": hold }))?;
        } else {
            output::status(text);
        }
        Ok(Exit::Success)
    }
}
