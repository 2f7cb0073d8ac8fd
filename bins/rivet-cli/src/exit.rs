//! Exit codes.

use std::process::ExitCode;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// It did what was asked.
    Success = 0,
    /// It did not, or not all of it.
    Failure = 1,
    /// With `--detailed-exitcode`: something changed, or would.
    Changed = 2,
    /// The command line is wrong: `EX_USAGE` of `sysexits.h`.
    Usage = 64,
}

impl Exit {
    /// Success, unless the command has reported that it `failed`.
    pub(crate) fn unless(failed: bool) -> Self {
        if failed { Self::Failure } else { Self::Success }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
