//! Rendering of templates.

use rivet_diagnostic::{Diagnostic, Span};

use super::{Active, Error, Evaluator, Frame, Outcome, error::wrong_type};
use crate::{
    ir::{Expr, Part},
    lower::missing_param,
    value::{Kind, Map, Marks, Value},
};

/// A string in the making.
struct Rendered {
    text: String,
    marks: Marks,
    /// How much of `text` the budget has been charged for.
    charged: usize,
}

impl Rendered {
    #[inline]
    fn push(&mut self, value: &Value, span: &Span) -> Outcome<()> {
        match &value.kind {
            Kind::String(text) => {
                self.text.push_str(text);
                self.marks |= value.marks.of_text(text);
                return Ok(());
            }
            Kind::Number(number) => number.write(&mut self.text),
            _ => self
                .text
                .push_str(&value.to_text().map_err(wrong_type("a value in a template", span))?),
        }
        self.marks |= value.deep_marks();
        Ok(())
    }
}

impl Evaluator<'_> {
    pub(super) fn render(&mut self, parts: &[Part], frame: Frame<'_>) -> Outcome {
        let mut out = Rendered {
            text: self.buffers.pop().unwrap_or_default(),
            marks: Marks::NONE,
            charged: 0,
        };
        let outcome = self
            .render_into(&mut out, parts, frame)
            .map(|()| Value::from(out.text.as_str()).marked(out.marks));
        out.text.clear();
        self.buffers.push(out.text);
        outcome
    }

    fn render_into(&mut self, out: &mut Rendered, parts: &[Part], frame: Frame<'_>) -> Outcome<()> {
        /// How far a string may grow between two charges.
        const CREDIT: usize = 64 << 10;
        self.budget.steps(parts.len() as u64 / 2)?;
        for part in parts {
            match part {
                Part::Text(text) => out.text.push_str(text),
                Part::Value(expr) => match self.at_hand(expr, frame) {
                    Some(value) => out.push(value, &expr.span)?,
                    None => out.push(&self.eval(expr, frame)?, &expr.span)?,
                },
                Part::If(condition, yes, no) => {
                    let chosen =
                        if self.holds(condition, frame, &mut out.marks)? { yes } else { no };
                    self.render_into(out, chosen, frame)?;
                }
                Part::For(collection, body) => {
                    let marks = self.for_each_element(collection, frame, |this| {
                        this.render_into(out, body, frame)
                    })?;
                    out.marks |= marks;
                }
            }
            if out.text.len() - out.charged > CREDIT {
                self.charge(out)?;
            }
        }
        self.charge(out)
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
        let (site, start) = (self.site, self.stack.len());
        let map = vars
            .map(|(value, expr)| {
                value.to_map().map_err(wrong_type("a template's variables", &expr.span))
            })
            .transpose()?;
        if let Some(name) = ["facts", "trusted"]
            .into_iter()
            .find(|name| map.is_some_and(|map| map.get(name).is_some()))
        {
            let message = format!("a template's variable cannot be called `{name}`");
            return Err(Diagnostic::error("reserved-name", message)
                .help(format!("every template already sees `{name}`"))
                .into());
        }
        let marks = vars.map_or(Marks::NONE, |(value, _)| value.marks);
        let outcome = self.nested(Active::Unnamed, call, |this| {
            this.render_lowered(file, map, marks, frame.scope)
        });
        self.stack.truncate(start);
        outcome.map_err(|error| {
            error.within(|| format!("in the template `{}`", site.path(file)), call)
        })
    }

    fn render_lowered(
        &mut self,
        file: usize,
        vars: Option<&Map>,
        marks: Marks,
        scope: u32,
    ) -> Outcome {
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
            let value = match vars.and_then(|vars| vars.get(name)) {
                Some(value) => value.clone().marked(marks),
                None if &**name == "environment" => self.input()?.environment.as_str().into(),
                None => {
                    let given = vars
                        .filter(|_| !marks.has(Marks::SENSITIVE) && self.is_news(span))
                        .into_iter()
                        .flat_map(Map::keys);
                    return Err(missing_param(name, span, given).into());
                }
            };
            self.stack.push(value);
        }
        self.eval(&template.body, Frame { scope, bound: self.stack.len(), params, each: None })
    }
}
