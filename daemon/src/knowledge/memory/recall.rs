//! Answering a query: for a person, for a model that asks, and unasked with each prompt.

use std::collections::{HashMap, HashSet};

use tommy_proto::{
    Code, Error, Result,
    ops::{
        hook::{Hook, HookEvent},
        memory::{Hit, Recall, Recalled, kind},
        session::{Mode, Session},
    },
};

use super::{
    collection::Collection,
    frame::{self, strip_recalled},
    hits, marks, offer, prose,
    query::Query,
    remote,
    search::{Found, best},
    seen,
};
use crate::{base::service::Context, knowledge::journal, state::config::Scope, team::secret};

/// Limit (memory): Hits of one recall. A larger `--limit` gives this many.
const MAX_LIMIT: usize = 1000;
/// The size of the answer when a model asks, and of each memory in it.
/// Limit (memory): Bytes that `tommy_recall` gives a model. Hits that do not fit are left out.
const ANSWER_BYTES: usize = 24_000;
/// Limit (memory): Bytes of a turn that `tommy_recall` gives, and half those of a note. It is excerpted.
const ANSWER_ENTRY_BYTES: usize = 3000;
/// The same two sizes for memories that are added to a prompt unasked.
/// Limit (memory): Bytes of memories offered with a typed prompt. The best are offered.
const OFFER_BYTES: usize = 4000;
const OFFER_ENTRY_BYTES: usize = 700;
/// Limit (memory): Memories offered with a typed prompt. The best are offered.
const OFFERED: usize = 3;
/// How far down the ranking a prompt looks for memories that the session has not seen.
const OFFER_DEPTH: usize = 20;

pub(super) async fn recall(cx: Context, op: Recall) -> Result<Recalled> {
    if op.limit < 1 {
        return Err(Error::new(Code::Usage, format!("the limit is {}, but must be 1 or more", op.limit)));
    }
    let scope = Scope::of(&cx).await?;
    let namespace = op.namespace.trim();
    let limit = MAX_LIMIT.min(op.limit as usize);
    let collection = Collection::named(&scope, namespace);
    collection.warn_if_misspelt(&cx, &scope).await?;
    journal::follow_commits(&scope).await;
    let text = secret::redactor(&scope).await.redact(&op.query).into_owned();
    let ask = async {
        match text.trim() {
            "" => remote::Answer::default(),
            text => remote::ask(&scope, text, namespace, limit, Mode::Headless).await,
        }
    };
    let mut query = Query::parse(&text);
    // Asking reads memnos's settings, which may hang. It starts first, so that no database connection is held meanwhile.
    let (answer, local) = tokio::join!(ask, local(&scope, &collection, &mut query, limit));
    if let Some(reason) = &answer.left_out {
        cx.warn(reason);
    }
    let hits = merged(local?, remote::as_hits(&scope, &collection, answer.matches, &query).await?, limit);
    let (context, shown) = for_model(&hits, &query, ANSWER_ENTRY_BYTES, ANSWER_BYTES);
    if let Some(session) = cx.caller.session() {
        seen::mark(&cx.core, &session, shown);
    }
    Ok(Recalled { hits, context })
}

/// The project's best memories in the embedded store.
pub async fn search(scope: &Scope, query: &str, limit: usize) -> Result<Vec<Hit>> {
    local(scope, &Collection::named(scope, ""), &mut Query::parse(query), limit).await
}

/// What `search` finds, framed for a prompt. Empty if that is nothing.
pub async fn context(scope: &Scope, query: &str, limit: usize) -> Result<String> {
    let mut query = Query::parse(query);
    let hits = local(scope, &Collection::named(scope, ""), &mut query, limit).await?;
    Ok(for_model(&hits, &query, OFFER_ENTRY_BYTES, OFFER_BYTES).0)
}

/// Brings a typed prompt the few strongly relevant memories that its session has not seen.
pub async fn on_hook(scope: &Scope, session: &Session, hook: &Hook) -> Result<Vec<String>> {
    let is_typed = hook.event == HookEvent::UserPromptSubmit && hook.agent_id.is_none();
    if !is_typed {
        return Ok(Vec::new());
    }
    let Some(prompt) = hook.prompt.as_deref() else { return Ok(Vec::new()) };
    let mut query = Query::parse(&strip_recalled(prompt));
    if !offer::names_a_subject(&query) {
        return Ok(Vec::new());
    }
    let collection = Collection::named(scope, "");
    let found = best(&collection, &mut query, OFFER_DEPTH).await?;
    let offered = worth_offering(scope, session, prompt, found).await?;
    let (context, shown) =
        for_model(&hits::hits(scope, &offered, &query).await?, &query, OFFER_ENTRY_BYTES, OFFER_BYTES);
    marks::count_as_briefed(&collection, &shown);
    seen::mark(&scope.core, &session.id, shown);
    Ok(if context.is_empty() { Vec::new() } else { vec![context] })
}

/// The hits that stand out, and are news to the session.
async fn worth_offering(scope: &Scope, session: &Session, prompt: &str, found: Vec<Found>) -> Result<Vec<Found>> {
    if found.iter().all(|found| found.strength == 0.0) {
        return Ok(Vec::new());
    }
    let keys: Vec<i64> = found.iter().map(|found| found.key).collect();
    let rows = hits::rows(&scope.core.store, &keys).await?;
    let own = [Some(&session.id), session.resumed_from.as_ref()].map(|id| id.map(|id| id.to_string()));
    let seen = seen::by(&scope.core, &session.id);
    // Notes and journals each have their own best, so that talk about a subject cannot hide the note on it.
    let mut best_scores = HashMap::new();
    let mut offered = Vec::new();
    for hit in &found {
        let Some(row) = rows.iter().find(|row| row.key == hit.key) else { continue };
        let is_own = row.session.is_some() && own.contains(&row.session);
        let is_echo = row.kind == kind::TURN && prompt.contains(&row.text);
        if is_own || is_echo {
            continue;
        }
        let best = *best_scores.entry(kind::is_note(&row.kind)).or_insert(hit.score);
        if offer::stands_out(hit, best, &found) && !seen.contains(&row.id) && offered.len() < OFFERED {
            offered.push(*hit);
        }
    }
    Ok(offered)
}

async fn local(scope: &Scope, collection: &Collection, query: &mut Query, limit: usize) -> Result<Vec<Hit>> {
    let found = best(collection, query, limit).await?;
    hits::hits(scope, &found, query).await
}

/// Alternates local and remote hits, because their scores cannot be compared.
pub(super) fn merged(local: Vec<Hit>, remote: Vec<Hit>, limit: usize) -> Vec<Hit> {
    let mut known: HashSet<i64> = local.iter().map(|hit| prose::digest(&hit.text)).collect();
    let remote = remote.into_iter().filter(|hit| known.insert(prose::digest(&hit.text)));
    let mut placed: Vec<(usize, Hit)> = local.into_iter().enumerate().chain(remote.enumerate()).collect();
    placed.sort_by_key(|&(place, _)| place);
    placed.into_iter().map(|(_, hit)| hit).take(limit).collect()
}

/// The framed text, and the ids of the hits in it.
fn for_model(hits: &[Hit], query: &Query, entry_bytes: usize, total_bytes: usize) -> (String, Vec<String>) {
    let mut body = String::new();
    let mut shown = Vec::new();
    for hit in hits {
        let room = if hit.kind == kind::TURN { entry_bytes } else { entry_bytes * 2 };
        let entry = frame::entry(hit, &prose::excerpt(&hit.text, query, room));
        if body.len() + entry.len() <= total_bytes {
            body += &entry;
            shown.push(hit.id.clone());
        }
    }
    (frame::framed(&body), shown)
}
