//! `rivet-server check`.

use rivet_config::Error;
use serde_json::json;

use crate::cli::{ConfigOption, PluginOption};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    plugins: PluginOption,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<(), Error> {
    let result = rivet_server::check(&args.config.path, args.plugins.lock.as_deref());
    if args.json {
        let (warnings, errors) = match &result {
            Ok(warnings) => (&warnings[..], json!([])),
            Err(error) => (&[][..], error.diagnostics().to_json()),
        };
        output::json(&json!({ "valid": result.is_ok(), "errors": errors, "warnings": warnings }))?;
        return result.map(drop);
    }
    for warning in result? {
        output::status(format_args!("warning: {warning}"));
    }
    output::print(format_args!("{} is valid", args.config.path.display()))
}
