//! `rivet-server preview`.

use std::cell::Cell;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use rivet_catalog::Environment;
use rivet_config::Error;
use rivet_diagnostic::one_line;
use rivet_server::fleet::{Action, Change, Fleet, Group, Outcome, Preview};
use serde_json::json;

use super::block_on;
use crate::cli::{ConfigOption, PluginOption};
use crate::output;
use crate::text::{counted, indented};

const CHANGED: u8 = 2;
/// Without `--all`.
const MOST_GROUPS: usize = 20;
const MOST_NAMES: usize = 5;
/// Between lines of progress, where there is no terminal for a bar.
const LINE_INTERVAL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    plugins: PluginOption,
    /// The candidate release: its digest, or the first digits
    #[arg(long, value_name = "DIGEST")]
    release: String,
    /// Whose nodes to compile it for
    #[arg(long, value_name = "NAME")]
    environment: Environment,
    /// Show every group, and every node of each
    #[arg(long)]
    all: bool,
    /// Print all of it as JSON
    #[arg(long)]
    json: bool,
    /// Exit with 2 if a node would change, and none fails
    #[arg(long)]
    detailed_exitcode: bool,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Error> {
    let preview = block_on(async {
        let fleet = Fleet::open(&args.config.path, args.plugins.lock.as_deref())?;
        let style =
            ProgressStyle::with_template("Compiling {bar:30} {pos}/{len} nodes, {eta} left");
        let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
        let last_line = Cell::new(Instant::now());
        let progress = |done, total| {
            bar.set_length(total);
            bar.set_position(done);
            if bar.is_hidden() && last_line.get().elapsed() >= LINE_INTERVAL {
                last_line.set(Instant::now());
                output::status(format_args!("Compiled {done} of {total} nodes"));
            }
        };
        let preview = fleet.preview(&args.release, &args.environment, progress).await;
        bar.finish_and_clear();
        preview
    })?;

    let Preview { release, environment, unchanged, groups, warnings } = &preview;
    for warning in warnings {
        output::status(format_args!("warning: {}", one_line(warning)));
    }
    let count = |is: fn(&Outcome) -> bool| {
        groups.iter().filter(|group| is(&group.outcome)).map(|it| it.nodes.len()).sum::<usize>()
    };
    let changed = count(|it| matches!(it, Outcome::Changed { .. }));
    let failed = count(|it| matches!(it, Outcome::Failed { .. }));
    let unknown = count(|it| matches!(it, Outcome::Unknown));
    if args.json {
        let summary = json!({"changed": changed, "unchanged": unchanged, "failed": failed, "unknown": unknown});
        output::json(&json!({
            "release": release, "environment": environment, "summary": summary, "groups": groups,
            "warnings": warnings,
        }))?;
    } else {
        let shown = if args.all { groups.len() } else { groups.len().min(MOST_GROUPS) };
        for group in &groups[..shown] {
            output::print(describe(group, args.all) + "\n")?;
        }
        if shown < groups.len() {
            let rest = counted(groups.len() - shown, "more group");
            output::print(format_args!("And {rest}, which `--all` shows.\n"))?;
        }
        let unknown = if unknown > 0 { format!(", {unknown} unknown") } else { String::new() };
        output::print(format_args!(
            "{} in {environment}: {changed} would change, {failed} would fail, {unchanged} unchanged{unknown}.",
            release.short()
        ))?;
    }
    Ok(match (failed, changed + unknown) {
        (1.., _) => ExitCode::FAILURE,
        (0, 1..) if args.detailed_exitcode => CHANGED.into(),
        _ => ExitCode::SUCCESS,
    })
}

fn describe(Group { outcome, nodes }: &Group, all: bool) -> String {
    let (verdict, body) = match outcome {
        Outcome::Failed { error } => ("would fail to compile", error.clone()),
        Outcome::Unknown => {
            ("cannot be previewed", "the facts are over `limits.fact_bytes_per_node`".into())
        }
        Outcome::Changed { changes } => {
            ("would change", changes.iter().map(change).collect::<Vec<_>>().join("\n"))
        }
    };
    let shown = if all { nodes.len() } else { nodes.len().min(MOST_NAMES) };
    let mut names = nodes[..shown].join(", ");
    if shown < nodes.len() {
        names += &format!(" and {} more", nodes.len() - shown);
    }
    format!("{} {verdict}: {names}\n{}", counted(nodes.len(), "node"), indented(&body, 2))
}

fn change(Change { address, action, edits }: &Change) -> String {
    let address = one_line(address);
    let mut lines = vec![match action {
        Action::Add => format!("+ {address}"),
        Action::Remove => format!("- {address}"),
        Action::Change => format!("~ {address}"),
    }];
    for edit in edits {
        lines.push(format!("    {}", edit.attribute));
        lines.extend(edit.diff.iter().map(|line| format!("      {}", one_line(line))));
    }
    lines.join("\n")
}
