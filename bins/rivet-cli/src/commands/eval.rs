//! `rivet eval`: the value of one expression.

use std::path::PathBuf;
use std::sync::Arc;

use rivet_catalog::MemoryTree;
use rivet_compile::Program;
use rivet_diagnostic::Source;

use crate::exit::Exit;
use crate::options::SiteOptions;
use crate::{failure, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An expression, such as `cidrhost("10.0.0.0/24", 5)` or `local.data.nginx`
    #[arg(allow_hyphen_values = true)]
    expression: String,

    /// A site, whose files and root module the expression then sees
    #[arg(long, value_name = "SITE")]
    site: Option<PathBuf>,

    #[command(flatten)]
    options: SiteOptions,

    /// Print sensitive values too
    #[arg(long)]
    show_sensitive: bool,

    /// Print mistakes as JSON, as the value always is
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let value = failure::also_as_json(args.json, evaluate(&args))?;
    output::json(&if args.show_sensitive { value.expose() } else { value })?;
    Ok(Exit::Success)
}

fn evaluate(args: &Args) -> anyhow::Result<rivet_compile::Value> {
    let program = match &args.site {
        Some(folder) => args.options.plugins.load(folder)?,
        None => empty_site(args)?,
    };
    let expression = Source::new("<expression>", args.expression.trim());
    let facts = args.options.facts.load()?;
    Ok(args.options.inputs().with_input(&*facts, |input| program.evaluate(&expression, input))?)
}

/// A site that only requires the approved plugins that the expression seems to call.
fn empty_site(args: &Args) -> anyhow::Result<Program> {
    let (approved, mut main) = (args.options.plugins.approved(), String::new());
    // An IPv6 address has `::` too, but no call after it.
    let is_call = |rest: &str| {
        rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_').starts_with('(')
    };
    if args.expression.split("::").skip(1).any(is_call) {
        let plugins = approved.all()?.map(|it| &it.entry().definition);
        for plugin in plugins.filter(|it| args.expression.contains(&it.name)) {
            let (name, version) = (&plugin.name, &plugin.version);
            main += &format!("rivet {{\n plugin \"{name}\" {{ version = \"={version}\" }}\n}}\n");
        }
    }
    Ok(Program::load_with(Arc::new(MemoryTree::from_iter([("main.hcl", main)])), &*approved)?)
}
