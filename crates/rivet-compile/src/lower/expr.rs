//! Lowering of expressions. Whatever depends on nothing but the release is computed here, once.

use std::sync::Arc;

use hcl_edit::{
    Decorated, Ident, Span as _,
    expr::{BinaryOperator, Expression, ForExpr as ForSyntax, FuncCall, Object, ObjectKey},
};
use rivet_diagnostic::{Diagnostic, Span};

use super::{Binding, Lowerer, TemplateUse, Uses, whitespace::Form};
use crate::{
    eval::{self, Evaluator, SITE_FUNCTIONS},
    functions::{self, Flow},
    ir::{Call, Callee, Expr, ForExpr, Op},
    value::{Marks, Number, Value},
};

impl Lowerer<'_> {
    pub(super) fn expr(&mut self, syntax: &Expression) -> Expr {
        self.folded(self.span(syntax), |this| this.op(syntax))
    }

    /// Lowers an expression, and evaluates it if it turns out to need nothing from outside itself.
    pub(super) fn folded(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Op) -> Expr {
        let outer = std::mem::take(&mut self.context.uses);
        let mut expr = Expr { op: lower(self), span };
        let uses = self.context.uses;
        let closed = !uses.compile
            && uses.lowest_slot >= self.context.depth
            && !matches!(expr.op, Op::Invalid);
        let outcome = match expr.op {
            Op::Const(_) => Ok(None),
            _ if closed => {
                Evaluator::constant(self.site, &expr, self.context.depth, self.budget).map(Some)
            }
            _ => Err(None),
        };
        self.context.uses = match outcome {
            Ok(value) => {
                expr.op = value.map_or(expr.op, Op::Const);
                outer
            }
            Err(diagnostic) => {
                diagnostic.into_iter().for_each(|it| self.lint(it));
                let compile = outer.compile || uses.compile || matches!(expr.op, Op::Invalid);
                Uses { compile, lowest_slot: outer.lowest_slot.min(uses.lowest_slot) }
            }
        };
        expr
    }

    /// Lowers what evaluation may pass by, or whose error it may catch.
    pub(super) fn guarded<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context.guarded, true);
        let lowered = lower(self);
        self.context.guarded = outer;
        lowered
    }

    /// Lowers a loop's body, with its variables bound to the next two slots, or to `constants`.
    pub(super) fn bound<T>(
        &mut self,
        names: (Option<&Decorated<Ident>>, &Decorated<Ident>),
        constants: Option<(Value, Value)>,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (count, depth) = (self.context.bindings.len(), self.context.depth);
        let (key, value) = match constants {
            Some((key, value)) => (Binding::Const(key), Binding::Const(value)),
            None => {
                self.context.depth += 2;
                (Binding::Slot(depth), Binding::Slot(depth + 1))
            }
        };
        self.context.bindings.extend(names.0.map(|name| (name.to_string(), key)));
        self.context.bindings.push((names.1.to_string(), value));
        let lowered = self.guarded(lower);
        self.context.bindings.truncate(count);
        self.context.depth = depth;
        lowered
    }

    pub(super) fn invalid(&self, syntax: &Expression) -> Expr {
        Expr { op: Op::Invalid, span: self.span(syntax) }
    }

    pub(super) fn refuse(&mut self, diagnostic: Diagnostic) -> Op {
        self.error(diagnostic);
        Op::Invalid
    }

    pub(super) fn op(&mut self, syntax: &Expression) -> Op {
        match syntax {
            Expression::Null(_) => Op::Const(Value::NULL),
            Expression::Bool(value) => Op::Const((**value).into()),
            Expression::String(text) => Op::Const(text.as_str().into()),
            Expression::Number(number) => {
                let written = number
                    .span()
                    .and_then(|range| self.file.text.get(range))
                    .and_then(Number::parse);
                match written.or_else(|| Number::parse(&number.value().to_string())) {
                    Some(number) => Op::Const(number.into()),
                    None => self.refuse(
                        Diagnostic::error("invalid-value", "this number is too large")
                            .at(self.span(syntax)),
                    ),
                }
            }
            Expression::Array(items) => {
                Op::List(items.iter().map(|item| self.expr(item)).collect())
            }
            Expression::Object(object) => self.object(object),
            Expression::StringTemplate(template) => self.template(template, Form::Quoted),
            Expression::HeredocTemplate(heredoc) => {
                let flush = heredoc
                    .span()
                    .and_then(|range| self.file.text.get(range))
                    .is_some_and(|text| text.starts_with("<<-"));
                self.template(&heredoc.template, Form::Heredoc { flush })
            }
            Expression::Parenthesis(inner) => self.op(inner.inner()),
            Expression::Variable(name) => self.name(name, &[]),
            Expression::Traversal(traversal) => self.traversal(traversal),
            Expression::FuncCall(call) => self.call(call),
            Expression::ForExpr(syntax) => self.for_expr(syntax),
            Expression::UnaryOp(unary) => {
                Op::Unary(*unary.operator, Box::new(self.expr(&unary.expr)))
            }
            Expression::BinaryOp(binary) => {
                let left = self.expr(&binary.lhs_expr);
                let right = match *binary.operator {
                    BinaryOperator::And | BinaryOperator::Or => {
                        self.guarded(|this| this.expr(&binary.rhs_expr))
                    }
                    _ => self.expr(&binary.rhs_expr),
                };
                Op::Binary(*binary.operator, Box::new([left, right]))
            }
            Expression::Conditional(choice) => {
                let condition = self.expr(&choice.cond_expr);
                let (yes, no) = self
                    .guarded(|this| (this.expr(&choice.true_expr), this.expr(&choice.false_expr)));
                Op::Conditional(Box::new([condition, yes, no]))
            }
        }
    }

    fn object(&mut self, object: &Object) -> Op {
        let mut members: Vec<_> =
            object.iter().map(|(key, value)| (self.key(key), self.expr(value.expr()))).collect();
        let known = |key: &Expr| {
            key.constant().filter(|key| key.marks == Marks::NONE)?.to_shared_text().ok()
        };
        let Some(keys) = members.iter().map(|(key, _)| known(key)).collect::<Option<Vec<_>>>()
        else {
            return Op::Object(members.into());
        };
        let mut sorted: Vec<_> = keys.into_iter().zip(members.drain(..)).collect();
        sorted.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some([(key, (first, _)), (_, (second, _))]) =
            sorted.windows(2).find(|pair| pair[0].0 == pair[1].0)
        {
            let repeated =
                eval::repeated_key(&key.clone().into()).label(second.span.clone(), "again here");
            return self.refuse(repeated.secondary(first.span.clone(), "first here"));
        }
        Op::Record(sorted.into_iter().map(|(key, (_, value))| (key, value)).collect())
    }

    fn key(&mut self, key: &ObjectKey) -> Expr {
        let op = match key {
            ObjectKey::Ident(name) => Op::Const(name.as_str().into()),
            ObjectKey::Expression(Expression::Null(_)) => Op::Const("null".into()),
            ObjectKey::Expression(Expression::Traversal(path))
                if path.expr.as_variable().is_some() =>
            {
                self.refuse(
                    Diagnostic::error("syntax", "this key is ambiguous").at(self.span(key)).help(
                        "put it in parentheses to use its value, or in quotes to use it as text",
                    ),
                )
            }
            ObjectKey::Expression(syntax) => return self.expr(syntax),
        };
        Expr { op, span: self.span(key) }
    }

    fn for_expr(&mut self, syntax: &ForSyntax) -> Op {
        let collection = self.expr(&syntax.intro.collection_expr);
        self.bound((syntax.intro.key_var.as_ref(), &syntax.intro.value_var), None, |this| {
            let key = syntax.key_expr.as_ref().map(|key| this.expr(key));
            let condition = syntax.cond.as_ref().map(|condition| this.expr(&condition.expr));
            Op::For(Box::new(ForExpr {
                collection,
                key,
                value: this.expr(&syntax.value_expr),
                condition,
                grouping: syntax.grouping,
            }))
        })
    }

    fn call(&mut self, call: &FuncCall) -> Op {
        let (name, at) = (call.name.name.as_str(), self.span(&call.name.name));
        let (expand, catches) = (
            call.args.expand_final(),
            call.name.namespace.is_empty() && matches!(name, "try" | "can"),
        );
        let lower = |this: &mut Self| {
            call.args.iter().map(|argument| this.expr(argument)).collect::<Vec<_>>()
        };
        let mut arguments = if catches { self.guarded(lower) } else { lower(self) };
        if !call.name.namespace.is_empty() {
            return self.plugin_call(call, arguments);
        }
        let callee =
            match (functions::named(name), SITE_FUNCTIONS.iter().find(|it| it.name == name)) {
                (Some(function), _) => Callee::Pure(function),
                (_, Some(function)) => {
                    self.context.uses.compile |= !function.constant;
                    Callee::Site(function, self.folder.clone())
                }
                _ => {
                    let names = functions::all()
                        .map(|it| it.name)
                        .chain(SITE_FUNCTIONS.iter().map(|it| it.name));
                    let unknown = Diagnostic::error(
                        "unknown-function",
                        format!("there is no function `{name}`"),
                    )
                    .at(at)
                    .suggest(name, names);
                    let impure = ["timestamp", "uuid", "plantimestamp", "bcrypt"].contains(&name);
                    return self.refuse(if impure {
                        unknown
                            .note("a compile has no clock and no randomness; see `stable_random`")
                    } else {
                        unknown
                    });
                }
            };
        if let Some(message) = callee.miscount(arguments.len()).filter(|_| !expand) {
            return self.refuse(Diagnostic::error("argument-count", message).at(self.span(call)));
        }
        match (name, &callee, &mut arguments[..]) {
            (_, _, _) if expand && catches => {
                return self.refuse(
                    Diagnostic::error("argument-count", format!("`{name}` cannot take `...`"))
                        .at(at),
                );
            }
            (_, _, _) if expand => {}
            ("try", ..) => return Op::Try(arguments.into()),
            ("can", ..) => return Op::Can(Box::new(arguments.remove(0))),
            ("templatefile", _, [path, rest @ ..]) => {
                let file = self.note_template(path, rest.first(), self.span(call));
                if let (Some(file), [Expr { op: Op::Record(members), .. }]) = (file, rest)
                    && path.constant().is_some_and(|path| path.marks == Marks::NONE)
                    && eval::reserved_variable(members).is_none()
                {
                    return Op::Render(file, std::mem::take(members));
                }
            }
            (_, Callee::Pure(decoder), [Expr { op: Op::Call(inner), .. }])
                if decoder.flow == Flow::Decodes
                    && inner.callee.name() == "file"
                    && !inner.expand =>
            {
                let path = std::mem::take(&mut inner.arguments).into_vec().remove(0);
                return Op::Decode(decoder, Box::new(path), self.folder.clone());
            }
            _ => {}
        }
        Op::Call(Box::new(Call { callee, arguments: arguments.into(), expand }))
    }

    /// Notes a template that is named by a constant, so that `check` can look into it, and gives its file.
    fn note_template(&mut self, path: &Expr, vars: Option<&Expr>, call: Span) -> Option<usize> {
        let names: Option<Vec<Arc<str>>> = match vars.map(|vars| &vars.op) {
            None => Some(Vec::new()),
            Some(Op::Record(members)) => {
                Some(members.iter().map(|(name, _)| name.clone()).collect())
            }
            Some(Op::Const(value)) => value.as_map().map(|map| map.keys().cloned().collect()),
            Some(_) => None,
        };
        let found = eval::find_file(self.site, &self.folder, path.constant()?);
        let file = found.map_err(|missing| self.lint(missing.at(path.span.clone()))).ok()?;
        self.findings.templates.push(TemplateUse { file, call, names });
        Some(file)
    }
}
