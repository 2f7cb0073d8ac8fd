//! How far a search reads.
//!
//! One search takes linear time, but it may have to read far past its match to rule out a better one, as `.*x|a` does.
//! Finding every match is then quadratic. The `regex` crate does not tell, so its automaton is run here byte by byte.

use std::cell::RefCell;

use regex_automata::{
    Input,
    hybrid::dfa::{Cache, DFA},
};

pub(super) struct Reach {
    automaton: DFA,
    cache: RefCell<Cache>,
}

impl Reach {
    pub(super) fn new(pattern: &str) -> Option<Self> {
        let config = DFA::config().cache_capacity(256 << 10).skip_cache_capacity_check(true);
        let automaton = DFA::builder().configure(config).build(pattern).ok()?;
        Some(Self { cache: automaton.create_cache().into(), automaton })
    }

    /// Where a search of `text` from `start` stops reading, if that is before the end.
    pub(super) fn stop(&self, text: &str, start: usize) -> Option<usize> {
        let cache = &mut self.cache.borrow_mut();
        let input = Input::new(text).range(start..);
        let mut state = self.automaton.start_state_forward(cache, &input).ok()?;
        for (at, byte) in (start..).zip(&text.as_bytes()[start..]) {
            state = self.automaton.next_state(cache, state, *byte).ok()?;
            if state.is_dead() {
                return Some(at);
            }
        }
        None
    }
}
