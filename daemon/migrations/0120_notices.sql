-- Notifications that are still to be given. Each commits with the change that it is about.
CREATE TABLE notices (
    session_id TEXT NOT NULL,
    -- In JSON.
    notice     TEXT NOT NULL
) STRICT;

CREATE INDEX sessions_by_end ON sessions (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX sessions_by_native_id ON sessions (record ->> 'native_id');
