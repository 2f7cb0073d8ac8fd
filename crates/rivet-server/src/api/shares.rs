//! How much each node holds of something that all nodes need, so that none can take it all.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::{Arc, Mutex};

use rivet_catalog::Digest;
use rivet_protocol::ErrorCode;

use super::Failure;
use crate::lock;

/// The holdings of one kind of thing, such as requests in progress or bytes of their bodies.
#[derive(Default)]
pub(crate) struct Shares(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    total: usize,
    nodes: HashMap<Digest, usize>,
}

/// What one request holds, until this is dropped.
pub(crate) struct Share {
    ledger: Arc<Mutex<Ledger>>,
    node: Digest,
    amount: usize,
}

/// The most that may be held.
#[derive(Clone, Copy)]
pub(super) struct Ceiling {
    pub(super) per_node: usize,
    pub(super) total: usize,
}

/// Which part of a [`Ceiling`] was reached.
#[derive(Debug, PartialEq)]
pub(super) enum Full {
    Node,
    Total,
}

impl Shares {
    /// A share of nothing yet.
    pub(super) fn open(&self, node: Digest) -> Share {
        Share { ledger: Arc::clone(&self.0), node, amount: 0 }
    }

    /// One of the `most` `things` that `node` may have in progress, by the limit `key`.
    pub(super) fn one(
        &self,
        node: Digest,
        things: &str,
        (key, most): (&str, usize),
    ) -> Result<Share, Failure> {
        let mut share = self.open(node);
        if share.grow_to(1, Ceiling { per_node: most, total: usize::MAX }).is_ok() {
            return Ok(share);
        }
        let message = format!("this node has {most} {things} in progress, which is `limits.{key}`");
        Err(Failure::new(ErrorCode::Overloaded, message))
    }
}

impl Share {
    /// Holds `amount` in all, if there is room.
    pub(super) fn grow_to(&mut self, amount: usize, ceiling: Ceiling) -> Result<(), Full> {
        if amount <= self.amount {
            return Ok(());
        }
        let (more, mut ledger) = (amount - self.amount, lock(&self.ledger));
        let held = ledger.nodes.get(&self.node).map_or(more, |held| held + more);
        if held > ceiling.per_node {
            return Err(Full::Node);
        } else if ledger.total + more > ceiling.total {
            return Err(Full::Total);
        }
        ledger.nodes.insert(self.node, held);
        ledger.total += more;
        self.amount = amount;
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.amount == 0 {
            return;
        }
        let mut ledger = lock(&self.ledger);
        ledger.total -= self.amount;
        if let Entry::Occupied(mut held) = ledger.nodes.entry(self.node) {
            *held.get_mut() -= self.amount;
            if *held.get() == 0 {
                held.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_gets_only_its_share_and_all_nodes_only_the_total() {
        let (shares, ceiling) = (Shares::default(), Ceiling { per_node: 10, total: 15 });
        let [mut a, mut again, mut b] = ["a", "a", "b"].map(|node| shares.open(Digest::of(node)));
        assert_eq!([4, 8].map(|it| a.grow_to(it, ceiling)), [Ok(()), Ok(())]);
        assert_eq!([3, 2].map(|it| again.grow_to(it, ceiling)), [Err(Full::Node), Ok(())]);
        assert_eq!([6, 5].map(|it| b.grow_to(it, ceiling)), [Err(Full::Total), Ok(())]);
        drop(a);
        assert_eq!(b.grow_to(10, ceiling), Ok(()));
        drop((again, b));
        let ledger = lock(&shares.0);
        assert_eq!((ledger.total, ledger.nodes.len()), (0, 0));
    }
}
