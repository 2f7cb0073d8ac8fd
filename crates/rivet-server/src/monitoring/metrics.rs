//! What is counted, and what is looked up for each scrape.
//!
//! Every label's value is a fixed word or comes from the configuration or the store, so no caller
//! can add a series.

use std::time::{Duration, UNIX_EPOCH};

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use rivet_catalog::Environment;
use rivet_identity::Expiry;
use rivet_protocol::Report;

use crate::state::State;

/// From an unchanged check-in to the time at which an agent gives up.
const SECONDS: [f64; 10] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 20.0];

type Label<T = &'static str> = (&'static str, T);
type Durations = Family<[Label; 1], Histogram, fn() -> Histogram>;

/// What has happened since the process started. A reload resets none of it.
pub(crate) struct Metrics {
    requests: Family<([Label; 1], [Label<u16>; 1]), Counter>,
    durations: Durations,
    refusals: Family<[Label; 1], Counter>,
    catalogs: Results,
    runs: Results,
    reload_failed: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        Self {
            requests: Family::default(),
            durations: Durations::new_with_constructor(|| Histogram::new(SECONDS)),
            refusals: Family::default(),
            catalogs: Results::default(),
            runs: Results::default(),
            reload_failed: Gauge::default(),
        }
    }

    pub(crate) fn request(&self, endpoint: &'static str, status: u16, took: Duration) {
        let endpoint = [("endpoint", endpoint)];
        self.requests.get_or_create(&(endpoint, [("status", status)])).inc();
        self.durations.get_or_create(&endpoint).observe(took.as_secs_f64());
    }

    pub(crate) fn refusal(&self, reason: &'static str) {
        self.refusals.get_or_create(&[("reason", reason)]).inc();
    }

    /// `environment` has been authorized, so a rule lists it.
    pub(crate) fn catalog(&self, environment: &Environment, result: &'static str) {
        self.catalogs.counter(environment, result).inc();
    }

    /// Counts a report that has been stored, for an environment that has been authorized.
    pub(crate) fn run(&self, report: &Report) {
        let result = match report.failure() {
            Some(_) => "failed",
            None if report.summary.changed > 0 => "changed",
            None => "unchanged",
        };
        self.runs.counter(&report.environment, result).inc();
    }

    pub(crate) fn reload(&self, succeeded: bool) {
        self.reload_failed.set((!succeeded).into());
    }

    /// All of it, with the present `state`, in Prometheus's text format.
    pub(super) fn encode(&self, state: &State, ready: bool) -> String {
        // Prometheus sees no increase in a series that starts at 1.
        for environment in state.authorizer.environments() {
            self.catalogs.counter(environment, "error");
            self.runs.counter(environment, "failed");
        }
        let mut all = Registry::with_prefix("rivet");
        all.register("requests", "Requests answered", self.requests.clone());
        all.register("request_duration_seconds", "Time to an answer", self.durations.clone());
        all.register("refusals", "Credentials and environments refused", self.refusals.clone());
        all.register("catalogs", "Catalogs asked for by admitted hosts", self.catalogs.0.clone());
        all.register("runs", "Runs that hosts have reported", self.runs.0.clone());
        let help = "Whether the last reload was refused";
        all.register("reload_failed", help, self.reload_failed.clone());

        let version = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
        gauges(&mut all, "build_info", "The service's version", [(version, 1)]);
        gauges(&mut all, "ready", "Whether /readyz answers 200", [(vec![], ready.into())]);
        let waiting = state.compiler.waiting() as i64;
        gauges(&mut all, "compiles_waiting", "Compiles in the queue", [(vec![], waiting)]);
        let warnings = state.warnings().len() as i64;
        gauges(&mut all, "warnings", "Warnings that `check` would give", [(vec![], warnings)]);
        let current = state.registry.iter().map(|it| (vec![], it.is_current().into()));
        gauges(&mut all, "registry_current", "Whether revocations are up to date", current);
        expiries(&mut all, state);
        releases(&mut all, state);

        let mut text = String::new();
        prometheus_text::encode(&mut text, &all).expect("a string takes any text");
        text
    }
}

/// Counts by environment and result.
#[derive(Default)]
struct Results(Family<([Label<String>; 1], [Label; 1]), Counter>);

impl Results {
    /// Starts at 0 if it is new.
    fn counter(&self, environment: &Environment, result: &'static str) -> Counter {
        let labels = ([("environment", environment.to_string())], [("result", result)]);
        self.0.get_or_create_owned(&labels)
    }
}

fn expiries(all: &mut Registry, state: &State) {
    let mut expiries = state.expiries();
    // A CA and its successor may have one name, and the last value of a series is the one kept.
    expiries.sort_by_key(|expiry| std::cmp::Reverse(expiry.at));
    let series = expiries.into_iter().map(|Expiry { what, at }| {
        let seconds = at.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        (vec![("what", what)], seconds.cast_signed())
    });
    gauges(all, "expiry_timestamp_seconds", "When a certificate or a CRL expires", series);
}

fn releases(all: &mut Registry, state: &State) {
    let (mut store, mut broken, mut releases) = (Vec::new(), Vec::new(), Vec::new());
    for health in state.library.health() {
        let environment = ("environment", health.environment.to_string());
        store.push((vec![environment.clone()], (!health.store_away).into()));
        broken.push((vec![environment.clone()], health.broken.into()));
        for (release, role) in health.releases.iter().zip(["live", "canary"]) {
            let labels = [("release", release.to_string()), ("role", role.to_owned())];
            releases.push(([environment.clone()].into_iter().chain(labels).collect(), 1));
        }
    }
    gauges(all, "store_up", "Whether the last look at the store was answered", store);
    gauges(all, "environment_broken", "Whether its pointer or a release cannot be loaded", broken);
    gauges(all, "release_info", "The releases that an environment points at", releases);
}

fn gauges(
    all: &mut Registry,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (Vec<Label<String>>, i64)>,
) {
    let family = Family::<_, Gauge>::default();
    for (labels, value) in series {
        family.get_or_create(&labels).set(value);
    }
    all.register(name, help, family);
}
