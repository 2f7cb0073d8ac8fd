//! The waits between runs.

use std::time::Duration;

use rivet_agent::{Error, Schedule};

const OUTAGE: Error = Error::Silent { url: String::new() };

fn every(seconds: u64) -> Schedule {
    Schedule::new(Duration::from_secs(seconds), fastrand::Rng::with_seed(7))
}

#[track_caller]
fn assert_about(wait: Duration, seconds: f64) {
    assert!(
        (0.9..=1.1).contains(&(wait.as_secs_f64() / seconds)),
        "{wait:?} is not about {seconds} s"
    );
}

#[test]
fn waits_are_spread_around_the_interval() {
    let mut schedule = every(1000);
    let waits: Vec<_> = (0..200).map(|_| schedule.next(None).as_secs()).collect();
    assert!((900..920).contains(waits.iter().min().unwrap()));
    assert!((1080..1100).contains(waits.iter().max().unwrap()));
}

#[test]
fn an_outage_doubles_the_wait_up_to_a_limit() {
    for (interval, waits) in
        [(1800, [60, 120, 240, 480, 960, 1800]), (20, [20, 40, 80, 160, 300, 300])]
    {
        let mut schedule = every(interval);
        for seconds in waits.into_iter().chain([waits[5]; 100]) {
            assert_about(schedule.next(Some(&OUTAGE)), seconds.into());
        }
        assert_about(schedule.next(None), interval as f64);
        assert_about(schedule.next(Some(&OUTAGE)), waits[0].into());
    }
}

#[test]
fn a_failure_that_would_only_recur_waits_for_the_interval() {
    assert_about(every(1800).next(Some(&Error::NotCached)), 1800.0);
}
