//! Text search over keys and values.

use tommy_proto::{
    Result,
    ops::kv::{KeyHit, KeyHits, SearchKeys, invalid_request},
    text,
};

use super::{place, words_of};
use crate::{
    base::service::Context,
    knowledge::memory::{self, Query, terms},
};

const SNIPPET_BYTES: usize = 240;

/// Finds the values that hold every word. If none does, finds those that hold any word that is not a general one.
pub(super) async fn search(cx: Context, op: SearchKeys) -> Result<KeyHits> {
    if op.query.trim().is_empty() {
        return Err(invalid_request("the query is empty"));
    }
    let wanted = place::given(op.scope.as_deref()).map(place::checked_scope).transpose()?;
    let scope = place::project_scope(&cx, op.project_id.as_deref().unwrap_or_default()).await?;
    let query = Query::parse(&op.query);
    let joined = |only_telling: bool, operator: &str| {
        let chosen = query.terms.iter().filter(|term| term.is_telling || !only_telling);
        chosen.map(|term| terms::quoted(&term.text)).collect::<Vec<_>>().join(operator)
    };
    let mut rows: Vec<(String, String, String, String, f64)> = Vec::new();
    for pattern in [joined(false, " AND "), joined(true, " OR ")] {
        if rows.is_empty() && !pattern.is_empty() {
            let select = sqlx::query_as(
                "SELECT owner, task_id, key, value, rank FROM key_value_index(?1) JOIN key_values ON number = key_value_index.rowid
                 WHERE owner IN ('', ?2) AND CASE ?3
                     WHEN 'global' THEN owner = '' WHEN 'project' THEN owner != '' AND task_id = '' WHEN 'task' THEN task_id != ''
                     ELSE 1 END
                 ORDER BY rank LIMIT ?4",
            );
            let select = select.bind(pattern).bind(&scope.project.id).bind(wanted);
            rows = select.bind(op.limit.unwrap_or(10).clamp(1, 50)).fetch_all(cx.core.store.reader()).await?;
        }
    }
    let hit = |(owner, task_id, key, value, rank): (String, String, String, String, f64)| {
        let snippet = memory::excerpt(&words_of(&serde_json::from_str(&value)?), &query, SNIPPET_BYTES);
        Ok(KeyHit {
            scope: place::scope_name(&owner, &task_id).into(),
            project_id: place::shown_project(&scope, &owner),
            task_id: Some(task_id).filter(|id| !id.is_empty()),
            snippet: text::one_line(&snippet, usize::MAX),
            key,
            rank,
        })
    };
    let hits: Vec<KeyHit> = rows.into_iter().map(hit).collect::<Result<_>>()?;
    Ok(KeyHits { query: op.query, count: hits.len(), hits })
}
