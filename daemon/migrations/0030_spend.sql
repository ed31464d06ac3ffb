-- One try at a piece of work: an attempt of a session, or a delegated call.
CREATE TABLE spend_attempts (
    work_id    TEXT NOT NULL,
    attempt    INTEGER NOT NULL,
    project_id TEXT NOT NULL REFERENCES projects,
    ticket     TEXT,
    harness    TEXT NOT NULL,
    tier       TEXT,
    model      TEXT,
    failed     INTEGER NOT NULL DEFAULT 0,
    started_at INTEGER NOT NULL,
    PRIMARY KEY (work_id, attempt)
) STRICT, WITHOUT ROWID;

CREATE INDEX spend_attempts_by_age ON spend_attempts (started_at);

-- The same tokens may be reported by several witnesses. A report picks one, and never adds them up.
CREATE TABLE spend_readings (
    work_id            TEXT NOT NULL,
    attempt            INTEGER NOT NULL,
    conversation       TEXT NOT NULL,
    -- "live", "calls" or "totals".
    witness            TEXT NOT NULL,
    key                TEXT NOT NULL,
    model              TEXT,
    input_tokens       INTEGER NOT NULL,
    cache_read_tokens  INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    output_tokens      INTEGER NOT NULL,
    -- Only what the harness itself reported.
    cost_usd           REAL,
    estimated          INTEGER NOT NULL,
    at                 INTEGER,
    PRIMARY KEY (work_id, conversation, witness, key),
    FOREIGN KEY (work_id, attempt) REFERENCES spend_attempts
) STRICT, WITHOUT ROWID;
