-- A document, diagram or single sentence that rules came from. Its rules are only ever replaced together.
CREATE TABLE corpus_sources (
    -- `project:<id>`, or `namespace:<name>` when the caller named another namespace than the project's.
    shelf TEXT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- For an auto-ingested document: the folder of the tommy.yaml that lists it, from the top of the project.
    listed_in TEXT,
    digest TEXT NOT NULL,
    git_sha TEXT,
    -- The server and namespace that have this version.
    shared_with TEXT,
    -- A removed source stays until memnos has dropped its rules too.
    is_removed INTEGER NOT NULL DEFAULT 0,
    ingested_at INTEGER NOT NULL,
    PRIMARY KEY (shelf, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE corpus_rules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    shelf TEXT NOT NULL,
    source TEXT NOT NULL,
    line INTEGER,
    content TEXT NOT NULL,
    machine_check TEXT,
    FOREIGN KEY (shelf, source) REFERENCES corpus_sources (shelf, name) ON DELETE CASCADE
) STRICT;
CREATE INDEX corpus_rules_by_source ON corpus_rules (shelf, source);

-- The trees at a session's start and end. Their objects are in state/snapshots/<week>.
CREATE TABLE corpus_snapshots (
    session_id TEXT PRIMARY KEY,
    week INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
