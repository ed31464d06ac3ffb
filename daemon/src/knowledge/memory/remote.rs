//! The embedded store's side of memnos: what is sent on, and how memnos's answers join the local ones.

use sqlx::types::Json;
use tommy_proto::{
    Result, SessionId,
    ops::{
        memory::{Hit, kind},
        session::Mode,
    },
};

use super::{
    hits,
    query::Query,
    search::Found,
    shelf::{Entry, Shelf},
};
use crate::{
    base::{
        service::{Context, Core},
        store::Transaction,
    },
    state::config::Scope,
    team::memnos::{self, Destination, Remote, outbox},
};

/// Where new memories are sent after they are stored, if anywhere.
#[derive(Clone, Default)]
pub(super) enum Delivery {
    #[default]
    Nowhere,
    /// Imported turns are not notes, and stay out of a namespace that others read.
    Notes(Destination),
    Journal(Destination),
}

impl Delivery {
    pub(super) fn of_notes(scope: &Scope, namespace: &str) -> Result<Self> {
        Ok(Destination::for_notes(scope, namespace)?.map_or(Self::Nowhere, Self::Notes))
    }

    pub(super) async fn of_journal(core: &Core, session: &SessionId) -> Result<Self> {
        Ok(Destination::for_journal(core, session).await?.map_or(Self::Nowhere, Self::Journal))
    }

    pub(super) fn namespace(&self) -> Option<&str> {
        match self {
            Self::Notes(to) | Self::Journal(to) => Some(&to.namespace),
            Self::Nowhere => None,
        }
    }

    pub(super) async fn enqueue(&self, core: &Core, tx: &mut Transaction, entry: &Entry) -> Result<()> {
        let to = match self {
            Self::Notes(to) if kind::is_note(&entry.kind) && entry.record.replaced_by.is_none() => to,
            Self::Journal(to) => to,
            _ => return Ok(()),
        };
        let record = outbox::Record {
            id: &entry.id,
            kind: &entry.kind,
            text: &entry.record.text,
            session: entry.record.session.as_deref(),
            speaker: entry.record.speaker.as_deref(),
            subject: entry.record.subject.as_deref(),
        };
        outbox::enqueue(core, tx, to, record).await
    }

    pub(super) async fn warn_if_refused(&self, cx: &Context) {
        if let Self::Notes(to) = self {
            memnos::warn_if_parked(cx, to).await;
        }
    }
}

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

/// Someone at a terminal is kept waiting for less time than a headless run is.
pub(super) async fn ask(scope: &Scope, text: &str, namespace: &str, limit: usize, mode: Mode) -> Answer {
    let deadline = match mode {
        Mode::Interactive => memnos::INTERACTIVE_DEADLINE,
        Mode::Headless => memnos::PATIENT_DEADLINE,
    };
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
pub(super) async fn as_hits(scope: &Scope, shelf: &Shelf, matches: Vec<Remote>, query: &Query) -> Result<Vec<Hit>> {
    let ours: Vec<&str> = matches.iter().filter(|it| it.is_ours).map(|it| &*it.id).collect();
    let (reader, mut local) = (scope.core.store.reader(), Vec::new());
    if !ours.is_empty()
        && let Some(stock) = shelf.stock(reader).await?
    {
        let live = sqlx::query_scalar(
            "SELECT key FROM memories WHERE shelf = ? AND id IN (SELECT value FROM json_each(?)) AND replaced_by IS NULL",
        );
        let keys = live.bind(stock.number).bind(Json(ours)).fetch_all(reader).await?;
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
    Hit {
        id: remote.id,
        text: remote.text,
        kind: remote.kind,
        source: format!("memnos {}{author}", remote.namespace),
        ..Hit::default()
    }
}

/// So that a hook does not bring the session a constraint that its briefing held.
pub(super) async fn mark_told(core: &Core, session: &SessionId, shown: &[String]) -> Result<()> {
    let ids: Vec<&str> = shown.iter().map(String::as_str).filter(|id| memnos::is_remote_id(id)).collect();
    if ids.is_empty() { Ok(()) } else { memnos::mark_told(core, session, &ids).await }
}
