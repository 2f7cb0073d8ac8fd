//! A run's connection to the service is cut at each of its steps in turn.

use crate::harness::{Fleet, Host, Run, wait_for};

#[test]
fn a_run_rides_out_a_cut_at_any_step_and_says_so_plainly() {
    let (fleet, host) = (Fleet::start(), Host::with_site("output \"n\" { value = 1 }"));
    fleet.enroll(&host, "web-01");
    fleet.publish(&host, "production");
    let proxy = fleet.interpose(&host);

    let mut said = String::new();
    for step in 0.. {
        let (trap, run) = (proxy.trap(step), host.run().start());
        let held = wait_for("the step or the end comes", || {
            trap.try_recv().ok().map(Some).or(run.has_ended().then_some(None))
        });
        let Some(held) = held else { break };
        held.cut();
        said += &run.wait().succeeds().never_shows("rustls").stderr;
    }
    assert!(said.contains("closed by the other side; trying again"), "{said}");
}
