//! Rendering of templates.

use std::sync::Arc;

use rivet_diagnostic::{Diagnostic, Span};
use smallvec::SmallVec;

use super::{Active, Error, Evaluator, Frame, Outcome, error::wrong_type};
use crate::{
    budget::Budget,
    ir::{Expr, Part},
    lower::missing_param,
    value::{Kind, Marks, Value, position_of},
};

/// What a template file is given. The names ascend.
#[derive(Clone, Copy)]
enum Variables<'a> {
    /// A map's members, and the marks that hold for all of them.
    Map(&'a [(Arc<str>, Value)], Marks),
    /// The members of a record in the source, and their values.
    Record(&'a [(Arc<str>, Expr)], &'a [Value]),
}

impl<'a> Variables<'a> {
    #[inline]
    fn get(self, name: &str) -> Option<Value> {
        match self {
            Self::Map(map, marks) => Some(map[position_of(map, name)?].1.clone().marked(marks)),
            Self::Record(members, values) => Some(values[position_of(members, name)?].clone()),
        }
    }

    /// The names that an error may show.
    fn shown(self) -> Vec<&'a Arc<str>> {
        match self {
            Self::Map(_, marks) if marks.has(Marks::SENSITIVE) => Vec::new(),
            Self::Map(map, _) => map.iter().map(|(name, _)| name).collect(),
            Self::Record(members, _) => members.iter().map(|(name, _)| name).collect(),
        }
    }
}

/// A name among the ascending `members` that no variable of a template may have.
pub(crate) fn reserved_variable<T>(members: &[(Arc<str>, T)]) -> Option<&'static str> {
    ["facts", "trusted"].into_iter().find(|name| position_of(members, name).is_some())
}

/// A string in the making.
struct Rendered {
    text: String,
    marks: Marks,
    /// How much of `text` the budget has been charged for.
    charged: usize,
}

impl Rendered {
    #[inline(always)]
    fn push(&mut self, value: &Value, span: &Span, evaluator: &Evaluator<'_>) -> Outcome<()> {
        let Kind::String(text) = &value.kind else { return self.convert(value, span, evaluator) };
        self.push_str(text);
        if value.marks != Marks::NONE {
            self.marks |= value.marks.of_text(text);
        }
        Ok(())
    }

    #[inline(always)]
    fn push_str(&mut self, text: &str) {
        // Separators are common, and a copy of known length needs no call.
        match text.len() {
            1 => self.text.push_str(&text[..1]),
            _ => self.text.push_str(text),
        }
    }

    #[inline(never)]
    fn convert(&mut self, value: &Value, span: &Span, evaluator: &Evaluator<'_>) -> Outcome<()> {
        match &value.kind {
            Kind::Number(number) => number.write(&mut self.text),
            _ => self.text.push_str(&value.to_text().map_err(evaluator.unfit(
                value,
                "a value in a template",
                span,
            ))?),
        }
        self.marks |= value.deep_marks();
        Ok(())
    }
}

impl Evaluator<'_> {
    pub(super) fn render(&mut self, parts: &[Part], frame: Frame<'_>) -> Outcome {
        /// A larger buffer is freed, since the budget counts it only while it is copied.
        const LARGEST_KEPT: usize = 1 << 20;
        self.budget.bytes(Budget::TEXT_HEADER_BYTES)?;
        let mut out = Rendered {
            text: self.buffers.pop().unwrap_or_default(),
            marks: Marks::NONE,
            charged: 0,
        };
        let outcome = self
            .render_into(&mut out, parts, frame)
            .map(|()| Value::from(out.text.as_str()).marked(out.marks));
        if out.text.capacity() <= LARGEST_KEPT {
            out.text.clear();
            self.buffers.push(out.text);
        }
        outcome
    }

    fn render_into(&mut self, out: &mut Rendered, parts: &[Part], frame: Frame<'_>) -> Outcome<()> {
        /// How far a string may grow between two charges.
        const CREDIT: usize = 64 << 10;
        self.budget.steps(parts.len() as u64)?;
        for part in parts {
            // Most parts are a variable after some text, and two tests cost less than two jumps by table.
            if let Part::Value(text, expr) = part
                && let Some(value) = self.on_stack(expr, frame)
            {
                out.push_str(text);
                out.push(value, &expr.span, self)?;
            } else {
                self.render_part(out, part, frame)?;
            }
            if out.text.len() - out.charged > CREDIT {
                self.charge(out)?;
                self.budget.scratch(out.text.len() as u64)?;
            }
        }
        self.charge(out)
    }

    #[inline(never)]
    fn render_part(&mut self, out: &mut Rendered, part: &Part, frame: Frame<'_>) -> Outcome<()> {
        match part {
            Part::Text(text) => out.push_str(text),
            Part::Value(text, expr) => {
                out.push_str(text);
                match self.at_hand(expr, frame) {
                    Some(value) => out.push(value, &expr.span, self)?,
                    None => out.push(&self.eval(expr, frame)?, &expr.span, self)?,
                }
            }
            Part::If(condition, yes, no) => {
                let chosen = if self.holds(condition, frame, &mut out.marks)? { yes } else { no };
                self.render_into(out, chosen, frame)?;
            }
            Part::For(collection, body) => {
                let marks = self.for_each_element(collection, frame, |this| {
                    this.render_into(out, body, frame)
                })?;
                out.marks |= marks;
            }
        }
        Ok(())
    }

    #[inline]
    fn charge(&mut self, out: &mut Rendered) -> Outcome<()> {
        let grown = out.text.len() - std::mem::replace(&mut out.charged, out.text.len());
        Ok(self.budget.bytes(grown as u64)?)
    }

    /// `templatefile` for the site's file `file`.
    pub(super) fn render_file(
        &mut self,
        file: usize,
        vars: Option<(&Value, &Expr)>,
        frame: Frame<'_>,
        call: &Span,
    ) -> Outcome {
        let (members, marks) = match vars {
            Some((value, expr)) => {
                let map = value.to_map().map_err(wrong_type("a template's variables", &expr.span));
                (&map?[..], value.marks)
            }
            None => (&[][..], Marks::NONE),
        };
        if let Some(name) = reserved_variable(members) {
            let message = format!("a template's variable cannot be called `{name}`");
            return Err(Diagnostic::error("reserved-name", message)
                .help(format!("every template already sees `{name}`"))
                .into());
        }
        self.enter(file, Variables::Map(members, marks), frame.scope, call)
    }

    /// The same, without a map ever being made of the variables.
    pub(super) fn render_record(
        &mut self,
        file: usize,
        members: &[(Arc<str>, Expr)],
        frame: Frame<'_>,
        call: &Span,
    ) -> Outcome {
        self.budget.steps(8 + members.len() as u64)?;
        let mut values: SmallVec<[Value; 8]> = SmallVec::new();
        for (_, expr) in members {
            values.push(self.eval(expr, frame)?);
        }
        self.enter(file, Variables::Record(members, &values), frame.scope, call)
    }

    fn enter(&mut self, file: usize, vars: Variables<'_>, scope: u32, call: &Span) -> Outcome {
        let (site, start) = (self.site, self.stack.len());
        let outcome =
            self.nested(Active::Unnamed, call, |this| this.render_lowered(file, vars, scope));
        self.stack.truncate(start);
        outcome.map_err(|error| {
            error.within(|| format!("in the template `{}`", site.path(file)), call)
        })
    }

    fn render_lowered(&mut self, file: usize, vars: Variables<'_>, scope: u32) -> Outcome {
        let lowered = self.site.template(file);
        let Some(template) = &lowered.template else {
            return Err(lowered
                .findings
                .errors
                .errors()
                .next()
                .cloned()
                .map_or(Error::Poisoned, Error::Fatal));
        };
        self.require_trusted(template.trusted.as_ref())?;
        self.budget.steps(template.params.len() as u64)?;
        let params = self.stack.len();
        for (name, span) in &template.params {
            let value = match vars.get(name) {
                Some(value) => value,
                None if &**name == "environment" => self.input()?.environment.as_str().into(),
                None => {
                    let given = if self.is_news(span) { vars.shown() } else { Vec::new() };
                    return Err(missing_param(name, span, given).into());
                }
            };
            self.stack.push(value);
        }
        self.eval(&template.body, Frame { scope, bound: self.stack.len(), params, each: None })
    }
}
