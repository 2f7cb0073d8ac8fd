//! The `rivet-server` command.

mod cli;
mod commands;
mod logging;
mod output;
mod systemd;
mod text;

use std::process::ExitCode;

use clap::Parser;

/// `EX_USAGE` of `sysexits.h`.
const WRONG_USAGE: u8 = 64;

// A compile makes many small, short-lived allocations, on many threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match cli::Cli::try_parse().map(cli::Cli::run) {
        Ok(Ok(code)) => code,
        Ok(Err(error)) => {
            output::error(&error);
            ExitCode::FAILURE
        }
        Err(usage) => {
            // With the stream gone there is nobody left to tell.
            let _ = usage.print();
            if usage.use_stderr() { WRONG_USAGE.into() } else { ExitCode::SUCCESS }
        }
    }
}
