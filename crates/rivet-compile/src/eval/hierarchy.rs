//! `hierarchy`: layered data. Hosts that have the same layers share one merged value.

use std::sync::Arc;

use rivet_diagnostic::{Diagnostic, Span, harmless};

use super::{
    Error, Evaluator, Outcome,
    call::Arguments,
    error::{shown, wrong_type},
    files::{missing_file, resolve},
};
use crate::{
    budget::Budget,
    functions::merge::deep_merge,
    site::{Layers, Site},
    value::{Marks, Origin, Value},
};

impl Evaluator<'_> {
    pub(super) fn hierarchy(&mut self, arguments: &Arguments<'_>) -> Outcome {
        let mut marks = Marks::NONE;
        for value in arguments.values {
            self.budget.steps(value.weight() / 8)?;
            marks |= value.deep_marks().of_choice();
        }
        let layers = self.layers(arguments)?;
        // What is kept has the marks of every call, for `explain`. The data has none of its own.
        if let Some(known) = self.hierarchies.get_mut(&layers) {
            known.marks |= marks;
            let mut merged = known.clone();
            merged.marks = marks;
            return Ok(merged);
        }
        let key_bytes = 256 + arguments.values.iter().map(Value::weight).sum::<u64>();
        self.budget.bytes(key_bytes)?;
        let merged = match self.site.hierarchies.get(&layers) {
            Some((merged, cost)) => self.budget.pay(cost).map(|()| merged)?,
            None => {
                let (merged, cost) = self.budget.measure(|it| merge_layers(self.site, it, &layers));
                let merged = self.built(merged?)?;
                self.site.hierarchies.keep(layers.clone(), (merged, cost), key_bytes + cost.bytes).0
            }
        };
        let merged = merged.marked(marks);
        self.hierarchies.insert(layers, merged.clone());
        Ok(merged)
    }

    /// Adds to an error about a value which data file gave that value, if one did.
    #[cold]
    pub(super) fn blame(&self, error: Error, origin: Origin) -> Error {
        let Error::Raised(mistake) = error else { return error };
        let is_wanted = origin != Origin::NONE && mistake.span().is_some_and(|it| self.is_news(it));
        let Some((file, way)) = is_wanted.then(|| self.site.place_of(origin)).flatten() else {
            return mistake.into();
        };
        let note = match way.strip_prefix('.') {
            Some(key) => format!("`{key}` is last set in {file}"),
            None => format!("the last layer of this data is {file}"),
        };
        mistake.note(harmless(&note)).into()
    }

    /// [`wrong_type`] for a `value` that a data file may have given.
    pub(super) fn unfit(
        &self,
        value: &Value,
        subject: &'static str,
        span: &Span,
    ) -> impl FnOnce(String) -> Error {
        move |problem| self.blame(wrong_type(subject, span)(problem), value.origin())
    }

    fn layers(&self, arguments: &Arguments<'_>) -> Outcome<Layers> {
        let options =
            arguments.values.get(1).filter(|it| !it.is_null()).cloned().unwrap_or_default();
        if let Some(key) = options
            .to_map()
            .map_err(arguments.wrong(1))?
            .keys()
            .find(|key| !matches!(&***key, "required" | "union"))
        {
            let key = shown(&Value::from(key.clone()).marked(options.marks));
            return Err(arguments.wrong(1)(format!(
                "takes the keys `required` and `union`, not {key}"
            )));
        }
        let items = |list: Option<Value>, index| -> Outcome<Vec<Value>> {
            let Some(list) = list.filter(|it| !it.is_null()) else { return Ok(Vec::new()) };
            Ok(list
                .to_list()
                .map_err(arguments.wrong(index))?
                .iter()
                .map(|item| item.clone().marked(list.marks))
                .collect())
        };
        let find = |path: &Value, index| -> Outcome<_> {
            let resolved = resolve(arguments.folder, path)
                .map_err(|error| error.at(arguments.expr(index).span.clone()))?;
            Ok(self.site.tree.position(&resolved).ok_or(resolved))
        };
        for path in items(options.get("required"), 1)? {
            find(&path, 1)?.map_err(|resolved| {
                missing_file(self.site, resolved, &path, self.is_news(&arguments.expr(1).span))
                    .label(arguments.expr(1).span.clone(), "it is required here")
            })?;
        }
        let mut files = Vec::new();
        for path in
            items(Some(arguments.values[0].clone()), 0)?.iter().filter(|path| !path.is_null())
        {
            files.extend(find(path, 0)?.ok());
        }
        let union = items(options.get("union"), 1)?
            .iter()
            .map(Value::to_shared_text)
            .collect::<Result<Vec<Arc<str>>, _>>();
        Ok(Layers { files, union: union.map_err(arguments.wrong(1))? })
    }
}

fn merge_layers(site: &Site, budget: &mut Budget, layers: &Layers) -> Outcome {
    let union: Vec<&str> = layers.union.iter().map(|key| &**key).collect();
    let mut merged = Value::default();
    for file in &layers.files {
        // A broken file must not pass for a missing one, so nothing catches this.
        let data = site.data(*file).map_err(Error::Fatal)?;
        if data.as_map().is_some() {
            merged = deep_merge(budget, &merged, &data, &union)?;
        } else if !data.is_null() {
            let message = format!("`{}` {}", site.path(*file), data.mismatch("a map at its top"));
            return Err(Error::Fatal(Diagnostic::error("type-mismatch", message)));
        }
    }
    Ok(merged)
}
