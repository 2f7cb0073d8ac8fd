//! A [`NodeStore`] in memory.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use rivet_identity::UnixTime;
use rivet_identity::store::{
    Conflict, Enrolment, Found, KeyFingerprint, NodeRecord, NodeStore, REBIND_WINDOW, Standing,
    StoreError, TokenRecord,
};
use rivet_protocol::JoinKey;

/// A registry that one lock makes atomic, and that lasts as long as the value.
#[derive(Debug, Default)]
pub struct MemoryNodeStore(Mutex<Tables>);

#[derive(Debug, Default)]
struct Tables {
    nodes: HashMap<String, NodeRecord>,
    tokens: HashMap<JoinKey, TokenRecord>,
    uses: HashMap<JoinKey, u32>,
    spent: HashMap<[u8; 32], (KeyFingerprint, UnixTime)>,
    revoked: HashSet<String>,
    retired: HashSet<(String, KeyFingerprint)>,
}

impl MemoryNodeStore {
    /// How many nodes and spent single-use ids it holds.
    pub fn rows(&self) -> usize {
        let tables = self.tables();
        tables.nodes.len() + tables.spent.len()
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().expect("no holder of the lock panics")
    }
}

#[async_trait]
impl NodeStore for MemoryNodeStore {
    async fn enrol(&self, enrolment: Enrolment) -> Result<Result<(), Conflict>, StoreError> {
        let mut tables = self.tables();
        let (name, key, token) = (&enrolment.node.name, enrolment.node.key, enrolment.token());
        let spent = enrolment.single_use.as_ref().and_then(|once| tables.spent.get(&once.id));
        let found = Found {
            node: tables.nodes.get(name).cloned(),
            revoked: tables.revoked.contains(name),
            key_retired: tables.retired.contains(&(name.clone(), key)),
            spent_by: spent.map(|(spender, _)| *spender),
            token_uses: token.and_then(|token| tables.uses.get(&token).copied()).unwrap_or(0),
            token_revoked: token.and_then(|it| tables.tokens.get(&it)).is_some_and(|it| it.revoked),
        };
        Ok(enrolment.decide(found).map(|writes| {
            if let Some(once) = &enrolment.single_use {
                tables.spent.insert(once.id, (key, once.expires_at));
            }
            if let Some(token) = writes.count_use {
                *tables.uses.entry(token).or_default() += 1;
            }
            tables.retired.extend(writes.retire_key.map(|old| (name.clone(), old)));
            tables.nodes.insert(name.clone(), writes.node);
        }))
    }

    async fn node(&self, name: &str) -> Result<Option<NodeRecord>, StoreError> {
        Ok(self.tables().nodes.get(name).cloned())
    }

    async fn node_with_key(
        &self,
        verifier: &str,
        key: KeyFingerprint,
    ) -> Result<Option<NodeRecord>, StoreError> {
        let tables = self.tables();
        let all = tables.nodes.values().filter(|node| node.verifier == verifier && node.key == key);
        Ok(all.max_by_key(|node| node.attested_at).cloned())
    }

    async fn token(&self, key: JoinKey) -> Result<Option<TokenRecord>, StoreError> {
        Ok(self.tables().tokens.get(&key).cloned())
    }

    fn standing(&self, node: &str, key: Option<KeyFingerprint>) -> Standing {
        let tables = self.tables();
        if tables.revoked.contains(node) {
            Standing::Revoked
        } else if key.is_some_and(|key| tables.retired.contains(&(node.to_owned(), key))) {
            Standing::KeyRetired
        } else {
            Standing::Good
        }
    }

    async fn create_token(&self, token: TokenRecord) -> Result<(), StoreError> {
        self.tables().tokens.insert(token.key, token);
        Ok(())
    }

    async fn revoke_token(&self, name: &str) -> Result<bool, StoreError> {
        let mut tables = self.tables();
        let token = tables.tokens.values_mut().find(|token| token.name == name);
        Ok(token.map(|token| token.revoked = true).is_some())
    }

    async fn revoke(&self, node: &str, _now: UnixTime) -> Result<bool, StoreError> {
        Ok(self.tables().revoked.insert(node.to_owned()))
    }

    async fn restore(&self, node: &str) -> Result<bool, StoreError> {
        Ok(self.tables().revoked.remove(node))
    }

    async fn forget(&self, node: &str, now: UnixTime) -> Result<bool, StoreError> {
        let until = UnixTime::since_unix_epoch(Duration::from_secs(now.as_secs()) + REBIND_WINDOW);
        Ok(self.tables().nodes.get_mut(node).map(|node| node.rebind_until = Some(until)).is_some())
    }

    async fn expire(&self, now: UnixTime) -> Result<(), StoreError> {
        let mut tables = self.tables();
        tables.nodes.retain(|_, node| node.expires_at.is_none_or(|end| now < end));
        tables.spent.retain(|_, (_, end)| now < *end);
        Ok(())
    }
}
