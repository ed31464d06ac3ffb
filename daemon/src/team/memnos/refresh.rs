//! Keeps the copy of a namespace's constraints fresh while sessions run, without filling memnos's audit log.
//!
//! Only a search says which constraints are in force, and memnos logs a row for each one that a search gives. A listing
//! is one row, so hooks list, and search only when the listing shows something new.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::json;

use super::{Client, constraints, recall, rows::Row};
use crate::base::{
    redact,
    service::{Core, lock},
};

/// A hook holds up the agent. A later reply is not lost: the next hook passes it on.
/// Limit (teams): Time that a hook waits for memnos. A new constraint comes a hook later.
const HOOK_WAIT: Duration = Duration::from_millis(500);
/// A listing does not show what a namespace inherits, or what was retired.
const BETWEEN_SEARCHES: Duration = Duration::from_secs(300);
/// The most that memnos lists.
const LISTED: usize = 1000;

/// By server and namespace.
#[derive(Default)]
pub(super) struct Watches(Mutex<HashMap<(String, String), Watch>>);

#[derive(Default)]
struct Watch {
    searched_at: Option<Instant>,
    /// How many constraints, retired ones included, the copy has taken account of.
    listed: Option<usize>,
    was_late: bool,
    /// A request that no hook waits for is under way.
    is_catching_up: bool,
}

/// Once memnos has been late, hooks ask without waiting, one request at a time, until it is quick again.
pub(super) async fn for_hook(core: &Core, client: &Client, namespace: &str) {
    let (was_late, is_catching_up) = watch(core, client.url(), namespace, |watch| {
        (watch.was_late, std::mem::replace(&mut watch.is_catching_up, watch.was_late))
    });
    if is_catching_up {
        return;
    }
    let began = Instant::now();
    let mut request = tokio::spawn(refresh(core.clone(), client.clone(), namespace.to_owned()));
    if !was_late && tokio::time::timeout(HOOK_WAIT, &mut request).await.is_ok() {
        return;
    }
    watch(core, client.url(), namespace, |watch| {
        watch.was_late = true;
        watch.is_catching_up = true;
    });
    let core = core.clone();
    let url = client.url().to_owned();
    let namespace = namespace.to_owned();
    tokio::spawn(async move {
        let _ = request.await;
        watch(&core, &url, &namespace, |watch| {
            watch.was_late = began.elapsed() >= HOOK_WAIT;
            watch.is_catching_up = false;
        });
    });
}

/// Notes that a search, for whatever reason, has just brought the copy up to date.
pub(super) fn note_search(core: &Core, url: &str, namespace: &str) {
    watch(core, url, namespace, |watch| watch.searched_at = Some(Instant::now()));
}

async fn refresh(core: Core, client: Client, namespace: String) {
    #[derive(Deserialize)]
    struct Listing {
        memories: Vec<Row>,
    }
    let question = json!({ "namespace": namespace, "type": "constraint", "limit": LISTED });
    let Ok(Listing { memories: listed }) = client.ask("/memory/by_type", question).await else { return };
    let (searched_at, listed_before) =
        watch(&core, client.url(), &namespace, |watch| (watch.searched_at, watch.listed));
    let has_news = match listed_before {
        Some(count) => count != listed.len(),
        None => {
            let copy = constraints::stored(&core, client.url(), &namespace).await.unwrap_or_default();
            !listed.iter().map(|row| redact::text(&row.content)).all(|text| copy.iter().any(|row| row.content == text))
        }
    };
    if has_news || searched_at.is_none_or(|at| at.elapsed() > BETWEEN_SEARCHES) {
        let only_pinned = json!({ "query": "constraints", "raw_quota": 0, "fact_quota": 0, "deadline_ms": 1 });
        let _ = recall::fetch(&core, &client, &namespace, only_pinned).await;
        if watch(&core, client.url(), &namespace, |watch| watch.searched_at) == searched_at {
            // The search failed, so the next hook tries again.
            return;
        }
    }
    watch(&core, client.url(), &namespace, |watch| watch.listed = Some(listed.len()));
}

fn watch<T>(core: &Core, url: &str, namespace: &str, visit: impl FnOnce(&mut Watch) -> T) -> T {
    let watches = &core.in_memory.memnos.watches;
    let mut watches = lock(&watches.0);
    visit(watches.entry((url.to_owned(), namespace.to_owned())).or_default())
}
