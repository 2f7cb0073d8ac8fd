//! Instances of resource blocks, and the evaluation of their attributes.

use rivet_catalog::{Attributes, schema::Violation};
use rivet_diagnostic::{Diagnostic, Span};

use super::{
    Active, Each, Error, Evaluator, Frame, Outcome, Target,
    scope::{Presence, left_out},
    unknown_attribute,
};
use crate::{
    ir::{Expr, Item, ResourceBlock},
    value::{Marks, Reference, Value},
};

/// One instance of a resource block.
pub(super) struct Instance<'p> {
    pub(super) scope: u32,
    pub(super) item: &'p Item,
    pub(super) block: &'p ResourceBlock,
    pub(super) each: Option<Each>,
    pub(super) state: Presence,
    /// `None` until it is present, and if one of them fails.
    pub(super) attributes: Option<Attributes>,
    /// For each of the two marks of facts, the positions of the attributes that have it.
    from_facts: [u32; 2],
    /// What its `for_each`, and its `when` and attributes, read.
    pub(super) read: [Option<Target>; 2],
}

const FACT_MARKS: [Marks; 2] = [Marks::FACT, Marks::HOST_SYNTAX];

/// Checks a value and stores it as the attribute at `position`. Null leaves the attribute out.
pub(crate) fn set_attribute(
    attributes: &mut Attributes,
    position: usize,
    value: Value,
) -> Result<(), Diagnostic> {
    let attribute = &attributes.schema().attributes[position];
    if value.is_null() {
        return Ok(());
    }
    if value.is_sensitive() {
        if !attribute.content {
            let message = format!(
                "`{}` cannot be sensitive, since it appears in plans, reports or command lines",
                attribute.name
            );
            return Err(Diagnostic::error("sensitive-value", message)
                .help("if it is no secret, wrap it in `nonsensitive(…)`"));
        }
        attributes.mark_sensitive(position);
    }
    let stored = value.into_data().and_then(|data| attributes.set(position, data));
    stored.map_err(|problem| {
        Diagnostic::error("invalid-value", format!("`{}` {problem}", attribute.name))
    })
}

/// A broken rule, placed at its attribute if `block` has it and at `header` otherwise.
pub(crate) fn violated(violation: Violation, block: &ResourceBlock, header: &Span) -> Diagnostic {
    let expr = violation.attribute.and_then(|name| block.attribute(block.schema.position(name)?));
    let code = if violation.attribute.is_some() { "invalid-value" } else { "missing-attribute" };
    Diagnostic::error(code, violation.message).at(expr.map_or(header, |expr| &expr.span).clone())
}

impl<'p> Evaluator<'p> {
    pub(super) fn add_instance(
        &mut self,
        scope: u32,
        item: &'p Item,
        block: &'p ResourceBlock,
        each: Option<Each>,
        read: Option<Target>,
    ) -> Reference {
        let state = Presence::Undecided;
        self.instances.push(Instance {
            scope,
            item,
            block,
            each,
            state,
            attributes: None,
            from_facts: [0; 2],
            read: [read, None],
        });
        Reference::Resource(self.instances.len() as u32 - 1)
    }

    /// An argument that is a bool; `None` if it is left out or null.
    pub(super) fn flag(
        &mut self,
        expr: Option<&Expr>,
        name: &'static str,
        frame: Frame<'_>,
    ) -> Outcome<Option<bool>> {
        let Some(expr) = expr else { return Ok(None) };
        let value = self.eval(expr, frame).map_err(|error| error.at(&expr.span))?;
        if value.is_null() {
            Ok(None)
        } else {
            value.to_bool().map(Some).map_err(self.unfit(&value, name, &expr.span))
        }
    }

    /// Evaluates an instance's `when` and attributes if that is still to do, and says whether it is present.
    pub(super) fn declare(&mut self, position: u32) -> Outcome<bool> {
        let instance = &mut self.instances[position as usize];
        match instance.state {
            Presence::Undecided => instance.state = Presence::Deciding,
            Presence::Deciding => return Err(self.needs_itself(Active::Resource(position))),
            Presence::Failed => return Err(Error::Poisoned),
            state => return Ok(state == Presence::Present),
        }
        let Instance { scope, item, block, .. } = *instance;
        let each = instance.each.take();
        let outcome = self.apart(Active::Resource(position), scope, &item.span, |this| {
            let frame = this.frame(scope, each.as_ref());
            let present = this.flag(block.meta.when.as_ref(), "`when`", frame)?.unwrap_or(true);
            Ok(present.then(|| this.attributes(item, block, frame).ok()))
        });
        let instance = &mut self.instances[position as usize];
        (instance.each, instance.state) = (each, Presence::Failed);
        let (declared, read) = outcome?;
        instance.state = if declared.is_some() { Presence::Present } else { Presence::LeftOut };
        instance.read[1] = read;
        if let Some((attributes, from_facts)) = declared.flatten() {
            (instance.attributes, instance.from_facts) = (Some(attributes), from_facts);
        }
        Ok(instance.state == Presence::Present)
    }

    /// Evaluates every attribute, reporting each that fails.
    fn attributes(
        &mut self,
        item: &Item,
        block: &ResourceBlock,
        frame: Frame<'_>,
    ) -> Outcome<(Attributes, [u32; 2])> {
        let (mut attributes, mut from_facts) = (Attributes::new(block.schema), [0; 2]);
        let mut set = |this: &mut Self,
                       attributes: &mut Attributes,
                       position: usize,
                       value: Outcome,
                       span: &Span| {
            let outcome = value.and_then(|value| {
                this.budget.bytes(value.weight())?;
                let marks = value.deep_marks();
                for (positions, mark) in from_facts.iter_mut().zip(FACT_MARKS) {
                    *positions |= u32::from(marks.has(mark)) << position;
                }
                let origin = value.origin();
                set_attribute(attributes, position, value)
                    .map_err(|wrong| this.blame(wrong.at(span.clone()).into(), origin))
            });
            this.settle(outcome, frame.scope, span).is_err()
        };
        let mut failed = false;
        for (position, expr) in &block.attributes {
            let value = self.eval(expr, frame);
            failed |= set(self, &mut attributes, *position, value, &expr.span);
        }
        if let Some(position) =
            block.name.filter(|position| !failed && attributes.get(*position).is_none())
        {
            let name = frame.each.map_or_else(|| item.name.clone().into(), |each| each.key.clone());
            failed |= set(self, &mut attributes, position, Ok(name), &item.span);
        }
        if let Some((position, default)) =
            block.ensure.as_ref().filter(|(position, _)| attributes.get(*position).is_none())
        {
            attributes.set_default(*position, default);
        }
        let sensitive = self.flag(block.sensitive.as_ref(), "`sensitive`", frame);
        if self.settle(sensitive, frame.scope, &item.span)? == Some(true) {
            let content = block
                .schema
                .attributes
                .iter()
                .enumerate()
                .filter(|(_, attribute)| attribute.content);
            content.for_each(|(position, _)| attributes.mark_sensitive(position));
        }
        if failed {
            return Err(Error::Poisoned);
        }
        if block.schema.plugin.is_some() {
            let normalized = self.normalize(block, &item.span, &mut attributes, &mut from_facts);
            self.settle(normalized, frame.scope, &item.span)?;
        }
        Ok((attributes, from_facts))
    }

    /// A declared attribute of a resource, or null. Whatever reads it comes after that resource.
    pub(super) fn resource_attribute(&mut self, position: u32, name: &str, span: &Span) -> Outcome {
        let Instance { item, block, .. } = self.instances[position as usize];
        let attribute = block
            .schema
            .position(name)
            .ok_or_else(|| unknown_attribute(block.schema, name).at(span.clone()))?;
        if !self.declare(position)? {
            return Err(left_out(&item.path(), span));
        }
        self.touched.push(Target::Resource(position));
        let instance = &self.instances[position as usize];
        let attributes = instance.attributes.as_ref().ok_or(Error::Poisoned)?;
        let Some(data) = attributes.get(attribute) else { return Ok(Value::NULL) };
        let mut value = Value::from(data).sensitive_if(attributes.is_sensitive(attribute));
        for (positions, mark) in instance.from_facts.into_iter().zip(FACT_MARKS) {
            value.marks |= if positions & (1 << attribute) != 0 { mark } else { Marks::NONE };
        }
        self.budget.elements(if value.nesting() > 0 { value.weight() / 32 } else { 1 })?;
        Ok(value)
    }
}
