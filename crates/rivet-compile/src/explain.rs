//! Which data file set a key, and what it overrode.

use rivet_diagnostic::{Diagnostic, Diagnostics};

use crate::{Input, Program, Value, link, site::Layers, stack};

/// How one call of `hierarchy` came to its value for a key.
#[derive(Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The merged value, or `None` if a layer removed the key.
    pub value: Option<Value>,
    /// The files that exist, from the one that wins.
    pub layers: Vec<Layer>,
}

/// What one data file says of a key.
#[derive(Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Layer {
    /// Its path in the site, or `(sensitive)` if a sensitive value chose the files.
    pub file: String,
    /// What came of its value.
    pub effect: Effect,
    /// Its own value for the key.
    pub value: Option<Value>,
}

/// What came of a file's value for a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It is the value.
    Sets,
    /// It is a map or a list that was merged with others.
    Merged,
    /// It is null, or replaces something that held the key.
    Removes,
    /// A later file won.
    Overridden,
    /// The file does not have the key.
    Silent,
}

impl Explanation {
    /// The value of `key` and then a line for each file, for a person.
    pub fn describe(&self, key: &str) -> String {
        let mut lines = vec![match &self.value {
            Some(value) => format!("{key} = {}", serde_json::json!(value)),
            None => format!("{key} is not set"),
        }];
        let width = self.layers.iter().map(|layer| layer.file.chars().count()).max().unwrap_or(0);
        for layer in &self.layers {
            let effect = match layer.effect {
                Effect::Sets => "sets",
                Effect::Merged => "merged",
                Effect::Removes => "removes",
                Effect::Overridden => "overridden",
                Effect::Silent => "silent",
            };
            let value = layer
                .value
                .as_ref()
                .map(|value| serde_json::json!(value).to_string())
                .unwrap_or_default();
            lines.push(
                format!("  {:<width$}  {effect:<10} {value}", layer.file).trim_end().to_owned(),
            );
        }
        lines.join("\n")
    }
}

impl Program {
    /// Explains the dotted `key` for each `hierarchy` that has it when the site is compiled for `input`.
    pub fn explain(&self, key: &str, input: &Input<'_>) -> Result<Vec<Explanation>, Diagnostics> {
        let mut evaluator = self.evaluator(input);
        // Wrong data often fails the compile, which is just when an explanation is wanted.
        stack::with_room(|| link::compile(&mut evaluator));
        let mut called: Vec<_> = evaluator.hierarchies.iter().collect();
        called.sort_by_key(|(layers, _)| (&layers.files, &layers.union));
        let explained: Vec<_> = called
            .iter()
            .filter_map(|(layers, merged)| self.explain_layers(key, layers, merged))
            .collect();
        if !explained.is_empty() {
            return Ok(explained);
        }
        if evaluator.diagnostics.has_errors() {
            return Err(evaluator.diagnostics);
        }
        let (parent, last) =
            key.rsplit_once('.').map_or((None, key), |(parent, last)| (Some(parent), last));
        let siblings = called.iter().filter_map(|(_, merged)| {
            parent.map_or(Some((*merged).clone()), |parent| merged.find(parent))
        });
        let names: Vec<_> = siblings
            .filter(|it| !it.marks.has(crate::value::Marks::SENSITIVE))
            .filter_map(|it| Some(it.as_map()?.keys().cloned().collect::<Vec<_>>()))
            .flatten()
            .collect();
        let unknown =
            Diagnostic::error("unknown-key", format!("no data file of this host sets `{key}`"));
        Err(if called.is_empty() {
            unknown.note("the site calls no `hierarchy` for this host")
        } else {
            unknown.suggest(last, names)
        }
        .into())
    }

    /// [`explain`](Self::explain) for the host of the test called `test`.
    pub fn explain_test(&self, key: &str, test: &str) -> Result<Vec<Explanation>, Diagnostics> {
        self.with_test_host(test, |input| self.explain(key, input))
    }

    fn explain_layers(&self, key: &str, layers: &Layers, merged: &Value) -> Option<Explanation> {
        let unites = layers.union.iter().any(|path| **path == *key);
        let mut explained: Vec<Layer> = Vec::new();
        // The value of the last file that could still be merged with an earlier one's, and whether none can.
        let (mut winner, mut settled) = (None::<Value>, false);
        for &file in layers.files.iter().rev() {
            let data = self.site.data(file).ok()?.marked(merged.marks);
            let value = data.find(key);
            let merges = |later: &Value, earlier: &Value| {
                later.as_map().and(earlier.as_map()).is_some()
                    || unites && later.as_list().and(earlier.as_list()).is_some()
            };
            let effect = match (&value, &winner) {
                (None, _) if !cuts_off(&data, key) => Effect::Silent,
                _ if settled => Effect::Overridden,
                (Some(value), None) if !value.is_null() => Effect::Sets,
                (_, None) => Effect::Removes,
                (Some(value), Some(later)) if merges(later, value) => Effect::Merged,
                _ => Effect::Overridden,
            };
            match effect {
                Effect::Sets => winner.clone_from(&value),
                Effect::Merged => explained
                    .iter_mut()
                    .filter(|layer| layer.effect == Effect::Sets)
                    .for_each(|layer| layer.effect = Effect::Merged),
                Effect::Removes | Effect::Overridden => settled = true,
                Effect::Silent => {}
            }
            // A secret that chose the file is in its name.
            let file = if merged.is_sensitive() { "(sensitive)" } else { self.site.path(file) };
            explained.push(Layer { file: file.into(), effect, value });
        }
        explained
            .iter()
            .any(|layer| layer.value.is_some())
            .then(|| Explanation { value: merged.find(key), layers: explained })
    }
}

impl Value {
    /// Follows a dotted path. A key may hold dots itself, as `net.core.somaxconn` does.
    pub fn find(&self, path: &str) -> Option<Self> {
        self.get(path).or_else(|| {
            path.match_indices('.')
                .find_map(|(dot, _)| self.get(&path[..dot])?.find(&path[dot + 1..]))
        })
    }
}

/// Whether `value` has something other than a map on the way to `path`, which replaces all that was below.
fn cuts_off(value: &Value, path: &str) -> bool {
    let mut steps = path
        .match_indices('.')
        .filter_map(|(dot, _)| Some((value.get(&path[..dot])?, &path[dot + 1..])));
    steps.any(|(inner, rest)| inner.as_map().is_none() || cuts_off(&inner, rest))
}
