//! The values of the names that a test's expressions see.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use rivet_catalog::{Catalog, Data, Environment, Resource};
use rivet_diagnostic::{Diagnostic, Diagnostics};

use super::snippet::Snippet;
use crate::{
    Input, Value,
    eval::Evaluator,
    site::Site,
    value::{Map, Marks},
};

static PRODUCTION: LazyLock<Environment> = LazyLock::new(Environment::default);
static NO_FACTS: LazyLock<Value> = LazyLock::new(Value::default);

#[derive(Clone)]
pub(super) struct Names<'a> {
    pub(super) site: &'a Site,
    input: Input<'a>,
    local: Value,
    each: Value,
    catalog: Value,
    output: Value,
}

impl<'a> Names<'a> {
    pub(super) fn new(site: &'a Site, local: Value) -> Self {
        let input = Input::new(&PRODUCTION, &*NO_FACTS);
        Self { site, input, local, each: Value::NULL, catalog: Value::NULL, output: Value::NULL }
    }

    pub(super) fn with_each(&self, key: Value, value: Value) -> Self {
        let each = Map::from_sorted(vec![("key".into(), key), ("value".into(), value)]);
        Self { each: each.into(), ..self.clone() }
    }

    /// With what `input` compiled to.
    pub(super) fn with_catalog(&self, catalog: &Catalog, input: Input<'a>) -> Self {
        let outputs = catalog
            .outputs()
            .iter()
            .map(|(name, output)| (name.clone(), marked(output.expose(), output.is_sensitive())));
        Self {
            input,
            catalog: by_type(self.site, catalog),
            output: outputs.collect::<Map>().into(),
            ..self.clone()
        }
    }

    pub(super) fn evaluate(&self, snippet: &Snippet) -> Result<Value, Diagnostics> {
        let parameters = snippet
            .scope
            .select([&self.local, &self.each, &self.catalog, &self.output].map(Value::clone));
        let mut evaluator = Evaluator::new(self.site, &[], Some(self.input), self.input.limits);
        evaluator.snippet(&snippet.lowered, &parameters).ok_or(evaluator.diagnostics)
    }

    /// The value of `snippet`, converted. The reason that it cannot be continues "this…".
    pub(super) fn read<T>(
        &self,
        snippet: &Snippet,
        convert: impl FnOnce(Value) -> Result<T, String>,
    ) -> Result<T, Diagnostics> {
        convert(self.evaluate(snippet)?).map_err(|why| {
            Diagnostic::error("type-mismatch", format!("this {why}"))
                .at(snippet.span().clone())
                .into()
        })
    }

    pub(super) fn text(&self, snippet: &Snippet) -> Result<Arc<str>, Diagnostics> {
        self.read(snippet, |value| value.to_shared_text())
    }
}

/// For every type, its resources' attributes by name or path, or else by address.
fn by_type(site: &Site, catalog: &Catalog) -> Value {
    let mut types: BTreeMap<_, Vec<_>> =
        site.required().schemas().map(|schema| (schema.name, Vec::new())).collect();
    for resource in catalog.resources() {
        let identity =
            resource.identity().filter(|_| resource.attributes.schema().identity.is_simple());
        let key = identity.map_or_else(|| resource.address.clone(), |identity| identity.key);
        types.entry(resource.type_name()).or_default().push((key, attributes(resource)));
    }
    types
        .into_iter()
        .map(|(name, resources)| (name.into(), Map::from_iter(resources).into()))
        .collect::<Map>()
        .into()
}

fn attributes(resource: &Resource) -> Value {
    let attributes = &resource.attributes;
    let entry = |(position, data): (usize, &Data)| {
        (
            attributes.schema().attributes[position].name.into(),
            marked(data, attributes.is_sensitive(position)),
        )
    };
    attributes.iter().map(entry).collect::<Map>().into()
}

fn marked(data: &Data, sensitive: bool) -> Value {
    Value::from(data).marked(if sensitive { Marks::SENSITIVE } else { Marks::NONE })
}
