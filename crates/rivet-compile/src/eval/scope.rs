//! Instances of modules, and the lazy evaluation of what is named in them.

use std::{fmt::Write, sync::Arc};

use rivet_diagnostic::{Diagnostic, Source, Span};

use super::{
    Each, Error, Evaluator, Outcome, Target, cycle,
    error::{raise, shown},
    mismatched, repeated_key, unknown_output,
};
use crate::{
    budget::Limit,
    ir::{Expr, Item, ItemKind, Module, ModuleCall, Variable},
    lower, stack,
    types::Type,
    value::{Kind, Map, Marks, Reference, Value},
};

/// One instance of a module.
pub(super) struct Scope<'p> {
    pub(super) module: &'p Module,
    pub(super) call: Option<Caller<'p>>,
    pub(super) state: Presence,
    /// Where its items' slots start, once it is present.
    slots: usize,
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

/// A required variable has no value. `call` is the `module` block that should give one; the root module has none.
pub(crate) fn unset_variable(name: &str, call: Option<&Span>, declared: &Span) -> Diagnostic {
    let unset =
        Diagnostic::error("missing-variable", format!("the variable `{name}` needs a value"));
    match call {
        Some(call) => unset
            .label(call.clone(), format!("`{name}` is missing or null here"))
            .secondary(declared.clone(), "it has no default"),
        None => unset
            .at(declared.clone())
            .help(format!("give it a `default`, or pass `--var {name}=VALUE`")),
    }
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

    fn conform(&mut self, item: &Item, constraint: &Type, value: &Value, span: &Span) -> Outcome {
        let converted = constraint.convert(value, &mut self.budget).map_err(|mismatch| {
            let origin = mismatch.origin();
            self.blame(mismatched(&item.path(), mismatch).at(span.clone()).into(), origin)
        })?;
        self.built(converted)
    }

    /// The expression that the calling `module` block gives for the variable at `position`.
    pub(super) fn argument(&self, scope: u32, position: usize) -> Option<&'p Expr> {
        let arguments = &self.scopes[scope as usize].call.as_ref()?.block.arguments;
        arguments
            .binary_search_by_key(&position, |(at, _)| *at)
            .ok()
            .map(|found| &arguments[found].1)
    }

    fn variable(
        &mut self,
        scope: u32,
        position: usize,
        item: &'p Item,
        variable: &'p Variable,
    ) -> Outcome {
        let call = self.scopes[scope as usize].call.clone();
        let given = match (&call, self.argument(scope, position)) {
            (Some(call), Some(expr)) => {
                let outcome = self.eval(expr, self.frame(call.scope, call.each.as_ref()));
                Some((self.settle(outcome, call.scope, &expr.span)?, &expr.span))
            }
            (Some(_), None) => None,
            (None, _) => self.root_variable(item, variable)?.map(|value| (value, &item.span)),
        };
        let (value, span) = match (given.filter(|(value, _)| !value.is_null()), &variable.default) {
            (Some(given), _) => given,
            (None, Some(default)) => (self.eval(default, self.frame(scope, None))?, &default.span),
            (None, None) => {
                return Err(unset_variable(
                    &item.name,
                    call.map(|call| &call.item.span),
                    &item.span,
                )
                .into());
            }
        };
        self.conform(item, &variable.constraint, &value.sensitive_if(variable.sensitive), span)
    }

    /// The value that whoever compiles gave to a variable of the root module.
    fn root_variable(&mut self, item: &Item, variable: &Variable) -> Outcome<Option<Value>> {
        let Some((_, text)) = self.input()?.variables.iter().rfind(|(name, _)| *name == *item.name)
        else {
            return Ok(None);
        };
        if matches!(variable.constraint, Type::Any | Type::String | Type::Number | Type::Bool) {
            return Ok(Some(text.as_str().into()));
        }
        let source = Source::new(format!("--var {}", item.name), text.as_str());
        let syntax = rivet_diagnostic::parse_expression(&source).ok();
        let lowered =
            syntax.and_then(|syntax| lower::snippet(self.site, &source, &syntax, None, &[]).ok());
        let value =
            lowered.and_then(|snippet| snippet.body.constant().cloned()).ok_or_else(|| {
                let wrong = Diagnostic::error(
                    "invalid-value",
                    format!("the value given for `{}` is not a constant expression", item.path()),
                );
                wrong.help("write a list as '[\"a\", \"b\"]', and a map as '{ a = 1 }'")
            })?;
        Ok(Some(value))
    }

    /// Makes a block's instances: a reference to the one, or with `for_each` a map of references.
    fn expand(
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

    fn add_scope(&mut self, call: Caller<'p>) -> Outcome<Reference> {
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
