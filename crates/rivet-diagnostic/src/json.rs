//! Diagnostics for editors and CI.

use serde_json::{Value, json};

use crate::{Diagnostic, Diagnostics, Position, Severity, Span, Style};

impl Diagnostic {
    /// The diagnostic as a JSON object. Lines and columns count from 1, and `end` is exclusive.
    pub fn to_json(&self) -> Value {
        let related = self.secondary.iter().map(|label| place(&label.span, &label.text));
        let trace = self.trace.iter().map(|frame| place(&frame.span, &frame.description));
        json!({
            "severity": match self.severity {
                Severity::Error => "error",
                Severity::Warning => "warning",
            },
            "code": self.code,
            "message": self.message,
            "location": self.primary.as_ref().map(|label| place(&label.span, &label.text)),
            "related": related.collect::<Vec<_>>(),
            "help": self.help,
            "notes": self.notes,
            "trace": trace.collect::<Vec<_>>(),
            "rendered": self.render(Style::Plain),
        })
    }
}

impl Diagnostics {
    /// A JSON array of [`Diagnostic::to_json`].
    pub fn to_json(&self) -> Value {
        self.iter().map(Diagnostic::to_json).collect()
    }
}

fn place(span: &Span, label: &str) -> Value {
    let position = |Position { line, column }| json!({ "line": line, "column": column });
    json!({
        "file": span.source.name(),
        "start": position(span.start()),
        "end": position(span.end()),
        "label": label,
    })
}
