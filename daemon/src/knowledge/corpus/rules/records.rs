//! The `corpus_sources` and `corpus_rules` tables.

use sqlx::{Row, sqlite::SqliteRow, types::Json};
use tommy_proto::{
    Result,
    ops::corpus::{Check, Rule, RuleStore},
};

use super::{Draft, Shelf, namespace_key};
use crate::{
    base::store::{self, Store},
    state::config::Scope,
};

#[derive(Debug, Clone, Default)]
pub(crate) struct Source {
    pub name: String,
    pub kind: String,
    pub listed_in: Option<String>,
    pub digest: String,
    pub git_sha: Option<String>,
    pub shared_with: Option<String>,
    pub is_removed: bool,
    pub ingested_at: i64,
}

/// By name, with the removed ones that memnos has yet to hear of.
pub(crate) async fn sources(store: &Store, shelf: &Shelf) -> Result<Vec<Source>> {
    let query = sqlx::query("SELECT * FROM corpus_sources WHERE shelf = ? ORDER BY name").bind(&shelf.key);
    let source = |row: SqliteRow| Source {
        name: row.get("name"),
        kind: row.get("kind"),
        listed_in: row.get("listed_in"),
        digest: row.get("digest"),
        git_sha: row.get("git_sha"),
        shared_with: row.get("shared_with"),
        is_removed: row.get("is_removed"),
        ingested_at: row.get("ingested_at"),
    };
    Ok(query.map(source).fetch_all(store.reader()).await?)
}

/// The shelf's rules, and any that were filed under its namespace by name.
pub(crate) async fn rules(store: &Store, shelf: &Shelf) -> Result<Vec<Rule>> {
    let query = sqlx::query("SELECT * FROM corpus_rules WHERE shelf IN (?, ?) ORDER BY source, id");
    let rows = query.bind(&shelf.key).bind(namespace_key(&shelf.namespace)).fetch_all(store.reader()).await?;
    let rule = |row: &SqliteRow| {
        let check = row.try_get::<Option<Json<Check>>, _>("machine_check")?.map(|check| check.0);
        let draft = Draft { content: row.get("content"), line: row.get("line"), check };
        Ok(draft.into_rule(row.get("id"), row.get("source"), shelf))
    };
    rows.iter().map(rule).collect()
}

impl Draft {
    pub(crate) fn into_rule(self, id: i64, source: &str, shelf: &Shelf) -> Rule {
        let Self { content, line, check } = self;
        let (source, namespace, status) = (source.to_owned(), shelf.namespace.clone(), "active".to_owned());
        Rule { id, content, source, namespace, status, store: RuleStore::Local, line, check, ..Rule::default() }
    }
}

/// Replaces each source and its rules, all at once. Gives the rules as stored.
pub(crate) async fn replace(scope: &Scope, shelf: &Shelf, sources: Vec<(Source, Vec<Draft>)>) -> Result<Vec<Rule>> {
    let (redactor, mut stored) = (scope.redactor(), Vec::new());
    let mut tx = scope.core.store.begin().await?;
    for (source, drafts) in sources {
        let delete = sqlx::query("DELETE FROM corpus_sources WHERE shelf = ? AND name = ?");
        delete.bind(&shelf.key).bind(&source.name).execute(&mut *tx).await?;
        sqlx::query(
            "INSERT INTO corpus_sources (shelf, name, kind, listed_in, digest, git_sha, is_removed, ingested_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        )
        .bind(&shelf.key)
        .bind(&source.name)
        .bind(&source.kind)
        .bind(&source.listed_in)
        .bind(&source.digest)
        .bind(&source.git_sha)
        .bind(source.is_removed)
        .bind(store::now())
        .execute(&mut *tx)
        .await?;
        for draft in drafts {
            let draft = Draft { content: redactor.redact(&draft.content).into_owned(), ..draft };
            let sql = "INSERT INTO corpus_rules (shelf, source, line, content, machine_check) VALUES (?, ?, ?, ?, ?)";
            let insert = sqlx::query(sql).bind(&shelf.key).bind(&source.name).bind(draft.line).bind(&draft.content);
            let id = insert.bind(draft.check.as_ref().map(Json)).execute(&mut *tx).await?.last_insert_rowid();
            stored.push(draft.into_rule(id, &source.name, shelf));
        }
    }
    tx.commit().await?;
    Ok(stored)
}

/// What to give `replace` to remove a source.
pub(crate) fn removal(name: &str) -> (Source, Vec<Draft>) {
    (Source { name: name.to_owned(), kind: "doc".into(), is_removed: true, ..Source::default() }, Vec::new())
}

/// Records that memnos has this version. It does nothing if the source has changed meanwhile.
pub(crate) async fn mark_shared(store: &Store, shelf: &Shelf, source: &Source, destination: &str) -> Result<()> {
    let sql = match source.is_removed {
        true => "DELETE FROM corpus_sources WHERE shelf = ?2 AND name = ?3 AND digest = ?4",
        false => "UPDATE corpus_sources SET shared_with = ?1 WHERE shelf = ?2 AND name = ?3 AND digest = ?4",
    };
    let query = sqlx::query(sql).bind(destination).bind(&shelf.key).bind(&source.name).bind(&source.digest);
    Ok(query.execute(store.writer()).await.map(drop)?)
}

/// Changes whenever a rule, its place or its check does, and with any release that reads documents differently.
pub(crate) fn digest(text: &str) -> String {
    use sha2::{Digest, Sha256};
    hex::encode(&Sha256::new().chain_update(tommy_proto::RELEASE).chain_update(text).finalize()[..16])
}
