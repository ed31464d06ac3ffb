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
    collection::Collection,
    frame::{self, strip_recalled},
    hits, prose,
    query::Query,
    remote,
    search::best,
    seen,
};
use crate::{base::service::Context, state::config::Scope, team::secret};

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
    let mut found = best(&Collection::named(scope, ""), &mut query, OFFER_DEPTH).await?;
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
    Ok(if context.is_empty() { Vec::new() } else { vec![context] })
}

pub(super) async fn local(scope: &Scope, collection: &Collection, query: &mut Query, limit: usize) -> Result<Vec<Hit>> {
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
