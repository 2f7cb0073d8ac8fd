//! Runs the real `rivet` in a throwaway host and reads its report.

use std::fmt;
use std::process::Output;

use serde_json::Value;

use super::Throwaway;

impl Throwaway {
    /// The site that [`Self::plan`], [`Self::apply`] and [`Self::converge`] write `main.hcl` in.
    /// Put a test's templates and assets there.
    pub const SITE: &str = "/srv/site";

    /// Runs `rivet ARGS --json`.
    #[track_caller]
    pub fn rivet(&self, args: &[&str]) -> HostRun {
        let output = self.command("rivet").args(args).arg("--json").output();
        HostRun::from_output(&output.expect("nsenter starts"))
    }

    /// Plans a site of one file.
    #[track_caller]
    pub fn plan(&self, hcl: &str) -> HostRun {
        self.declare(hcl);
        self.rivet(&["plan", Self::SITE])
    }

    /// Applies a site of one file. The run may fail.
    #[track_caller]
    pub fn apply(&self, hcl: &str) -> HostRun {
        self.declare(hcl);
        self.rivet(&["apply", Self::SITE])
    }

    /// Holds a site of one file to [the contract](Self::converge_site).
    #[track_caller]
    pub fn converge(&self, hcl: &str) -> HostRun {
        self.declare(hcl);
        self.converge_site(&[Self::SITE])
    }

    /// Holds a site to the contract of every resource type, and returns the run that applied it:
    /// the apply succeeds, it does what the plan said (but for what the plan marked unknown), and
    /// a second apply changes nothing. `args` are the site's path and any options.
    #[track_caller]
    pub fn converge_site(&self, args: &[&str]) -> HostRun {
        let [plan, apply, again] =
            ["plan", "apply", "apply"].map(|verb| self.rivet(&[&[verb], args].concat()));
        assert_eq!(plan.code, Some(0), "the plan failed: {plan}");
        assert_eq!(apply.code, Some(0), "the apply failed: {apply}");
        for (planned, applied) in plan.resources().iter().zip(apply.resources()) {
            let same =
                ["address", "status", "changes"].iter().all(|key| planned[key] == applied[key]);
            assert!(same || planned["unknown"] == true, "planned {planned:#}\nbut did {applied:#}");
        }
        assert!(again.is_quiet(), "the second apply was not quiet: {again}");
        apply
    }

    /// Writes the site's `main.hcl`.
    #[track_caller]
    pub fn declare(&self, hcl: &str) {
        self.write(&format!("{}/main.hcl", Self::SITE), hcl);
    }
}

/// A finished `rivet plan`, `apply` or `run`.
#[derive(Debug)]
pub struct HostRun {
    /// The exit code, unless a signal ended it.
    pub code: Option<i32>,
    /// The JSON report.
    pub report: Value,
    /// What it wrote to standard error.
    pub stderr: String,
}

impl HostRun {
    /// Reads the output of a command that was given `--json`.
    #[track_caller]
    pub fn from_output(output: &Output) -> Self {
        let run = Self {
            code: output.status.code(),
            report: serde_json::from_slice(&output.stdout).unwrap_or_default(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        };
        assert!(run.report["resources"].is_array(), "rivet printed no report: {run}");
        run
    }

    /// Whether the run succeeded and changed nothing.
    pub fn is_quiet(&self) -> bool {
        self.code == Some(0) && self.changed().is_empty()
    }

    /// The addresses of the resources that changed, or would, in order.
    pub fn changed(&self) -> Vec<&str> {
        let changed = self.resources().iter().filter(|resource| resource["status"] == "changed");
        changed.filter_map(|resource| resource["address"].as_str()).collect()
    }

    /// The outcome of the resource at `address`.
    #[track_caller]
    pub fn resource(&self, address: &str) -> &Value {
        let found = self.resources().iter().find(|resource| resource["address"] == address);
        found.unwrap_or_else(|| panic!("the report has no {address}: {self}"))
    }

    /// Asserts that the run failed, and the resource at `address` with an error (its message,
    /// command or output) that holds each of `words`.
    #[track_caller]
    pub fn assert_failed(&self, address: &str, words: &[&str]) {
        let resource = self.resource(address);
        assert!(
            self.code == Some(1) && resource["status"] == "failed",
            "{address} did not fail: {self}"
        );
        let texts = ["message", "command", "output"].map(|key| resource["error"][key].as_str());
        for word in words {
            let found = texts.iter().flatten().any(|text| text.contains(word));
            assert!(found, "the error of {address} lacks {word:?}: {resource:#}");
        }
    }

    fn resources(&self) -> &[Value] {
        self.report["resources"].as_array().expect("checked when the run was read")
    }
}

impl fmt::Display for HostRun {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "exit code {:?}\n{:#}\n{}", self.code, self.report, self.stderr)
    }
}
