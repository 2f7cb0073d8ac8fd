//! Takes a catalog's resources in order, and decides for each whether it is skipped, previewed or
//! applied.

mod debts;
mod graph;
mod redact;
mod secrets;
mod units;

use rivet_catalog::plugin::Fault;
use rivet_catalog::{Catalog, Link, Spec};
use rivet_plugin::Approved;

use self::debts::Debts;
use self::graph::{Graph, Signal};
pub(crate) use self::redact::Redactor;
use self::units::Units;
pub(crate) use self::units::{UNIT_DIRECTORIES, is_booted, is_unit_path};
use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::resource::{Describe, Resource};
use crate::types::{self, Visitor};
use crate::{Context, Event, Events, Options, Outcome, Report, RunMode, Status, Summary};

/// Why a catalog cannot be applied at all. Nothing has been changed.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum Refusal {
    /// A resource is of a type that no host applies.
    #[error("this version of Rivet cannot apply `{address}`, a `{type_name}`; nothing was changed")]
    Unsupported {
        /// The first such resource.
        address: String,
        /// Its type.
        type_name: String,
    },
    /// A resource needs a plugin that this host lacks.
    #[error("cannot apply `{address}`: {fault}; nothing was changed")]
    Plugin {
        /// The first such resource.
        address: String,
        /// What is wrong with the plugin.
        fault: Fault,
    },
}

/// Checks that every resource which takes part is of a type that can be applied here.
fn preflight(catalog: &Catalog, options: &Options, plugins: &Approved) -> Result<(), Refusal> {
    let others = catalog.resources().iter().filter(|it| !types::is_supported(it));
    others.filter(|it| options.selects(it)).try_for_each(|resource| {
        let (address, type_name) = (resource.address.to_string(), resource.type_name().into());
        match resource.attributes.schema().plugin {
            Some(kind) => types::plugin::check(kind, &resource.attributes, plugins)
                .map_err(|fault| Refusal::Plugin { address, fault }),
            None => Err(Refusal::Unsupported { address, type_name }),
        }
    })
}

/// Brings this host to the state that `catalog` describes or, in a dry run, reports what that
/// would take. A resource's failure is in the report, and stops only what depends on it.
pub fn run(catalog: &Catalog, options: &Options, context: Context<'_>) -> Result<Report, Refusal> {
    preflight(catalog, options, context.plugins)?;
    // Rebuilt, so that it borrows for no longer than the catalog does.
    let Context { assets, plugins, journal, events, stop, state_dir } = context;
    let context = Context { assets, plugins, journal, events, stop, state_dir };
    let host = Host::new(catalog, &context);
    let debts = Debts::new(catalog, context.journal);
    let mut engine = Engine {
        catalog,
        options,
        events: context.events,
        host,
        graph: Graph::new(catalog),
        units: Units::new(&debts),
        debts,
        outcomes: Vec::with_capacity(catalog.resources().len()),
        announced: 0,
        held_back: false,
    };
    while let Some(resource) = catalog.resources().get(engine.outcomes.len()) {
        if types::visit(resource.spec(), &mut engine).is_none() {
            // The preflight lets only those through that the tag filters leave out.
            engine.admit(engine.outcomes.len());
        }
        engine.announce();
    }
    Ok(engine.finish())
}

struct Engine<'a> {
    catalog: &'a Catalog,
    options: &'a Options,
    events: &'a dyn Events,
    host: Host<'a>,
    graph: Graph<'a>,
    debts: Debts<'a>,
    units: Units,
    /// One for each resource so far. Those from `announced` on may still turn into failures.
    outcomes: Vec<Outcome>,
    announced: usize,
    /// A `noop` resource has passed over a change that cannot be foreseen.
    held_back: bool,
}

impl<'a> Visitor<'a> for &mut Engine<'a> {
    type Output = ();

    /// Takes the next resource, with its neighbours if its type works in batches.
    fn visit<R: Resource>(self, resource: R, same_type: fn(Spec<'a>) -> Option<R>) {
        let first = self.outcomes.len();
        if !R::BATCHES {
            if let Some(change) = self.examine(first, &resource) {
                self.apply(vec![(first, &resource, change)]);
            }
            return;
        }
        let mut members = vec![resource];
        while let Some(next) = self.catalog.resources().get(first + members.len())
            && !self.graph.waits_for_any(next, first)
            && let Some(member) = same_type(next.spec())
        {
            members.push(member);
        }
        // A real run observes them all before it changes any, so none makes another uncertain.
        let before = self.host.forecast.opaque;
        let (mut changes, mut after) = (Vec::new(), before);
        for (index, member) in (first..).zip(&members) {
            changes.extend(self.examine(index, member).map(|change| (index, member, change)));
            after = after.max(std::mem::replace(&mut self.host.forecast.opaque, before));
        }
        self.host.forecast.opaque = after;
        self.apply(changes);
    }
}

impl Engine<'_> {
    /// Adds the resource's outcome. Gives what its predecessors did, unless it is skipped.
    fn admit(&mut self, index: usize) -> Option<Signal> {
        let resource = &self.catalog.resources()[index];
        let before = self.signal(resource.predecessors());
        let reason = if !self.options.selects(resource) {
            Some("the tag filters leave it out".to_owned())
        } else if self.host.is_stopping() {
            Some("the run was interrupted".to_owned())
        } else {
            before.failed.map(|failed| format!("{} failed", self.outcomes[failed].address))
        };
        let status = if reason.is_some() { Status::Skipped } else { Status::Unchanged };
        self.outcomes.push(Outcome { reason, ..Outcome::new(&resource.address, status) });
        self.graph.push(Signal { failed: before.failed, ..Signal::default() });
        (status != Status::Skipped).then_some(before)
    }

    /// What the resources behind `links` did, once their files are in place.
    fn signal(&mut self, links: impl Iterator<Item = Link>) -> Signal {
        let mut signal = Signal::default();
        for link in links {
            if self.graph.is_staged(link, &self.host) {
                self.host.commit();
            }
            self.record_late_failures();
            signal = signal.or(self.graph.signal(link));
        }
        signal
    }

    /// Observes and compares one resource. Gives its change if that is to be made.
    fn examine<R: Resource>(&mut self, index: usize, resource: &R) -> Option<R::Change> {
        let before = self.admit(index)?;
        let declared = &self.catalog.resources()[index];
        let dry_run = self.options.mode == RunMode::DryRun;
        let uncertain = self.host.forecast.opaque.is_some() || (declared.noop && self.held_back);
        self.host.turn_to(index, uncertain);

        let notices = self.signal(declared.subscribes.iter().copied());
        let refresh = R::REFRESHES && (notices.changed || self.debts.is_inherited(index));
        if !R::ONLY_FILES {
            self.host.commit();
        }
        let units = if R::ONLY_FILES || dry_run { Ok(()) } else { self.reload_units() };
        let previews = dry_run || declared.noop;
        let found = (if R::NEEDS_CURRENT_UNITS { units } else { Ok(()) })
            .and_then(|()| if previews { Ok(()) } else { resource.prepare(&mut self.host) })
            .and_then(|()| resource.observe(&self.host, refresh))
            .and_then(|state| resource.diff(state));
        let uncertain = self.host.is_uncertain();

        if let Some(cause) = before.opaque {
            self.host.doubt(format!("it depends on what {} does", self.outcomes[cause].address));
        } else if R::REFRESHES && notices.unknown && !refresh {
            self.host.doubt("it may be refreshed");
        }
        let change = match found {
            Ok(None) => {
                if refresh && !previews {
                    self.debts.settle(index, &self.host);
                }
                self.record_remarks(index);
                return None;
            }
            Ok(Some(change)) => Some(change),
            Err(failure) if failure.is_missing() && uncertain => {
                self.host.doubt(failure.message());
                None
            }
            Err(failure) => {
                self.outcomes[index].subject = resource.subject().map(str::to_owned);
                self.record_remarks(index);
                self.fail(index, failure);
                return None;
            }
        };

        self.record_remarks(index);
        let outcome = &mut self.outcomes[index];
        outcome.status = Status::Changed;
        outcome.subject = resource.subject().map(str::to_owned);
        outcome.changes = change.as_ref().map(Describe::describe).unwrap_or_default();
        outcome.refreshed = refresh;
        outcome.noop = declared.noop;
        if declared.noop {
            self.held_back |= !R::ONLY_FILES;
            return None;
        }
        if dry_run {
            self.foresee(index, resource, change.as_ref());
            return None;
        }
        change
    }

    /// Passes over a change in a dry run, as if it had been made.
    fn foresee<R: Resource>(&mut self, index: usize, resource: &R, change: Option<&R::Change>) {
        let signal = self.graph.signal_mut(index);
        signal.changed = true;
        self.host.forecast.any = Some(index);
        if !R::ONLY_FILES {
            signal.opaque = Some(index);
            self.host.forecast.opaque = Some(index);
        }
        if let Some(change) = change {
            resource.foresee(change, &mut self.host);
        }
    }

    /// Makes changes, once the refreshes that they cause are on disk.
    fn apply<R: Resource>(&mut self, changes: Vec<(usize, &R, R::Change)>) {
        let mut indices = Vec::with_capacity(changes.len());
        let mut batch = Vec::with_capacity(changes.len());
        for (index, resource, change) in changes {
            let mut owed = self.debts.owe_subscribers_of(index);
            if owed.is_ok() && resource.changes_units(&change) {
                owed = self.units.owe(&mut self.debts, &self.host);
            }
            match owed {
                Ok(()) => {
                    self.events.event(Event::Applying { address: &self.outcomes[index].address });
                    indices.push(index);
                    batch.push((resource, change));
                }
                Err(failure) => self.fail(index, failure),
            }
        }
        let Some(&first) = indices.first() else { return };
        self.host.turn_to(first, false);
        let results = R::apply_together(batch, &mut self.host);
        assert_eq!(results.len(), indices.len(), "a batch gives one result for each member");
        self.record_remarks(first);
        for (index, result) in indices.into_iter().zip(results) {
            match result {
                Ok(()) => {
                    self.graph.signal_mut(index).changed = true;
                    if self.outcomes[index].refreshed {
                        self.debts.settle(index, &self.host);
                    }
                }
                Err(failure) => {
                    self.host.discard(index);
                    self.fail(index, failure);
                    // What a batch did cannot be told apart.
                    self.graph.signal_mut(index).changed = self.host.was_touched_by(first);
                }
            }
        }
    }

    fn reload_units(&mut self) -> Result<()> {
        self.units.reload(&mut self.debts, &self.host)
    }

    fn record_remarks(&mut self, index: usize) {
        let mut remarks = self.host.take_remarks();
        let outcome = &mut self.outcomes[index];
        outcome.notes.append(&mut remarks.notes);
        if remarks.doubt.is_some() {
            outcome.unknown = true;
            outcome.reason = remarks.doubt;
            self.graph.signal_mut(index).unknown = true;
        }
    }

    fn fail(&mut self, index: usize, failure: Failure) {
        let (error, done) = failure.into_parts();
        let outcome = &mut self.outcomes[index];
        outcome.status = Status::Failed;
        outcome.refreshed = false;
        outcome.changes = done;
        outcome.error = Some(Box::new(error));
        self.graph.signal_mut(index).failed = Some(index);
    }

    fn record_late_failures(&mut self) {
        for (index, failure) in self.host.take_late_failures() {
            if self.outcomes[index].error.is_none() {
                self.fail(index, failure);
            }
            self.graph.signal_mut(index).changed = self.host.was_touched_by(index);
        }
    }

    /// Redacts and sends the outcomes that can no longer change.
    fn announce(&mut self) {
        self.record_late_failures();
        let end = self.host.first_staged().unwrap_or(self.outcomes.len());
        for index in self.announced..end {
            let outcome = &mut self.outcomes[index];
            if outcome.status != Status::Unchanged || !outcome.notes.is_empty() {
                Redactor::of(&self.host).outcome(&self.host, self.options.mode, index, outcome);
            }
            self.events.event(Event::Finished(outcome));
        }
        self.announced = end;
    }

    fn finish(mut self) -> Report {
        self.host.commit();
        self.announce();
        let mut errors = Vec::new();
        if self.options.mode == RunMode::Apply {
            // What was owed for a change that then did not happen is not owed after all.
            for index in self.debts.recorded() {
                let sources = self.catalog.resources()[index].subscribes.iter().copied();
                if !self.signal(sources).changed {
                    self.debts.settle(index, &self.host);
                }
            }
            self.debts.drop_excess_strays(&self.host);
            errors.extend(self.reload_units().err().map(|failure| failure.message().to_owned()));
        }
        Report {
            summary: Summary::of(&self.outcomes),
            resources: self.outcomes,
            interrupted: self.host.is_stopping(),
            errors,
            warnings: self.host.take_warnings(),
        }
    }
}
