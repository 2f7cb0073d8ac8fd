-- One row. `standings` takes a new random value whenever revocations or retired_keys change.
CREATE TABLE rivet_registry (version BIGINT NOT NULL, standings BIGINT NOT NULL);
INSERT INTO rivet_registry VALUES (1, 0);

CREATE TABLE attested_nodes (
    name TEXT PRIMARY KEY,
    verifier TEXT NOT NULL,
    origin TEXT NOT NULL,
    node_key BYTEA NOT NULL,
    bound BIGINT NOT NULL,
    claims TEXT NOT NULL,
    enrolled_at BIGINT NOT NULL,
    attested_at BIGINT NOT NULL,
    expires_at BIGINT,
    rebind_until BIGINT
);
CREATE INDEX attested_nodes_by_key ON attested_nodes (node_key);
CREATE INDEX attested_nodes_by_expiry ON attested_nodes (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE join_tokens (
    token_key BYTEA PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    verifier TEXT NOT NULL,
    workload_id TEXT,
    claims TEXT NOT NULL,
    created_by TEXT,
    expires_at BIGINT,
    max_uses BIGINT NOT NULL,
    revoked BIGINT NOT NULL
);

-- Apart from join_tokens, since a manifest's token has a count and no record.
CREATE TABLE token_uses (token_key BYTEA PRIMARY KEY, uses BIGINT NOT NULL);

-- Challenges and tokens that may be presented once.
CREATE TABLE spent_proofs (id BYTEA PRIMARY KEY, node_key BYTEA NOT NULL, expires_at BIGINT NOT NULL);
CREATE INDEX spent_proofs_by_expiry ON spent_proofs (expires_at);

CREATE TABLE revocations (node TEXT PRIMARY KEY, revoked_at BIGINT NOT NULL);

CREATE TABLE retired_keys (node TEXT NOT NULL, node_key BYTEA NOT NULL, PRIMARY KEY (node, node_key));
