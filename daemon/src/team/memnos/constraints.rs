//! The local copy of the team's constraints, which every search of memnos brings up to date.

use std::time::Instant;

use sqlx::types::Json;
use tommy_proto::Result;

use super::{
    Client, Remote, namespaces, records,
    rows::{self, Page, Row},
};
use crate::{
    base::service::{Core, lock},
    state::config::Scope,
};

/// The constraints of all the project's namespaces. Empty if there is no memnos.
pub(crate) async fn constraints_last_seen(scope: &Scope) -> Result<Vec<Remote>> {
    let Ok(Some(client)) = Client::of(scope) else { return Ok(Vec::new()) };
    last_seen(scope, client.url(), &namespaces::resolve(scope, client.address()).searched).await
}

pub(super) async fn last_seen(scope: &Scope, url: &str, namespaces: &[String]) -> Result<Vec<Remote>> {
    let mut pages = Vec::new();
    for namespace in namespaces {
        pages.push(Page { namespace: namespace.clone(), rows: stored(&scope.core, url, namespace).await? });
    }
    records::recognise(scope, rows::constraints(&pages)).await
}

/// Keeps those of a reply's rows that are in force.
pub(super) async fn store(core: &Core, url: &str, namespace: &str, rows: &[Row]) -> Result<()> {
    let mut in_force: Vec<Row> = rows.iter().filter(|row| rows::is_in_force(row)).cloned().collect();
    for row in &mut in_force {
        row.content = crate::base::redact::text(&row.content).into_owned();
    }
    if in_force != stored(core, url, namespace).await? {
        let sql = "INSERT OR REPLACE INTO memnos_constraints (url, namespace, rows) VALUES (?, ?, ?)";
        sqlx::query(sql).bind(url).bind(namespace).bind(Json(&in_force)).execute(core.store.writer()).await?;
    }
    lock(&core.in_memory.memnos.searched_at).insert((url.to_owned(), namespace.to_owned()), Instant::now());
    Ok(())
}

pub(super) fn searched_at(core: &Core, url: &str, namespace: &str) -> Option<Instant> {
    lock(&core.in_memory.memnos.searched_at).get(&(url.to_owned(), namespace.to_owned())).copied()
}

pub(super) async fn stored(core: &Core, url: &str, namespace: &str) -> Result<Vec<Row>> {
    let query = sqlx::query_scalar("SELECT rows FROM memnos_constraints WHERE url = ? AND namespace = ?");
    let rows: Option<Json<Vec<Row>>> = query.bind(url).bind(namespace).fetch_optional(core.store.reader()).await?;
    Ok(rows.map(|rows| rows.0).unwrap_or_default())
}
