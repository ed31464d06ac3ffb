-- What is known of a memory's use. It goes by id, because a summary's row is written again as its session goes on.
CREATE TABLE memory_marks (
    shelf     INTEGER NOT NULL,
    id        TEXT NOT NULL,
    is_pinned INTEGER NOT NULL DEFAULT 0,
    -- How many briefings and prompts it was added to.
    briefed   INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (shelf, id)
) STRICT, WITHOUT ROWID;

CREATE INDEX memory_pins ON memory_marks (shelf) WHERE is_pinned;

-- Nothing more is journalled for these.
CREATE TABLE forgotten_sessions (
    shelf   INTEGER NOT NULL,
    session TEXT NOT NULL,
    PRIMARY KEY (shelf, session)
) STRICT, WITHOUT ROWID;

CREATE INDEX notes_in_thread ON memories (thread) WHERE thread IS NOT NULL AND position IS NULL;
CREATE INDEX memories_by_successor ON memories (shelf, replaced_by) WHERE replaced_by IS NOT NULL;

CREATE TRIGGER memory_reworded AFTER UPDATE OF terms ON memories WHEN old.replaced_by IS NULL BEGIN
    INSERT INTO memory_index (memory_index, rowid, terms) VALUES ('delete', old.key, old.terms);
    INSERT INTO memory_index (rowid, terms) VALUES (new.key, new.terms);
END;

CREATE TRIGGER memory_reinstated AFTER UPDATE OF replaced_by ON memories
WHEN old.replaced_by IS NOT NULL AND new.replaced_by IS NULL BEGIN
    INSERT INTO memory_index (rowid, terms) VALUES (new.key, new.terms);
END;
