//! What each kind of credential, and the number of `allow` rules, adds to a request.
//!
//! These are microseconds, which a request over TLS would drown. So they are timed in one process,
//! by `rivet-authz`'s `admission` benchmark.

use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::support::table::Table;
use crate::process::Run;
use crate::workspace::cargo;

#[derive(Deserialize)]
struct Figure {
    case: String,
    micros: f64,
}

pub(super) fn build() -> Result<()> {
    admission().arg("--no-run").run()
}

pub(super) fn run() -> Result<()> {
    let printed = admission().args(["--offline", "--quiet"]).read()?;
    let figures: Vec<Figure> =
        printed.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let (rules, credentials): (Vec<_>, _) =
        figures.iter().partition(|it| it.case.contains("rules"));
    for (title, figures) in [
        ("Verifying, authorizing and building `trusted`", credentials),
        ("Authorizing alone, with a rule for each host", rules),
    ] {
        ensure!(!figures.is_empty(), "the benchmark printed no figures for: {title}");
        let mut table = Table::new(title, &["", "Median"]);
        for Figure { case, micros } in figures {
            table.row([case.clone(), format!("{micros:.1} µs")]);
        }
        table.print();
    }
    Ok(())
}

fn admission() -> Command {
    let mut cargo = cargo();
    cargo.args(["bench", "--package=rivet-authz", "--bench=admission"]);
    cargo
}
