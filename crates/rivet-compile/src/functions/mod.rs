//! The pure functions: those that need nothing but their arguments.

mod arguments;
mod collection;
mod conversion;
mod encoding;
mod format;
mod hash;
mod list;
pub(crate) mod merge;
mod network;
mod numeric;
mod path;
mod readers;
mod regex;
pub(crate) mod set;
mod string;
mod version;

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::{
    budget::{Budget, Limit},
    value::Value,
};

/// One function of the language.
pub(crate) struct Function {
    pub(crate) name: &'static str,
    /// The fewest and the most arguments. The evaluator checks the count before it calls.
    pub(crate) arity: (usize, usize),
    pub(crate) flow: Flow,
    pub(crate) call: fn(&mut Budget, &[Value]) -> Outcome,
    /// As in `lookup(map, key, default?)`: `?` marks an optional parameter, and `...` any number of them.
    pub(crate) signature: &'static str,
    /// What it gives, in Markdown.
    pub(crate) summary: &'static str,
    /// A call, which the reference shows with its result.
    pub(crate) example: &'static str,
}

type Outcome = Result<Value, Fault>;

/// A [`Flow::Whole`] function, its name and arity read from its signature.
const fn function(
    signature: &'static str,
    summary: &'static str,
    example: &'static str,
    call: fn(&mut Budget, &[Value]) -> Outcome,
) -> Function {
    let bytes = signature.as_bytes();
    let (mut name, mut fewest, mut most) = (signature, 0, 0_usize);
    let mut at = 0;
    while at < bytes.len() {
        match bytes[at] {
            b'(' => name = signature.split_at(at).0,
            b',' | b')' => match bytes[at - 1] {
                b'.' => most = usize::MAX,
                b'?' => most += 1,
                _ => (fewest, most) = (fewest + 1, most + 1),
            },
            _ => {}
        }
        at += 1;
    }
    Function { name, arity: (fewest, most), flow: Flow::Whole, call, signature, summary, example }
}

impl Function {
    const fn with(self, flow: Flow) -> Self {
        Self { flow, ..self }
    }
}

/// How a function uses its arguments, which tells the evaluator what to charge and which marks the result takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    /// It may read all of them. Their weight is charged before the call, and the result takes their marks at every depth.
    Whole,
    /// Like `Whole`, and it can turn any text into a `/`, as a decoder does.
    Decodes,
    /// It only counts or moves their elements, which keep their own marks; the result takes the arguments' outer marks.
    /// It charges for all that it visits, and adds a nested collection's marks to an element that it lifts out of one.
    Moves,
}

/// Why a call failed. The evaluator adds the function's name and the place, and hides the text if an argument is
/// sensitive.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The argument at this index is wrong. The text continues "this argument…", as in "must be a list, not null".
    Argument(usize, String),
    /// The call as a whole is wrong; a full clause.
    Call(String),
    Limit(Limit),
}

impl From<Limit> for Fault {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

/// Every pure function, under the headings of the reference.
pub(crate) static GROUPS: &[(&str, &[&[Function]])] = &[
    ("Strings", &[string::FUNCTIONS, format::FUNCTIONS, regex::FUNCTIONS, version::FUNCTIONS]),
    ("Numbers", &[numeric::FUNCTIONS]),
    ("Lists and maps", &[collection::FUNCTIONS, list::FUNCTIONS, merge::FUNCTIONS]),
    ("Sets", &[set::FUNCTIONS]),
    ("Conversion", &[conversion::FUNCTIONS]),
    ("Encoding", &[encoding::FUNCTIONS]),
    ("Hashes", &[hash::FUNCTIONS]),
    ("Networks", &[network::FUNCTIONS]),
    ("Paths", &[path::FUNCTIONS]),
];

/// Every pure function.
pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    GROUPS.iter().flat_map(|(_, tables)| tables.iter().copied().flatten())
}

/// The pure function called `name`.
pub(crate) fn named(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> =
        LazyLock::new(|| all().map(|function| (function.name, function)).collect());
    BY_NAME.get(name).copied()
}
