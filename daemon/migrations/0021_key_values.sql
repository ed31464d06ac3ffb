CREATE TABLE key_values (
    number     INTEGER PRIMARY KEY,
    -- Empty for a global key, a project's id, or the absolute path of an imported project that is not there yet.
    owner      TEXT NOT NULL,
    -- Empty unless it is a task's key.
    task_id    TEXT NOT NULL,
    key        TEXT NOT NULL,
    value_type TEXT NOT NULL,
    updated_at INTEGER NOT NULL,
    -- Of the key and the value.
    terms      TEXT NOT NULL,
    -- Compact JSON.
    value      TEXT NOT NULL,
    UNIQUE (owner, task_id, key)
) STRICT;

CREATE VIRTUAL TABLE key_value_index USING fts5 (
    terms, content = key_values, content_rowid = number, tokenize = "ascii tokenchars '.'"
);
INSERT INTO key_value_index (key_value_index, rank) VALUES ('secure-delete', 1);

CREATE TRIGGER key_value_added AFTER INSERT ON key_values BEGIN
    INSERT INTO key_value_index (rowid, terms) VALUES (new.number, new.terms);
END;

CREATE TRIGGER key_value_changed AFTER UPDATE OF terms ON key_values BEGIN
    INSERT INTO key_value_index (key_value_index, rowid, terms) VALUES ('delete', old.number, old.terms);
    INSERT INTO key_value_index (rowid, terms) VALUES (new.number, new.terms);
END;

CREATE TRIGGER key_value_removed AFTER DELETE ON key_values BEGIN
    INSERT INTO key_value_index (key_value_index, rowid, terms) VALUES ('delete', old.number, old.terms);
END;
