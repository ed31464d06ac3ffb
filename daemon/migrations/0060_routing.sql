CREATE TABLE routed_tasks (
    id         TEXT PRIMARY KEY,
    project_id TEXT NOT NULL REFERENCES projects,
    -- Set if Tommy launched the work.
    session_id TEXT,
    task       TEXT NOT NULL,
    -- Tasks with the same kind and guess are alike.
    kind       TEXT NOT NULL,
    guess      TEXT,
    sensitive  INTEGER NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;

CREATE INDEX routed_tasks_by_project ON routed_tasks (project_id);
CREATE INDEX routed_tasks_by_session ON routed_tasks (session_id) WHERE session_id IS NOT NULL;

CREATE TABLE routed_attempts (
    task_id      TEXT NOT NULL REFERENCES routed_tasks ON DELETE CASCADE,
    number       INTEGER NOT NULL,
    tier         TEXT,
    harness      TEXT NOT NULL,
    model        TEXT,
    reason       TEXT NOT NULL,
    check_passed INTEGER,
    -- What was said of the work afterwards. It overrules the check.
    outcome      TEXT,
    note         TEXT,
    -- When the outcome was first given.
    outcome_at   INTEGER,
    -- What routing learns from it. NULL if learning was off, or the user has had it forgotten.
    lesson       INTEGER,
    judged_at    INTEGER,
    PRIMARY KEY (task_id, number)
) STRICT;

CREATE INDEX routed_attempts_by_time ON routed_attempts (judged_at) WHERE judged_at IS NOT NULL;

CREATE TABLE routing_guards (
    root       TEXT NOT NULL,
    -- The session that asked, or '' for any caller.
    session_id TEXT NOT NULL,
    -- The plan's run, or '' for a route.
    run_id     TEXT NOT NULL,
    -- A JSON list.
    files      TEXT NOT NULL,
    project_id TEXT NOT NULL REFERENCES projects,
    tier       TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (root, session_id, run_id, files)
) STRICT;

CREATE INDEX routing_guards_by_expiry ON routing_guards (expires_at);

CREATE TABLE resting_harnesses (
    harness TEXT PRIMARY KEY,
    until   INTEGER NOT NULL
) STRICT;

CREATE TABLE project_tuning (
    project_id TEXT NOT NULL REFERENCES projects,
    key        TEXT NOT NULL,
    -- JSON.
    value      TEXT NOT NULL,
    PRIMARY KEY (project_id, key)
) STRICT;
