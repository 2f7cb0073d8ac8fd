//! `block`: lines between two marker comments, in a file whose other lines are left alone.

use rivet_catalog::spec::{Block, Ensure};

use crate::failure::{Failure, Result};
use crate::host::{Access, Host};
use crate::plan::{Edit, Files, Plan};

impl Files for Block<'_> {
    fn subject(&self) -> &str {
        self.path
    }

    fn plan(&self, host: &Host<'_>, plan: &mut Plan) -> Result<()> {
        let content = self.content.filter(|_| self.ensure != Ensure::Absent);
        // Whatever comes before these, so that a change of `comment` finds the old block.
        let [begin, end] =
            ["BEGIN", "END"].map(|it| format!(" {it} rivet: {}", self.marker.trim()));
        let is = |marker: &str, line: &str| line.trim_end().ends_with(marker);
        if content.unwrap_or_default().lines().any(|line| is(&begin, line) || is(&end, line)) {
            return Err(Failure::new("`content` holds one of the block's own marker lines"));
        }
        let edit = Edit {
            path: self.path.as_ref(),
            create: self.create.then(Access::default),
            sensitive: content.is_some() && host.is_sensitive(),
        };
        plan.edit(host, &edit, |lines| {
            let (begins, ends) = (lines.find(|it| is(&begin, it)), lines.find(|it| is(&end, it)));
            let range = match (&begins[..], &ends[..]) {
                ([], []) => lines.len()..lines.len(),
                (&[first], &[last]) if first < last => first..last + 1,
                _ => return Err(unpaired(&begins, &ends)),
            };
            let [begin, end] = [&begin, &end].map(|marker| format!("{}{marker}", self.comment));
            let wanted: Vec<_> = content
                .into_iter()
                .flat_map(|content| [&*begin].into_iter().chain(content.lines()).chain([&*end]))
                .collect();
            if !range.clone().map(|position| lines.get(position)).eq(wanted.iter().copied()) {
                lines.splice(range, wanted);
            }
            Ok(())
        })
    }
}

fn unpaired(begins: &[usize], ends: &[usize]) -> Failure {
    let places = |kind: &str, positions: &[usize]| {
        let numbers: Vec<_> = positions.iter().take(5).map(|it| (it + 1).to_string()).collect();
        match numbers.len() {
            0 => format!("no {kind} marker"),
            1 => format!("its {kind} marker on line {}", numbers[0]),
            _ => format!("{kind} markers on lines {}", numbers.join(", ")),
        }
    };
    Failure::new(format!(
        "the block has {} and {}, so the file was left alone; mend the markers by hand",
        places("BEGIN", begins),
        places("END", ends)
    ))
}
