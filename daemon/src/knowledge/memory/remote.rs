//! Asks memnos for memories, and turns its answers into hits like the local ones.

use sqlx::types::Json;
use tommy_proto::{
    Result, SessionId,
    ops::{memory::Hit, session::Mode},
};

use super::{collection::Collection, hits, query::Query, search::Found};
use crate::{
    base::service::Core,
    state::config::Scope,
    team::memnos::{self, Remote},
};

/// What memnos said in time. It is empty if there is no memnos.
#[derive(Default)]
pub(super) struct Answer {
    /// Other people's constraints that are in force.
    pub constraints: Vec<Hit>,
    /// Best first.
    pub matches: Vec<Remote>,
    /// Other people's notes that do not match, but are the nearest there are.
    pub nearest: Vec<Hit>,
    pub left_out: Option<String>,
}

pub(super) async fn ask(scope: &Scope, text: &str, namespace: &str, limit: usize, mode: Mode) -> Answer {
    let deadline = memnos::deadline_for(mode);
    let recalled = memnos::recall(scope, memnos::Query { text, namespace, limit, deadline }).await;
    let (matches, nearest): (Vec<_>, Vec<_>) =
        recalled.hits.into_iter().partition(|hit| hit.is_match && !text.is_empty());
    Answer {
        constraints: others_notes(recalled.constraints),
        matches,
        nearest: others_notes(nearest),
        left_out: recalled.left_out,
    }
}

/// Other people's constraints, as memnos last gave them.
pub(super) async fn constraints_last_seen(scope: &Scope) -> Result<Vec<Hit>> {
    Ok(others_notes(memnos::constraints_last_seen(scope).await?))
}

fn others_notes(all: Vec<Remote>) -> Vec<Hit> {
    all.into_iter().filter(|it| !it.is_ours && !it.is_journal).map(hit).collect()
}

/// A copy of a local memory becomes that memory, with its date and sequels, or nothing if it is superseded or gone.
pub(super) async fn as_hits(
    scope: &Scope,
    collection: &Collection,
    matches: Vec<Remote>,
    query: &Query,
) -> Result<Vec<Hit>> {
    let ours: Vec<&str> = matches.iter().filter(|it| it.is_ours).map(|it| &*it.id).collect();
    let reader = scope.core.store.reader();
    let mut local = Vec::new();
    if !ours.is_empty()
        && let Some(info) = collection.info(reader).await?
    {
        let live = sqlx::query_scalar(
            "SELECT key FROM memories WHERE shelf = ? AND id IN (SELECT value FROM json_each(?)) AND replaced_by IS NULL",
        );
        let keys = live.bind(info.number).bind(Json(ours)).fetch_all(reader).await?;
        local = hits::hits(scope, &keys.into_iter().map(Found::at).collect::<Vec<_>>(), query).await?;
    }
    let resolve = |remote: Remote| match remote.is_ours {
        true => local.iter().find(|hit| hit.id == remote.id).cloned(),
        false => Some(hit(remote)),
    };
    Ok(matches.into_iter().filter_map(resolve).collect())
}

fn hit(remote: Remote) -> Hit {
    let author = remote.author.map(|author| format!(", by {author}")).unwrap_or_default();
    let source = format!("memnos {}{author}", remote.namespace);
    Hit { id: remote.id, text: remote.text, kind: remote.kind, source, ..Hit::default() }
}

/// Records which of memnos's constraints the briefing held, so that a hook does not give them to the session again.
pub(super) async fn mark_told(core: &Core, session: &SessionId, shown: &[String]) -> Result<()> {
    let ids: Vec<&str> = shown.iter().map(String::as_str).filter(|id| memnos::is_remote_id(id)).collect();
    memnos::mark_told(core, session, &ids).await
}
