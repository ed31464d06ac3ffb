//! Finds the conversations that Tommy did not start.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Mutex,
};

use jiff::Timestamp;
use tommy_proto::{
    Env, Result,
    ops::{board::Row, details::Activity},
};

use super::{
    codex_server,
    live::{Homes, Open},
    row::row,
};
use crate::{
    base::{
        redact::Redactor,
        service::{Core, lock},
        store,
    },
    knowledge::{
        journal::{
            self, Conversation, Format,
            transcript::{Glance, glance},
        },
        usage,
    },
    state::{
        project,
        session::{self, Candidate},
    },
};

/// Limit (sessions): Ended sessions that Tommy did not start, in one list. The oldest are left out.
const MOST_ENDED: usize = 100;
const EXCERPT_MESSAGES: usize = 10;

/// What was last read from each listed transcript.
pub(super) type Readings = Mutex<HashMap<PathBuf, Reading>>;

#[derive(Clone, Default)]
pub(super) struct Reading {
    /// The transcript's time of change when it was read.
    modified: i64,
    glance: Glance,
    cost_usd: Option<f64>,
}

pub(super) struct Found {
    pub row: Row,
    /// `None` until its first prompt.
    pub conversation: Option<Conversation>,
}

impl Found {
    /// A name is only ever used to resume one, so a live one does not come before an ended one.
    pub(super) fn candidate(&self) -> Candidate {
        Candidate { id: self.row.session.id.to_string(), title: self.row.details.title.clone(), is_live: false }
    }
}

/// The open ones, and those that were last written to at or after `since`, in milliseconds. Oldest first. It blocks.
pub(super) async fn list(core: &Core, env: &Env, since: i64) -> Result<Vec<Found>> {
    let homes = Homes::of(env);
    let mut open = homes.open_conversations();
    let earliest = open.values().map(|open| open.since.as_millisecond()).fold(since, i64::min);
    let running = running_conversations(core).await?;
    let is_running = |id: &str| running.contains(id);

    let mut chosen = Vec::new();
    let mut ended = 0;
    for conversation in journal::conversations(env, earliest).into_iter().rev() {
        let open = open.remove(&conversation.id);
        let is_wanted = match &open {
            Some(open) if open.format == Format::Claude => !open.is_tommys && !is_running(&conversation.id),
            // Codex's lock does not say whose it is, so the conversation's history has to.
            Some(open) => {
                !is_running(&conversation.id) && !was_tommys(core, &conversation, open.since.as_millisecond()).await?
            }
            None => conversation.modified >= since && ended < MOST_ENDED && !was_tommys(core, &conversation, 0).await?,
        };
        if is_wanted {
            ended += usize::from(open.is_none());
            chosen.push((conversation.id.clone(), open, Some(conversation)));
        }
    }
    let awaits_a_person = |open: &Open| open.format == Format::Claude && !open.is_headless;
    let unprompted = open.into_iter().filter(|(id, open)| awaits_a_person(open) && !open.is_tommys && !is_running(id));
    chosen.extend(unprompted.map(|(id, open)| (id, Some(open), None)));

    let has_codex = chosen.iter().any(|(.., it)| it.as_ref().is_some_and(|it| it.format == Format::Codex));
    let mut names = if has_codex { homes.codex_names() } else { HashMap::new() };
    let redactor = Redactor::for_env(env);
    let mut found = Vec::new();
    for (native_id, mut open, conversation) in chosen {
        let Reading { mut glance, cost_usd, .. } = match &conversation {
            Some(conversation) => read(core, conversation).await,
            None => Reading::default(),
        };
        if open.is_none() && glance.first_prompt.is_none() && glance.latest_messages.is_empty() {
            continue;
        }
        let name = open.as_ref().and_then(|open| open.name.clone()).or(names.remove(&native_id));
        glance.name = name.or(glance.name);
        if let Some(open) = open.as_mut().filter(|open| open.format == Format::Codex) {
            open.activity = codex_activity(&homes, &native_id, &glance).await;
        }
        let mut row = row(native_id, open.as_ref(), conversation.as_ref(), &glance, &redactor);
        row.cost_usd = cost_usd;
        row.session.project_id = project_id(core, &row.session.workspace).await;
        found.push(Found { row, conversation });
    }
    found.sort_by_key(|found| (found.row.session.created_at, found.row.session.id.clone()));
    session::note_unmanaged(core, found.iter().map(Found::candidate).collect());
    Ok(found)
}

/// Those of Tommy's own sessions. A resumed Codex opens its conversation at once, but names it only at the next prompt.
async fn running_conversations(core: &Core) -> Result<HashSet<String>> {
    let mut ids = HashSet::new();
    for running in session::unfinished(core).await? {
        match (running.native_id, running.resumed_from) {
            (None, Some(earlier)) => ids.extend(session::get(core, &earlier).await?.and_then(|it| it.native_id)),
            (own, _) => ids.extend(own),
        }
    }
    Ok(ids)
}

/// Whether a session of Tommy's that was unfinished at or after `since` had this conversation, even before a `/clear`.
async fn was_tommys(core: &Core, conversation: &Conversation, since: i64) -> Result<bool> {
    let last_end = session::end_of_conversation(core, &conversation.id).await?;
    Ok(match last_end {
        Some(ended_at) => ended_at >= since,
        None => journal::was_followed(core, conversation).await?,
    })
}

async fn codex_activity(homes: &Homes, thread: &str, glance: &Glance) -> Option<(Activity, Timestamp)> {
    let (since, has_ended) = glance.last_turn?;
    let activity = if has_ended {
        Activity::Idle
    } else if !glance.open_calls.is_empty() && codex_server::is_asking(&homes.codex_server(), thread).await {
        Activity::Asking
    } else {
        Activity::Working
    };
    Some((activity, store::timestamp(since)))
}

async fn project_id(core: &Core, folder: &Path) -> String {
    project::resolve_cached(core, folder).await.map(|project| project.id).unwrap_or_default()
}

async fn read(core: &Core, conversation: &Conversation) -> Reading {
    let Conversation { format, path, modified, .. } = conversation;
    let cache = &core.in_memory.unmanaged.readings;
    if let Some(known) = lock(cache).get(path).filter(|known| known.modified == *modified) {
        return known.clone();
    }
    let mut glance = glance(*format, path);
    glance.latest_messages.drain(..glance.latest_messages.len().saturating_sub(EXCERPT_MESSAGES));
    // A row is worth showing without its cost.
    let cost_usd = usage::cost_of(core, *format, path).await.unwrap_or_default();
    let reading = Reading { modified: *modified, glance, cost_usd };
    let mut cache = lock(cache);
    if cache.len() >= 2 * MOST_ENDED {
        cache.clear();
    }
    cache.insert(path.clone(), reading.clone());
    reading
}
