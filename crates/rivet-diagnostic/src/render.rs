//! Diagnostics for a person at a terminal.

use std::borrow::Cow;
use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};

use crate::{Diagnostic, Label, Severity, Span};

/// A span of more lines than this is shown by its first line.
const MOST_LINES: usize = 4;
/// Runaway recursion has a long trace, of which the two ends tell the story.
const MOST_FRAMES: usize = 10;
/// Messages quote names and values, which a host or a data file may have made huge.
const LONGEST_TEXT: usize = 2000;

/// Whether rendered text carries ANSI colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Text alone.
    Plain,
    /// For a terminal.
    Colored,
}

impl Diagnostic {
    /// The message, `file:line:column`, the source lines and the advice, with no final line end.
    pub fn render(&self, style: Style) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let title = level.primary_title(shortened(&self.message)).id(self.code);
        let group = Group::with_title(title)
            .elements(self.snippets())
            .elements(self.trace_lines().into_iter().map(|line| Level::NOTE.message(line)))
            .elements(self.notes.iter().map(|note| Level::NOTE.message(shortened(note))))
            .elements(self.help.iter().map(|help| Level::HELP.message(shortened(help))));
        let renderer = match style {
            Style::Plain => Renderer::plain(),
            Style::Colored => Renderer::styled(),
        };
        renderer.render(&[group])
    }

    /// One snippet for each file, the primary label's first.
    fn snippets(&self) -> Vec<Snippet<'_, Annotation<'_>>> {
        let primary = self.primary.iter().map(|label| (AnnotationKind::Primary, label));
        let secondary = self.secondary.iter().map(|label| (AnnotationKind::Context, label));
        let mut files: Vec<Vec<(AnnotationKind, &Label)>> = Vec::new();
        for (kind, label) in primary.chain(secondary) {
            let text = label.span.source.text();
            let name = label.span.source.name();
            let same_file =
                |other: &Span| other.source.name() == name && other.source.text() == text;
            match files.iter_mut().find(|file| same_file(&file[0].1.span)) {
                Some(file) => file.push((kind, label)),
                None => files.push(vec![(kind, label)]),
            }
        }
        files.iter().map(|labels| snippet(labels)).collect()
    }

    fn trace_lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self
            .trace
            .iter()
            .map(|frame| format!("{}, from {}", shortened(&frame.description), frame.span))
            .collect();
        if lines.len() > MOST_FRAMES {
            let middle = MOST_FRAMES / 2..lines.len() - MOST_FRAMES / 2;
            let gap = format!("... {} more ...", middle.len());
            lines.splice(middle, [gap]);
        }
        lines
    }
}

fn snippet<'a>(labels: &[(AnnotationKind, &'a Label)]) -> Snippet<'a, Annotation<'a>> {
    let source = &labels[0].1.span.source;
    let ranges: Vec<_> = labels.iter().map(|(_, label)| shown_range(&label.span)).collect();
    let first = source.position(ranges.iter().map(|range| range.start).min().unwrap_or(0)).line;
    let last = source.position(ranges.iter().map(|range| range.end).max().unwrap_or(0)).line;
    let start = source.line_range(first).start;
    // The renderer replaces ASCII control characters but not C1 ones, which terminals obey too.
    // Their stand-in has the same two bytes, so that the ranges stay right.
    let text = source.text()[start..source.line_range(last).end]
        .replace(|c| matches!(c, '\u{80}'..='\u{9f}'), "¿");
    let annotations = labels.iter().zip(ranges).map(|((kind, label), range)| {
        let words = (!label.text.is_empty()).then(|| shortened(&label.text));
        kind.span(range.start - start..range.end - start).label(words)
    });
    Snippet::source(text).path(harmless(source.name())).line_start(first).annotations(annotations)
}

fn shown_range(span: &Span) -> Range<usize> {
    let start = span.source.clamp(&span.range).start;
    let text = span.text().trim_end_matches('\n');
    let too_tall = text.split('\n').nth(MOST_LINES).is_some();
    let shown = if too_tall { text.split('\n').next().unwrap_or(text) } else { text };
    start..start + shown.len()
}

fn shortened(text: &str) -> Cow<'_, str> {
    if text.len() <= LONGEST_TEXT {
        return harmless(text);
    }
    format!("{}...", harmless(&text[..text.floor_char_boundary(LONGEST_TEXT)])).into()
}

/// A serde parser's `message` without the line and column that end it, for a caller that gives its own.
pub fn without_position(message: &str) -> &str {
    message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause)
}

/// `text` with every character that a terminal would obey, line feeds aside, written as an escape.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let obeyed = |c: char| {
        c != '\n' && c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(obeyed) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if obeyed(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

/// As [`harmless`], with line feeds escaped too, so that `text` cannot pass for several lines.
pub fn one_line(text: &str) -> String {
    harmless(text).replace('\n', "\\n")
}
