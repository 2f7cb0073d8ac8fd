//! The pure functions: those that need nothing but their arguments.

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
    pub(crate) call: fn(&mut Budget, &[Value]) -> Result<Value, Fault>,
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

/// Every pure function.
pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    [].iter()
}

/// The pure function called `name`.
pub(crate) fn named(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}
