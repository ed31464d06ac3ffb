-- Sessions whose turns are being checked or tried together, so that a new daemon can go on with that.
CREATE TABLE checked_sessions (
    session_id TEXT PRIMARY KEY,
    -- Failures that the agent has been told of since its check last passed.
    times_told INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Written before the branch moves, and deleted once all that follows from that is done.
CREATE TABLE begun_landings (
    session_id TEXT PRIMARY KEY,
    landing TEXT NOT NULL
) STRICT;

-- Projects whose user has been told of the check that Tommy detected.
CREATE TABLE offered_checks (
    project_id TEXT PRIMARY KEY
) STRICT;

-- Sessions whose reverted work routing has been told of.
CREATE TABLE noted_reverts (
    session_id TEXT PRIMARY KEY
) STRICT;
