//! `rivet check`: every mistake that can be found without a host.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;
use rivet_catalog::{FolderTree, SourceTree};
use rivet_compile::Program;
use rivet_diagnostic::Style;
use rivet_plugin::Approved;

use crate::exit::Exit;
use crate::options::PluginOptions;
use crate::output::{self, counted};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The site's folder
    #[arg(default_value = ".")]
    site: PathBuf,

    #[command(flatten)]
    plugins: PluginOptions,

    /// Fail on warnings too
    #[arg(long)]
    strict: bool,

    /// Print the diagnostics as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let found =
        Program::check_with(Arc::new(FolderTree::open(&args.site)?), &*args.plugins.approved());
    let errors = found.errors().count();
    let warnings = found.len() - errors;
    if args.json {
        output::json(&serde_json::json!({
            "errors": errors,
            "warnings": warnings,
            "diagnostics": found.to_json(),
        }))?;
    } else if found.is_empty() {
        output::status("No mistakes found.");
    } else {
        output::status(format_args!(
            "{}\n\n{}, {}.",
            found.render(Style::Colored),
            counted(errors, "error", "errors"),
            counted(warnings, "warning", "warnings"),
        ));
    }
    Ok(Exit::unless(errors > 0 || args.strict && warnings > 0))
}

/// Checks and tests a site that is about to reach hosts, reporting on stderr.
pub(crate) fn verify(tree: Arc<dyn SourceTree>, plugins: &Approved) -> anyhow::Result<Program> {
    let found = Program::check_with(Arc::clone(&tree), plugins);
    if found.has_errors() {
        return Err(found.into());
    }
    if !found.is_empty() {
        output::status(found.render(Style::Colored));
    }
    let program = Program::load_with(tree, plugins)?;
    let results = program.test("")?;
    let failed = super::test::explain_failures(&results);
    if failed > 0 {
        bail!("{failed} of the site's {} failed", counted(results.len(), "test", "tests"));
    }
    Ok(program)
}
