//! The `corpus_sources` and `corpus_rules` tables.

use sqlx::{Row, sqlite::SqliteRow, types::Json};
use tommy_proto::{
    Result,
    ops::corpus::{Check, Rule, RuleStore},
};

use super::{Draft, RuleSet, namespace_key};
use crate::{
    base::store::{self, Store, impl_from_row},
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

impl_from_row!(Source { name, kind, listed_in, digest, git_sha, shared_with, is_removed, ingested_at });

/// The sources in order of name, including removed ones whose removal has not reached memnos yet.
pub(crate) async fn sources(store: &Store, rule_set: &RuleSet) -> Result<Vec<Source>> {
    let query = sqlx::query_as("SELECT * FROM corpus_sources WHERE shelf = ? ORDER BY name").bind(&rule_set.key);
    Ok(query.fetch_all(store.reader()).await?)
}

/// The rule set's rules, and any that were filed under its namespace by name.
pub(crate) async fn rules(store: &Store, rule_set: &RuleSet) -> Result<Vec<Rule>> {
    let query = sqlx::query("SELECT * FROM corpus_rules WHERE shelf IN (?, ?) ORDER BY source, id");
    let rows = query.bind(&rule_set.key).bind(namespace_key(&rule_set.namespace)).fetch_all(store.reader()).await?;
    let rule = |row: &SqliteRow| {
        let check = row.try_get::<Option<Json<Check>>, _>("machine_check")?.map(|check| check.0);
        let draft = Draft { content: row.get("content"), line: row.get("line"), check };
        Ok(draft.into_rule(row.get("id"), row.get("source"), rule_set))
    };
    rows.iter().map(rule).collect()
}

impl Draft {
    pub(crate) fn into_rule(self, id: i64, source: &str, rule_set: &RuleSet) -> Rule {
        let Self { content, line, check } = self;
        let source = source.to_owned();
        let namespace = rule_set.namespace.clone();
        let status = "active".to_owned();
        Rule { id, content, source, namespace, status, store: RuleStore::Local, line, check, ..Rule::default() }
    }
}

/// Replaces each source and its rules, all at once. Gives the rules as stored.
pub(crate) async fn replace(
    scope: &Scope,
    rule_set: &RuleSet,
    sources: Vec<(Source, Vec<Draft>)>,
) -> Result<Vec<Rule>> {
    let redactor = scope.redactor();
    let mut stored = Vec::new();
    let mut tx = scope.core.store.begin().await?;
    for (source, drafts) in sources {
        let delete = sqlx::query("DELETE FROM corpus_sources WHERE shelf = ? AND name = ?");
        delete.bind(&rule_set.key).bind(&source.name).execute(&mut *tx).await?;
        sqlx::query(
            "INSERT INTO corpus_sources (shelf, name, kind, listed_in, digest, git_sha, is_removed, ingested_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        )
        .bind(&rule_set.key)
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
            let insert = sqlx::query(sql).bind(&rule_set.key).bind(&source.name).bind(draft.line).bind(&draft.content);
            let id = insert.bind(draft.check.as_ref().map(Json)).execute(&mut *tx).await?.last_insert_rowid();
            stored.push(draft.into_rule(id, &source.name, rule_set));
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
pub(crate) async fn mark_shared(store: &Store, rule_set: &RuleSet, source: &Source, destination: &str) -> Result<()> {
    let sql = match source.is_removed {
        true => "DELETE FROM corpus_sources WHERE shelf = ?2 AND name = ?3 AND digest = ?4",
        false => "UPDATE corpus_sources SET shared_with = ?1 WHERE shelf = ?2 AND name = ?3 AND digest = ?4",
    };
    let query = sqlx::query(sql).bind(destination).bind(&rule_set.key).bind(&source.name).bind(&source.digest);
    Ok(query.execute(store.writer()).await.map(drop)?)
}

/// Changes whenever a rule, its place or its check does, and with any release that reads documents differently.
pub(crate) fn digest(text: &str) -> String {
    use sha2::{Digest, Sha256};
    hex::encode(&Sha256::new().chain_update(tommy_proto::RELEASE).chain_update(text).finalize()[..16])
}
