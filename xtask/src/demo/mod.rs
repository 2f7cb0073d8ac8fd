//! `cargo xtask demo`: the real server and agent, in a scratch folder.

mod terminal;

use std::fs::{self, Permissions};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use self::terminal::{Terminal, step};
use crate::process::Run;
use crate::workspace;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Keep the scratch folder, to repeat the commands in it
    #[arg(long)]
    keep: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    workspace::cargo().arg("build").args(workspace::BINARIES).run()?;
    let scratch = tempfile::Builder::new()
        .prefix("rivet-demo-")
        // Keys and state guard themselves; behind a closed folder, diffs would be withheld.
        .permissions(Permissions::from_mode(0o755))
        .disable_cleanup(options.keep)
        .tempdir()
        .context("cannot make a scratch folder")?;
    let folder = scratch.path().canonicalize()?;
    story(&Terminal::open(&binaries()?, &folder))?;
    if options.keep {
        println!("\nDone. The server is stopped; everything is in {}.", folder.display());
    } else {
        println!("\nDone. The scratch folder is removed; `cargo xtask demo --keep` keeps it.");
    }
    Ok(())
}

fn story(terminal: &Terminal) -> Result<()> {
    let folder = terminal.folder();
    let listen = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.to_string();
    let init =
        |name| ["rivet-server", "init", name, "--hostname", "127.0.0.1", "--listen", &listen];
    let agent = ["rivet", "run", "--config", "fleet/agent-join.hcl"];
    let converge = |changed: usize| {
        let output = terminal.run(&agent, 0)?;
        let summary = output.lines().last().unwrap_or_default();
        ensure!(summary.starts_with(&format!("{changed} changed")), "expected {changed} changes");
        Ok(())
    };

    step("Make a PKI, a release store, and configurations for the server and a first node");
    terminal.run(&init("fleet"), 0)?;

    step("Publish a site. It manages only the folder host/");
    terminal.run(&["cp", "-R", &workspace::fixture("demo").to_string_lossy(), "site"], 0)?;
    let settings = json!({ "root": folder.join("host") }).to_string();
    terminal.run(&["sh", "-c", "echo \"$0\" > site/settings.json", &settings], 0)?;
    let store = format!("file://{}/fleet/store", folder.display());
    terminal.run(
        &["rivet", "release", "publish", "site", "--store", &store, "--environment", "production"],
        0,
    )?;

    step("Start the server");
    let _server =
        terminal.serve(&["rivet-server", "--config", "fleet/server.hcl"], "server.log")?;

    step("Make a join token, good for one host");
    let create = "rivet-server token create --config fleet/server.hcl --workload-id node-01";
    terminal.run(&["sh", "-c", &format!("umask 077; {create} > fleet/join-token")], 0)?;

    step("The first run: the host enrols with the token, gets its catalog and applies it");
    converge(4)?;

    step("The second run has nothing to do");
    converge(0)?;

    step("Someone edits a managed file. The next run repairs it, and reloads the app");
    let config = "host/app/app.conf";
    let declared = fs::read(folder.join(config))?;
    terminal.run(&["sed", "-i", "s/debug = false/debug = true/", config], 0)?;
    converge(2)?;
    ensure!(fs::read(folder.join(config))? == declared, "{config} was not repaired");

    step("A stranger has a certificate from another CA, and is refused");
    terminal.run_quietly(&init("stranger"))?;
    terminal.run(&["cp", "fleet/pki/server-ca.pem", "stranger/pki/"], 0)?;
    let refusal = terminal.run(&["rivet", "run", "--config", "stranger/agent.hcl"], 1)?;
    ensure!(refusal.contains("answered 401"), "the stranger's run failed for another reason");

    step("The server's log says why");
    terminal.run(&["tail", "-n", "1", "server.log"], 0).map(drop)
}

/// The folder of the binaries that `cargo build` made.
fn binaries() -> Result<PathBuf> {
    Ok(workspace::metadata()?.target_directory.join("debug"))
}
