//! Why a resource could not be observed or changed.

use std::io;
use std::path::Path;

use crate::{Difference, ErrorReport};

/// The result of work on a host.
pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// A resource's failure, before redaction. Its message never quotes content.
#[derive(Clone, Debug)]
pub(crate) struct Failure(Box<Detail>);

#[derive(Clone, Debug, Default)]
struct Detail {
    report: ErrorReport,
    done: Vec<Difference>,
    missing: bool,
}

impl Failure {
    /// A failure whose `message` names the cause and the place.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        let report = ErrorReport { message: message.into(), ..ErrorReport::default() };
        Self(Box::new(Detail { report, ..Detail::default() }))
    }

    /// A failure for want of something that an earlier package or command may provide. A dry run
    /// reports it as unknown when there is such a change before it.
    pub(crate) fn missing(message: impl Into<String>) -> Self {
        let mut failure = Self::new(message);
        failure.0.missing = true;
        failure
    }

    /// Names the command that failed, and gives the end of its output. They are `public` if
    /// nothing sensitive reached the command.
    pub(crate) fn with_command(
        mut self,
        command: String,
        output: Option<String>,
        public: bool,
    ) -> Self {
        self.0.report.public = public;
        self.0.report.command = Some(command);
        self.0.report.output = output;
        self
    }

    /// Puts `context` before the message.
    pub(crate) fn within(mut self, context: &str) -> Self {
        self.0.report.message = format!("{context}: {}", self.0.report.message);
        self
    }

    /// Keeps the command's output out of saved and sent reports.
    pub(crate) fn private(mut self, private: bool) -> Self {
        self.0.report.private = private;
        self
    }

    /// Lists the changes that were made before the failure.
    pub(crate) fn after(mut self, mut done: Vec<Difference>) -> Self {
        done.append(&mut self.0.done);
        self.0.done = done;
        self
    }

    pub(crate) fn is_missing(&self) -> bool {
        self.0.missing
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.report.message
    }

    pub(crate) fn into_parts(self) -> (ErrorReport, Vec<Difference>) {
        (self.0.report, self.0.done)
    }
}

/// Adds what was being done, and to which path, to a system error.
pub(crate) trait Doing<T> {
    /// Reads as "cannot `verb` `path`: cause".
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            Failure::new(format!("cannot {verb} {}: {}", path.display(), error.into()))
        })
    }
}
