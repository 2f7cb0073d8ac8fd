//! One mistake: what it is, where it is and what to do.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::{Source, Span, Style, closest};

/// The kind of a mistake, in kebab case. Scripts match on it, so it stays when a message is reworded.
pub type Code = &'static str;

/// Whether a mistake stops the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// The work cannot go on.
    Error,
    /// The work goes on, but probably not as meant.
    Warning,
}

/// A marked place and what to say beneath it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    /// The place.
    pub span: Span,
    /// The words beneath it; may be empty.
    pub text: String,
}

/// One step of the way that led to a mistake.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// What was entered, such as "in module.nginx".
    pub description: String,
    /// Where it was entered from.
    pub span: Span,
}

/// A mistake. It is one pointer wide, so it is cheap to return in a `Result`, and it
/// dereferences to its [`Details`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

/// The parts of a [`Diagnostic`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Details {
    /// Whether it stops the work.
    pub severity: Severity,
    /// Its stable kind.
    pub code: Code,
    /// What is wrong, in one line.
    pub message: String,
    /// The narrowest place that is wrong.
    pub primary: Option<Label>,
    /// Other places that explain it.
    pub secondary: Vec<Label>,
    /// What to do about it.
    pub help: Vec<String>,
    /// Background.
    pub notes: Vec<String>,
    /// The modules and templates that led there, innermost first.
    pub trace: Vec<Frame>,
}

impl Diagnostic {
    /// A mistake that stops the work.
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            severity: Severity::Error,
            code,
            message: message.into(),
            primary: None,
            secondary: Vec::new(),
            help: Vec::new(),
            notes: Vec::new(),
            trace: Vec::new(),
        }))
    }

    /// A probable mistake that does not stop the work.
    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        let mut warning = Self::error(code, message);
        warning.severity = Severity::Warning;
        warning
    }

    /// Sets the place, with no words beneath it.
    #[must_use]
    pub fn at(self, span: Span) -> Self {
        self.label(span, "")
    }

    /// Sets the place and the words beneath it.
    #[must_use]
    pub fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.primary = Some(Label { span, text: text.into() });
        self
    }

    /// Marks another place that explains the mistake.
    #[must_use]
    pub fn secondary(mut self, span: Span, text: impl Into<String>) -> Self {
        self.secondary.push(Label { span, text: text.into() });
        self
    }

    /// Says what to do.
    #[must_use]
    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.help.push(text.into());
        self
    }

    /// Adds background.
    #[must_use]
    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.notes.push(text.into());
        self
    }

    /// Offers the candidate closest to `name`, if one is close.
    #[must_use]
    pub fn suggest<S: AsRef<str>>(self, name: &str, among: impl IntoIterator<Item = S>) -> Self {
        match closest(name, among) {
            Some(near) => self.help(format!("did you mean `{}`?", near.as_ref())),
            None => self,
        }
    }

    /// Adds the next step outwards of the way that led here.
    #[must_use]
    pub fn frame(mut self, description: impl Into<String>, span: Span) -> Self {
        self.trace.push(Frame { description: description.into(), span });
        self
    }

    /// Takes the lines that it shows from the [`starred`](Source::starred) copy that `copy_of`
    /// gives for a file's name.
    pub fn show_from<'a>(&mut self, copy_of: impl Fn(&str) -> Option<&'a Arc<Source>>) {
        let Details { primary, secondary, .. } = &mut *self.0;
        for label in primary.iter_mut().chain(secondary) {
            if let Some(copy) = copy_of(label.span.source.name()) {
                label.span.source = copy.clone();
            }
        }
    }

    /// The place of the mistake, if it has one.
    pub fn span(&self) -> Option<&Span> {
        self.primary.as_ref().map(|label| &label.span)
    }

    /// Whether it stops the work.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// `file:line:column: message` on one line and without source text, for a log.
    pub fn summary(&self) -> String {
        let message = crate::harmless(&self.message).replace('\n', " ");
        match self.span() {
            Some(span) => format!("{span}: {message}"),
            None => message,
        }
    }
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Style::Plain))
    }
}

impl std::error::Error for Diagnostic {}
