//! `rivet plugin`: decide which plugins may run on this machine.

use std::num::NonZeroU32;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, anyhow};
use rivet_catalog::plugin::Fault;
use rivet_diagnostic::harmless;
use rivet_plugin::{DEFAULT_LOCK_FILE, Entry, Limits, Lock};
use serde_json::{Value, json};

use crate::exit::Exit;
use crate::failure::Hint;
use crate::options::PluginOptions;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,

    /// The lock file of approved plugins [default: /etc/rivet/plugins.lock.json]
    #[arg(long, value_name = "FILE", global = true)]
    plugin_lock: Option<PathBuf>,

    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Pin a plugin by its digest, in place of any earlier one of its name
    Approve(ApproveArgs),
    /// Show the approved plugins, and fail if one is altered or missing
    List,
    /// Withdraw a plugin's approval
    Revoke {
        /// The plugin's name
        name: String,
    },
}

#[derive(clap::Args)]
struct ApproveArgs {
    /// The plugin's program
    path: PathBuf,

    /// The longest wait for one answer in a compile
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::TIMEOUT_SECS)]
    timeout_secs: NonZeroU32,

    /// The most memory that it may allocate in a compile
    #[arg(long, value_name = "MIB", default_value_t = Limits::MEMORY_MIB)]
    memory_mib: NonZeroU32,

    /// Let it read and run what is under this path in a compile; may be repeated
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let file = args.plugin_lock.as_deref().unwrap_or(Path::new(DEFAULT_LOCK_FILE));
    let (verb, entry) = match args.command {
        Command::List => return list(&PluginOptions { lock: args.plugin_lock }, args.json),
        Command::Approve(wanted) => ("Approved", approve(wanted, file)?),
        Command::Revoke { name } => ("Revoked", revoke(&name, file)?),
    };
    if args.json {
        output::json(&as_json(&entry))?;
    } else {
        output::print(format_args!("{verb} {}", describe(&entry)))?;
        output::status("A running rivet-server takes this up at its next reload.");
    }
    Ok(Exit::Success)
}

fn approve(args: ApproveArgs, file: &Path) -> anyhow::Result<Entry> {
    let existing = |path: &PathBuf| {
        let found = path.metadata().and_then(|_| path::absolute(path));
        found.with_context(|| format!("cannot read {}", path.display()))
    };
    let read = args.read.iter().map(existing).collect::<Result<_, _>>()?;
    let limits = Limits { timeout_secs: args.timeout_secs, memory_mib: args.memory_mib, read };
    let entry = Entry::inspect(existing(&args.path)?, limits).or_else(failed)?;
    Lock::update(file, |lock| {
        Ok(lock.plugins.insert(entry.definition.name.clone(), entry.clone()))
    })?;
    Ok(entry)
}

fn revoke(name: &str, file: &Path) -> Result<Entry, rivet_config::Error> {
    Lock::update(file, |lock| {
        lock.plugins.remove(name).ok_or_else(|| {
            rivet_config::Error::new(format!("{} has no plugin `{name}`", file.display()))
                .help("`rivet plugin list` shows those that it has")
        })
    })
}

fn list(options: &PluginOptions, as_data: bool) -> anyhow::Result<Exit> {
    let approved = options.approved();
    let plugins: Vec<_> = approved.all()?.map(|it| (it.entry(), it.verify().err())).collect();
    if as_data {
        let row = |(entry, fault): &(&Entry, Option<Fault>)| {
            let mut row = as_json(entry);
            row["problem"] = json!(fault.as_ref().map(Fault::to_string));
            row
        };
        output::json(&json!({ "plugins": plugins.iter().map(row).collect::<Vec<_>>() }))?;
    } else if plugins.is_empty() {
        output::status("No plugin is approved.");
    } else {
        for (entry, fault) in &plugins {
            output::print(describe(entry))?;
            fault.iter().for_each(output::warn);
        }
    }
    Ok(Exit::unless(plugins.iter().any(|(_, fault)| fault.is_some())))
}

fn describe(entry: &Entry) -> String {
    let (definition, plugin) = (&entry.definition, &entry.definition.name);
    let mut lines = vec![
        format!("{plugin} {}", definition.version),
        format!("  file      {}", entry.path.display()),
        format!("  digest    {}", entry.digest),
    ];
    lines.extend(entry.limits.read.iter().map(|path| format!("  reads     {}", path.display())));
    for (name, function) in &definition.functions {
        let parameters: Vec<_> = function.parameters.iter().map(|it| it.name.as_str()).collect();
        lines.push(format!("  function  {plugin}::{name}({})", parameters.join(", ")));
    }
    for (name, resource) in &definition.resources {
        let own = resource.attributes.keys().map(String::as_str);
        let attributes: Vec<_> = std::iter::once("name").chain(own).collect();
        lines.push(format!("  resource  {plugin}_{name} {{ {} }}", attributes.join(", ")));
    }
    lines.join("\n")
}

fn as_json(entry: &Entry) -> Value {
    let mut json = json!(entry);
    json["name"] = json!(entry.definition.name);
    json["version"] = json!(entry.definition.version);
    json
}

fn failed<T>(fault: Fault) -> anyhow::Result<T> {
    let printed = fault.output.map(|output| format!("; it printed:\n{output}")).unwrap_or_default();
    let error = anyhow!("{}", harmless(&(fault.message + &printed)));
    match fault.help {
        Some(help) => Err(error).hint(help),
        None => Err(error),
    }
}
