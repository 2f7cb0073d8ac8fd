//! Instances of modules and of blocks with `for_each`, and their addresses.

use std::{fmt::Write, sync::Arc};

use rivet_diagnostic::{Diagnostic, Span};

use super::{
    Each, Error, Evaluator, Outcome, Target,
    error::{raise, shown},
    lazy::{Active, Slot},
    repeated_key, unknown_output,
};
use crate::{
    budget::Limit,
    ir::{Expr, Item, Module, ModuleCall},
    value::{Kind, Map, Marks, Reference, Value},
};

/// One instance of a module.
pub(super) struct Scope<'p> {
    pub(super) module: &'p Module,
    pub(super) call: Option<Caller<'p>>,
    pub(super) state: Presence,
    /// Where its items' slots start, once it is present.
    pub(super) slots: usize,
    /// How many calls lead to it.
    depth: u32,
}

/// The `module` block that a scope is an instance of.
#[derive(Clone)]
pub(super) struct Caller<'p> {
    pub(super) scope: u32,
    pub(super) item: &'p Item,
    pub(super) block: &'p ModuleCall,
    pub(super) each: Option<Each>,
    /// What its `for_each` and `when` read.
    pub(super) read: [Option<Target>; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Undecided,
    Deciding,
    Present,
    LeftOut,
    Failed,
}

/// Appends `type.name` or `type.name["key"]`.
pub(super) fn write_address(out: &mut String, kind: &str, name: &str, each: Option<&Each>) {
    out.extend([kind, ".", name]);
    match each.and_then(|each| each.key.as_str()) {
        Some(key)
            if key
                .bytes()
                .all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')) =>
        {
            out.extend(["[\"", key, "\"]"])
        }
        Some(key) => drop(write!(out, "[{key:?}]")),
        None => {}
    }
}

impl<'p> Evaluator<'p> {
    pub(super) fn open_root(&mut self, module: &'p Module) {
        self.slots.resize(module.items.len(), Slot::Waiting);
        self.scopes.push(Scope {
            module,
            call: None,
            state: Presence::Present,
            slots: 0,
            depth: 0,
        });
    }

    /// The `module` blocks that lead to `scope`, innermost first, each with its address in its own module.
    pub(super) fn callers(
        &self,
        scope: u32,
    ) -> impl Iterator<Item = (String, &'p Span)> + use<'_, 'p> {
        /// A key may come from a fact, and be of any length.
        const LONGEST_KEY: usize = 120;
        let caller = |scope: u32| self.scopes.get(scope as usize)?.call.as_ref();
        std::iter::successors(caller(scope), move |call| caller(call.scope)).map(|call| {
            let mut address = String::new();
            match call.each.as_ref().and_then(|each| each.key.as_str()) {
                Some(key) if key.len() > LONGEST_KEY => {
                    let start = &key[..key.floor_char_boundary(LONGEST_KEY)];
                    address = format!("module.{}[{start:?}…]", call.item.name);
                }
                _ => write_address(&mut address, "module", &call.item.name, call.each.as_ref()),
            }
            (address, &call.item.span)
        })
    }

    /// Makes a block's instances: a reference to the one, or with `for_each` a map of references.
    pub(super) fn expand(
        &mut self,
        scope: u32,
        for_each: Option<&Expr>,
        mut add: impl FnMut(&mut Self, Option<Each>, Option<Target>) -> Outcome<Reference>,
    ) -> Outcome {
        /// About what an instance takes, with its place in the graph and the catalog.
        const INSTANCE_ELEMENTS: u64 = 16;
        let Some(expr) = for_each else {
            self.budget.elements(INSTANCE_ELEMENTS)?;
            return add(self, None, None).map(Value::from);
        };
        let start = self.touched.len();
        let collection = self.eval(expr, self.frame(scope, None))?;
        let read = self.gather(start);
        self.touched.extend(read);
        let elements = collection.elements().ok_or_else(|| {
            self.unfit(&collection, "`for_each`", &expr.span)(
                collection.mismatch("a map or a list of strings"),
            )
        })?;
        self.budget
            .elements(INSTANCE_ELEMENTS.saturating_mul(elements.len() as u64))
            .map_err(|limit| Error::from(limit).at(&expr.span))?;
        let (mut references, mut marks) = (Vec::with_capacity(elements.len()), Marks::NONE);
        for (index, value) in elements {
            let key = if collection.as_list().is_some() { value.clone() } else { index };
            let text = instance_key(&key, &expr.span).map_err(|it| self.blame(it, key.origin()))?;
            self.budget.bytes(text.len() as u64)?;
            marks |= key.deep_marks();
            references.push((text, add(self, Some(Each { key, value }), read)?.into()));
        }
        let map = Map::from_distinct(references).map_err(|key| {
            repeated_key(&key.into()).at(expr.span.clone()).help("`distinct()` removes repeats")
        })?;
        Ok(Value::from(map).marked(marks))
    }

    pub(super) fn add_scope(&mut self, call: Caller<'p>) -> Outcome<Reference> {
        let (module, depth) =
            (&self.modules[call.block.module], self.scopes[call.scope as usize].depth + 1);
        if depth > self.budget.limits().depth {
            return Err(Limit::Depth(self.budget.limits().depth).into());
        }
        self.scopes.push(Scope {
            module,
            call: Some(call),
            state: Presence::Undecided,
            slots: 0,
            depth,
        });
        Ok(Reference::Module(self.scopes.len() as u32 - 1))
    }

    /// Whether a module instance is there, which its `when` decides.
    pub(super) fn is_present(&mut self, scope: u32) -> Outcome<bool> {
        let Scope { module, state, ref call, .. } = self.scopes[scope as usize];
        let call = match (state, call) {
            (Presence::Undecided, Some(call)) => call.clone(),
            (Presence::Deciding, _) => return Err(self.needs_itself(Active::Module(scope))),
            (Presence::Failed, _) => return Err(Error::Poisoned),
            _ => return Ok(state == Presence::Present),
        };
        self.scopes[scope as usize].state = Presence::Deciding;
        let outcome = self.apart(Active::Module(scope), call.scope, &call.item.span, |this| {
            let present = this
                .flag(
                    call.block.meta.when.as_ref(),
                    "`when`",
                    this.frame(call.scope, call.each.as_ref()),
                )?
                .unwrap_or(true);
            this.budget.elements(if present { 2 * module.items.len() as u64 } else { 0 })?;
            Ok(present)
        });
        let entry = &mut self.scopes[scope as usize];
        entry.state = outcome.as_ref().map_or(Presence::Failed, |(present, _)| {
            if *present { Presence::Present } else { Presence::LeftOut }
        });
        let (present, read) = outcome?;
        if let Some(call) = entry.call.as_mut().filter(|_| present) {
            call.read[1] = read;
            entry.slots = self.slots.len();
            self.slots.resize(entry.slots + module.items.len(), Slot::Waiting);
        }
        Ok(present)
    }

    pub(super) fn module_output(&mut self, scope: u32, name: &str, span: &Span) -> Outcome {
        let Scope { module, ref call, .. } = self.scopes[scope as usize];
        let label = call.as_ref().map_or("", |call| &call.item.name);
        let Ok(found) = module.outputs.binary_search_by(|(output, _)| (**output).cmp(name)) else {
            let known = if self.is_news(span) { &module.outputs[..] } else { &[] };
            return Err(unknown_output(label, name, known.iter().map(|(output, _)| output))
                .at(span.clone())
                .into());
        };
        if !self.is_present(scope)? {
            return Err(left_out(&format!("module.{label}"), span));
        }
        self.item(scope, module.outputs[found].1)
    }
}

pub(super) fn left_out(path: &str, span: &Span) -> Error {
    let error = Diagnostic::error(
        "left-out",
        format!("`{path}` is left out by its `when`, so it has nothing to read"),
    );
    error.at(span.clone()).help("give a default with `try(…, DEFAULT)`").into()
}

fn instance_key(key: &Value, span: &Span) -> Outcome<Arc<str>> {
    match &key.kind {
        _ if key.marks.has(Marks::SENSITIVE) => {
            let error = Diagnostic::error(
                "sensitive-value",
                "the keys of `for_each` cannot be sensitive, since they appear in addresses",
            );
            Err(error
                .at(span.clone())
                .help("run over `nonsensitive(keys(…))`, and look each value up by `each.key`")
                .into())
        }
        Kind::String(text) => Ok(text.clone()),
        _ => Err(raise(
            "type-mismatch",
            format!(
                "a list in `for_each` must hold strings, not {}; for other values, make a map with `for`",
                shown(key)
            ),
            span,
        )),
    }
}
