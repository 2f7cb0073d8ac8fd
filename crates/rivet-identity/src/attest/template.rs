//! `workloadIDTemplate`: the part of Go's `text/template` that picks labels.
//!
//! That is text, comments, trim markers, `{{ index . "LABEL" }}`, and for one value of a
//! multi-valued label `{{ index . "LABEL" 0 }}` or `{{ index (index . "LABEL") 0 }}`.

use super::Refusal;
use super::labels::Labels;

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Debug)]
pub(super) struct Template(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Text(String),
    Label { name: String, position: Option<usize> },
}

impl Template {
    pub(super) fn parse(source: &str) -> Result<Self, String> {
        // A YAML block scalar ends in a newline, which no ID can hold.
        let (mut pieces, mut rest) = (Vec::new(), source.trim_matches(SPACE));
        while let Some((mut text, opened)) = rest.split_once("{{") {
            let (mut action, closed) = opened.split_once("}}").ok_or("a `{{` is never closed")?;
            rest = closed;
            if let Some(trimmed) = action.strip_prefix('-').filter(|it| it.starts_with(SPACE)) {
                (action, text) = (trimmed, text.trim_end_matches(SPACE));
            }
            if let Some(trimmed) = action.strip_suffix('-').filter(|it| it.ends_with(SPACE)) {
                (action, rest) = (trimmed, rest.trim_start_matches(SPACE));
            }
            pieces.push(Piece::Text(text.into()));
            let action = action.trim_matches(SPACE);
            if !(action.starts_with("/*") && action.ends_with("*/")) {
                pieces.push(label(action).ok_or_else(|| {
                    format!(
                        "`{{{{ {action} }}}}` is not supported; write `{{{{ index . \"LABEL\" }}}}`, \
                         or `{{{{ index . \"LABEL\" 0 }}}}` for one of several values"
                    )
                })?);
            }
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self(pieces))
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Label { name, .. } => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    /// What it renders if every label is `x`, by which its own text can be judged.
    pub(super) fn sample(&self) -> String {
        let texts = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Label { .. } => "x",
        });
        texts.collect()
    }

    pub(super) fn render(&self, labels: &Labels) -> Result<String, Refusal> {
        let mut id = String::new();
        for piece in &self.0 {
            id += match piece {
                Piece::Text(text) => text,
                Piece::Label { name, position } => {
                    let values = labels.values(name);
                    let count = values.len();
                    let value =
                        position.or((count == 1).then_some(0)).and_then(|at| values.get(at));
                    *value.ok_or_else(|| Refusal::TemplateLabel { label: name.clone(), count })?
                }
            };
        }
        Ok(id)
    }
}

fn label(action: &str) -> Option<Piece> {
    let spaced = action.replace('(', " ( ").replace(')', " ) ");
    let (name, position) = match spaced.split_whitespace().collect::<Vec<_>>()[..] {
        ["index", "." | "$", name] => (name, None),
        ["index", "." | "$", name, at] | ["index", "(", "index", "." | "$", name, ")", at] => {
            (name, Some(at.parse().ok()?))
        }
        _ => return None,
    };
    let unquoted = |mark| name.strip_prefix(mark)?.strip_suffix(mark);
    Some(Piece::Label { name: unquoted('"').or_else(|| unquoted('`'))?.into(), position })
}
