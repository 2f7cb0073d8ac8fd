//! Calls of functions.

use rivet_diagnostic::{Diagnostic, Span};
use smallvec::SmallVec;

use super::{
    Error, Evaluator, Frame, Outcome,
    error::{raise, wrong_type},
};
use crate::{
    budget::Budget,
    functions::{Fault, Flow, Function},
    ir::{Call, Callee, Expr, Op},
    value::{Marks, Origin, Value},
};

/// The evaluated arguments of a call, and where they were written.
pub(crate) struct Arguments<'a> {
    pub(super) name: &'a str,
    pub(super) values: &'a [Value],
    pub(super) exprs: &'a [Expr],
    pub(super) span: &'a Span,
    /// The folder that relative paths start at.
    pub(super) folder: &'a str,
    pub(super) frame: Frame<'a>,
}

impl Arguments<'_> {
    /// The expression that gave the argument at `index`; with `...`, the last gives several.
    pub(super) fn expr(&self, index: usize) -> &Expr {
        &self.exprs[index.min(self.exprs.len() - 1)]
    }

    /// Makes a problem with the argument at `index` an error.
    pub(super) fn wrong(&self, index: usize) -> impl FnOnce(String) -> Error {
        move |problem| {
            raise(
                "invalid-argument",
                format!("argument {} of `{}` {problem}", index + 1, self.name),
                &self.expr(index).span,
            )
        }
    }

    pub(super) fn fault(&self, fault: Fault) -> Error {
        let hidden = self.values.iter().any(Value::is_sensitive);
        let why = "an argument is sensitive, so the reason is not shown";
        match fault {
            Fault::Limit(limit) => limit.into(),
            Fault::Argument(index, _) if hidden => {
                self.wrong(index)(format!("is not valid; {why}"))
            }
            Fault::Argument(index, problem) => self.wrong(index)(problem),
            Fault::Call(problem) => raise(
                "function-failed",
                format!("`{}` failed: {}", self.name, if hidden { why } else { &problem }),
                self.span,
            ),
        }
    }
}

impl Evaluator<'_> {
    pub(super) fn call(&mut self, call: &Call, frame: Frame<'_>, span: &Span) -> Outcome {
        let mut values: SmallVec<[Value; 4]> = SmallVec::new();
        if let [Expr { op: Op::Input(root, steps), span }, key, _] = &call.arguments[..]
            && call.callee.name() == "lookup"
        {
            // `lookup(facts, "role", "web")` reads one fact, not all of them.
            let key = self.eval(key, frame)?;
            let only = key.to_shared_text().ok().filter(|_| !key.is_sensitive());
            values.push(self.read_input(*root, steps, only, frame, span)?);
            values.push(key);
        }
        for argument in &call.arguments[values.len()..] {
            values.push(self.eval(argument, frame)?);
        }
        let mut marks = Marks::NONE;
        if let Some((last, expr)) =
            call.expand.then(|| values.pop().zip(call.arguments.last())).flatten()
        {
            let items = last.to_list().map_err(wrong_type("what `...` expands", &expr.span))?;
            values.extend(items.iter().map(|item| item.clone().marked(last.marks)));
            marks = last.marks.of_choice();
            if let Some(message) = call.callee.miscount(values.len()) {
                return Err(raise("argument-count", message, span));
            }
        }
        self.budget.steps(values.len() as u64)?;
        let arguments = |folder| Arguments {
            name: call.callee.name(),
            values: &values,
            exprs: &call.arguments,
            span,
            folder,
            frame,
        };
        let outcome = match &call.callee {
            Callee::Pure(function) => self.call_pure(function, &arguments("")),
            Callee::Plugin(function) => self.call_plugin(function, &arguments("")),
            Callee::Site(function, folder) => (function.call)(self, &arguments(folder)),
        };
        outcome.map(|value| value.marked(marks)).map_err(|error| error.at(span))
    }

    fn call_pure(&mut self, function: &Function, arguments: &Arguments<'_>) -> Outcome {
        let mut marks = Marks::NONE;
        for value in arguments.values {
            if function.flow == Flow::Moves {
                marks |= if value.nesting() > 0 { value.marks } else { value.deep_marks() };
            } else {
                self.budget.scan(value.weight())?;
                marks |= value.deep_marks();
            }
        }
        let result = (function.call)(&mut self.budget, arguments.values)
            .map_err(|fault| self.blame_argument(arguments, fault))?;
        // A function charges for what its result holds, and for the headers of what is nested in it.
        self.budget.bytes(match result.nesting() {
            0 => result.as_str().map_or(0, |_| Budget::TEXT_HEADER_BYTES),
            _ => Budget::COLLECTION_HEADER_BYTES,
        })?;
        self.built(result.marked(if function.flow == Flow::Decodes {
            marks.of_decoded()
        } else {
            marks
        }))
    }

    #[cold]
    fn blame_argument(&self, arguments: &Arguments<'_>, fault: Fault) -> Error {
        let wrong = match fault {
            Fault::Argument(index, _) => arguments.values.get(index),
            _ => None,
        };
        self.blame(arguments.fault(fault), wrong.map_or(Origin::NONE, Value::origin))
    }

    /// `decoder(file(path))`, computed once for the release.
    pub(super) fn decode_file(
        &mut self,
        decoder: &'static Function,
        path_expr: &Expr,
        folder: &str,
        frame: Frame<'_>,
    ) -> Outcome {
        let path = self.eval(path_expr, frame)?;
        let file = self.file_at(folder, &path, &path_expr.span)?;
        let marks = path.marks.of_choice();
        if let Some(known) = self.site.decoded.get(&(file, decoder.name)) {
            return Ok(known.marked(marks));
        }
        let text = self.site.text(file).map_err(|error| Error::from(error).at(&path_expr.span))?;
        // Later compiles get this for nothing, so this one does not pay for it either, unless it fails.
        let mut budget = Budget::new(self.budget.limits());
        let (decoded, cost) = budget.measure(|budget| (decoder.call)(budget, &[text]));
        match decoded {
            Ok(value) => Ok(self
                .site
                .decoded
                .keep((file, decoder.name), self.built(value)?, 0)
                .marked(marks)),
            Err(Fault::Limit(limit)) => Err(Error::from(limit).at(&path_expr.span)),
            Err(Fault::Argument(_, problem) | Fault::Call(problem)) => {
                self.budget.pay(cost)?;
                let message = format!(
                    "`{}` cannot read {}: {problem}",
                    decoder.name,
                    super::error::shown(&path)
                );
                Err(Diagnostic::error("function-failed", message).at(path_expr.span.clone()).into())
            }
        }
    }
}
