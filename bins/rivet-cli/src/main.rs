//! The `rivet` command.

mod cli;
mod commands;
mod converge;
mod exit;
mod failure;
mod options;
mod output;
mod state_dir;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;

// A compile and a run make many small, short-lived allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let exit = match cli::Cli::try_parse() {
        Ok(cli) => cli.run().unwrap_or_else(|error| failure::report(&error)),
        Err(error) => {
            // With the stream gone there is nobody left to tell.
            let _ = error.print();
            if error.use_stderr() { Exit::Usage } else { Exit::Success }
        }
    };
    exit.into()
}
