-- The latest finished pieces of work of each pattern.
CREATE TABLE learning_work (
    number      INTEGER PRIMARY KEY,
    project_id  TEXT NOT NULL REFERENCES projects,
    key         TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- The work as it was reported, in JSON.
    record      TEXT NOT NULL,
    UNIQUE (project_id, key)
) STRICT;

CREATE INDEX learning_work_by_pattern ON learning_work (fingerprint, number);

CREATE TABLE learned_agents (
    id           INTEGER PRIMARY KEY,
    agent_id     TEXT NOT NULL UNIQUE,
    project_id   TEXT NOT NULL REFERENCES projects,
    fingerprint  TEXT NOT NULL,
    lane         TEXT NOT NULL,
    status       TEXT NOT NULL,
    name         TEXT NOT NULL,
    pattern      TEXT NOT NULL,
    instructions TEXT NOT NULL,
    merged_into  TEXT REFERENCES learned_agents (agent_id),
    skill_path   TEXT,
    created_at   INTEGER NOT NULL,
    UNIQUE (project_id, fingerprint)
) STRICT;

CREATE TABLE learning_events (
    number     INTEGER PRIMARY KEY,
    agent_id   TEXT NOT NULL REFERENCES learned_agents (agent_id),
    event_type TEXT NOT NULL,
    -- A JSON object.
    details    TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;
