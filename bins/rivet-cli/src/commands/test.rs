//! `rivet test`: compiles the site for each test's host, and judges its assertions.

use std::path::PathBuf;

use anyhow::anyhow;
use rivet_compile::TestResult;
use rivet_diagnostic::{Style, harmless};
use serde_json::json;

use crate::exit::Exit;
use crate::failure::{self, Hint};
use crate::options::PluginOptions;
use crate::output::{self, style};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The site's folder
    #[arg(default_value = ".")]
    site: PathBuf,

    /// Run only the tests whose name holds this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,

    #[command(flatten)]
    plugins: PluginOptions,

    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let filter = args.filter.as_deref().unwrap_or_default();
    let results = args.plugins.load(&args.site).and_then(|program| Ok(program.test(filter)?));
    let results = failure::also_as_json(args.json, results)?;
    if results.is_empty() && args.filter.is_some() {
        return Err(anyhow!("no test has `{filter}` in its name")).hint("`rivet test` lists them");
    }
    let passed = results.iter().filter(|result| result.passed()).count();
    let failed = results.len() - passed;

    if args.json {
        let describe = |result: &TestResult| {
            json!({
                "name": result.name,
                "file": result.file,
                "passed": result.passed(),
                "diagnostics": result.failures.to_json(),
            })
        };
        let tests: Vec<_> = results.iter().map(describe).collect();
        output::json(
            &json!({ "summary": { "passed": passed, "failed": failed }, "tests": tests }),
        )?;
    } else if results.is_empty() {
        output::warn("the site has no tests; they go in `tests/*.hcl`");
    } else {
        for result in &results {
            let (verdict, style) =
                if result.passed() { ("ok", style::SUCCESS) } else { ("FAILED", style::ERROR) };
            output::print(format_args!("{style}{verdict:<6}{style:#} {}", harmless(&result.name)))?;
        }
        explain_failures(&results);
        output::print(format_args!("\n{passed} passed, {failed} failed."))?;
    }
    Ok(Exit::unless(failed > 0))
}

/// Says on stderr why each test that failed did, and counts them.
pub(super) fn explain_failures(results: &[TestResult]) -> usize {
    let failed: Vec<_> = results.iter().filter(|result| !result.passed()).collect();
    for result in &failed {
        let why = result.failures.render(Style::Colored);
        output::status(format_args!("\n--- {} ---\n{why}", harmless(&result.name)));
    }
    failed.len()
}
