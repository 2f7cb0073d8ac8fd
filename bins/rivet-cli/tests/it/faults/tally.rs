//! The faults that struck, and what each run was doing then.

use super::member::{History, Member, Phase};
use super::plan::{Fault, KINDS};

const PROGRESS_EVERY: usize = 100;

#[derive(Default)]
pub(super) struct Tally(Vec<(Fault, Phase)>);

impl Tally {
    pub(super) fn count(&mut self, fault: Fault, phase: Phase) {
        self.0.push((fault, phase));
        if self.0.len().is_multiple_of(PROGRESS_EVERY) {
            eprintln!("{} faults have struck", self.0.len());
        }
    }

    /// A Markdown table, and the totals of the hosts' runs.
    pub(super) fn summary(&self, members: &[Member]) -> String {
        let rows: String = KINDS.map(|(fault, _, name)| self.row(name, Some(fault))).concat();
        let sum = |part: fn(&History) -> usize| -> usize {
            members.iter().map(|member| part(&member.history)).sum()
        };
        let (promised, owing) = (sum(|it| it.promised.len()), sum(|it| it.left_owing));
        format!(
            "| Fault | Struck mid-run | Enrolling | Token spent, no certificate | Renewing | Applying |\n\
             | --- | ---: | ---: | ---: | ---: | ---: |\n{rows}{}\n\
             {} hosts made {} runs, of which {owing} ended with a refresh owed. \
             All {promised} reports that were acknowledged or kept for later are stored.\n",
            self.row("All", None),
            members.len(),
            promised + sum(|it| it.doubtful),
        )
    }

    fn row(&self, name: &str, kind: Option<Fault>) -> String {
        let struck = || self.0.iter().filter(|(fault, _)| kind.is_none_or(|kind| kind == *fault));
        let phases = [Phase::Enrolling, Phase::TokenSpent, Phase::Renewing, Phase::Applying];
        let cell = |phase| format!(" {} |", struck().filter(|(_, it)| *it == phase).count());
        format!("| {name} | {} |{}\n", struck().count(), phases.map(cell).concat())
    }
}
