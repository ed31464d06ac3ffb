CREATE TABLE swarms (
    id         TEXT PRIMARY KEY,
    project_id TEXT NOT NULL REFERENCES projects,
    -- "host_native" or "delegate".
    runner     TEXT NOT NULL,
    updated_at INTEGER NOT NULL,
    ended_at   INTEGER,
    -- The plan and the stage of each subtask, in JSON. With git, it is all that a swarm needs to go on.
    record     TEXT NOT NULL
) STRICT;

CREATE INDEX swarms_unfinished ON swarms (updated_at) WHERE ended_at IS NULL;
