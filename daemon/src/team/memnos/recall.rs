//! Searches the project's namespaces under a deadline.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tommy_proto::{Result, text::clip};

use super::{
    Cause, Client, DEFAULT_DEADLINE, Failure, INTERACTIVE_DEADLINE, check_namespace, constraints,
    destination::project_tags,
    namespaces, records,
    rows::{self, Page, Remote, Row},
    within,
};
use crate::{
    base::{redact::Redactor, service::Core},
    state::config::Scope,
};

/// The most that memnos returns. All of it is asked for, since repeats and lease events take up places.
const TURN_QUOTA: usize = 40;
/// memnos cuts longer queries itself, unless they are too large to be sent at all.
/// Limit (teams): Bytes in a query for memnos. Its start is sent.
const QUERY_BYTES: usize = 2000;

pub struct Query<'a> {
    /// Empty asks for the project's notes in general.
    pub text: &'a str,
    /// Empty means all of the project's.
    pub namespace: &'a str,
    pub limit: usize,
    pub deadline: Duration,
}

#[derive(Debug, Default)]
pub struct Recalled {
    /// The constraints in force, whatever the query. If memnos is late, they are the ones that were last seen.
    pub constraints: Vec<Remote>,
    /// Best first.
    pub hits: Vec<Remote>,
    /// Why memnos was left out, wholly or in part.
    pub left_out: Option<String>,
}

pub async fn recall(scope: &Scope, query: Query<'_>) -> Recalled {
    let failed = |error: tommy_proto::Error| Recalled { left_out: Some(error.message), ..Recalled::default() };
    let recalled = search(scope, query).await.unwrap_or_else(failed);
    Recalled { left_out: recalled.left_out.map(|why| format!("memnos was left out: {why}")), ..recalled }
}

async fn search(scope: &Scope, query: Query<'_>) -> Result<Recalled> {
    let Some(client) = Client::of(scope)? else { return Ok(Recalled::default()) };
    let searched = match query.namespace.trim() {
        "" => namespaces::resolve(scope, client.address()).searched,
        named => vec![check_namespace(named)?.to_owned()],
    };
    let projects = project_tags(&scope.project);
    let is_interactive = query.deadline <= INTERACTIVE_DEADLINE;
    let redactor = Redactor::for_env(&scope.caller.process.env);
    let text = clip(&redactor.redact(query.text.trim()), QUERY_BYTES).replace('\0', " ");
    let body = json!({
        // memnos cannot list the newest memories, but the tags of this project's notes match these words.
        "query": if text.is_empty() { format!("tommy note {}", projects[0]) } else { text.clone() },
        "raw_quota": TURN_QUOTA,
        "fact_quota": query.limit.clamp(1, TURN_QUOTA),
        // It is no time limit: a deadline that has already passed makes memnos skip its slow reranking.
        "deadline_ms": (is_interactive || text.is_empty()).then_some(1),
    });
    let client = client.within(query.deadline.max(DEFAULT_DEADLINE));
    // Each reply has its own place, so that those in time count even if another is late.
    let mut replies: Vec<Option<Reply>> = vec![None; searched.len()];
    let mut requests = Vec::new();
    for (namespace, reply) in searched.iter().zip(&mut replies) {
        let request = fetch(&scope.core, &client, namespace, body.clone());
        requests.push(async move { *reply = request.await.ok() });
    }
    within(scope, query.deadline, futures_util::future::join_all(requests)).await;
    let (pages, left_out) = collate(&client, &searched, replies);
    let mut hits = records::recognise(scope, rows::hits(&pages, &text, &projects)).await?;
    hits.truncate(query.limit);
    Ok(Recalled { constraints: constraints::last_seen(scope, client.url(), &searched).await?, hits, left_out })
}

type Reply = Result<Vec<Row>, Failure>;

/// Runs on even if nobody waits any more, so that a late reply still brings the stored constraints up to date.
pub(super) fn fetch(core: &Core, client: &Client, namespace: &str, mut body: Value) -> JoinHandle<Reply> {
    #[derive(Deserialize)]
    struct Found {
        memories: Vec<Row>,
        #[serde(default)]
        degraded_reasons: Vec<Value>,
    }
    let core = core.clone();
    let client = client.clone();
    let namespace = namespace.to_owned();
    body["namespace"] = namespace.as_str().into();
    tokio::spawn(async move {
        let found: Found = client.ask("/memory/search", body).await?;
        let lacks_constraints = found.degraded_reasons.iter().any(|reason| reason["arm"] == "pinned_constraints");
        if !lacks_constraints
            && let Err(error) = constraints::store(&core, client.url(), &namespace, &found.memories).await
        {
            tracing::error!("cannot store the constraints of {namespace}: {error}");
        }
        Ok(found.memories)
    })
}

/// The first namespace is the project's own. A token often has no grant on the others, which is no failure.
fn collate(client: &Client, searched: &[String], replies: Vec<Option<Reply>>) -> (Vec<Page>, Option<String>) {
    let is_late = replies.iter().any(Option::is_none);
    let mut pages = Vec::new();
    let mut left_out = None;
    for (index, reply) in replies.into_iter().enumerate() {
        match reply {
            Some(Ok(rows)) => pages.push(Page { namespace: searched[index].clone(), rows }),
            Some(Err(failure)) if index == 0 || failure.cause != Cause::Forbidden => {
                left_out = left_out.or(Some(failure.message))
            }
            _ => {}
        }
    }
    if is_late {
        left_out.get_or_insert(Failure::timed_out(client.url()).message);
    }
    (pages, left_out)
}
