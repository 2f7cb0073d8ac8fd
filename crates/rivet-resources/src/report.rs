//! What a run did, resource by resource.

use serde::{Deserialize, Serialize};

/// The most diff text that a saved or sent report holds; later diffs keep only their sizes.
const SHARED_DIFF_BYTES: usize = 256 * 1024;

/// The result of a run, in its local form until [`Report::into_shared`] is called.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// How many resources ended in each status.
    pub summary: Summary,
    /// Every resource of the catalog, in its order.
    pub resources: Vec<Outcome>,
    /// Whether the stop flag ended the run early.
    #[serde(default, skip_serializing_if = "is_false")]
    pub interrupted: bool,
    /// Failures that belong to no one resource. They fail the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// Trouble that does not fail the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Report {
    /// Whether the run reached its end with no failure.
    pub fn succeeded(&self) -> bool {
        self.summary.failed == 0 && self.errors.is_empty() && !self.interrupted
    }

    /// The form that may be saved or sent: nothing in it comes from a file that others cannot
    /// read, and its diffs are bounded.
    pub fn into_shared(mut self) -> Self {
        let mut room = SHARED_DIFF_BYTES;
        for outcome in &mut self.resources {
            for change in &mut outcome.changes {
                let size = change.diff.as_ref().map_or(0, String::len);
                if change.private || size > room {
                    change.diff = None;
                } else {
                    room -= size;
                }
            }
            if let Some(error) = outcome.error.as_mut().filter(|error| error.private) {
                error.output = None;
            }
        }
        self
    }
}

/// How many resources ended in each status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// Changed, or would be in a dry run or under `noop`.
    pub changed: usize,
    /// Already as declared.
    pub unchanged: usize,
    /// Could not be brought to the declared state.
    pub failed: usize,
    /// Not looked at.
    pub skipped: usize,
}

impl Summary {
    pub(crate) fn of(outcomes: &[Outcome]) -> Self {
        let count = |status| outcomes.iter().filter(|outcome| outcome.status == status).count();
        Self {
            changed: count(Status::Changed),
            unchanged: count(Status::Unchanged),
            failed: count(Status::Failed),
            skipped: count(Status::Skipped),
        }
    }
}

/// How a resource ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Changed, or would be in a dry run or under `noop`.
    Changed,
    /// Already as declared.
    Unchanged,
    /// Could not be brought to the declared state.
    Failed,
    /// Not looked at; [`Outcome::reason`] says why.
    Skipped,
}

/// What happened to one resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The resource's address in the catalog.
    pub address: String,
    /// How it ended.
    pub status: Status,
    /// What it acts on, such as a path or a package's name. Left out when nothing happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// What changed or would. For a failure, only what was done before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Difference>,
    /// The resource has `noop`, so its changes were not made.
    #[serde(default, skip_serializing_if = "is_false")]
    pub noop: bool,
    /// The change answered a notification.
    #[serde(default, skip_serializing_if = "is_false")]
    pub refreshed: bool,
    /// In a dry run: the real outcome hangs on an earlier change, as [`Outcome::reason`] says.
    #[serde(default, skip_serializing_if = "is_false")]
    pub unknown: bool,
    /// Why it was skipped, or why it is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Things that the operator should know, such as what a purge left.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Box<ErrorReport>>,
}

impl Outcome {
    pub(crate) fn new(address: &str, status: Status) -> Self {
        Self {
            address: address.to_owned(),
            status,
            subject: None,
            changes: Vec::new(),
            noop: false,
            refreshed: false,
            unknown: false,
            reason: None,
            notes: Vec::new(),
            error: None,
        }
    }
}

/// One way in which the host differs from a resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// The attribute, such as `mode`, or the action, such as `remove`.
    pub attribute: String,
    /// The path, when it is one inside the resource's directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The value found. For content, its size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The value declared. For content, its size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// The hunks of a unified diff, with control characters escaped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// The diff shows a file that others cannot read, so only a dry run's local form has it.
    #[serde(skip)]
    pub(crate) private: bool,
}

impl Difference {
    /// An attribute that goes from one value to another.
    pub(crate) fn new(attribute: &str, from: impl ToString, to: impl ToString) -> Self {
        Self { from: Some(from.to_string()), ..Self::set(attribute, to) }
    }

    /// An attribute that had no value, or an action and its object.
    pub(crate) fn set(attribute: &str, to: impl ToString) -> Self {
        Self { to: Some(to.to_string()), ..Self::action(attribute) }
    }

    /// An action that needs no more words.
    pub(crate) fn action(action: &str) -> Self {
        Self { attribute: action.to_owned(), ..Self::default() }
    }

    /// Says which path inside the resource's directory this is about.
    pub(crate) fn at(mut self, path: &std::path::Path) -> Self {
        self.path = Some(path.to_string_lossy().into_owned());
        self
    }
}

/// One line, without the diff: `mode: 0600 -> 0644`.
impl std::fmt::Display for Difference {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.attribute)?;
        if let Some(path) = &self.path {
            write!(out, " {path}")?;
        }
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => write!(out, ": {from} -> {to}"),
            (Some(value), None) | (None, Some(value)) => write!(out, ": {value}"),
            (None, None) => Ok(()),
        }
    }
}

/// Why a resource failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ErrorReport {
    /// The cause and its place, a command's exit status included.
    pub message: String,
    /// The command that failed, as a shell would read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The end of what that command printed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The output may quote a file that others cannot read, so it stays on this terminal.
    #[serde(skip)]
    pub(crate) private: bool,
    /// Nothing sensitive reached the command, whatever else its resource holds.
    #[serde(skip)]
    pub(crate) public: bool,
}

fn is_false(value: &bool) -> bool {
    !value
}
