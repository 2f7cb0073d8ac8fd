//! `rivet graph`: a catalog's order and edges, in Graphviz's DOT language.

use std::fmt::Write;
use std::path::PathBuf;

use rivet_catalog::{Catalog, Link};
use rivet_diagnostic::harmless;

use crate::exit::Exit;
use crate::options::SiteOptions;
use crate::{failure, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The site's folder
    #[arg(default_value = ".")]
    site: PathBuf,

    #[command(flatten)]
    options: SiteOptions,

    /// Print each resource with the addresses that it follows, as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let catalog = failure::also_as_json(args.json, args.options.compile(&args.site))?;
    if args.json {
        output::json(&adjacency(&catalog))?;
    } else {
        output::print(dot(&catalog)?)?;
    }
    Ok(Exit::Success)
}

/// Resources are numbered in their order, a refresh is dashed, and an edge between modules passes through a point.
fn dot(catalog: &Catalog) -> Result<String, std::fmt::Error> {
    let node = |link: &Link| match link {
        Link::Resource(position) => format!("r{}", position + 1),
        Link::Group(position) => format!("g{}", position + 1),
    };
    let mut text = String::from("digraph catalog {\n  rankdir=LR;\n  node [shape=box];\n");
    for (number, resource) in (1..).zip(catalog.resources()) {
        let label = harmless(&resource.address).replace('\\', r"\\").replace('"', "\\\"");
        writeln!(text, "  r{number} [label=\"{number}. {label}\"];")?;
        for link in &resource.after {
            writeln!(text, "  {} -> r{number};", node(link))?;
        }
        for link in &resource.subscribes {
            writeln!(text, "  {} -> r{number} [style=dashed, label=\"refresh\"];", node(link))?;
        }
    }
    for (number, members) in (1..).zip(catalog.groups()) {
        writeln!(text, "  g{number} [shape=point];")?;
        for link in members {
            writeln!(text, "  {} -> g{number} [arrowhead=none];", node(link))?;
        }
    }
    Ok(text + "}")
}

fn adjacency(catalog: &Catalog) -> serde_json::Value {
    let resources = catalog.resources();
    let addresses = |links: &[Link]| -> Vec<&str> {
        let positions = catalog.expand(links.iter().copied());
        positions.into_iter().map(|position| &*resources[position].address).collect()
    };
    let nodes = resources.iter().map(|resource| {
        serde_json::json!({
            "address": &*resource.address,
            "after": addresses(&resource.after),
            "subscribes": addresses(&resource.subscribes),
        })
    });
    serde_json::json!({ "resources": nodes.collect::<Vec<_>>() })
}
