//! Builds a value from the parser's events, without recursion.

use std::sync::Arc;

use foldhash::HashMap;
use rivet_diagnostic::{Diagnostic, Source, Span};
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Tag};

use super::scalar;
use crate::{
    budget::MAX_NESTING,
    value::{Map, Value},
};

/// How much all the aliases of a document may stand for. Ten lines of them can stand for terabytes.
pub(crate) const MOST_ALIASED_BYTES: u64 = 32 << 20;

type Place = saphyr_parser::Span;

/// Reads the one YAML 1.2 document of `source`, or null if there is none. A repeated key is an error.
pub fn decode(source: &Arc<Source>) -> Result<Value, Diagnostic> {
    let mut reader =
        Reader { source, open: Vec::new(), anchors: HashMap::default(), aliased: 0, root: None };
    for event in Parser::new_from_str(source.text()) {
        let (event, place) = event.map_err(|error| {
            let place = Place::empty(*error.marker());
            // The scanner reads ahead, and so may meet its own limit first.
            if error.info() == "recursion limit exceeded" {
                return reader.too_deep(place);
            }
            let problem = reader.invalid(place, error.info());
            let line = &source.text()[source.line_range(error.marker().line())];
            problem.help(if line.trim_start_matches(' ').starts_with('\t') {
                "indent YAML with spaces, not tabs"
            } else {
                "check the indentation, and quote text that holds `: ` or starts with a sign such as `*`, `{` or `%`"
            })
        })?;
        reader.take(event, place)?;
    }
    Ok(reader.root.unwrap_or(Value::NULL))
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    open: Vec<Open>,
    anchors: HashMap<usize, Value>,
    aliased: u64,
    root: Option<Value>,
}

/// A collection whose end has not come yet.
struct Open {
    anchor: usize,
    place: Place,
    contents: Contents,
}

enum Contents {
    Sequence(Vec<Value>),
    Mapping { entries: Vec<(Key, Value)>, key: Option<Key> },
}

struct Key {
    /// As written, so that `1.10` and `010` name what they seem to.
    text: Arc<str>,
    /// Whether it is a plain `<<`.
    merges: bool,
    place: Place,
}

impl Reader<'_> {
    fn take(&mut self, event: Event, place: Place) -> Result<(), Diagnostic> {
        match event {
            // Pasted from a web page, these look like structure, and YAML takes them for text.
            Event::Scalar(text, ScalarStyle::Plain, ..)
                if text.starts_with('\u{a0}')
                    || text.contains(":\u{a0}")
                    || text.starts_with("-\u{a0}") =>
            {
                let problem = self.invalid(
                    place,
                    "this has a no-break space (U+00A0) where YAML needs a plain one",
                );
                Err(problem.help("retype the space, or quote the text if it is meant"))
            }
            Event::Scalar(text, style, anchor, tag) => {
                if let Some(key) = self.awaited_key() {
                    let merges = text == "<<" && style == ScalarStyle::Plain;
                    *key = Some(Key { text: Arc::from(&*text), merges, place });
                    self.remember(anchor, &Value::from(&*text));
                    return Ok(());
                }
                let value = scalar::resolve(&text, style, tag.as_deref())
                    .map_err(|why| self.invalid(place, why))?;
                self.remember(anchor, &value);
                self.add(value, place)
            }
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).cloned();
                let value = value
                    .ok_or_else(|| self.invalid(place, "this alias is inside what it refers to"))?;
                self.aliased += value.weight();
                if self.aliased > MOST_ALIASED_BYTES {
                    let limit = MOST_ALIASED_BYTES >> 20;
                    return Err(self
                        .invalid(place, format!("aliases expand past the limit of {limit} MiB")));
                }
                self.add(value, place)
            }
            Event::SequenceStart(anchor, tag) => self.begin(
                Open { anchor, place, contents: Contents::Sequence(Vec::new()) },
                tag.as_deref(),
                "seq",
            ),
            Event::MappingStart(anchor, tag) => {
                let contents = Contents::Mapping { entries: Vec::new(), key: None };
                self.begin(Open { anchor, place, contents }, tag.as_deref(), "map")
            }
            Event::SequenceEnd | Event::MappingEnd => self.end(),
            _ => Ok(()),
        }
    }

    fn awaited_key(&mut self) -> Option<&mut Option<Key>> {
        match &mut self.open.last_mut()?.contents {
            Contents::Mapping { key: key @ None, .. } => Some(key),
            _ => None,
        }
    }

    fn remember(&mut self, anchor: usize, value: &Value) {
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
    }

    fn begin(&mut self, open: Open, tag: Option<&Tag>, own_tag: &str) -> Result<(), Diagnostic> {
        if let Some(tag) = tag.filter(|tag| !tag.is_yaml_core_schema() || tag.suffix != own_tag) {
            return Err(self.invalid(open.place, scalar::unknown_tag(tag)));
        }
        self.check_nesting(1, open.place)?;
        self.open.push(open);
        Ok(())
    }

    fn check_nesting(&self, more: u16, place: Place) -> Result<(), Diagnostic> {
        if self.open.len() + usize::from(more) <= usize::from(MAX_NESTING) {
            return Ok(());
        }
        Err(self.too_deep(place))
    }

    fn too_deep(&self, place: Place) -> Diagnostic {
        self.invalid(place, format!("this is nested past the limit of {MAX_NESTING} levels"))
    }

    fn end(&mut self) -> Result<(), Diagnostic> {
        let Some(Open { anchor, place, contents }) = self.open.pop() else { return Ok(()) };
        let value = match contents {
            Contents::Sequence(items) => items.into(),
            Contents::Mapping { entries, .. } => self.mapping(entries)?.into(),
        };
        self.remember(anchor, &value);
        self.add(value, place)
    }

    fn add(&mut self, value: Value, place: Place) -> Result<(), Diagnostic> {
        self.check_nesting(value.nesting(), place)?;
        match self.open.last_mut().map(|open| &mut open.contents) {
            Some(Contents::Sequence(items)) => items.push(value),
            Some(Contents::Mapping { entries, key }) => {
                match (key.take(), value.to_shared_text()) {
                    (Some(key), _) => entries.push((key, value)),
                    (None, Ok(text)) => *key = Some(Key { text, merges: false, place }),
                    (None, Err(why)) => return Err(self.invalid(place, format!("a key {why}"))),
                }
            }
            None if self.root.is_none() => self.root = Some(value),
            // A `---` at the end of a file starts a document with nothing in it.
            None if value.is_null() => {}
            None => {
                return Err(
                    self.invalid(place, "this starts a second document, and only one is allowed")
                );
            }
        }
        Ok(())
    }

    /// A mapping's own keys win over merged ones, and an earlier merged mapping over a later.
    fn mapping(&self, mut entries: Vec<(Key, Value)>) -> Result<Map, Diagnostic> {
        entries.sort_by(|a, b| a.0.text.cmp(&b.0.text));
        if let Some([(first, _), (second, _)]) =
            entries.array_windows().find(|[a, b]| a.0.text == b.0.text)
        {
            return Err(Diagnostic::error(
                "duplicate-key",
                format!("the key `{}` is set twice", first.text),
            )
            .label(self.span(second.place), "set again here")
            .secondary(self.span(first.place), "first set here")
            .help("remove one of the two, or join them"));
        }
        let mut merged = Vec::new();
        if let Some(position) = entries.iter().position(|(key, _)| key.merges) {
            let (key, value) = entries.remove(position);
            let sources: &[Value] =
                value.as_list().map_or(std::slice::from_ref(&value), |list| list);
            for source in sources.iter().rev() {
                let map = source
                    .to_map()
                    .map_err(|why| self.invalid(key.place, format!("what `<<` merges {why}")))?;
                merged.extend_from_slice(map);
            }
        }
        Ok(merged
            .into_iter()
            .chain(entries.into_iter().map(|(key, value)| (key.text, value)))
            .collect())
    }

    fn invalid(&self, place: Place, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error("invalid-data", message).at(self.span(place))
    }

    /// The parser counts characters, and a span counts bytes.
    fn span(&self, place: Place) -> Span {
        let offset = |marker: Marker| {
            let line = self.source.line_range(marker.line());
            let column = self.source.text()[line.clone()].char_indices().nth(marker.col());
            column.map_or(line.end, |(at, _)| line.start + at)
        };
        self.source.span(offset(place.start)..offset(place.end))
    }
}
