//! `service`: a systemd unit of any type, and whether it runs, starts at boot or is masked.

mod control;
mod unit;

use rivet_catalog::spec::{Ensure, Refresh, Service};

use self::control::Action;
use self::unit::Unit;
use crate::Difference;
use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::resource::{Describe, Resource};

/// A unit, and whether it has been notified.
pub(crate) struct Found {
    unit: Unit,
    refresh: bool,
}

/// What is to be done to a unit, in order.
pub(crate) struct Change {
    unit: Unit,
    steps: Vec<(Action, Difference)>,
}

impl Describe for Change {
    fn describe(&self) -> Vec<Difference> {
        self.steps.iter().map(|(_, difference)| difference.clone()).collect()
    }
}

impl Resource for Service<'_> {
    type State = Found;
    type Change = Change;

    const REFRESHES: bool = true;
    const NEEDS_CURRENT_UNITS: bool = true;

    fn subject(&self) -> Option<&str> {
        Some(self.name)
    }

    fn observe(&self, host: &Host<'_>, refresh: bool) -> Result<Found> {
        let mut unit = Unit::find(host, self.name)?;
        if !unit.exists() && unit.is_foreseen(host) {
            host.doubt("its unit file is not written yet");
            (unit.load, unit.file) = ("loaded".to_owned(), "disabled".to_owned());
        } else if !unit.exists() {
            host.doubt_if_uncertain("may bring its unit");
        }
        Ok(Found { unit, refresh })
    }

    fn diff(&self, Found { unit, refresh }: Found) -> Result<Option<Change>> {
        let wanted = self.ensure == Some(Ensure::Running) || self.enabled == Some(true);
        // A notification that can never arrive is most likely a misspelt name.
        let listens =
            refresh && self.ensure.is_none() && self.masked != Some(true) && self.enabled.is_none();
        if !unit.exists() && (wanted || listens) && !unit.is_running() {
            return Err(Failure::missing(format!("there is no unit named {}", unit.id)));
        }
        let unmask = unit.is_masked() && self.masked == Some(false);
        if unit.is_masked() && wanted && !unmask {
            return Err(Failure::new(format!(
                "{} is masked, so it was left alone; declare `masked = false` to lift the mask",
                unit.id
            )));
        }

        let mut steps = Vec::new();
        if unmask {
            steps.push((Action::Unmask, Difference::new("masked", true, false)));
        }
        steps.extend(enablement(self, &unit, unmask));
        steps.extend(activity(self, &unit, refresh));
        // A mask under /run is gone after a reboot.
        if self.masked == Some(true) && unit.file != "masked" {
            steps.push((Action::Mask, Difference::new("masked", false, true)));
        }
        Ok((!steps.is_empty()).then_some(Change { unit, steps }))
    }

    fn apply(&self, Change { unit, steps }: Change, host: &mut Host<'_>) -> Result<()> {
        let mut done = Vec::new();
        for (action, difference) in steps {
            if let Err(failure) = action.take(self, &unit, host) {
                return Err(failure.after(done));
            }
            done.push(difference);
        }
        Ok(())
    }
}

/// The states are those of `is-enabled` in systemctl(1). A static, indirect, generated or transient
/// unit can be neither enabled nor disabled, so it is as declared either way.
fn enablement(service: &Service<'_>, unit: &Unit, unmask: bool) -> Option<(Action, Difference)> {
    let enabled = service.enabled?;
    let action = match (enabled, &*unit.file) {
        // What is behind a mask cannot be seen until it is lifted.
        (true, _) if unmask => Action::Enable,
        (false, _) if unmask => Action::Disable,
        (true, "disabled" | "enabled-runtime" | "linked" | "linked-runtime") => Action::Enable,
        (false, "enabled" | "enabled-runtime") => Action::Disable,
        _ => return None,
    };
    let from = if unmask { "masked".to_owned() } else { (!enabled).to_string() };
    Some((action, Difference::new("enabled", from, enabled)))
}

fn activity(service: &Service<'_>, unit: &Unit, refresh: bool) -> Option<(Action, Difference)> {
    let state = match &*unit.active {
        "active" => "running",
        "inactive" => "stopped",
        other => other,
    };
    let ensure = |action, to| Some((action, Difference::new("ensure", state, to)));
    match service.ensure {
        Some(Ensure::Stopped) if unit.is_stopped() => None,
        Some(Ensure::Stopped) => ensure(Action::Stop, "stopped"),
        // A start reads the new configuration, so it answers the notification too.
        Some(_) if unit.is_stopped() => ensure(Action::Start, "running"),
        // A start that is under way may have read the old one.
        Some(_) if !unit.is_running() && refresh => ensure(Action::Restart, "running"),
        Some(_) if !unit.is_running() => ensure(Action::Start, "running"),
        _ if !refresh || unit.is_masked() || service.masked == Some(true) => None,
        // Someone stopped it. A failed one is restarted: its last restart may be what failed.
        _ if matches!(&*unit.active, "inactive" | "deactivating") => None,
        _ if service.refresh == Refresh::Reload && unit.is_running() => {
            Some((Action::Reload, Difference::action("reload")))
        }
        _ => Some((Action::Restart, Difference::action("restart"))),
    }
}
