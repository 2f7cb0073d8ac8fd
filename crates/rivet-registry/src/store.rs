//! The registry as attestation sees it: each call goes to the thread that runs its query.

use std::time::Instant;

use async_trait::async_trait;
use rivet_identity::UnixTime;
use rivet_identity::store::{
    Conflict, Enrolment, KeyFingerprint, NodeRecord, NodeStore, Standing, TokenRecord,
};
use rivet_protocol::JoinKey;

use crate::{Registry, Result, enrolment, standings, tokens};

#[async_trait]
impl NodeStore for Registry {
    async fn enrol(&self, request: Enrolment) -> Result<std::result::Result<(), Conflict>> {
        self.workers.write(move |connection| enrolment::enrol(connection, &request)).await
    }

    async fn node(&self, name: &str) -> Result<Option<NodeRecord>> {
        let name = name.to_owned();
        self.workers.read(move |connection| enrolment::node(connection, &name)).await
    }

    async fn node_with_key(
        &self,
        verifier: &str,
        key: KeyFingerprint,
    ) -> Result<Option<NodeRecord>> {
        let verifier = verifier.to_owned();
        self.workers
            .read(move |connection| enrolment::node_with_key(connection, &verifier, key))
            .await
    }

    async fn token(&self, key: JoinKey) -> Result<Option<TokenRecord>> {
        self.workers.read(move |connection| tokens::token(connection, key)).await
    }

    fn standing(&self, node: &str, key: Option<KeyFingerprint>) -> Standing {
        self.standings.of(node, key, Instant::now())
    }

    async fn create_token(&self, token: TokenRecord) -> Result<()> {
        self.workers.write(move |connection| tokens::create(connection, token)).await
    }

    async fn revoke_token(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        self.workers.write(move |connection| tokens::revoke(connection, &name)).await
    }

    async fn revoke(&self, node: &str, now: UnixTime) -> Result<bool> {
        let node = node.to_owned();
        self.workers.write(move |connection| standings::revoke(connection, &node, now)).await
    }

    async fn restore(&self, node: &str) -> Result<bool> {
        let node = node.to_owned();
        self.workers.write(move |connection| standings::restore(connection, &node)).await
    }

    async fn forget(&self, node: &str, now: UnixTime) -> Result<bool> {
        let node = node.to_owned();
        self.workers.write(move |connection| enrolment::forget(connection, &node, now)).await
    }

    async fn expire(&self, now: UnixTime) -> Result<()> {
        self.workers.write(move |connection| enrolment::expire(connection, now)).await
    }
}
