//! A failed compile in two tellings: a little for the host, and all of it for the log.

use std::fmt::Write;

use rivet_diagnostic::{Diagnostic, Diagnostics, harmless};
use rivet_protocol::ErrorCode;

use crate::api::Failure;

const MOST_TOLD: usize = 10;
/// The kinds whose message the site's author wrote for the host to see, and those that
/// only name a plugin and say what is wrong with it.
const ADDRESSED_TO_THE_HOST: [&str; 5] =
    ["assertion-failed", "fail", "plugin-failed", "plugin-version", "unknown-plugin"];

/// Source may hold secrets, and messages and suggestions quote it. So the host learns each
/// mistake's kind and position alone.
pub(super) fn failure(problems: &Diagnostics) -> Failure {
    let told: Vec<_> = problems.errors().take(MOST_TOLD).map(for_the_host).collect();
    let message = format!("the release does not compile for this host: {}", told.join("; "));
    Failure::new(ErrorCode::CompileError, message).because(describe(problems))
}

fn for_the_host(problem: &Diagnostic) -> String {
    let mut text = problem.code.to_owned();
    if let Some(span) = problem.span() {
        let _ = write!(text, " at {span}");
    }
    if ADDRESSED_TO_THE_HOST.contains(&problem.code) {
        let _ = write!(text, ": {}", harmless(&problem.message));
    }
    text
}

/// Mistakes on one line for a log, each with its advice and the way that led to it. Source lines
/// stay out, since logs are read more widely than the store.
pub fn describe(problems: &Diagnostics) -> String {
    let one = |problem: &Diagnostic| {
        let label = problem.primary.iter().map(|label| label.text.clone());
        let others =
            problem.secondary.iter().map(|label| format!("{}: {}", label.span, label.text));
        let trace =
            problem.trace.iter().map(|frame| format!("{}, from {}", frame.description, frame.span));
        let advice = problem.notes.iter().chain(&problem.help).cloned();
        let details =
            label.chain(others).chain(trace).chain(advice).filter(|text| !text.is_empty());
        details.fold(problem.summary(), |text, detail| format!("{text} ({detail})"))
    };
    problems.errors().take(MOST_TOLD).map(one).collect::<Vec<_>>().join("; ")
}
