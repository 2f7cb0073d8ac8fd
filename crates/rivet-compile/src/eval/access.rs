//! Reading from maps, lists, resources, modules, `facts` and `trusted`.

use std::sync::Arc;

use rivet_catalog::schema::Schema;
use rivet_diagnostic::{Diagnostic, Span};

use super::{
    Error, Evaluator, Frame, Outcome, Target,
    error::{raise, shown, wrong_type},
};
use crate::{
    ir::{Root, Step},
    value::{Kind, Map, Marks, Reference, Value},
};

pub(crate) fn unknown_attribute(schema: &Schema, name: &str) -> Diagnostic {
    Diagnostic::error("unknown-attribute", format!("`{}` has no attribute `{name}`", schema.name))
        .suggest(name, schema.attributes.iter().map(|it| it.name))
}

pub(crate) fn unknown_output<'a>(
    module: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a Arc<str>>,
) -> Diagnostic {
    Diagnostic::error("unknown-output", format!("`module.{module}` has no output `{name}`"))
        .suggest(name, known)
}

impl Evaluator<'_> {
    pub(super) fn traverse(
        &mut self,
        mut value: Value,
        steps: &[Step],
        frame: Frame<'_>,
    ) -> Outcome {
        self.budget.steps(steps.len() as u64)?;
        for step in steps {
            let member = match step {
                Step::Attribute(name, span) => self.attribute(&value, name, Marks::NONE, span),
                Step::Index(index) => {
                    let key = self.eval(index, frame)?;
                    self.index(&value, &key, &index.span)
                }
                Step::Splat(inner) => Ok(self.splat(&value, inner, frame)?),
            };
            value = member.map_err(|error| self.blame(error, value.origin()))?;
        }
        Ok(value)
    }

    /// The member `name`; `marks` are those of the name itself.
    fn attribute(&mut self, value: &Value, name: &str, marks: Marks, span: &Span) -> Outcome {
        let key = || Value::from(name).marked(marks);
        let member = match &value.kind {
            Kind::Map(map) => map.get(name).cloned().ok_or_else(|| {
                let missing = Diagnostic::error(
                    "missing-key",
                    format!("this map has no key {}", shown(&key())),
                )
                .at(span.clone());
                let hint = !value.marks.has(Marks::SENSITIVE);
                self.suggest(missing, &key(), hint.then(|| map.keys()).into_iter().flatten())
            })?,
            Kind::Reference(_) if marks.has(Marks::SENSITIVE) => {
                return Err(raise(
                    "sensitive-value",
                    "an attribute's name cannot be sensitive",
                    span,
                ));
            }
            Kind::Reference(reference) => self.member_of(*reference, name, span)?,
            Kind::List(_) => {
                let wrong = Diagnostic::error(
                    "type-mismatch",
                    format!("a list has no attribute {}", shown(&key())),
                )
                .at(span.clone());
                return Err(wrong
                    .help("pick one element with `[0]`, or read from each with `[*]`")
                    .into());
            }
            _ => {
                return Err(raise(
                    "type-mismatch",
                    format!("{} has no attribute {}", value.describe(), shown(&key())),
                    span,
                ));
            }
        };
        Ok(member.marked(value.marks | marks.of_choice()))
    }

    fn index(&mut self, value: &Value, key: &Value, span: &Span) -> Outcome {
        self.budget.scan(key.as_str().map_or(0, |text| text.len() as u64))?;
        let Some(list) = value.as_list() else {
            return self.attribute(
                value,
                &key.to_text().map_err(wrong_type("a key", span))?,
                key.marks,
                span,
            );
        };
        let index = key.to_int().map_err(wrong_type("a list's index", span))?;
        match usize::try_from(index).ok().and_then(|index| list.get(index)) {
            Some(item) => Ok(item.clone().marked(value.marks | key.marks.of_choice())),
            None if (value.marks | key.marks).has(Marks::SENSITIVE) => {
                Err(raise("missing-key", "this list has no such index", span))
            }
            None => Err(raise(
                "missing-key",
                format!("this list of {} has no index {index}", list.len()),
                span,
            )),
        }
    }

    fn splat(&mut self, value: &Value, steps: &[Step], frame: Frame<'_>) -> Outcome {
        let items = match &value.kind {
            Kind::Null => &[],
            Kind::List(items) => &items[..],
            _ => std::slice::from_ref(value),
        };
        self.budget.elements(items.len() as u64)?;
        let results =
            items.iter().map(|item| self.traverse(item.clone().marked(value.marks), steps, frame));
        let results = results.collect::<Outcome<Vec<_>>>()?;
        Ok(self.built(results)?.marked(value.marks.of_choice()))
    }

    fn member_of(&mut self, reference: Reference, name: &str, span: &Span) -> Outcome {
        match reference {
            Reference::Resource(instance) => self.resource_attribute(instance, name, span),
            Reference::Module(scope) => self.module_output(scope, name, span),
            Reference::Identity(position) => {
                let wanted = &self.identities[position as usize];
                let identity = wanted.schema.attributes[0].name;
                if name != identity {
                    let message =
                        format!("only `{identity}` can be read from what `resource()` gives");
                    let error = Diagnostic::error("unknown-attribute", message).at(span.clone());
                    return Err(error
                        .help("pass the resource itself through a variable or an output")
                        .into());
                }
                let key = wanted.key.clone();
                self.touched.push(Target::Identity(position));
                Ok(key.into())
            }
        }
    }

    /// A map of a resource's declared attributes or a module's outputs.
    pub(super) fn members(&mut self, reference: Reference, span: &Span) -> Outcome {
        let names: Vec<Arc<str>> = match reference {
            Reference::Resource(instance) => self.instances[instance as usize]
                .block
                .schema
                .attributes
                .iter()
                .map(|it| it.name.into())
                .collect(),
            Reference::Module(scope) => self.scopes[scope as usize]
                .module
                .outputs
                .iter()
                .map(|(name, _)| name.clone())
                .collect(),
            Reference::Identity(position) => {
                vec![self.identities[position as usize].schema.attributes[0].name.into()]
            }
        };
        let members = names
            .into_iter()
            .map(|name| self.member_of(reference, &name, span).map(|value| (name, value)));
        let mut members = members.collect::<Outcome<Vec<_>>>()?;
        members.retain(|(_, value)| !value.is_null() || matches!(reference, Reference::Module(_)));
        Ok(Map::from_iter(members).into())
    }

    /// The fact or claim at `steps`. If they are plain names, the value is kept for their next evaluation.
    pub(super) fn input_at(
        &mut self,
        root: Root,
        steps: &Arc<[Step]>,
        frame: Frame<'_>,
        span: &Span,
    ) -> Outcome {
        let place = Arc::as_ptr(steps).addr();
        if let Some((_, value)) = self.followed.get(&place) {
            return Ok(value.clone());
        }
        let value = self.read_input(root, steps, None, frame, span)?;
        if !steps.is_empty() && steps.iter().all(|step| matches!(step, Step::Attribute(..))) {
            self.followed.insert(place, (Arc::clone(steps), value.clone()));
        }
        Ok(value)
    }

    /// Follows `steps` into `facts` or `trusted` for as long as they pick from maps, and records that much as read.
    /// With `only`, the caller will look at no other member of the map that it gets.
    ///
    /// The record is shown to operators, so it holds no sensitive key: all of the map that one picks from counts as read.
    pub(super) fn read_input(
        &mut self,
        root: Root,
        mut steps: &[Step],
        only: Option<Arc<str>>,
        frame: Frame<'_>,
        span: &Span,
    ) -> Outcome {
        let first = match steps {
            [Step::Attribute(name, _), ..] => Some(&**name),
            [] => only.as_deref(),
            _ => None,
        };
        let (mut value, mut marks) = self.input_root(root, first, span)?;
        let start = self.path.len();
        let (mut missing, mut shown_keys) = (None, 0);
        while let (Some(map), [step, rest @ ..]) = (value.as_map(), steps) {
            let (key, at) = match step {
                Step::Attribute(name, at) => (name.clone(), at),
                Step::Index(index) => {
                    let key = self.eval(index, frame).and_then(|key| {
                        marks |= key.marks.of_choice();
                        self.budget.scan(key.weight())?;
                        key.to_shared_text().map_err(wrong_type("a key", &index.span))
                    });
                    // Whether the key was needed at all depends on the value so far being a map.
                    (key.inspect_err(|_| self.record_read(root, start, shown_keys))?, &index.span)
                }
                Step::Splat(_) => break,
            };
            let member = map.get(&key);
            self.path.push(key);
            shown_keys += usize::from(!marks.has(Marks::SENSITIVE));
            let Some(member) = member else {
                missing = Some(self.missing_input(root, map, start, marks, at));
                break;
            };
            (value, steps) = (member, rest);
        }
        if let Some(only) = only.filter(|_| steps.is_empty() && value.as_map().is_some()) {
            self.path.push(only);
            shown_keys += usize::from(!marks.has(Marks::SENSITIVE));
        }
        self.record_read(root, start, shown_keys);
        match missing {
            Some(missing) => Err(missing.into()),
            None => self.traverse(value.clone().marked(marks), steps, frame),
        }
    }

    fn record_read(&mut self, root: Root, start: usize, keys: usize) {
        let tree =
            if root == Root::Facts { &mut self.reads.facts } else { &mut self.reads.trusted };
        tree.record(&self.path[start..start + keys]);
        self.path.truncate(start);
    }

    fn missing_input(
        &self,
        root: Root,
        within: &Map,
        start: usize,
        marks: Marks,
        span: &Span,
    ) -> Diagnostic {
        let path = &self.path[start..];
        let name = shown(&Value::from(path.join(".")).marked(marks));
        let missing = match root {
            Root::Facts => {
                Diagnostic::error("missing-fact", format!("this host has no fact {name}"))
            }
            Root::Trusted => Diagnostic::error(
                "missing-claim",
                format!("this host's verified identity has no {name}"),
            ),
        };
        let last = Value::from(path[path.len() - 1].clone()).marked(marks);
        // `within` may be only some of the facts, and the others are worth gathering for a hint alone.
        let wants_all = root == Root::Facts && path.len() == 1 && self.is_news(span);
        let all = self.input.filter(|_| wants_all).and_then(|input| input.facts.all().as_map());
        self.suggest(missing.at(span.clone()), &last, all.unwrap_or(within).keys())
            .help("if some hosts lack it, give a default with `try(…, DEFAULT)`")
    }
}

impl<'p> Evaluator<'p> {
    /// As much of `root` as it takes to read its member `first`, or all of it.
    fn input_root(
        &self,
        root: Root,
        first: Option<&str>,
        span: &Span,
    ) -> Outcome<(&'p Value, Marks)> {
        let input = self.input()?;
        match root {
            Root::Facts => Ok((
                first.map_or_else(|| input.facts.all(), |name| input.facts.holding(name)),
                Marks::HOST,
            )),
            Root::Trusted => self
                .require_trusted(Some(span))
                .and(input.trusted.ok_or(Error::Poisoned))
                .map(|it| (it, Marks::NONE)),
        }
    }
}
