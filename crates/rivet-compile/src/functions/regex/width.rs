//! How many states of a pattern's automaton can be alive at once.
//!
//! A search takes linear time, but when the crate's fast engines give up, as they do on `[ab]*a[ab]{100}c`, each byte
//! costs as much as there are live states. Only those that accept the byte just read can be alive, so a long literal is
//! narrow and a repeated class is wide, unless a search can come to it at only one place, as in `^[a-z]{1,253}`.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// The states that accept each ASCII byte, then those that accept any other.
struct Tally {
    accepting: [u64; Self::OTHER + 1],
    /// States that read nothing, and so may be passed at every byte.
    passing: u64,
}

/// An upper bound, give or take a small factor.
pub(super) fn width(pattern: &Hir) -> u64 {
    let mut tally = Tally { accepting: [0; _], passing: 0 };
    let mut parts = match pattern.kind() {
        HirKind::Concat(parts) => &parts[..],
        _ => std::slice::from_ref(pattern),
    };
    if let [first, rest @ ..] = parts
        && *first.kind() == HirKind::Look(Look::Start)
    {
        // These begin at a known place, so one copy of the repetition after them is alive at a time.
        let fixed = rest.iter().take_while(|part| has_one_length(part)).count();
        if let Some(repeated) = rest.get(fixed).and_then(repeated_part) {
            parts[..=fixed].iter().chain([repeated]).for_each(|part| tally.add(part, 1));
            parts = &rest[fixed + 1..];
        }
    }
    parts.iter().for_each(|part| tally.add(part, 1));
    tally.accepting.into_iter().max().unwrap_or(0) + tally.passing
}

/// Whether every match has as many characters, and is reached one way.
fn has_one_length(part: &Hir) -> bool {
    matches!(part.kind(), HirKind::Literal(_) | HirKind::Class(_))
}

/// The literal or class that `part` repeats.
fn repeated_part(part: &Hir) -> Option<&Hir> {
    match part.kind() {
        HirKind::Repetition(repeat) => Some(&*repeat.sub).filter(|sub| has_one_length(sub)),
        HirKind::Capture(group) => repeated_part(&group.sub),
        _ => None,
    }
}

impl Tally {
    const OTHER: usize = 128;

    /// The pattern has compiled, so its depth and its number of `copies` are bounded.
    fn add(&mut self, part: &Hir, copies: u64) {
        match part.kind() {
            HirKind::Empty => {}
            HirKind::Literal(literal) => {
                for byte in &literal.0 {
                    self.accept([(usize::from(*byte), usize::from(*byte))], copies);
                }
            }
            HirKind::Class(Class::Unicode(class)) => {
                self.accept(
                    class.iter().map(|it| (it.start() as usize, it.end() as usize)),
                    copies,
                );
            }
            HirKind::Class(Class::Bytes(class)) => {
                self.accept(class.iter().map(|it| (it.start().into(), it.end().into())), copies);
            }
            HirKind::Look(_) => self.passing += copies,
            HirKind::Repetition(repeat) => {
                self.passing += copies;
                self.add(&repeat.sub, copies * u64::from(repeat.max.unwrap_or(repeat.min).max(1)));
            }
            HirKind::Capture(group) => {
                self.passing += 2 * copies;
                self.add(&group.sub, copies);
            }
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.add(part, copies)),
            HirKind::Alternation(parts) => {
                self.passing += copies * parts.len() as u64;
                parts.iter().for_each(|part| self.add(part, copies));
            }
        }
    }

    /// Counts a state that accepts these ascending, inclusive ranges.
    fn accept(&mut self, ranges: impl IntoIterator<Item = (usize, usize)>, copies: u64) {
        for (first, last) in ranges {
            let counts = &mut self.accepting[first.min(Self::OTHER)..=last.min(Self::OTHER)];
            counts.iter_mut().for_each(|count| *count += copies);
            if last >= Self::OTHER {
                break;
            }
        }
    }
}
