//! Runs on several hosts at once, each of them struck by the plan's next fault.

use std::sync::{Arc, Mutex};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;

use super::cluster::Cluster;
use super::disk::Disk;
use super::member::Member;
use super::moment::{Caught, Moment};
use super::plan::{Fault, Link, Order, Plan};
use super::sandbox::Sandbox;
use super::tally::Tally;
use crate::harness::{Held, Proxy, wait_until};

/// How many runs are in progress, so each also meets the faults that are aimed at the others.
const AT_ONCE: usize = 6;
/// A fault that misses is aimed again at the next run.
const MOST_MISSES: usize = 500;
/// Longer than any of Rivet's waits for an answer.
const LONG_STALL: Duration = Duration::from_secs(22);
/// Long enough for the replicas to look at the store and load a release.
const UPTAKE: Duration = Duration::from_millis(1200);

struct Storm<'a> {
    sandbox: &'a Sandbox,
    cluster: &'a Cluster,
    plan: &'a Plan,
    tally: Mutex<Tally>,
}

/// Strikes every fault of the plan. Returns the hosts that it made, with all servers well again.
pub(super) fn rage(sandbox: &Sandbox, cluster: &Cluster, plan: &Plan) -> (Vec<Member>, Tally) {
    let storm = Storm { sandbox, cluster, plan, tally: Mutex::default() };
    let members = thread::scope(|scope| {
        let threads = [(); AT_ONCE].map(|()| scope.spawn(|| storm.work()));
        threads.into_iter().flat_map(|it| it.join().expect("no check fails")).collect()
    });
    (members, storm.tally.into_inner().unwrap())
}

/// Ends the storm when one thread ends, as it does early if a check fails.
struct Abandon<'a>(&'a Plan);

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

impl Storm<'_> {
    fn work(&self) -> Vec<Member> {
        let _abandon = Abandon(self.plan);
        let link = Arc::new(Proxy::balancing(self.cluster.backends.clone()));
        let (mut members, mut current) = (Vec::new(), 0);
        while let Some(Order { number, fault, on_new_host, mut rng }) = self.plan.take() {
            if on_new_host || members.is_empty() {
                let name = format!("host-{number}");
                current = members.len();
                members.push(Member::new(self.sandbox, self.cluster, Arc::clone(&link), &name));
            }
            let struck = (0..MOST_MISSES).any(|_| {
                // A host that failed goes again at once, before a newer release can hide a loss.
                if members[current].settled_on.is_some() {
                    current = rng.usize(..members.len());
                }
                self.run(&mut members[current], fault, &mut rng)
            });
            assert!(struck, "fault {number}, {fault:?}, never struck");
        }
        members
    }

    /// Makes one run, and says whether the fault struck it.
    fn run(&self, member: &mut Member, fault: Fault, rng: &mut Rng) -> bool {
        let moment = self.aim(member, fault, rng);
        let run = member.start();
        let phase = moment.catch(&run).and_then(|caught| {
            let phase = member.inspect(self.cluster);
            member.note(&format!("{fault:?}"));
            self.strike(fault, caught, member, rng).then_some(phase)
        });
        member.finish(run);
        phase.map(|phase| self.tally.lock().unwrap().count(fault, phase)).is_some()
    }

    /// Each range is about as many steps as a run with changes takes there.
    fn aim(&self, member: &Member, fault: Fault, rng: &mut Rng) -> Moment {
        // Enrolment is all traffic, and follows the handshake of a first connection.
        let (fifths, pieces) = if member.certificate().is_some() { (2, 0..20) } else { (4, 6..16) };
        let link = match fault {
            Fault::Cut(link) | Fault::Stall(link) => Some(link),
            Fault::KillReplica => Some(Link::Service),
            Fault::KillDatabase | Fault::FillDatabase => Some(Link::Database),
            Fault::KillStore => Some(Link::Store),
            Fault::KillAgent | Fault::KillPublisher | Fault::FillHost | Fault::Publish => {
                (rng.u8(..5) < fifths).then_some(Link::Service)
            }
        };
        match link {
            Some(Link::Service) => Moment::traffic(&member.link, rng.u32(pieces)),
            Some(Link::Database) => Moment::traffic(&self.cluster.database_link, rng.u32(..16)),
            Some(Link::Store) => Moment::traffic(&self.cluster.store_link, rng.u32(..10)),
            None if rng.bool() => Moment::change(&member.host.join("state"), rng.u32(..20)),
            None => Moment::change(&member.host.join("root"), rng.u32(..12)),
        }
    }

    /// Strikes, lets the run go on, and repairs the damage. False if the fault had no effect, or
    /// its server is still suffering another.
    fn strike(&self, fault: Fault, mut caught: Caught<'_>, member: &Member, rng: &mut Rng) -> bool {
        let (cluster, run) = (self.cluster, caught.run);
        let outage = Duration::from_millis(rng.u64(..800));
        let go_on_for_a_while = |caught| {
            drop::<Caught<'_>>(caught);
            sleep(outage);
        };
        let go_on_to_the_end = |caught| {
            drop::<Caught<'_>>(caught);
            wait_until("a run on a full disk ends", || run.has_ended());
        };
        match fault {
            Fault::KillAgent => run.signal(Signal::KILL),
            Fault::KillReplica => {
                let number = caught.held.as_ref().map(Held::backend).unwrap();
                let Ok(mut replica) = cluster.replicas[number].try_lock() else { return false };
                replica.kill();
                go_on_for_a_while(caught);
                replica.resume();
            }
            Fault::KillDatabase => {
                let Ok(mut database) = cluster.database.try_lock() else { return false };
                database.kill();
                go_on_for_a_while(caught);
                database.resume();
            }
            Fault::KillStore => {
                let Ok(mut store) = cluster.store.try_lock() else { return false };
                store.kill();
                go_on_for_a_while(caught);
                store.resume();
            }
            Fault::KillPublisher => {
                let publisher = cluster.publisher();
                let moment = Moment::traffic(&publisher.link, rng.u32(..50));
                let process = publisher.start();
                let killed = moment.catch(&process).map(|it| it.run.signal(Signal::KILL));
                publisher.finish(process);
                return killed.is_some();
            }
            Fault::FillHost => {
                let disks = &member.disks[[0..1, 1..2, 0..2][rng.usize(..3)].clone()];
                let room = [0, 0, 4 << 10, 16 << 10, 64 << 10][rng.usize(..5)];
                disks.iter().for_each(|disk| disk.fill(room));
                go_on_to_the_end(caught);
                disks.iter().for_each(Disk::free);
                return (run.stdout() + &run.stderr()).contains(Disk::FULL);
            }
            Fault::FillDatabase => {
                let Ok(mut database) = cluster.database.try_lock() else { return false };
                let logged = database.log().len();
                cluster.database_disk.fill(0);
                go_on_to_the_end(caught);
                cluster.database_disk.free();
                let news = database.log().split_off(logged);
                if news.contains("PANIC") {
                    // It may have given up on recovering by itself.
                    database.kill();
                    database.resume();
                }
                return news.contains(Disk::FULL);
            }
            Fault::Cut(_) => caught.held.take().unwrap().cut(),
            Fault::Stall(link) => {
                let _held = caught.held.take();
                go_on_for_a_while(caught);
                let end = Instant::now() + if rng.u8(..5) == 0 { LONG_STALL } else { outage };
                let is_moot = || self.plan.is_over() || (link == Link::Service && run.has_ended());
                wait_until("a stall ends", || Instant::now() >= end || is_moot());
            }
            Fault::Publish => {
                return cluster.publisher().publish().map(|_| sleep(UPTAKE)).is_some();
            }
        }
        true
    }
}
