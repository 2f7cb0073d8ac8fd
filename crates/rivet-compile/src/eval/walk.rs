//! The walk through a site in the order of declaration, which evaluates all of it and lists what it declares.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use rivet_catalog::{Attributes, Output};
use rivet_diagnostic::{Diagnostic, Span};

use super::{
    Active, Error, Evaluator, Frame, Outcome, Target,
    error::{raise, shown, wrong_type},
    resource::Instance,
    scope::{Caller, write_address},
    site_functions::message,
};
use crate::{
    ir::{Check, Item, ItemKind, Meta, Relation, ResourceBlock},
    value::{Kind, Reference, Value},
};

/// All that a site declares for one host, before duplicates are merged and the order is settled.
#[derive(Default)]
pub(crate) struct Declared<'p> {
    /// In the order of declaration, depth first through modules.
    pub(crate) declarations: Vec<Declaration<'p>>,
    pub(crate) edges: Vec<Edge<'p>>,
    pub(crate) outputs: BTreeMap<Arc<str>, Output>,
    /// For each resource instance and each module instance, its declarations. One that is left out has none.
    resources: Vec<Extent>,
    modules: Vec<Extent>,
}

/// Positions in [`Declared::declarations`].
pub(crate) type Extent = Range<u32>;

pub(crate) struct Declaration<'p> {
    pub(crate) address: Arc<str>,
    /// `None` if one of them failed.
    pub(crate) attributes: Option<Attributes>,
    pub(crate) tags: Vec<Arc<str>>,
    pub(crate) noop: bool,
    pub(crate) block: &'p ResourceBlock,
    pub(crate) span: &'p Span,
    pub(crate) scope: u32,
    instance: u32,
}

/// `from` comes before `to`.
pub(crate) struct Edge<'p> {
    pub(crate) from: Target,
    pub(crate) to: Target,
    pub(crate) notifies: bool,
    pub(crate) span: &'p Span,
}

impl Declared<'_> {
    /// The declarations of a resource or module instance.
    pub(crate) fn extent(&self, target: Target) -> Extent {
        match target {
            Target::Resource(position) => self.resources.get(position as usize),
            Target::Module(position) => self.modules.get(position as usize),
            Target::Identity(_) | Target::Join(_) => None,
        }
        .map_or(0..0, Range::clone)
    }
}

fn place(extents: &mut Vec<Extent>, position: u32, extent: Range<usize>) {
    extents.resize(extents.len().max(position as usize + 1), 0..0);
    extents[position as usize] = extent.start as u32..extent.end as u32;
}

/// What a module instance hands down to all that is in it.
#[derive(Clone, Default)]
struct Inherited {
    tags: Vec<Arc<str>>,
    noop: bool,
}

struct Walk<'p> {
    declared: Declared<'p>,
    /// The address of the module instance being walked, and a dot.
    prefix: String,
}

impl<'p> Evaluator<'p> {
    /// Evaluates the whole site.
    pub(crate) fn walk(&mut self) -> Declared<'p> {
        let mut walk = Walk { declared: Declared::default(), prefix: String::new() };
        self.check_root_variables();
        self.walk_module(0, &Inherited::default(), &mut walk);
        let root = self.scopes[0].module;
        for (name, position) in &root.outputs {
            let span = &root.items[*position].span;
            let output = self
                .force(0, *position)
                .and_then(|(value, _)| self.materialize(value, span))
                .and_then(|value| {
                    self.budget.bytes(value.weight())?;
                    let sensitive = value.is_sensitive();
                    Ok(Output::new(
                        value.into_data().map_err(wrong_type("an output", span))?,
                        sensitive,
                    ))
                });
            walk.declared
                .outputs
                .extend(self.settle(output, 0, span).ok().map(|output| (name.clone(), output)));
        }
        for declaration in &mut walk.declared.declarations {
            declaration.attributes =
                self.instances[declaration.instance as usize].attributes.take();
        }
        walk.declared
    }

    fn check_root_variables(&mut self) {
        let items = self.scopes[0].module.items.iter();
        let known =
            items.filter(|item| matches!(item.kind, ItemKind::Variable(_))).map(|item| &*item.name);
        for (name, _) in self
            .input
            .iter()
            .flat_map(|input| input.variables)
            .filter(|(name, _)| !known.clone().any(|it| it == name))
        {
            self.incomplete = true;
            self.diagnostics.push(
                Diagnostic::error(
                    "unknown-variable",
                    format!("the root module has no variable `{name}`"),
                )
                .suggest(name, known.clone()),
            );
        }
    }

    fn walk_module(&mut self, scope: u32, inherited: &Inherited, walk: &mut Walk<'p>) {
        let module = self.scopes[scope as usize].module;
        if let Err(Error::Fatal(unavailable)) = self.require_trusted(module.trusted.as_ref()) {
            return self.report(unavailable, scope);
        }
        for (position, item) in module.items.iter().enumerate() {
            let ItemKind::Variable(variable) = &item.kind else { continue };
            let given = self.argument(scope, position).map(|expr| &expr.span);
            let mut valid = self.force(scope, position).is_ok();
            for validation in &variable.validations {
                valid &= self.check(validation, "validation-failed", given, scope).is_ok();
            }
            if !valid {
                self.poison(scope, position);
            }
        }
        for assert in &module.asserts {
            drop(self.check(assert, "assertion-failed", None, scope));
        }
        for (position, item) in module.items.iter().enumerate() {
            let Ok((value, _)) = self.force(scope, position) else { continue };
            if !matches!(item.kind, ItemKind::Resource(_) | ItemKind::Module(_)) {
                continue;
            }
            // A block's instances are made in a row, in the order of its `for_each`.
            let first = |value: &Value| {
                if let Kind::Reference(reference) = value.kind {
                    Some(Target::from(reference))
                } else {
                    None
                }
            };
            let (first, count) = value.as_map().map_or((first(&value), 1), |map| {
                (map.iter().filter_map(|(_, it)| first(it)).min(), map.len() as u32)
            });
            for offset in 0..count {
                let outcome = match first {
                    _ if self.spent => return,
                    Some(Target::Resource(first)) => {
                        self.walk_resource(first + offset, inherited, walk)
                    }
                    Some(Target::Module(first)) => self.walk_call(first + offset, inherited, walk),
                    _ => Ok(()),
                };
                drop(self.settle(outcome, scope, &item.span));
            }
        }
    }

    /// Judges an `assert` or a `validation`; `given` is where the judged value was written.
    fn check(
        &mut self,
        check: &Check,
        code: &'static str,
        given: Option<&Span>,
        scope: u32,
    ) -> Outcome<()> {
        let (frame, start) = (self.frame(scope, None), self.touched.len());
        let outcome =
            self.holds(&check.condition, frame, &mut Default::default()).and_then(|holds| {
                if holds {
                    return Ok(());
                }
                let text = message(&self.eval(&check.message, frame)?)
                    .map_err(wrong_type("`error_message`", &check.message.span))?;
                let (failed, condition) =
                    (Diagnostic::error(code, text), check.condition.span.clone());
                Err(Error::Fatal(match given {
                    Some(given) => failed
                        .label(given.clone(), "this value")
                        .secondary(condition, "makes this false"),
                    None => failed.label(condition, "this is false"),
                }))
            });
        self.touched.truncate(start);
        self.settle(outcome, scope, &check.condition.span)
    }

    fn walk_call(&mut self, scope: u32, inherited: &Inherited, walk: &mut Walk<'p>) -> Outcome<()> {
        let present = self.is_present(scope)?;
        let Some(Caller { scope: parent, item, block, each, read }) =
            self.scopes[scope as usize].call.clone()
        else {
            return Ok(());
        };
        let frame = self.frame(parent, each.as_ref());
        self.edges(Target::Module(scope), item, &block.meta, present.then_some(read), frame, walk);
        if !present {
            return Ok(());
        }
        let inherited = self.inherit(inherited, &block.meta, frame)?;
        let (start, length) = (walk.declared.declarations.len(), walk.prefix.len());
        write_address(&mut walk.prefix, "module", &item.name, each.as_ref());
        walk.prefix.push('.');
        let outcome = self.nested(Active::Unnamed, &item.span, |this| {
            this.walk_module(scope, &inherited, walk);
            Ok(())
        });
        walk.prefix.truncate(length);
        place(&mut walk.declared.modules, scope, start..walk.declared.declarations.len());
        outcome
    }

    fn walk_resource(
        &mut self,
        position: u32,
        inherited: &Inherited,
        walk: &mut Walk<'p>,
    ) -> Outcome<()> {
        let present = self.declare(position)?;
        let Instance { scope, item, block, read, .. } = self.instances[position as usize];
        let each = self.instances[position as usize].each.take();
        let frame = self.frame(scope, each.as_ref());
        self.edges(
            Target::Resource(position),
            item,
            &block.meta,
            present.then_some(read),
            frame,
            walk,
        );
        if !present {
            return Ok(());
        }
        let Inherited { tags, noop } = self.inherit(inherited, &block.meta, frame)?;
        let length = walk.prefix.len();
        write_address(&mut walk.prefix, block.schema.name, &item.name, each.as_ref());
        let address: Arc<str> = walk.prefix.as_str().into();
        walk.prefix.truncate(length);
        self.budget.bytes(address.len() as u64)?;
        let declarations = &mut walk.declared.declarations;
        place(&mut walk.declared.resources, position, declarations.len()..declarations.len() + 1);
        declarations.push(Declaration {
            address,
            attributes: None,
            tags,
            noop,
            block,
            span: &item.span,
            scope,
            instance: position,
        });
        Ok(())
    }

    fn inherit(&mut self, outer: &Inherited, meta: &Meta, frame: Frame<'_>) -> Outcome<Inherited> {
        let (mut inherited, start) = (outer.clone(), self.touched.len());
        inherited.noop |= self.flag(meta.noop.as_ref(), "`noop`", frame)?.unwrap_or(false);
        if let Some(expr) = &meta.tags {
            let tags = self.eval(expr, frame)?;
            for tag in if tags.is_null() {
                &[][..]
            } else {
                tags.to_list().map_err(wrong_type("`tags`", &expr.span))?
            } {
                inherited.tags.push(tag_text(&tag.clone().marked(tags.marks), &expr.span)?);
            }
            inherited.tags.sort_unstable();
            inherited.tags.dedup();
        }
        self.touched.truncate(start);
        self.budget.elements(inherited.tags.iter().map(|tag| 1 + tag.len() as u64 / 32).sum())?;
        Ok(inherited)
    }

    /// Lists the edges of `this`, which has read `read`. One that is left out has read nothing, and its edges only keep
    /// the order around it, so their mistakes do not count.
    fn edges(
        &mut self,
        this: Target,
        item: &'p Item,
        meta: &'p Meta,
        read: Option<[Option<Target>; 2]>,
        frame: Frame<'_>,
        walk: &mut Walk<'p>,
    ) {
        let edges = &mut walk.declared.edges;
        edges.extend(read.iter().flatten().flatten().map(|from| Edge {
            from: *from,
            to: this,
            notifies: false,
            span: &item.span,
        }));
        for (relation, expr) in &meta.edges {
            let (start, mut others) = (self.touched.len(), Vec::new());
            let outcome = match read {
                Some(_) => self.eval(expr, frame),
                None => self.attempt(expr, frame).and_then(|caught| Ok(caught?)),
            };
            let outcome = outcome.and_then(|value| self.targets(&value, &mut others));
            self.touched.truncate(start);
            match outcome {
                Err(Error::Raised(_) | Error::Fatal(_)) if read.is_none() => continue,
                outcome => drop(self.settle(outcome, frame.scope, &expr.span)),
            }
            for other in others {
                if let (Target::Identity(position), None) = (other, read) {
                    self.identities[position as usize].optional = true;
                }
                let (from, to) = if matches!(relation, Relation::DependsOn | Relation::Subscribes) {
                    (other, this)
                } else {
                    (this, other)
                };
                edges.push(Edge {
                    from,
                    to,
                    notifies: matches!(relation, Relation::Notifies | Relation::Subscribes),
                    span: &expr.span,
                });
            }
        }
    }

    /// Collects the resources and modules in `value`, at any depth.
    fn targets(&mut self, value: &Value, found: &mut Vec<Target>) -> Outcome<()> {
        self.budget.elements(1)?;
        match &value.kind {
            Kind::Null => {}
            Kind::Reference(reference) => found.push(Reference::into(*reference)),
            Kind::List(items) => items.iter().try_for_each(|item| self.targets(item, found))?,
            Kind::Map(map) => map.iter().try_for_each(|(_, member)| self.targets(member, found))?,
            _ => {
                let wrong = Diagnostic::error(
                    "type-mismatch",
                    format!("an edge leads to a resource or a module, not to {}", value.describe()),
                );
                return Err(wrong.help("write `[service.nginx]` without quotes, or `[resource(\"service\", \"nginx\")]`").into());
            }
        }
        Ok(())
    }
}

fn tag_text(tag: &Value, span: &Span) -> Outcome<Arc<str>> {
    let text = tag.to_shared_text().map_err(wrong_type("a tag", span))?;
    if tag.is_sensitive()
        || text.is_empty()
        || text.contains(|c: char| c == ',' || c.is_whitespace() || c.is_control())
    {
        return Err(raise(
            "invalid-value",
            format!(
                "a tag is one word without a comma that is not sensitive, and {} is not",
                shown(tag)
            ),
            span,
        ));
    }
    Ok(text)
}
