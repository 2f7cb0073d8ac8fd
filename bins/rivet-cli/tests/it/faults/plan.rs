//! The kinds of fault, and the series of them that a seed stands for.

use std::sync::Mutex;
use std::vec;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    KillAgent,
    KillReplica,
    KillDatabase,
    KillStore,
    KillPublisher,
    FillHost,
    FillDatabase,
    Cut(Link),
    Stall(Link),
    Publish,
}

/// The connections to one kind of server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Link {
    Service,
    Database,
    Store,
}

/// Each kind, its share in a hundred, and its name. Those that take long to recover from are rare.
pub(super) const KINDS: [(Fault, usize, &str); 14] = [
    (Fault::KillAgent, 24, "Kill the agent"),
    (Fault::KillReplica, 8, "Kill a replica"),
    (Fault::KillDatabase, 2, "Kill PostgreSQL"),
    (Fault::KillStore, 2, "Kill MinIO"),
    (Fault::KillPublisher, 2, "Kill a publisher"),
    (Fault::FillHost, 15, "Fill a host's disk"),
    (Fault::FillDatabase, 1, "Fill PostgreSQL's disk"),
    (Fault::Cut(Link::Service), 14, "Cut a connection to the service"),
    (Fault::Cut(Link::Database), 8, "Cut a connection to PostgreSQL"),
    (Fault::Cut(Link::Store), 6, "Cut a connection to MinIO"),
    (Fault::Stall(Link::Service), 4, "Stall a connection to the service"),
    (Fault::Stall(Link::Database), 2, "Stall a connection to PostgreSQL"),
    (Fault::Stall(Link::Store), 2, "Stall a connection to MinIO"),
    (Fault::Publish, 10, "Publish a release"),
];

/// A new host comes with every so many faults, or less often if they would be over [`MOST_HOSTS`].
const FAULTS_PER_HOST: usize = 4;
const MOST_HOSTS: usize = 200;

/// The faults that are still to strike, for several threads to take from.
pub(super) struct Plan(Mutex<vec::IntoIter<Order>>);

pub(super) struct Order {
    pub(super) number: usize,
    pub(super) fault: Fault,
    /// Whether it is for a host that has yet to enrol.
    pub(super) on_new_host: bool,
    /// For all other choices about it.
    pub(super) rng: Rng,
}

impl Plan {
    /// So many faults, but at least one of each kind.
    pub(super) fn new(seed: u64, count: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let deck: Vec<_> = KINDS.iter().flat_map(|&(fault, share, _)| vec![fault; share]).collect();
        let mut faults = KINDS.map(|(fault, ..)| fault).to_vec();
        faults.extend((KINDS.len() as u64..count).map(|_| deck[rng.usize(..deck.len())]));
        rng.shuffle(&mut faults);

        let period = FAULTS_PER_HOST.max(faults.len().div_ceil(MOST_HOSTS));
        let order = |(number, fault): (usize, Fault)| {
            let on_new_host = number.is_multiple_of(period);
            Order { number, fault, on_new_host, rng: rng.fork() }
        };
        Self(Mutex::new(faults.into_iter().enumerate().map(order).collect::<Vec<_>>().into_iter()))
    }

    pub(super) fn take(&self) -> Option<Order> {
        self.0.lock().unwrap().next()
    }

    pub(super) fn is_over(&self) -> bool {
        self.0.lock().unwrap().len() == 0
    }

    pub(super) fn abandon(&self) {
        *self.0.lock().unwrap() = vec::IntoIter::default();
    }
}
