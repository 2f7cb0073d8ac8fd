//! Regular expressions, in RE2's syntax.

mod dialect;
mod pattern;
mod reach;
mod width;

use regex::Captures;

use super::{
    Fault, Function, Outcome,
    arguments::{Arguments, built, copied, wrong},
    function,
};
use crate::{
    budget::Budget,
    value::{Map, Value},
};
use pattern::Pattern;

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "regex(pattern, string)",
        "The first match of an RE2 pattern: a string, a list of its groups, or a map of its named groups. \
         No match is an error.",
        r#"regex("^(\\d+)\\.(\\d+)", "22.04.3")"#,
        first,
    ),
    function(
        "regexall(pattern, string)",
        "A list of every match, each as `regex` gives it.",
        r#"regexall("\\d+", "a1 b22")"#,
        all,
    ),
    function(
        "replace(string, search, replacement)",
        "The string with each occurrence replaced. A search between slashes is a pattern, and `$1` or `$name` \
         in the replacement is then one of its groups.",
        r#"replace("a  b", "/\\s+/", "-")"#,
        replace,
    ),
];

fn first(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (pattern, text) = (extracting(budget, args)?, args.text(1)?);
    pattern.charge_search(budget, &text)?;
    let found =
        pattern.regex.captures(&text).ok_or_else(|| wrong(1, "does not match the pattern"))?;
    groups(budget, &pattern, &found)
}

fn all(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (pattern, text) = (extracting(budget, args)?, args.text(1)?);
    let mut matches = Vec::new();
    pattern.for_each_match(budget, &text, |budget, found| {
        matches.push(groups(budget, &pattern, found)?);
        Ok(())
    })?;
    Ok(matches.into())
}

/// The pattern in the first argument, whose groups must make either a list or a map.
fn extracting(budget: &mut Budget, args: &[Value]) -> Result<std::rc::Rc<Pattern>, Fault> {
    let pattern = Pattern::get(budget, &args.text(0)?, 0)?;
    let named = pattern.regex.capture_names().flatten().count();
    if named != 0 && named + 1 != pattern.regex.captures_len() {
        return Err(wrong(
            0,
            "mixes named and unnamed groups; write `(?:...)` for a group that only groups",
        ));
    }
    Ok(pattern)
}

fn groups(budget: &mut Budget, pattern: &Pattern, found: &Captures) -> Outcome {
    budget.elements(found.len() as u64)?;
    budget.bytes(found.len() as u64 * Budget::TEXT_HEADER_BYTES)?;
    if found.len() > 1 {
        budget.bytes(Budget::COLLECTION_HEADER_BYTES)?;
    }
    let mut group =
        |index| found.get(index).map_or(Ok(Value::NULL), |part| copied(budget, part.as_str()));
    if found.len() == 1 {
        return group(0);
    }
    let mut values = Vec::with_capacity(found.len() - 1);
    for index in 1..found.len() {
        values.push(group(index)?);
    }
    let mut names = pattern.regex.capture_names().flatten().peekable();
    if names.peek().is_none() {
        return Ok(values.into());
    }
    budget.bytes(
        pattern.regex.as_str().len() as u64 + 2 * Budget::ELEMENT_BYTES * found.len() as u64,
    )?;
    Ok(names.map(Into::into).zip(values).collect::<Map>().into())
}

fn replace(budget: &mut Budget, args: &[Value]) -> Outcome {
    let (text, search, replacement) = (args.text(0)?, args.text(1)?, args.text(2)?);
    let Some(pattern) = search.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        let count = text.matches(&*search).count();
        budget.steps(count as u64)?;
        let bytes = count.saturating_mul(replacement.len()).saturating_add(text.len());
        return built(budget, bytes, || text.replace(&*search, &replacement));
    };
    let references = replacement.matches('$').count() as u64;
    let (mut replaced, mut copied_to) = (String::new(), 0);
    budget.bytes(text.len() as u64)?;
    Pattern::get(budget, pattern, 1)?.for_each_match(budget, &text, |budget, found| {
        let whole = found.get_match();
        budget.steps(references)?;
        budget.bytes(
            references.saturating_mul(whole.len() as u64).saturating_add(replacement.len() as u64),
        )?;
        replaced.push_str(&text[copied_to..whole.start()]);
        found.expand(&replacement, &mut replaced);
        copied_to = whole.end();
        Ok(())
    })?;
    replaced.push_str(&text[copied_to..]);
    budget.scratch(replaced.len() as u64)?;
    Ok(replaced.into())
}
