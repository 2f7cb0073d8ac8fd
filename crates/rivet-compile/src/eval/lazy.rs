//! Evaluating each named thing once, when it is first needed, and finding what needs itself.

use rivet_diagnostic::Span;

use super::{
    Error, Evaluator, Outcome, Target, cycle,
    scope::{Caller, Scope},
};
use crate::{budget::Limit, ir::ItemKind, stack, value::Value};

#[derive(Clone)]
pub(super) enum Slot {
    Waiting,
    Active,
    /// With the resources that were read for it.
    Done(Value, Option<Target>),
    Failed,
}

/// Something whose evaluation is under way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Active {
    Item(u32, usize),
    Resource(u32),
    Module(u32),
    /// A template, or another step that only adds depth.
    Unnamed,
}

impl Evaluator<'_> {
    /// Runs `work` one level deeper in the chain of references, modules and templates.
    #[inline]
    pub(super) fn nested<T>(
        &mut self,
        what: Active,
        span: &Span,
        work: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let limit = self.budget.limits().depth;
        if self.spent {
            return Err(Error::Poisoned);
        } else if self.active.len() >= limit as usize {
            return Err(Error::from(Limit::Depth(limit)).at(span));
        }
        self.active.push(what);
        let outcome = stack::with_room(|| work(self));
        self.active.pop();
        outcome
    }

    /// Evaluates something that has a name of its own. Its failure is reported at once and leaves poison, and what it
    /// read is returned, not passed to whatever happened to ask for it first.
    pub(super) fn apart<T>(
        &mut self,
        what: Active,
        scope: u32,
        span: &Span,
        work: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<(T, Option<Target>)> {
        let (start, trying) = (self.touched.len(), std::mem::take(&mut self.trying));
        let outcome = self.nested(what, span, work);
        self.trying = trying;
        let read = self.gather(start);
        self.settle(outcome, scope, span).map(|value| (value, read))
    }

    /// One target for all that has been touched since `start`.
    pub(super) fn gather(&mut self, start: usize) -> Option<Target> {
        let first = *self.touched.get(start)?;
        if self.touched[start..].iter().all(|target| *target == first) {
            self.touched.truncate(start);
            return Some(first);
        }
        let mut members = self.touched.split_off(start);
        members.sort_unstable();
        members.dedup();
        self.joins.push(members);
        Some(Target::Join(self.joins.len() as u32 - 1))
    }

    /// The error for needing `what` while it is being evaluated.
    #[cold]
    pub(super) fn needs_itself(&self, what: Active) -> Error {
        let start = self.active.iter().rposition(|active| *active == what).unwrap_or(0);
        let members = self.active[start..].iter().filter_map(|active| {
            let (scope, item) = match *active {
                Active::Item(scope, position) => {
                    (scope, &self.scopes[scope as usize].module.items[position])
                }
                Active::Resource(instance) => (
                    self.instances[instance as usize].scope,
                    self.instances[instance as usize].item,
                ),
                Active::Module(scope) => {
                    self.scopes[scope as usize].call.as_ref().map(|call| (call.scope, call.item))?
                }
                Active::Unnamed => return None,
            };
            let module =
                self.callers(scope).next().map_or(String::new(), |(module, _)| module + ".");
            Some((module + &item.path(), item.span.clone()))
        });
        Error::Fatal(cycle(members.collect()))
    }

    /// The value of the item at `position` of a module instance that is present.
    #[inline]
    pub(super) fn item(&mut self, scope: u32, position: usize) -> Outcome {
        let (value, read) = self.force(scope, position)?;
        self.touched.extend(read);
        Ok(value)
    }

    pub(super) fn force(
        &mut self,
        scope: u32,
        position: usize,
    ) -> Outcome<(Value, Option<Target>)> {
        let Scope { module, slots, .. } = self.scopes[scope as usize];
        match &self.slots[slots + position] {
            Slot::Done(value, read) => return Ok((value.clone(), *read)),
            Slot::Failed => return Err(Error::Poisoned),
            Slot::Active => return Err(self.needs_itself(Active::Item(scope, position))),
            Slot::Waiting => self.slots[slots + position] = Slot::Active,
        }
        let item = &module.items[position];
        let outcome =
            self.apart(Active::Item(scope, position), scope, &item.span, |this| match &item.kind {
                ItemKind::Local(expr) => {
                    this.eval(expr, this.frame(scope, None)).map_err(|error| error.at(&expr.span))
                }
                ItemKind::Variable(variable) => this.variable(scope, position, item, variable),
                ItemKind::Output(output) => {
                    let value = this
                        .eval(&output.value, this.frame(scope, None))?
                        .sensitive_if(output.sensitive);
                    this.conform(item, &output.constraint, &value, &output.value.span)
                }
                ItemKind::Resource(block) => {
                    this.expand(scope, block.meta.for_each.as_ref(), |this, each, read| {
                        Ok(this.add_instance(scope, item, block, each, read))
                    })
                }
                ItemKind::Module(block) => {
                    this.expand(scope, block.meta.for_each.as_ref(), |this, each, read| {
                        this.add_scope(Caller { scope, item, block, each, read: [read, None] })
                    })
                }
            });
        self.slots[slots + position] =
            outcome.as_ref().map_or(Slot::Failed, |(value, read)| Slot::Done(value.clone(), *read));
        outcome
    }

    /// Makes whatever reads the item from now on fail in silence.
    pub(super) fn poison(&mut self, scope: u32, position: usize) {
        self.slots[self.scopes[scope as usize].slots + position] = Slot::Failed;
    }
}
