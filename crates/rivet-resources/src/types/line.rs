//! `line`: one line of a file whose other lines are left alone.

use regex::Regex;
use rivet_catalog::spec::{Ensure, Line};

use crate::failure::{Failure, Result};
use crate::host::{Access, Host};
use crate::plan::{Edit, Files, Lines, Plan};

impl Files for Line<'_> {
    fn subject(&self) -> &str {
        self.path
    }

    fn plan(&self, host: &Host<'_>, plan: &mut Plan) -> Result<()> {
        let present = self.line.filter(|_| self.ensure != Ensure::Absent);
        if present.is_none() {
            host.doubt_if_uncertain("may add the line first");
        }
        let pattern = self.r#match.map(compile).transpose()?;
        let edit = Edit {
            path: self.path.as_ref(),
            create: self.create.then(Access::default),
            sensitive: present.is_some() && host.is_sensitive(),
        };
        plan.edit(host, &edit, |lines| {
            // The line itself counts even if the pattern misses it, or each run would add a copy.
            let mut ours = lines.find(|line| {
                Some(line) == self.line || pattern.as_ref().is_some_and(|it| it.is_match(line))
            });
            if let Some(line) = present {
                if ours.is_empty() {
                    return insert(lines, line, self.after);
                }
                if pattern.is_none() {
                    return Ok(());
                }
                let kept = ours.iter().position(|it| lines.get(*it) == line).unwrap_or(0);
                lines.set(ours.remove(kept), line);
            }
            lines.remove(&ours);
            Ok(())
        })
    }
}

fn insert(lines: &mut Lines<'_>, line: &str, after: Option<&str>) -> Result<()> {
    let after = after.map(compile).transpose()?;
    let anchor = after.and_then(|after| lines.find(|line| after.is_match(line)).pop());
    let position = anchor.map_or(lines.len(), |anchor| anchor + 1);
    lines.splice(position..position, [line]);
    Ok(())
}

/// The parser's own message quotes the pattern, which may be sensitive.
fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|_| Failure::new("a pattern is not a valid regular expression"))
}
