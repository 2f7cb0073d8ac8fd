//! `rivet-server` with no command: the service, and the signals that steer it.

use std::io;

use rivet_config::Error;
use rivet_server::{Control, Server};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::{ConfigOption, PluginOption};
use crate::logging::LogOptions;

#[derive(clap::Args)]
#[group(id = "serve")]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    plugins: PluginOption,
    #[command(flatten)]
    log: LogOptions,
}

pub(crate) fn run(args: &Args) -> Result<(), Error> {
    args.log.install();
    raise_descriptor_limit();
    let cannot_start = |error: io::Error| Error::new(format!("cannot start: {error}"));
    let runtime = tokio::runtime::Runtime::new().map_err(cannot_start)?;
    let result = runtime.block_on(async {
        let server = Server::bind(&args.config.path, args.plugins.lock.as_deref())?;
        let signals = obey_signals(server.control()).map_err(cannot_start)?;
        tracing::info!(address = %server.address(), version = env!("CARGO_PKG_VERSION"), "listening");
        crate::systemd::ready();
        let serving = tokio::spawn(server.serve());
        tokio::select! {
            served = serving => served.map_err(|crash| Error::new(crash.to_string()))?,
            () = signals => tracing::warn!("told twice to stop; dropping requests in progress"),
        }
        tracing::info!("stopped");
        Ok(())
    });
    // A read from a store that hangs must not keep the process alive.
    runtime.shutdown_background();
    result
}

/// Takes over the signals at once. The future completes on the second order to stop.
///
/// It runs on the main thread, where a reload holds up no request and has a full-sized stack.
fn obey_signals(control: Control) -> io::Result<impl Future<Output = ()>> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        let mut stopping = false;
        loop {
            tokio::select! {
                _ = hangup.recv() => {
                    reload(&control);
                    continue;
                }
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if std::mem::replace(&mut stopping, true) {
                return;
            }
            tracing::info!("stopping");
            control.stop();
        }
    })
}

fn reload(control: &Control) {
    match control.reload() {
        Ok(()) => tracing::info!("reloaded the configuration"),
        Err(error) => {
            let cause = rivet_server::describe(&error.diagnostics());
            tracing::error!(cause, "the new configuration is refused, and the old stays in force");
        }
    }
}

/// The usual soft limit of 1,024 is below `limits.connections`, and exists only for `select`.
fn raise_descriptor_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
