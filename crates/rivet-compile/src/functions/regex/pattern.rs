//! Compiled patterns, kept between calls, and what they cost.

use std::{cell::RefCell, rc::Rc};

use foldhash::HashMap;
use regex::{Captures, Regex, RegexBuilder};

use super::{super::arguments::wrong, Fault, dialect};
use crate::budget::{Budget, Limit};

const LONGEST_PATTERN: usize = 16 << 10;
/// How many patterns each thread keeps.
const KEPT: usize = 64;

/// The crate does not tell a compiled pattern's size, so it is found by trying each limit in turn.
const SIZES: [Size; 3] = [
    Size { bytes: 16 << 10, search_factor: 1 },
    Size { bytes: 256 << 10, search_factor: 8 },
    Size { bytes: 2 << 20, search_factor: 256 },
];

struct Size {
    bytes: usize,
    search_factor: u64,
}

pub(super) struct Pattern {
    pub(super) regex: Regex,
    search_factor: u64,
    /// Whether a search may read far past the match that it reports.
    looks_far: bool,
}

thread_local! {
    static COMPILED: RefCell<HashMap<String, Rc<Pattern>>> = RefCell::default();
}

impl Pattern {
    /// The pattern `text`, which is the argument at `index`.
    pub(super) fn get(budget: &mut Budget, text: &str, index: usize) -> Result<Rc<Self>, Fault> {
        if let Some(pattern) = COMPILED.with_borrow(|compiled| compiled.get(text).cloned()) {
            return Ok(pattern);
        }
        let pattern = Rc::new(Self::compile(budget, text, index)?);
        COMPILED.with_borrow_mut(|compiled| {
            if compiled.len() == KEPT {
                compiled.clear();
            }
            compiled.insert(text.to_owned(), Rc::clone(&pattern));
        });
        Ok(pattern)
    }

    fn compile(budget: &mut Budget, text: &str, index: usize) -> Result<Self, Fault> {
        if text.len() > LONGEST_PATTERN {
            return Err(wrong(
                index,
                format!("is over the limit of {} KiB for a pattern", LONGEST_PATTERN >> 10),
            ));
        }
        let translated = dialect::translate(text);
        // Folding the case of a Unicode class takes far longer than its few bytes suggest.
        let classes = translated.matches(r"\p").count() + translated.matches(r"\P").count();
        for Size { bytes, search_factor } in SIZES {
            budget.steps((bytes / 16 + text.len() * 16 + classes * 4096) as u64)?;
            match RegexBuilder::new(&translated).size_limit(bytes).dfa_size_limit(256 << 10).build()
            {
                Ok(regex) => {
                    let search_factor = search_factor * (1 + regex.captures_len() as u64 / 16);
                    return Ok(Self {
                        regex,
                        search_factor,
                        looks_far: text.contains(['*', '+', '{']),
                    });
                }
                Err(regex::Error::CompiledTooBig(_)) => {}
                Err(error) => {
                    // The earlier lines draw the translated pattern, which the author did not write.
                    let text = error.to_string();
                    let cause =
                        text.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    return Err(wrong(index, format!("is not a valid pattern: {cause}")));
                }
            }
        }
        Err(wrong(index, "is over the limit of 2 MiB for a compiled pattern; repeat less of it"))
    }

    pub(super) fn charge_search(&self, budget: &mut Budget, text: &str) -> Result<(), Limit> {
        budget.steps((4 + text.len() as u64).saturating_mul(self.search_factor))
    }

    pub(super) fn for_each_match(
        &self,
        budget: &mut Budget,
        text: &str,
        mut each: impl FnMut(&mut Budget, &Captures) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.charge_search(budget, text)?;
        for found in self.regex.captures_iter(text) {
            // Each search is linear, but a rare pattern reads to the end of the text in every one.
            let reread = if self.looks_far { text.len() - found.get_match().end() } else { 0 };
            budget.steps(4 + reread as u64 / 1024 * self.search_factor)?;
            each(budget, &found)?;
        }
        Ok(())
    }
}
