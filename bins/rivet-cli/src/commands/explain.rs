//! `rivet explain`: which data file set a key, and what it overrode.

use std::path::PathBuf;

use rivet_compile::Explanation;
use rivet_diagnostic::harmless;

use crate::exit::Exit;
use crate::options::SiteOptions;
use crate::{failure, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The site's folder
    site: PathBuf,

    /// A dotted key of the data, such as `nginx.sites.www`
    key: String,

    /// Take the host from the site's test of this name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["facts", "facts_dir", "environment", "variables"])]
    test: Option<String>,

    #[command(flatten)]
    options: SiteOptions,

    /// Print the layers as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let explanations = failure::also_as_json(args.json, explain(&args))?;
    if args.json {
        output::json(&serde_json::json!({ "key": args.key, "hierarchies": explanations }))?;
    } else {
        let texts: Vec<_> = explanations.iter().map(|it| it.describe(&args.key)).collect();
        output::print(harmless(&texts.join("\n\n")))?;
    }
    Ok(Exit::Success)
}

fn explain(args: &Args) -> anyhow::Result<Vec<Explanation>> {
    let program = args.options.plugins.load(&args.site)?;
    match &args.test {
        Some(test) => Ok(program.explain_test(&args.key, test)?),
        None => {
            let facts = args.options.facts.load()?;
            Ok(args
                .options
                .inputs()
                .with_input(&*facts, |input| program.explain(&args.key, input))?)
        }
    }
}
