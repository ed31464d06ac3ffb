-- A project's memories, or those of a namespace that was asked for by name.
CREATE TABLE memory_shelves (
    number INTEGER PRIMARY KEY,
    -- "project:<id>" or "namespace:<name>".
    name   TEXT NOT NULL UNIQUE,
    -- How many memories, and how many terms in them, were ever added.
    added  INTEGER NOT NULL DEFAULT 0,
    terms  INTEGER NOT NULL DEFAULT 0
) STRICT;

-- A session as memory knows it. An imported one has no row in `sessions`.
CREATE TABLE memory_threads (
    number   INTEGER PRIMARY KEY,
    shelf    INTEGER NOT NULL REFERENCES memory_shelves,
    session  TEXT NOT NULL,
    turns    INTEGER NOT NULL DEFAULT 0,
    accepted INTEGER,
    UNIQUE (shelf, session)
) STRICT;

CREATE TABLE memories (
    -- Packs the shelf, the order of storing, and what ranking needs first: see memory/key.rs.
    key           INTEGER PRIMARY KEY,
    shelf         INTEGER NOT NULL,
    id            TEXT NOT NULL,
    kind          TEXT NOT NULL,
    thread        INTEGER,
    -- A turn's place in its thread, from 1.
    position      INTEGER,
    is_correction INTEGER NOT NULL,
    created_at    INTEGER NOT NULL,
    source        TEXT NOT NULL,
    speaker       TEXT,
    subject       TEXT,
    replaced_by   TEXT,
    -- Of the text, to find a repeat without reading it.
    digest        INTEGER NOT NULL,
    -- A JSON array and a JSON object.
    files         TEXT,
    extra         TEXT,
    -- The long columns come last, so that reading the others leaves their overflow pages alone.
    terms         TEXT NOT NULL,
    text          TEXT NOT NULL,
    UNIQUE (shelf, id)
) STRICT;

CREATE INDEX memories_in_thread ON memories (thread, position) WHERE position IS NOT NULL;
CREATE INDEX memories_correcting ON memories (thread) WHERE is_correction;
CREATE INDEX memories_by_subject ON memories (shelf, subject) WHERE subject IS NOT NULL;
CREATE INDEX notes_by_kind ON memories (shelf, kind, created_at) WHERE kind != 'turn' AND replaced_by IS NULL;
CREATE INDEX notes_by_age ON memories (shelf, created_at)
    WHERE kind NOT IN ('turn', 'summary', 'constraint', 'decision') AND replaced_by IS NULL;
CREATE INDEX notes_by_digest ON memories (shelf, digest) WHERE kind != 'turn' AND replaced_by IS NULL;

-- Only says which memories hold a term. Tommy makes the terms and ranks the memories itself.
CREATE VIRTUAL TABLE memory_index USING fts5 (
    terms, content = memories, content_rowid = key, tokenize = "ascii tokenchars '.'", detail = none, columnsize = 0
);
INSERT INTO memory_index (memory_index, rank) VALUES ('secure-delete', 1);

CREATE TRIGGER memory_added AFTER INSERT ON memories WHEN new.replaced_by IS NULL BEGIN
    INSERT INTO memory_index (rowid, terms) VALUES (new.key, new.terms);
END;

CREATE TRIGGER memory_replaced AFTER UPDATE OF replaced_by ON memories WHEN old.replaced_by IS NULL BEGIN
    INSERT INTO memory_index (memory_index, rowid, terms) VALUES ('delete', old.key, old.terms);
END;

CREATE TRIGGER memory_removed AFTER DELETE ON memories WHEN old.replaced_by IS NULL BEGIN
    INSERT INTO memory_index (memory_index, rowid, terms) VALUES ('delete', old.key, old.terms);
END;

CREATE TABLE forgotten_ids (
    shelf INTEGER NOT NULL,
    id    TEXT NOT NULL,
    PRIMARY KEY (shelf, id)
) STRICT, WITHOUT ROWID;

-- Digests of forgotten texts and of their sentences, so that no journal or summary brings them back.
CREATE TABLE forgotten_digests (
    shelf  INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    PRIMARY KEY (shelf, digest)
) STRICT, WITHOUT ROWID;
