//! Answering a query: for a person, for a model that asks, and unasked with each prompt.

use std::collections::HashSet;

use tommy_proto::{
    Code, Error, Result,
    ops::{
        hook::{Hook, HookEvent},
        memory::{Hit, Recall, Recalled, kind},
        session::{Mode, Session},
    },
};

use super::{
    frame::{self, strip_recalled},
    hits, prose,
    query::Query,
    remote,
    search::{self, Found},
    seen,
    shelf::Shelf,
};
use crate::{base::service::Context, state::config::Scope, team::secret};

/// Limit (memory): Hits of one recall. A larger `--limit` gives this many.
const MAX_LIMIT: usize = 1000;
/// What a model is given when it asks, and for each memory in that.
/// Limit (memory): Bytes that `tommy_recall` gives a model. Hits that do not fit are left out.
const ANSWER_BYTES: usize = 24_000;
/// Limit (memory): Bytes of a turn that `tommy_recall` gives, and half those of a note. It is excerpted.
const ANSWER_ENTRY_BYTES: usize = 3000;
/// The same when it has not asked.
/// Limit (memory): Bytes of memories offered with a typed prompt. The best are offered.
const OFFER_BYTES: usize = 4000;
const OFFER_ENTRY_BYTES: usize = 700;
/// Limit (memory): Memories offered with a typed prompt. The best are offered.
const OFFERED: usize = 3;
/// How far down the ranking a prompt looks for memories that the session has not seen.
const OFFER_DEPTH: usize = 20;

pub(super) async fn recall(cx: Context, op: Recall) -> Result<Recalled> {
    let limit = usize::try_from(op.limit)
        .ok()
        .filter(|&limit| limit > 0)
        .ok_or_else(|| Error::new(Code::Usage, format!("the limit is {}, but must be 1 or more", op.limit)))?;
    let (scope, namespace, limit) = (Scope::of(&cx).await?, op.namespace.trim(), limit.min(MAX_LIMIT));
    let shelf = Shelf::named(&scope, namespace);
    shelf.warn_if_misspelt(&cx, &scope).await?;
    let text = secret::redactor(&scope).await.redact(&op.query).into_owned();
    let ask = async {
        match text.trim() {
            "" => remote::Answer::default(),
            text => remote::ask(&scope, text, namespace, limit, Mode::Headless).await,
        }
    };
    let mut query = Query::parse(&text);
    let (local, answer) = tokio::join!(local(&scope, &shelf, &mut query, limit), ask);
    if let Some(reason) = &answer.left_out {
        cx.warn(reason);
    }
    let hits = merged(local?, remote::as_hits(&scope, &shelf, answer.matches, &query).await?, limit);
    let (context, shown) = for_model(&hits, &query, ANSWER_ENTRY_BYTES, ANSWER_BYTES);
    if let Some(session) = cx.caller.session() {
        seen::mark(&cx.core, &session, shown);
    }
    Ok(Recalled { hits, context })
}

/// The project's best memories in the embedded store.
pub async fn search(scope: &Scope, query: &str, limit: usize) -> Result<Vec<Hit>> {
    local(scope, &Shelf::named(scope, ""), &mut Query::parse(query), limit).await
}

/// What `search` finds, framed for a prompt. Empty if that is nothing.
pub async fn context(scope: &Scope, query: &str, limit: usize) -> Result<String> {
    let mut query = Query::parse(query);
    let hits = local(scope, &Shelf::named(scope, ""), &mut query, limit).await?;
    Ok(for_model(&hits, &query, OFFER_ENTRY_BYTES, OFFER_BYTES).0)
}

/// Brings a typed prompt the few strongly relevant memories that its session has not seen.
pub async fn on_hook(scope: &Scope, session: &Session, hook: &Hook) -> Result<Vec<String>> {
    let is_typed = hook.event == HookEvent::UserPromptSubmit && hook.agent_id.is_none();
    let Some(prompt) = hook.prompt.as_deref().filter(|_| is_typed) else { return Ok(Vec::new()) };
    let mut query = Query::parse(&strip_recalled(prompt));
    let mut found = find(&Shelf::named(scope, ""), &mut query, OFFER_DEPTH).await?;
    found.retain(|found| found.is_strong);

    let seen = seen::by(&scope.core, &session.id);
    let own = [Some(&session.id), session.resumed_from.as_ref()].map(|id| id.map(|id| id.to_string()));
    let keys: Vec<i64> = found.iter().map(|found| found.key).collect();
    let rows = hits::rows(&scope.core.store, &keys).await?;
    let is_new = |row: &&hits::Row| {
        !seen.contains(&row.id) && (row.session.is_none() || !own.contains(&row.session)) && row.text != prompt.trim()
    };
    let offered: Vec<i64> = rows.iter().filter(is_new).take(OFFERED).map(|row| row.key).collect();
    found.retain(|found| offered.contains(&found.key));

    let (context, shown) = for_model(&hits::hits(scope, &found, &query).await?, &query, OFFER_ENTRY_BYTES, OFFER_BYTES);
    seen::mark(&scope.core, &session.id, shown);
    Ok(Some(context).filter(|context| !context.is_empty()).into_iter().collect())
}

pub(super) async fn local(scope: &Scope, shelf: &Shelf, query: &mut Query, limit: usize) -> Result<Vec<Hit>> {
    let found = find(shelf, query, limit).await?;
    hits::hits(scope, &found, query).await
}

async fn find(shelf: &Shelf, query: &mut Query, limit: usize) -> Result<Vec<Found>> {
    match shelf.stock(shelf.core.store.reader()).await? {
        Some(stock) => search::best(&shelf.core.store, &stock, query, limit).await,
        None => Ok(Vec::new()),
    }
}

/// The two rankings share no scale, so they take turns.
pub(super) fn merged(local: Vec<Hit>, remote: Vec<Hit>, limit: usize) -> Vec<Hit> {
    let mut known: HashSet<i64> = local.iter().map(|hit| prose::digest(&hit.text)).collect();
    let remote = remote.into_iter().filter(|hit| known.insert(prose::digest(&hit.text)));
    let mut placed: Vec<(usize, Hit)> = local.into_iter().enumerate().chain(remote.enumerate()).collect();
    placed.sort_by_key(|&(place, _)| place);
    placed.into_iter().map(|(_, hit)| hit).take(limit).collect()
}

/// The framed text, and the ids of the hits in it.
fn for_model(hits: &[Hit], query: &Query, entry_bytes: usize, total_bytes: usize) -> (String, Vec<String>) {
    let (mut body, mut shown) = (String::new(), Vec::new());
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
