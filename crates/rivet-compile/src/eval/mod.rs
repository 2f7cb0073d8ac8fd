//! Evaluation of the lowered form for one host.
//!
//! Everything in a module is evaluated, each thing once and when it is first needed. A mistake is reported where it
//! happens and poisons what depends on it, so one pass finds every independent mistake and none twice.

mod access;
mod call;
mod error;
mod expr;
mod files;
mod hierarchy;
mod lazy;
mod operator;
mod plugin;
mod resource;
mod scope;
mod site_functions;
mod template;
mod variable;
mod walk;

use std::sync::Arc;

pub(crate) use access::{unknown_attribute, unknown_output};
use error::{Error, Outcome};
pub(crate) use error::{cycle, exceeded, mismatched};
pub(crate) use expr::repeated_key;
pub(crate) use files::find_file;
use foldhash::HashMap;
use lazy::{Active, Slot};
pub(crate) use plugin::plugin_argument;
use resource::Instance;
pub(crate) use resource::{set_attribute, violated};
use rivet_catalog::schema::Schema;
use rivet_diagnostic::{Diagnostic, Diagnostics, Span};
use scope::Scope;
pub(crate) use site_functions::{SITE_FUNCTIONS, SiteFunction};
pub(crate) use template::reserved_variable;
pub(crate) use variable::unset_variable;
pub(crate) use walk::{Declaration, Declared, Edge, Extent};

use crate::{
    Input, Limits, Reads,
    budget::Budget,
    ir::{Expr, Module, Step, Template},
    site::{Layers, Site},
    value::{Reference, Value},
};

/// The state of one compile.
pub(crate) struct Evaluator<'p> {
    site: &'p Site,
    modules: &'p [Module],
    /// `None` when there is no host: whatever needs one is then passed over in silence.
    input: Option<Input<'p>>,
    pub(crate) budget: Budget,
    pub(crate) reads: Reads,
    pub(crate) diagnostics: Diagnostics,
    /// Something was left unevaluated, after a mistake or for want of a host.
    pub(crate) incomplete: bool,
    /// A limit was reached, so nothing more is evaluated.
    pub(crate) spent: bool,
    /// Each `hierarchy` that was called, with its result.
    pub(crate) hierarchies: HashMap<Layers, Value>,

    /// The values of `for` variables and template parameters.
    stack: Vec<Value>,
    /// Strings to render into, kept for their capacity.
    buffers: Vec<String>,
    /// The keys of the fact or claim being read.
    path: Vec<Arc<str>>,
    /// The facts and claims read so far, by the address of their steps, which are held so that it stays theirs.
    followed: HashMap<usize, (Arc<[Step]>, Value)>,
    /// How many `try`s are open. Their errors are seldom shown, so no near miss is looked for.
    trying: u32,
    /// What is being evaluated, outermost first.
    active: Vec<Active>,

    scopes: Vec<Scope<'p>>,
    slots: Vec<Slot>,
    instances: Vec<Instance<'p>>,
    /// The resources whose attributes the active evaluations have read.
    touched: Vec<Target>,
    /// Sets of such resources, each what one local, variable or output has read. A set names only earlier sets.
    pub(crate) joins: Vec<Vec<Target>>,
    /// What each call of `resource()` asked for.
    pub(crate) identities: Vec<Wanted>,
}

/// One end of an edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Target {
    Resource(u32),
    Module(u32),
    Identity(u32),
    Join(u32),
}

impl From<Reference> for Target {
    fn from(reference: Reference) -> Self {
        match reference {
            Reference::Resource(position) => Self::Resource(position),
            Reference::Module(position) => Self::Module(position),
            Reference::Identity(position) => Self::Identity(position),
        }
    }
}

/// A resource that `resource()` named.
pub(crate) struct Wanted {
    pub(crate) schema: &'static Schema,
    pub(crate) key: Arc<str>,
    pub(crate) span: Span,
    pub(crate) scope: u32,
    /// Only something that is left out asked for it, so it need not exist.
    pub(crate) optional: bool,
}

/// Where an expression finds its names.
#[derive(Clone, Copy)]
struct Frame<'e> {
    scope: u32,
    /// Where its `for` variables start on the stack.
    bound: usize,
    /// Where its template's parameters start on the stack.
    params: usize,
    each: Option<&'e Each>,
}

/// `each.key` and `each.value`.
#[derive(Clone)]
struct Each {
    key: Value,
    value: Value,
}

impl<'p> Evaluator<'p> {
    pub(crate) fn new(
        site: &'p Site,
        modules: &'p [Module],
        input: Option<Input<'p>>,
        limits: Limits,
    ) -> Self {
        let mut evaluator = Self {
            site,
            modules,
            input,
            budget: Budget::new(limits),
            reads: Reads::default(),
            diagnostics: Diagnostics::new(),
            incomplete: false,
            spent: false,
            hierarchies: HashMap::default(),
            stack: Vec::new(),
            buffers: Vec::new(),
            path: Vec::new(),
            followed: HashMap::default(),
            trying: 0,
            active: Vec::new(),
            scopes: Vec::new(),
            slots: Vec::new(),
            instances: Vec::new(),
            touched: Vec::new(),
            joins: Vec::new(),
            identities: Vec::new(),
        };
        if let Some(root) = modules.first() {
            evaluator.open_root(root);
        }
        evaluator
    }

    /// Computes an expression that needs nothing but the site, under `depth` stack slots that it does not read.
    ///
    /// The error is `None` when it proves nothing, as when the budget for constants is spent.
    pub(crate) fn constant(
        site: &Site,
        expr: &Expr,
        depth: usize,
        budget: &mut Budget,
    ) -> Result<Value, Option<Diagnostic>> {
        let mut evaluator = Evaluator::new(site, &[], None, budget.limits());
        std::mem::swap(&mut evaluator.budget, budget);
        evaluator.stack.resize(depth, Value::NULL);
        let outcome = evaluator.eval(expr, Frame { scope: 0, bound: 0, params: 0, each: None });
        *budget = evaluator.budget;
        outcome.map_err(|error| match error {
            Error::Raised(diagnostic) => Some(diagnostic),
            Error::Fatal(_) | Error::Limit(..) | Error::Poisoned => None,
        })
    }

    /// Evaluates what [`lower::snippet`](crate::lower::snippet) gave. With `None`, the mistakes are in `diagnostics`.
    pub(crate) fn snippet(&mut self, snippet: &Template, params: &[Value]) -> Option<Value> {
        let start = self.stack.len();
        self.stack.extend_from_slice(params);
        let frame = Frame { scope: 0, bound: self.stack.len(), params: start, each: None };
        let outcome = self
            .require_trusted(snippet.trusted.as_ref())
            .and_then(|()| self.eval(&snippet.body, frame));
        let outcome = outcome.and_then(|value| self.materialize(value, &snippet.body.span));
        self.stack.truncate(start);
        self.settle(outcome, 0, &snippet.body.span).ok()
    }

    /// A frame for a whole expression of the module instance `scope`.
    fn frame<'e>(&self, scope: u32, each: Option<&'e Each>) -> Frame<'e> {
        Frame { scope, bound: self.stack.len(), params: 0, each }
    }

    pub(crate) fn has_host(&self) -> bool {
        self.input.is_some()
    }

    fn input(&self) -> Outcome<Input<'p>> {
        self.input.ok_or(Error::Poisoned)
    }

    /// Refuses code that mentions `trusted`, at `mention`, in a compile that has none.
    fn require_trusted(&self, mention: Option<&Span>) -> Outcome<()> {
        match (mention, &self.input) {
            (Some(span), Some(Input { trusted: None, .. })) => Err(Error::Fatal(
                Diagnostic::error(
                    "trusted-unavailable",
                    "`trusted` has no value in a local compile",
                )
                .at(span.clone())
                .help("only the compile service verifies identity; run the agent in server mode")
                .note("`rivet check` accepts `trusted`, and a test in `tests/` can simulate it"),
            )),
            _ => Ok(()),
        }
    }
}
