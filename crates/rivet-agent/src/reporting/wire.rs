//! A run in the form that is sent: only its news, and no more than the service takes.

use rivet_catalog::Environment;
use rivet_protocol::{
    MAX_REPORT_BYTES, REPORT_IDS, Report, ResourceReport, ResourceStatus, RunSummary,
};
use rivet_resources::{Difference, Outcome, Status, Summary};

use crate::{Error, Origin, RunReport};

/// The rest is left for errors and warnings, even if JSON escapes every character of them.
const RESOURCE_BYTES: usize = MAX_REPORT_BYTES / 2;
const MOST_REMARKS: usize = 20;
const LONGEST_REMARK: usize = 2000;

pub(super) fn report(environment: &Environment, outcome: Result<&RunReport, &Error>) -> Report {
    let mut report = Report {
        id: fastrand::u64(..REPORT_IDS),
        environment: environment.clone(),
        release: None,
        duration_ms: 0,
        summary: RunSummary::default(),
        resources: Vec::new(),
        errors: Vec::new(),
        warnings: Vec::new(),
    };
    let run = match outcome {
        Ok(run) => run,
        Err(error) => return Report { errors: remarks(&[error.first_line()]), ..report },
    };
    if let Origin::Server { release, .. } = run.catalog.origin {
        report.release = Some(release);
    }
    let Summary { changed, unchanged, failed, skipped } = run.result.summary;
    let [changed, unchanged, failed, skipped] =
        [changed, unchanged, failed, skipped].map(|n| n as u64);
    report.summary = RunSummary { changed, unchanged, failed, skipped };
    report.duration_ms = run.duration_ms;
    report.errors = remarks(&run.result.errors);
    report.errors.extend(run.result.interrupted.then(|| "the run was interrupted".to_owned()));
    report.warnings = remarks(&run.result.warnings);

    // With no failure, a resource is skipped only because of `--tags`.
    let is_news = |it: &&Outcome| match it.status {
        Status::Unchanged => false,
        Status::Skipped => failed > 0,
        Status::Changed | Status::Failed => true,
    };
    let resources = run.result.resources.iter().filter(is_news).cloned().collect();
    let shared = rivet_resources::Report { resources, ..Default::default() }.into_shared();
    report.resources = fitted(shared.resources.into_iter().map(resource).collect());
    report
}

fn remarks(texts: &[String]) -> Vec<String> {
    let start = |text: &String| text[..text.floor_char_boundary(LONGEST_REMARK)].to_owned();
    texts.iter().take(MOST_REMARKS).map(start).collect()
}

fn resource(outcome: Outcome) -> ResourceReport {
    let status = match outcome.status {
        Status::Failed => ResourceStatus::Failed,
        Status::Changed if outcome.noop => ResourceStatus::Noop,
        Status::Changed => ResourceStatus::Changed,
        Status::Skipped | Status::Unchanged => ResourceStatus::Skipped,
    };
    let change = |change: &Difference| match &change.diff {
        Some(diff) => format!("{change}\n{}", diff.trim_end()),
        None => change.to_string(),
    };
    let mut details: Vec<_> = outcome.changes.iter().map(change).collect();
    let mut message = outcome.reason.unwrap_or_default();
    if let Some(error) = outcome.error {
        message = error.message;
        details.extend(error.command.map(|command| format!("$ {command}")));
        details.extend(error.output);
    }
    ResourceReport { address: outcome.address, status, message, details }
}

/// Failures come first, and each loses its details before it is left out.
fn fitted(mut resources: Vec<ResourceReport>) -> Vec<ResourceReport> {
    resources.sort_by_key(|resource| resource.status);
    let mut room = RESOURCE_BYTES;
    let size = |it: &ResourceReport| serde_json::to_vec(it).expect("it has no map").len() + 1;
    resources.retain_mut(|resource| {
        if size(resource) > room {
            resource.details.clear();
        }
        room.checked_sub(size(resource)).map(|left| room = left).is_some()
    });
    resources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_run_is_cut_short_and_keeps_its_failure() {
        let one = |status, bytes| ResourceReport {
            address: "file.a".into(),
            status,
            message: String::new(),
            details: vec!["x".repeat(bytes)],
        };
        let mut all = vec![one(ResourceStatus::Changed, 100); 10_000];
        all.push(one(ResourceStatus::Failed, MAX_REPORT_BYTES));
        let kept = fitted(all);
        assert_eq!((kept[0].status, kept[0].details.len()), (ResourceStatus::Failed, 0));
        let bytes = serde_json::to_vec(&kept).unwrap().len();
        assert!((RESOURCE_BYTES - 200..=RESOURCE_BYTES + 1).contains(&bytes), "{bytes}");
    }
}
