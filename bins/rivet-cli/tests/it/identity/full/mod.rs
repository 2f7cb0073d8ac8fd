//! Credentials that other people's programs made, sent by `curl` and by the real agent.

mod oidc_provider;
mod openssl;

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

/// A program from the folder that `variable` names, with nothing of this machine's environment.
fn installed(variable: &str, program: &str) -> Command {
    let folder = env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    let mut command = Command::new(Path::new(&folder).join(program));
    command.env_clear().env("PATH", folder).stdin(Stdio::null());
    command
}

fn curl() -> Command {
    let mut curl = installed("RIVET_TEST_TLS_TOOLS", "curl");
    curl.args(["--disable", "--silent", "--show-error", "--max-time", "120"]);
    curl
}
