//! `rivet facts`: what this host says of itself.

use std::path::PathBuf;

use anyhow::anyhow;
use rivet_agent::facts;
use serde_json::Value;

use crate::exit::Exit;
use crate::failure::Hint;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// One fact or group of facts, such as `os.family` or `network`
    path: Option<String>,

    /// The folder of custom facts [default: /etc/rivet/facts.d, if it exists]
    #[arg(long, value_name = "DIR")]
    facts_dir: Option<PathBuf>,

    /// Print JSON, which `--facts` reads back
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let all = Value::Object(facts::gather(args.facts_dir.as_deref())?);
    let path = args.path.as_deref().unwrap_or_default();
    let value = lookup(&all, path)
        .or_else(|| lookup(&all, path.strip_prefix("facts.")?))
        .ok_or_else(|| anyhow!("this host has no fact `{path}`"))
        .hint("`rivet facts` lists them all; what a host does not know is left out")?;
    match value {
        _ if args.json => output::json(value)?,
        Value::String(text) => output::print(text)?,
        Value::Object(map) if !map.is_empty() => {
            let mut lines = Vec::new();
            flatten(path, value, &mut lines);
            output::print(lines.join("\n"))?;
        }
        other => output::print(other)?,
    }
    Ok(Exit::Success)
}

/// Follows a dotted path. A key may hold dots itself, as the interface `eth0.100` does.
fn lookup<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    if path.is_empty() {
        return Some(value);
    }
    let child = |key: &str| match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    };
    child(path).or_else(|| {
        path.match_indices('.').find_map(|(dot, _)| lookup(child(&path[..dot])?, &path[dot + 1..]))
    })
}

fn flatten(path: &str, value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            let dot = if path.is_empty() { "" } else { "." };
            for (key, value) in map {
                flatten(&format!("{path}{dot}{key}"), value, lines);
            }
        }
        leaf => lines.push(format!("{path} = {leaf}")),
    }
}
