-- Times in these tables are milliseconds.

-- A node's latest request for each environment, so that a dry run elsewhere does not hide it.
CREATE TABLE check_ins (
    node TEXT NOT NULL,
    environment TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    release_digest TEXT NOT NULL,
    catalog_digest TEXT,
    compile_error TEXT,
    PRIMARY KEY (node, environment)
);

-- What that request was compiled from. Apart from check_ins, since it is large and seldom changes.
CREATE TABLE inputs (
    node TEXT NOT NULL,
    environment TEXT NOT NULL,
    digest TEXT NOT NULL,
    rules TEXT NOT NULL,
    trusted TEXT NOT NULL,
    request BYTEA,
    PRIMARY KEY (environment, node)
);

-- `charged` is how much of its quota the node has ever used.
CREATE TABLE last_runs (
    node TEXT PRIMARY KEY,
    charged BIGINT NOT NULL,
    received_at BIGINT NOT NULL,
    run TEXT NOT NULL
);

-- `place` is the node's `charged` before this report, so those past its quota are one range.
CREATE TABLE reports (
    node TEXT NOT NULL,
    place BIGINT NOT NULL,
    id BIGINT NOT NULL,
    received_at BIGINT NOT NULL,
    finished_at BIGINT NOT NULL,
    report TEXT NOT NULL,
    PRIMARY KEY (node, place),
    UNIQUE (node, id)
);
CREATE INDEX reports_by_age ON reports (received_at);
