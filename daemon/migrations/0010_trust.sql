-- Each version of a tommy.yaml that the user has approved. The digest is empty for a project that has no such file.
CREATE TABLE trusted_configs (
    project_id TEXT NOT NULL REFERENCES projects (id),
    digest TEXT NOT NULL,
    trusted_at INTEGER NOT NULL,
    PRIMARY KEY (project_id, digest)
) STRICT, WITHOUT ROWID;
