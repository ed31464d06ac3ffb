-- Handoffs made without memnos. As in memnos, each change of state is a new record.
CREATE TABLE handoff_records (
    seq       INTEGER PRIMARY KEY,
    namespace TEXT NOT NULL,
    -- In JSON.
    record    TEXT NOT NULL,
    stored_at INTEGER NOT NULL
) STRICT;

CREATE INDEX handoff_records_by_namespace ON handoff_records (namespace);
