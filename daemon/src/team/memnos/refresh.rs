//! Keeps the copy of a namespace's constraints fresh while sessions run, without filling memnos's audit log.
//!
//! Only a search says which constraints are in force, and memnos logs a row for each one that a search gives. A listing
//! is one row, so hooks list, and search only when the listing shows something new.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;
use tokio::{sync::oneshot, time::timeout};
use tommy_proto::ops::hook::HookEvent;

use super::{Client, constraints, recall, rows::Row};
use crate::base::{
    redact,
    service::{Core, lock},
};

/// A hook holds up the agent. A later reply is not lost: the next hook passes it on.
/// Limit (teams): Time that a hook waits for memnos. A new constraint comes a hook later.
const HOOK_WAIT: Duration = Duration::from_millis(500);
/// A person is waiting at a prompt, so that hook waits longer than this only if memnos has said that there is news.
/// Limit (teams): Time that a typed prompt waits to hear of new constraints. They come a hook later.
const PROMPT_WAIT: Duration = Duration::from_millis(15);
/// A search is made this often anyway, because a listing does not show what a namespace inherits, or what was retired.
const BETWEEN_SEARCHES: Duration = Duration::from_secs(300);
/// The most that memnos lists.
const LISTED: usize = 1000;

#[derive(Default)]
pub(super) struct State {
    /// How many constraints, retired ones included, the copy has taken account of.
    listed: Option<usize>,
    was_late: bool,
    /// A request that no hook waits for is under way.
    is_catching_up: bool,
}

/// Once memnos has been late, hooks ask without waiting, one request at a time, until it is quick again.
pub(super) async fn for_hook(core: &Core, client: &Client, namespace: &str, event: HookEvent) {
    let (was_late, is_catching_up) = with_state(core, client.url(), namespace, |state| {
        let was_catching_up = state.is_catching_up;
        state.is_catching_up = state.was_late;
        (state.was_late, was_catching_up)
    });
    if is_catching_up {
        return;
    }
    let began = Instant::now();
    let (on_news, news) = oneshot::channel();
    let mut request = tokio::spawn(refresh(core.clone(), client.clone(), namespace.to_owned(), on_news));
    let is_worth_a_wait =
        !was_late && (event != HookEvent::UserPromptSubmit || timeout(PROMPT_WAIT, news).await.is_ok());
    if is_worth_a_wait && timeout(HOOK_WAIT, &mut request).await.is_ok() {
        return;
    }
    with_state(core, client.url(), namespace, |state| {
        state.was_late = true;
        state.is_catching_up = true;
    });
    let core = core.clone();
    let url = client.url().to_owned();
    let namespace = namespace.to_owned();
    tokio::spawn(async move {
        let _ = request.await;
        with_state(&core, &url, &namespace, |state| {
            state.was_late = began.elapsed() >= HOOK_WAIT;
            state.is_catching_up = false;
        });
    });
}

/// `on_news` is sent if the listing shows something new, and is otherwise dropped at the end.
async fn refresh(core: Core, client: Client, namespace: String, on_news: oneshot::Sender<()>) {
    #[derive(Deserialize)]
    struct Listing {
        memories: Vec<Row>,
    }
    let question = json!({ "namespace": namespace, "type": "constraint", "limit": LISTED });
    let Ok(Listing { memories: listed }) = client.ask("/memory/by_type", question).await else { return };
    let searched_at = constraints::searched_at(&core, client.url(), &namespace);
    let has_news = match with_state(&core, client.url(), &namespace, |state| state.listed) {
        Some(count) => count != listed.len(),
        None => {
            let copy = constraints::stored(&core, client.url(), &namespace).await.unwrap_or_default();
            !listed.iter().map(|row| redact::text(&row.content)).all(|text| copy.iter().any(|row| row.content == text))
        }
    };
    if has_news {
        let _ = on_news.send(());
    }
    if has_news || searched_at.is_none_or(|at| at.elapsed() > BETWEEN_SEARCHES) {
        let only_pinned = json!({ "query": "constraints", "raw_quota": 0, "fact_quota": 0, "deadline_ms": 1 });
        let _ = recall::fetch(&core, &client, &namespace, only_pinned).await;
        if constraints::searched_at(&core, client.url(), &namespace) == searched_at {
            // The search failed, so the next hook tries again.
            return;
        }
    }
    with_state(&core, client.url(), &namespace, |state| state.listed = Some(listed.len()));
}

fn with_state<T>(core: &Core, url: &str, namespace: &str, visit: impl FnOnce(&mut State) -> T) -> T {
    visit(lock(&core.in_memory.memnos.refreshes).entry((url.to_owned(), namespace.to_owned())).or_default())
}
