-- What a session's record is made from, besides its turns and edits. An imported session has a row too.
CREATE TABLE journal_sessions (
    session    TEXT PRIMARY KEY,
    project_id TEXT NOT NULL,
    harness    TEXT,
    -- How it ended or was left, in JSON. It has no record while this is null.
    closing    TEXT,
    -- What Tommy saw of its work, in JSON.
    observed   TEXT NOT NULL DEFAULT '{}'
) STRICT;

CREATE INDEX journal_sessions_by_project ON journal_sessions (project_id);

-- The records that exist stay as they are, until there is news of their work.
INSERT OR IGNORE INTO journal_sessions (session, project_id, harness, closing)
SELECT t.session, substr(s.name, length('project:') + 1), m.source, json_object('at', m.created_at)
FROM memories AS m JOIN memory_threads AS t ON t.number = m.thread JOIN memory_shelves AS s ON s.number = m.shelf
WHERE m.kind = 'summary' AND s.name LIKE 'project:%'
  AND EXISTS (SELECT 1 FROM memories WHERE thread = m.thread AND position IS NOT NULL);
