//! Tells systemd what to do with a unit, and checks that it then is so.

use std::time::Duration;

use rivet_catalog::spec::Service;

use super::unit::{Unit, systemctl};
use crate::command::Command;
use crate::failure::{Failure, Result};
use crate::host::{Host, Kind};
use crate::types::claims;

/// How long a service that never says when it is ready must survive to count as started.
const PROBATION: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Unmask,
    Enable,
    Disable,
    Start,
    Restart,
    Reload,
    Stop,
    Mask,
}

impl Action {
    /// Acts on `unit`, which is as the run found it.
    pub(super) fn take(
        self,
        service: &Service<'_>,
        unit: &Unit,
        host: &mut Host<'_>,
    ) -> Result<()> {
        match self {
            Self::Unmask | Self::Disable => {
                // Either may be in force both under /etc and under /run.
                run(host, [self.verb(), "--runtime", "--", &unit.id])?;
                run(host, [self.verb(), "--", &unit.id])?;
                self.check_files(service, host)
            }
            Self::Enable | Self::Mask => {
                run(host, [self.verb(), "--", &unit.id])?;
                self.check_files(service, host)
            }
            Self::Stop => self.queue(unit, host),
            Self::Start | Self::Restart | Self::Reload => {
                validate(service, host)?;
                if unit.stale {
                    run(host, ["daemon-reload"])?;
                }
                if unit.active == "failed" {
                    // Or a unit that failed too often lately would be refused.
                    run(host, ["reset-failed", "--", &unit.id])?;
                }
                self.queue(unit, host)
            }
        }
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Unmask => "unmask",
            Self::Enable => "enable",
            Self::Disable => "disable",
            Self::Start => "start",
            Self::Restart => "restart",
            Self::Reload => "reload",
            Self::Stop => "stop",
            Self::Mask => "mask",
        }
    }

    /// systemctl succeeds even where it can do nothing, as with links that a package ships.
    fn check_files(self, service: &Service<'_>, host: &Host<'_>) -> Result<()> {
        let unit = Unit::find(host, service.name)?;
        let took = match self {
            Self::Unmask => !unit.is_masked(),
            Self::Mask => unit.is_masked(),
            Self::Disable => !unit.file.starts_with("enabled"),
            _ => unit.file != "disabled",
        };
        let (verb, Unit { id, file, .. }) = (self.verb(), &unit);
        if took {
            Ok(())
        } else {
            Err(Failure::new(format!("{id} is still {file} after `systemctl {verb}`")))
        }
    }

    /// Has systemd run a job, and fails unless the unit ends up as the job should leave it.
    fn queue(self, unit: &Unit, host: &mut Host<'_>) -> Result<()> {
        let (verb, id) = (self.verb(), &*unit.id);
        if unit.is_own() && self != Self::Reload {
            // The job waits for this process to end. Waiting for the job in turn would leave the
            // refresh owed, and every later run would restart itself again.
            let job =
                systemctl([verb, "--no-block", "--", id]).uninterruptible().outside_own_unit();
            return host.run(&job)?.success().map(drop);
        }
        let ended = host.run(&systemctl([verb, "--", id]))?;
        let mut now = Unit::current(host, id)?;
        let mut good = if self == Self::Stop { now.is_stopped() } else { now.is_running() };
        if good && matches!(self, Self::Start | Self::Restart) && now.starts_blindly() {
            std::thread::sleep(PROBATION);
            let first = std::mem::replace(&mut now, Unit::current(host, id)?);
            if now.is_running() && now.invocation != first.invocation {
                return Err(with_log(
                    host,
                    id,
                    format!("{id} exits and is restarted over and over"),
                ));
            }
            good = now.is_running();
        }
        match ended.code() {
            Some(0) if good => Ok(()),
            Some(0) => Err(with_log(host, id, format!("after a {verb}, {id} is {}", now.state()))),
            _ => {
                let said = ended.tail.lines().next().unwrap_or_default();
                Err(with_log(
                    host,
                    id,
                    format!("cannot {verb} {id}, which is {}: {said}", now.state()),
                ))
            }
        }
    }
}

fn run<'a>(host: &mut Host<'_>, arguments: impl IntoIterator<Item = &'a str>) -> Result<()> {
    host.run(&systemctl(arguments))?.success().map(drop)
}

fn validate(service: &Service<'_>, host: &Host<'_>) -> Result<()> {
    let Some(argv) = &service.validate else { return Ok(()) };
    let checked = host.query(&Command::from_argv(argv)).and_then(|ended| ended.success());
    checked.map(drop).map_err(|failure| {
        failure.within("`validate` did not pass").private(reads_private_files(host))
    })
}

/// Whether the service subscribes to a file that others cannot read, which `validate` may quote.
fn reads_private_files(host: &Host<'_>) -> bool {
    let catalog = host.catalog();
    let sources = catalog.expand(host.resource().subscribes.iter().copied());
    let mut paths =
        sources.into_iter().flat_map(|source| claims(&catalog.resources()[source], host));
    paths.any(|path| match host.look(&path, Kind::File) {
        Ok(found) => found.is_some_and(|it| !it.meta.is_world_readable() || host.is_private(&path)),
        Err(_) => true,
    })
}

/// A failure that shows the end of the unit's log, on this terminal only.
fn with_log(host: &Host<'_>, id: &str, message: String) -> Failure {
    // Its last lines may still be on their way to the journal. At worst they are not shown.
    let _ = host.query(&Command::new("journalctl").arg("--sync").timeout(Duration::from_secs(5)));
    let unit = format!("--unit={id}");
    let journal = Command::new("journalctl").args([&unit, "--lines=15", "--output=cat", "--quiet"]);
    let log = host.query(&journal).ok().map(|ended| ended.tail).filter(|log| !log.is_empty());
    Failure::new(message).with_command(journal.display(), log, false).private(true)
}
