//! Tickets: proof that a node was given a catalog, good for that catalog's assets for an hour.
//!
//! A ticket carries its own terms, sealed with a key that dies with the process, so issuing one
//! costs no memory. Only the list of assets stays here, once for all catalogs that share it.

mod generations;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use aws_lc_rs::{hmac, rand};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rivet_catalog::{Digest, Environment};
use rivet_protocol::{ErrorCode, Ticket};
use serde::{Deserialize, Serialize};

use self::generations::Generations;
use crate::api::Failure;
use crate::delivery::AssetList;
use crate::lock;

const LIFETIME: Duration = Duration::from_secs(3600);
/// A host refreshes at most once a run, but many may share one OIDC subject.
const MOST_REFRESHES_PER_NODE: usize = 10_000;
const SEAL_BYTES: usize = 32;

pub(crate) struct Tickets {
    key: hmac::Key,
    epoch: Instant,
    next_serial: AtomicU64,
    lists: Mutex<Generations<Digest, Arc<AssetList>>>,
    /// For each node, the tickets that it has refreshed.
    spent: Mutex<Generations<Digest, Vec<Stub>>>,
}

/// Whom a ticket is for, and what it takes to authorize them again.
#[derive(Serialize, Deserialize)]
pub(crate) struct Holder {
    pub(crate) node: Digest,
    pub(crate) environment: Environment,
    pub(crate) target_identity: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Terms {
    holder: Holder,
    list: Digest,
    stub: Stub,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stub {
    serial: u64,
    /// In seconds since the process started.
    expires: u64,
}

/// A ticket that is genuine, current and in the right hands.
pub(crate) struct Grant {
    pub(crate) holder: Holder,
    pub(crate) assets: Arc<AssetList>,
    stub: Stub,
}

impl Tickets {
    pub(crate) fn new() -> Self {
        let epoch = Instant::now();
        Self {
            key: hmac::Key::generate(hmac::HMAC_SHA256, &rand::SystemRandom::new())
                .expect("the kernel supplies random bytes"),
            epoch,
            next_serial: AtomicU64::new(0),
            lists: Mutex::new(Generations::new(LIFETIME, epoch)),
            spent: Mutex::new(Generations::new(LIFETIME, epoch)),
        }
    }

    /// `budget` bounds the bytes of all the lists that are kept.
    pub(crate) fn issue(
        &self,
        holder: Holder,
        assets: &Arc<AssetList>,
        budget: usize,
        now: Instant,
    ) -> Ticket {
        lock(&self.lists).put(assets.id(), (assets.weight(), budget), now, || Arc::clone(assets));
        let stub = Stub {
            serial: self.next_serial.fetch_add(1, Ordering::Relaxed),
            expires: self.age(now + LIFETIME),
        };
        let terms = Terms { holder, list: assets.id(), stub };
        let mut sealed = serde_json::to_vec(&terms).expect("plain data serializes");
        sealed.extend_from_slice(hmac::sign(&self.key, &sealed).as_ref());
        Ticket::new(URL_SAFE_NO_PAD.encode(sealed))
    }

    /// Checks a ticket that `node` presents.
    pub(crate) fn open(
        &self,
        ticket: &Ticket,
        node: Digest,
        now: Instant,
    ) -> Result<Grant, Failure> {
        let unknown = |cause| {
            Failure::new(ErrorCode::UnknownTicket, "the ticket is unknown; compile again")
                .because(cause)
        };
        let Terms { holder, list, stub } =
            self.unseal(ticket).ok_or_else(|| unknown("this process did not issue it"))?;
        if holder.node != node {
            return Err(Failure::new(ErrorCode::Forbidden, "the ticket is another node's"));
        }
        if stub.expires <= self.age(now) {
            return Err(unknown("it has expired"));
        }
        let assets = lock(&self.lists).get(&list).cloned();
        let assets =
            assets.ok_or_else(|| unknown("it was dropped to keep `limits.ticket_bytes`"))?;
        Ok(Grant { holder, assets, stub })
    }

    /// Uses up the ticket's one refresh.
    pub(crate) fn spend(&self, grant: &Grant, now: Instant) -> Result<(), Failure> {
        self.with_spent(grant, now, |spent| {
            if spent.contains(&grant.stub) {
                return Err(Failure::new(ErrorCode::TicketSpent, "the ticket has had its refresh"));
            }
            if spent.len() >= MOST_REFRESHES_PER_NODE {
                return Err(Failure::new(ErrorCode::Overloaded, "this node refreshes too often"));
            }
            spent.push(grant.stub);
            Ok(())
        })
    }

    /// Gives the refresh back, when the service could not deliver it.
    pub(crate) fn refund(&self, grant: &Grant, now: Instant) {
        self.with_spent(grant, now, |spent| spent.retain(|stub| *stub != grant.stub));
    }

    fn with_spent<T>(
        &self,
        grant: &Grant,
        now: Instant,
        act: impl FnOnce(&mut Vec<Stub>) -> T,
    ) -> T {
        let mut all = lock(&self.spent);
        // No budget: forgetting a refresh early would grant a second.
        let spent = all.put(grant.holder.node, (0, usize::MAX), now, Vec::new);
        let age = self.age(now);
        spent.retain(|stub| stub.expires > age);
        act(spent)
    }

    fn unseal(&self, ticket: &Ticket) -> Option<Terms> {
        let sealed = URL_SAFE_NO_PAD.decode(ticket.expose()).ok()?;
        let (terms, seal) = sealed.split_last_chunk::<SEAL_BYTES>()?;
        hmac::verify(&self.key, terms, seal).ok()?;
        serde_json::from_slice(terms).ok()
    }

    fn age(&self, at: Instant) -> u64 {
        at.duration_since(self.epoch).as_secs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn issue(tickets: &Tickets, node: Digest, now: Instant) -> Ticket {
        let environment = "production".parse().unwrap();
        let assets = Arc::new(AssetList::new(Digest::of(b"release"), []));
        tickets.issue(Holder { node, environment, target_identity: None }, &assets, 1 << 20, now)
    }

    #[test]
    fn a_ticket_lasts_an_hour_in_the_process_that_issued_it() {
        let (tickets, node, now) = (Tickets::new(), Digest::of(b"node"), Instant::now());
        let ticket = issue(&tickets, node, now);
        let refusal =
            |tickets: &Tickets, at| tickets.open(&ticket, node, at).err().map(|f| f.code());
        assert_eq!(refusal(&tickets, now + LIFETIME - Duration::from_secs(1)), None);
        assert_eq!(refusal(&tickets, now + LIFETIME), Some(ErrorCode::UnknownTicket));
        assert_eq!(refusal(&Tickets::new(), now), Some(ErrorCode::UnknownTicket));
    }

    #[test]
    fn a_refresh_stays_spent_for_the_whole_hour_unless_refunded() {
        let (tickets, node) = (Tickets::new(), Digest::of(b"node"));
        let now = Instant::now() + LIFETIME / 2;
        let grant = tickets.open(&issue(&tickets, node, now), node, now).unwrap();
        tickets.spend(&grant, now).unwrap();
        tickets.refund(&grant, now);
        tickets.spend(&grant, now).unwrap();
        let late = now + LIFETIME - Duration::from_secs(1);
        assert_eq!(tickets.spend(&grant, late).unwrap_err().code(), ErrorCode::TicketSpent);
    }
}
