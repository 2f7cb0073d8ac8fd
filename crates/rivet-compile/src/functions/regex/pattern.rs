//! Compiled patterns, kept between calls, and what they cost.

use std::{
    cell::{OnceCell, RefCell},
    rc::Rc,
};

use foldhash::HashMap;
use regex::{Captures, Regex, RegexBuilder};

use super::{super::arguments::wrong, Fault, dialect, reach::Reach, width::width};
use crate::budget::{Budget, Cost, Limit};

const LONGEST_PATTERN: usize = 16 << 10;
/// How many small patterns each thread keeps, and how many a compile can go on using without paying for them again.
const KEPT: usize = 64;
/// How many live states the slowest engine advances over a byte in the time of a step.
const STATES_PER_STEP: u64 = 8;
/// What a byte costs in a large pattern, besides a step for each live state: those of Unicode classes are that slow.
const LARGE_SEARCH_STEPS: u64 = 8;
/// In a text up to this long, it is quicker to charge for what searches may read again than to find out.
const SHORT_TEXT: usize = 256;

/// The crate does not tell a compiled pattern's size, so it is found by trying each limit in turn.
const SIZES: [Size; 3] = [
    Size { bytes: 16 << 10, search_factor: 1, room: 1 },
    Size { bytes: 256 << 10, search_factor: 8, room: 2 },
    Size { bytes: 2 << 20, search_factor: 256, room: 8 },
];

struct Size {
    bytes: usize,
    /// The least that a byte of a search costs, unless the pattern is narrow.
    search_factor: u64,
    /// How many of those that are kept it counts as.
    room: usize,
}

pub(super) struct Pattern {
    pub(super) regex: Regex,
    search_factor: u64,
    room: usize,
    reach: OnceCell<Option<Reach>>,
}

thread_local! {
    static COMPILED: RefCell<HashMap<String, (Rc<Pattern>, Cost)>> = RefCell::default();
}

impl Pattern {
    /// The pattern `text`, which is the argument at `index`.
    pub(super) fn get(budget: &mut Budget, text: &str, index: usize) -> Result<Rc<Self>, Fault> {
        let paid = budget.patterns.contains_key(text);
        let pattern = match COMPILED.with_borrow(|compiled| compiled.get(text).cloned()) {
            Some((pattern, _)) if paid => return Ok(pattern),
            Some((pattern, cost)) => budget.pay(cost).map(|()| pattern)?,
            None => {
                // The thread may have dropped a pattern that this compile has paid for.
                let mut spare = Budget::new(budget.limits());
                let payer = if paid { &mut spare } else { &mut *budget };
                let (pattern, cost) = payer.measure(|payer| Self::compile(payer, text, index));
                let pattern = Rc::new(pattern?);
                COMPILED.with_borrow_mut(|compiled| {
                    if compiled.values().map(|(it, _)| it.room).sum::<usize>() + pattern.room > KEPT
                    {
                        compiled.clear();
                    }
                    compiled.insert(text.to_owned(), (Rc::clone(&pattern), cost));
                });
                pattern
            }
        };
        if !paid && budget.patterns.values().sum::<usize>() + pattern.room > KEPT {
            budget.patterns.clear();
        }
        budget.patterns.insert(text.into(), pattern.room);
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
        for Size { bytes, search_factor, room } in SIZES {
            budget.steps((bytes / 16 + text.len() * 16 + classes * 4096) as u64)?;
            match RegexBuilder::new(&translated).size_limit(bytes).dfa_size_limit(256 << 10).build()
            {
                Ok(regex) => {
                    let states = regex_syntax::parse(&translated).map_or(0, |it| width(&it));
                    let for_size = search_factor.min(LARGE_SEARCH_STEPS + states);
                    let search_factor = for_size.max(1 + states / STATES_PER_STEP)
                        * (1 + regex.captures_len() as u64 / 16);
                    return Ok(Self { regex, search_factor, room, reach: OnceCell::new() });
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
        let mut searched_from = 0;
        for found in self.regex.captures_iter(text) {
            let end = found.get_match().end();
            let reread = if text.len() <= SHORT_TEXT {
                (text.len() - end) as u64 / 8
            } else {
                // Finding out reads them as well.
                2 * self.overrun(text, searched_from, end) as u64
            };
            budget.steps(4 + reread * self.search_factor)?;
            each(budget, &found)?;
            searched_from = end;
        }
        Ok(())
    }

    /// How many bytes the search from `start` read past the `end` of its match. The next search reads them again.
    fn overrun(&self, text: &str, start: usize, end: usize) -> usize {
        let reach = self.reach.get_or_init(|| Reach::new(self.regex.as_str()));
        let stop = reach.as_ref().and_then(|reach| reach.stop(text, start));
        stop.unwrap_or(text.len()).saturating_sub(end + 1)
    }
}
