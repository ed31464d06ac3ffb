-- The leases that this daemon holds, is taking, has lost, or has yet to give back.
CREATE TABLE leases (
    id     TEXT PRIMARY KEY,
    -- In JSON.
    record TEXT NOT NULL
) STRICT;
