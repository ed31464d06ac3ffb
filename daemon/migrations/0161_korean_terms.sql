-- Rows whose terms were made by earlier rules. SQL cannot make terms, so the daemon does as it starts, and empties these.
CREATE TABLE memories_to_reindex (key INTEGER PRIMARY KEY) STRICT;
CREATE TABLE key_values_to_reindex (number INTEGER PRIMARY KEY) STRICT;

-- A Korean noun of one syllable now has a term of its own. Comparing the lengths skips plain ASCII quickly.
INSERT INTO memories_to_reindex SELECT key FROM memories
WHERE length(terms) != octet_length(terms) AND terms GLOB '*[가-힣]*';
INSERT INTO key_values_to_reindex SELECT number FROM key_values WHERE terms GLOB '*[가-힣]*';
