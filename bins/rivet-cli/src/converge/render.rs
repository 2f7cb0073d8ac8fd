//! A run in words. Names and output come from the site and the host, so none reaches the terminal
//! with its control characters.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use rivet_agent::{Origin, RunReport};
use rivet_diagnostic::{harmless, one_line};
use rivet_resources::{Outcome, RunMode, Status, Summary};

use crate::output::{self, style};

const CHANGED: Style = AnsiColor::Yellow.on_default().bold();
const ADDED: Style = AnsiColor::Green.on_default();
const REMOVED: Style = AnsiColor::Red.on_default();
const FAINT: Style = Style::new().dimmed();
const PLAIN: Style = Style::new();

/// What happened to one resource: a heading, then its changes, diffs and error.
pub(super) fn outcome(outcome: &Outcome, mode: RunMode) -> String {
    let (colour, verb) = match outcome.status {
        Status::Failed => (style::ERROR, "failed"),
        Status::Skipped => (FAINT, "skipped"),
        _ if outcome.unknown => (CHANGED, "may change"),
        Status::Unchanged => (PLAIN, "unchanged"),
        Status::Changed if outcome.noop => (CHANGED, "would change (noop)"),
        Status::Changed if mode == RunMode::DryRun => (CHANGED, "would change"),
        Status::Changed => (CHANGED, "changed"),
    };
    let mut text = format!("{colour}{verb}{colour:#} {}", one_line(&outcome.address));
    if let Some(subject) = &outcome.subject {
        text += &format!(" {FAINT}({}){FAINT:#}", one_line(subject));
    }
    let mut add = |indent: &str, colour: Style, lines: &str| {
        for line in lines.lines() {
            // A tab is the one control character that belongs in a diff.
            let line = line.split('\t').map(harmless).collect::<Vec<_>>().join("\t");
            text += &format!("\n    {indent}{colour}{line}{colour:#}");
        }
    };
    for change in &outcome.changes {
        add("", PLAIN, &change.to_string());
        for line in change.diff.iter().flat_map(|diff| diff.lines()) {
            let colour = match line.as_bytes().first() {
                Some(b'+') => ADDED,
                Some(b'-') => REMOVED,
                _ => FAINT,
            };
            add("  ", colour, line);
        }
    }
    outcome.reason.iter().for_each(|reason| add("", PLAIN, reason));
    outcome.notes.iter().for_each(|note| add("note: ", PLAIN, note));
    if let Some(error) = &outcome.error {
        add("", REMOVED, &error.message);
        error.command.iter().for_each(|command| add("$ ", PLAIN, command));
        error.output.iter().for_each(|output| add("| ", PLAIN, output));
    }
    text
}

/// Tells, on stderr, what belongs to the run as a whole.
pub(super) fn remarks(report: &RunReport) {
    if let Origin::Cached { age_secs, received_at, .. } = report.catalog.origin {
        let age = humantime::format_duration(Duration::from_secs(age_secs));
        output::warn(format_args!(
            "offline: used the cached catalog of {received_at:.0}, {age} old"
        ));
    }
    for warning in &report.result.warnings {
        output::warn(harmless(warning));
    }
    let interrupted =
        report.result.interrupted.then_some("interrupted; the next run does the rest");
    for error in report.result.errors.iter().map(String::as_str).chain(interrupted) {
        output::status(format_args!("{0}error:{0:#} {1}", style::ERROR, harmless(error)));
    }
}

/// The site's outputs, then the summary.
pub(super) fn ending(report: &RunReport, quiet: bool) -> String {
    let mut text = String::new();
    for (name, value) in report.outputs.iter().filter(|_| !quiet) {
        let value = serde_json::to_string(value).expect("outputs have only string keys");
        text += &format!("output {} = {}\n", harmless(name), harmless(&value));
    }
    let Summary { changed, unchanged, failed, skipped } = report.result.summary;
    let (lead, verb) = if report.dry_run { ("Dry run: ", "to change") } else { ("", "changed") };
    let colour = if report.result.succeeded() { ADDED.bold() } else { style::ERROR };
    let seconds = Duration::from_millis(report.duration_ms).as_secs_f64();
    format!(
        "{text}{colour}{lead}{changed} {verb}, {unchanged} unchanged, {failed} failed, \
         {skipped} skipped{colour:#} in {seconds:.2} s"
    )
}
