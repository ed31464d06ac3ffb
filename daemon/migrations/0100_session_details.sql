-- The session's title, activity, branch and check, as the protocol gives them, in JSON.
ALTER TABLE sessions ADD COLUMN details TEXT NOT NULL DEFAULT '{}';
