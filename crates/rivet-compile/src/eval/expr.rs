//! Evaluation of expressions.

use std::{collections::BTreeMap, sync::Arc};

use rivet_diagnostic::{Diagnostic, Span};

use super::{
    Error, Evaluator, Frame, Outcome,
    error::{error_steps, shown},
};
use crate::{
    budget::{Limit, MAX_NESTING},
    ir::{Expr, ForExpr, Op},
    value::{Kind, Map, Marks, Value},
};

pub(crate) fn repeated_key(key: &Value) -> Diagnostic {
    Diagnostic::error("duplicate-key", format!("the key {} is repeated", shown(key)))
}

impl Evaluator<'_> {
    #[inline]
    pub(super) fn eval(&mut self, expr: &Expr, frame: Frame<'_>) -> Outcome {
        match self.at_hand(expr, frame) {
            Some(value) => Ok(value.clone()),
            None => self.compute(expr, frame),
        }
    }

    /// The value of an expression that takes no work.
    #[inline]
    pub(super) fn at_hand<'v>(&'v self, expr: &'v Expr, frame: Frame<'v>) -> Option<&'v Value> {
        match &expr.op {
            Op::Const(value) => Some(value),
            Op::EachKey => frame.each.map(|each| &each.key),
            Op::EachValue => frame.each.map(|each| &each.value),
            _ => self.on_stack(expr, frame),
        }
    }

    /// The value of a template's or a loop's variable.
    #[inline]
    pub(super) fn on_stack(&self, expr: &Expr, frame: Frame<'_>) -> Option<&Value> {
        match expr.op {
            Op::Bound(slot) => Some(&self.stack[frame.bound + slot]),
            Op::Param(slot) => Some(&self.stack[frame.params + slot]),
            _ => None,
        }
    }

    fn compute(&mut self, expr: &Expr, frame: Frame<'_>) -> Outcome {
        self.budget.steps(1)?;
        match &expr.op {
            Op::Item(position) => self.item(frame.scope, *position),
            Op::Environment => Ok(self.input()?.environment.as_str().into()),
            Op::Input(root, steps) => self.input_at(*root, steps, frame, &expr.span),
            Op::Traverse(base, steps) => {
                let base = self.eval(base, frame)?;
                self.traverse(base, steps, frame)
            }
            Op::List(items) => self.list(items, frame),
            Op::Record(members) => self.record(members, frame),
            Op::Object(members) => self.object(members, frame),
            Op::Template(parts) => self.render(parts, frame),
            Op::Unary(operator, operand) => self.unary(*operator, operand, frame),
            Op::Binary(operator, operands) => self.binary(*operator, operands, frame, &expr.span),
            Op::Conditional(parts) => self.conditional(parts, frame),
            Op::For(body) => self.for_expr(body, frame),
            Op::Call(call) => self.call(call, frame, &expr.span),
            Op::Decode(decoder, path, folder) => self.decode_file(decoder, path, folder, frame),
            Op::Render(file, members) => self.render_record(*file, members, frame, &expr.span),
            Op::Try(attempts) => self.first_success(attempts, frame),
            Op::Can(attempt) => Ok(self.attempt(attempt, frame)?.is_ok().into()),
            Op::Invalid
            | Op::Const(_)
            | Op::Bound(_)
            | Op::Param(_)
            | Op::EachKey
            | Op::EachValue => Err(Error::Poisoned),
        }
    }

    /// Admits a value that was just built. Parts can be shared, so a small site could otherwise build a value that
    /// takes for ever to compare or encode.
    #[inline]
    pub(super) fn built(&self, value: impl Into<Value>) -> Outcome {
        let (value, memory) = (value.into(), self.budget.limits().memory);
        match value {
            _ if value.nesting() > MAX_NESTING => Err(Limit::Nesting.into()),
            _ if value.weight() > memory => Err(Limit::Memory(memory).into()),
            _ => Ok(value),
        }
    }

    fn list(&mut self, items: &[Expr], frame: Frame<'_>) -> Outcome {
        self.budget.collection(items.len() as u64)?;
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.push(self.eval(item, frame)?);
        }
        self.built(values)
    }

    fn record(&mut self, members: &[(Arc<str>, Expr)], frame: Frame<'_>) -> Outcome {
        self.budget.collection(members.len() as u64)?;
        self.budget.bytes(16 * members.len() as u64)?;
        let mut entries = Vec::with_capacity(members.len());
        for (key, value) in members {
            entries.push((key.clone(), self.eval(value, frame)?));
        }
        self.built(Map::from_sorted(entries))
    }

    fn object(&mut self, members: &[(Expr, Expr)], frame: Frame<'_>) -> Outcome {
        self.budget.collection(0)?;
        let mut builder = MapBuilder::default();
        for (key, value) in members {
            self.member(&mut builder, key, value, false, frame)?;
        }
        self.built(builder.finish(false))
    }

    fn member(
        &mut self,
        builder: &mut MapBuilder,
        key_expr: &Expr,
        value: &Expr,
        grouping: bool,
        frame: Frame<'_>,
    ) -> Outcome<()> {
        let key = self.eval(key_expr, frame)?;
        let text = key.to_shared_text().map_err(self.unfit(&key, "a key", &key_expr.span))?;
        self.budget.collection(2)?;
        self.budget.scan(text.len() as u64)?;
        builder.marks |= key.deep_marks();
        let value = self.eval(value, frame)?;
        let group = builder.members.entry(text).or_default();
        if !group.is_empty() && !grouping {
            return Err(repeated_key(&key.marked(builder.marks)).at(key_expr.span.clone()).into());
        }
        group.reserve_exact(usize::from(!grouping));
        group.push(value);
        Ok(())
    }

    /// Runs `body` for each element of a collection, with its key and value on the stack. Returns the marks that the
    /// number of runs carries.
    pub(super) fn for_each_element(
        &mut self,
        collection: &Expr,
        frame: Frame<'_>,
        mut body: impl FnMut(&mut Self) -> Outcome<()>,
    ) -> Outcome<Marks> {
        let value = self.eval(collection, frame)?;
        let elements = value.elements().ok_or_else(|| {
            self.unfit(&value, "what `for` runs over", &collection.span)(
                value.mismatch("a list or a map"),
            )
        })?;
        let start = self.stack.len();
        for (key, element) in elements {
            self.budget.steps(1)?;
            self.stack.extend([key, element]);
            let outcome = body(self);
            self.stack.truncate(start);
            outcome?;
        }
        Ok(value.marks.of_choice())
    }

    fn for_expr(&mut self, expr: &ForExpr, frame: Frame<'_>) -> Outcome {
        self.budget.collection(0)?;
        let (mut items, mut builder, mut marks) = (Vec::new(), MapBuilder::default(), Marks::NONE);
        let outer = self.for_each_element(&expr.collection, frame, |this| {
            if let Some(condition) = &expr.condition
                && !this.holds(condition, frame, &mut marks)?
            {
                return Ok(());
            }
            match &expr.key {
                Some(key) => this.member(&mut builder, key, &expr.value, expr.grouping, frame)?,
                None => {
                    this.budget.elements(1)?;
                    items.push(this.eval(&expr.value, frame)?);
                }
            }
            Ok(())
        })?;
        let value = if expr.key.is_some() { builder.finish(expr.grouping) } else { items.into() };
        self.built(value.marked(marks | outer))
    }

    /// Evaluates a condition, and adds to `marks` what the choice carries.
    pub(super) fn holds(
        &mut self,
        condition: &Expr,
        frame: Frame<'_>,
        marks: &mut Marks,
    ) -> Outcome<bool> {
        let value = self.eval(condition, frame)?;
        *marks |= value.marks.of_choice();
        value.to_bool().map_err(self.unfit(&value, "a condition", &condition.span))
    }

    fn conditional(&mut self, [condition, yes, no]: &[Expr; 3], frame: Frame<'_>) -> Outcome {
        let mut marks = Marks::NONE;
        let (chosen, other) =
            if self.holds(condition, frame, &mut marks)? { (yes, no) } else { (no, yes) };
        let value = self.eval(chosen, frame)?.marked(marks);
        // The two results have one type, so a number or a bool becomes a string if the other result is one.
        if matches!(value.kind, Kind::Number(_) | Kind::Bool(_))
            && self.would_be_string(other, frame)?
        {
            return Ok(Value::from(value.to_shared_text().unwrap_or_default()).marked(value.marks));
        }
        Ok(value)
    }

    fn would_be_string(&mut self, expr: &Expr, frame: Frame<'_>) -> Outcome<bool> {
        match &expr.op {
            Op::Template(_) => Ok(true),
            Op::Unary(..)
            | Op::Binary(..)
            | Op::List(_)
            | Op::Record(_)
            | Op::Object(_)
            | Op::For(_)
            | Op::Can(_) => Ok(false),
            _ => {
                let start = self.touched.len();
                let outcome = self.attempt(expr, frame);
                self.touched.truncate(start);
                match outcome {
                    Ok(outcome) => Ok(outcome.is_ok_and(|value| value.as_str().is_some())),
                    Err(Error::Fatal(_)) => Ok(false),
                    Err(error) => Err(error),
                }
            }
        }
    }

    /// Evaluates `expr`, with an error that can be caught as the inner result.
    pub(super) fn attempt(
        &mut self,
        expr: &Expr,
        frame: Frame<'_>,
    ) -> Outcome<Result<Value, Diagnostic>> {
        self.trying += 1;
        let outcome = self.eval(expr, frame);
        self.trying -= 1;
        if let Err(Error::Raised(error) | Error::Fatal(error)) = &outcome {
            // The error for a cycle names all that is under way.
            let members = if error.code == "cycle" { self.active.len() as u64 } else { 0 };
            self.budget.steps(error_steps(error) + 10 * members)?;
        }
        match outcome {
            Err(Error::Raised(caught)) => Ok(Err(caught)),
            other => other.map(Ok),
        }
    }

    fn first_success(&mut self, attempts: &[Expr], frame: Frame<'_>) -> Outcome {
        let Some((last, earlier)) = attempts.split_last() else { return Err(Error::Poisoned) };
        for attempt in earlier {
            if let Ok(value) = self.attempt(attempt, frame)? {
                return Ok(value);
            }
        }
        self.eval(last, frame)
    }

    /// `value` with each resource or module in it replaced by a map of its attributes or outputs.
    pub(super) fn materialize(&mut self, value: Value, span: &Span) -> Outcome {
        self.budget.elements(1)?;
        let plain: Value = match &value.kind {
            Kind::List(items) => items
                .iter()
                .map(|item| self.materialize(item.clone(), span))
                .collect::<Outcome<Vec<_>>>()?
                .into(),
            Kind::Map(map) => {
                let members = map.iter().map(|(key, member)| {
                    Ok((key.clone(), self.materialize(member.clone(), span)?))
                });
                Map::from_sorted(members.collect::<Outcome<_>>()?).into()
            }
            Kind::Reference(reference) => {
                let members = self.members(*reference, span)?;
                self.nested(super::Active::Unnamed, span, |this| this.materialize(members, span))?
            }
            _ => return Ok(value),
        };
        self.built(plain.marked(value.marks))
    }
}

/// The members of a map with computed keys, which takes the keys' marks.
#[derive(Default)]
struct MapBuilder {
    members: BTreeMap<Arc<str>, Vec<Value>>,
    marks: Marks,
}

impl MapBuilder {
    fn finish(self, grouping: bool) -> Value {
        let members = self.members.into_iter().map(|(key, mut group)| {
            (key, if grouping { group.into() } else { group.swap_remove(0) })
        });
        Value::from(Map::from_sorted(members.collect())).marked(self.marks)
    }
}
