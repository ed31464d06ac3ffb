-- Requests that memnos has not acknowledged yet. Those for one server and namespace are sent in order of seq.
CREATE TABLE memnos_outbox (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    url        TEXT NOT NULL,
    namespace  TEXT NOT NULL,
    -- Which token to send, in JSON. Never the token itself.
    credential TEXT NOT NULL,
    route      TEXT NOT NULL,
    -- The request without its namespace, in JSON.
    body       TEXT NOT NULL,
    record_id  TEXT,
    kind       TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    -- Both are null unless it is parked.
    cause      TEXT,
    reason     TEXT
) STRICT;

CREATE INDEX memnos_outbox_waiting ON memnos_outbox (url, namespace, seq) WHERE cause IS NULL;
CREATE INDEX memnos_outbox_parked ON memnos_outbox (url) WHERE cause IS NOT NULL;
CREATE INDEX memnos_outbox_by_record ON memnos_outbox (record_id);

-- Every version of every record that was put in the outbox.
CREATE TABLE memnos_records (
    -- As it stands in the tag of each piece.
    id         TEXT NOT NULL,
    -- Of the text and where it goes.
    digest     TEXT NOT NULL,
    local_id   TEXT NOT NULL,
    project_id TEXT NOT NULL,
    pieces     INTEGER NOT NULL,
    PRIMARY KEY (id, digest)
) STRICT, WITHOUT ROWID;

-- What this user has forgotten. memnos cannot delete a single memory.
CREATE TABLE memnos_hidden (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- The constraints last seen in force, for when memnos is late.
CREATE TABLE memnos_constraints (
    url       TEXT NOT NULL,
    namespace TEXT NOT NULL,
    rows      TEXT NOT NULL,
    PRIMARY KEY (url, namespace)
) STRICT, WITHOUT ROWID;

-- The constraints that an unfinished session has been given.
CREATE TABLE memnos_told (
    session_id TEXT NOT NULL,
    id         TEXT NOT NULL,
    PRIMARY KEY (session_id, id)
) STRICT, WITHOUT ROWID;

-- Where a session's writes go, as settled at its launch. Both are in JSON.
CREATE TABLE memnos_sessions (
    session_id TEXT PRIMARY KEY,
    notes      TEXT NOT NULL,
    journal    TEXT
) STRICT, WITHOUT ROWID;
