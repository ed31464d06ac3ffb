//! Stores a session's record, and writes it anew when more becomes known.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use tommy_proto::{Result, ops::session::Session};

use super::{
    recorder::Recorder,
    records,
    summary::{self, Draft, SessionFacts},
};
use crate::{
    base::{redact::Redactor, service::Core, store},
    knowledge::memory::{self, Collection, Turn},
    state::session,
};

/// Limit (journal): Turns in a session. All are stored, but the record's decisions come from the first and last 600.
const MOST_TURNS: usize = 1200;
/// Limit (journal): Bytes of earlier turns given to a resumed or retried session. It gets the latest.
const DIGEST_BYTES: usize = 12_000;
/// Limit (journal): Bytes of one earlier turn given to a resumed or retried session. It is cut.
const DIGEST_TURN_BYTES: usize = 1500;

/// How a session ended or was left.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Closing {
    pub ending: Option<String>,
    pub left_out: Option<String>,
    /// In milliseconds.
    pub began: Option<i64>,
    /// In milliseconds. `None` means now.
    pub at: Option<i64>,
}

/// Writes the record. `unstored` is output that a running harness may still add to.
pub(super) async fn close(core: &Core, recorder: &Recorder, closing: Closing, unstored: Vec<Turn>) -> Result<()> {
    if recorder.is_off_record {
        return Ok(());
    }
    let redacted = |text: Option<String>| text.map(|text| recorder.redactor.redact(&text).into_owned());
    let closing = Closing {
        ending: redacted(closing.ending),
        left_out: redacted(closing.left_out),
        began: closing.began,
        at: Some(closing.at.unwrap_or_else(store::now)),
    };
    let Recorder { project_id, session, harness, collection, redactor, .. } = recorder;
    records::save_closing(core, project_id, session, harness, &closing).await?;
    let affected = write(core, collection, session, redactor, unstored).await?;
    rewrite_all(core, project_id, affected).await
}

/// Does nothing for a session that has no record yet.
pub(super) async fn rewrite(core: &Core, project_id: &str, session: &str) -> Result<()> {
    rewrite_all(core, project_id, vec![session.to_owned()]).await
}

/// Also rewrites the records of the sessions whose decisions that retires or brings back.
pub(crate) async fn rewrite_all(core: &Core, project_id: &str, sessions: Vec<String>) -> Result<()> {
    let mut due = BTreeSet::from_iter(sessions);
    let mut written = HashSet::new();
    while let Some(session) = due.pop_first() {
        if !written.insert(session.clone()) {
            continue;
        }
        let collection = match own_session(core, &session).await? {
            Some(session) => Collection::of_session(core, &session).await?,
            None => Collection::of_project(core, project_id),
        };
        due.extend(write(core, &collection, &session, &Redactor::default(), Vec::new()).await?);
    }
    Ok(())
}

/// Takes pairs of an inferred note's id and its successor's, and brings the records that held those notes up to date.
pub(super) async fn retire(core: &Core, project_id: &str, pairs: &[(String, String)]) -> Result<()> {
    if pairs.is_empty() {
        return Ok(());
    }
    let mut tx = core.store.begin().await?;
    let sessions = memory::retire_notes(&mut tx, &Collection::of_project(core, project_id), pairs).await?;
    tx.commit().await?;
    rewrite_all(core, project_id, sessions).await
}

/// The session's record as it would be written now. It is empty if the session is off the record.
pub(crate) async fn record_text(core: &Core, session: &Session) -> Result<String> {
    if session::is_off_record(core, &session.id).await? {
        return Ok(String::new());
    }
    let collection = Collection::of_project(core, &session.project_id);
    text_of(&collection, facts(core, &collection, session.id.as_str()).await?).await
}

/// What another harness needs in order to go on with this session: its record and its last turns.
pub async fn digest(core: &Core, session: &Session) -> Result<String> {
    let collection = Collection::of_project(core, &session.project_id);
    let mut facts = facts(core, &collection, session.id.as_str()).await?;
    facts.ending = summary::ending(session);
    let said = |turn: &Turn| format!("{}: {}", turn.speaker, summary::shorten(&turn.text, DIGEST_TURN_BYTES));
    let mut bytes = 0;
    let fits = |line: &String| {
        bytes += line.len();
        bytes < DIGEST_BYTES
    };
    let mut latest: Vec<String> = facts.turns.iter().rev().map(said).take_while(fits).collect();
    latest.reverse();
    let record = text_of(&collection, facts).await?;
    let Session { id, harness, .. } = session;
    let latest = latest.join("\n");
    // Memory's frame keeps it from being journalled again.
    Ok(memory::framed_lines(&format!(
        "The work that you are continuing, from session {id} on {harness}:\n{record}\n\nIts last turns:\n{latest}"
    )))
}

async fn text_of(collection: &Collection, facts: SessionFacts) -> Result<String> {
    let draft = tokio::task::spawn_blocking(move || Draft::new(facts)).await?;
    let retired = memory::retired_among(collection, &draft.inferred).await?;
    Ok(tokio::task::spawn_blocking(move || draft.text(&retired)).await?)
}

/// Gives the other sessions whose decisions this one has retired or brought back.
async fn write(
    core: &Core,
    collection: &Collection,
    session: &str,
    redactor: &Redactor,
    unstored: Vec<Turn>,
) -> Result<Vec<String>> {
    let _alone = core.in_memory.journal.writing_record.lock().await;
    let Some((harness, closing)) = records::closing(core, session).await? else { return Ok(Vec::new()) };
    let mut facts = facts(core, collection, session).await?;
    facts.turns.extend(unstored);
    facts.task = facts.task.map(|task| redactor.redact(&task).into_owned());
    facts.ending = closing.ending;
    facts.left_out = closing.left_out;
    facts.began = closing.began.or(closing.at);
    let remarks = facts.observed.remarks_on_turns();
    let draft = tokio::task::spawn_blocking(move || Draft::new(facts)).await?;
    let retired = memory::retired_among(collection, &draft.inferred).await?;
    let (record, draft) = tokio::task::spawn_blocking(move || (draft.text(&retired), draft)).await?;

    let mut tx = core.store.begin().await?;
    let mut affected = memory::set_inferred(&mut tx, collection, session, &harness, &draft.inferred).await?;
    affected.extend(memory::retire_notes(&mut tx, collection, &draft.replaced).await?);
    memory::set_summary(&mut tx, collection, session, &harness, &redactor.redact(&record), closing.at).await?;
    memory::set_remarks(&mut tx, collection, session, &remarks).await?;
    tx.commit().await?;
    affected.retain(|other| other != session);
    Ok(affected)
}

/// What the journal holds so far.
async fn facts(core: &Core, collection: &Collection, session: &str) -> Result<SessionFacts> {
    let turns = memory::session_turns(&core.store, collection, session, MOST_TURNS).await?;
    let observed = records::observed(core.store.reader(), session).await?;
    let files = match &observed.files {
        Some(files) => files.clone(),
        None => records::edited_files(core.store.reader(), session).await?,
    };
    let own = own_session(core, session).await?;
    Ok(SessionFacts {
        session: session.to_owned(),
        is_delegated: own.as_ref().is_some_and(|own| own.parent.is_some()),
        is_isolated: own.as_ref().is_some_and(|own| own.workspace.starts_with(core.paths.worktrees())),
        task: own.and_then(|own| own.task).map(|task| memory::strip_recalled(&task).into_owned()),
        beliefs: memory::beliefs(collection, session).await?,
        turns,
        files,
        observed,
        ..SessionFacts::default()
    })
}

/// `None` for a conversation that was imported.
async fn own_session(core: &Core, session: &str) -> Result<Option<Session>> {
    let Ok(id) = session.parse() else { return Ok(None) };
    session::get(core, &id).await
}

/// Retires the inferred decisions that a note, just written, overturns or says again.
pub(crate) async fn on_note(core: &Core, project_id: &str, id: &str, text: &str) -> Result<()> {
    let mut beliefs = memory::beliefs(&Collection::of_project(core, project_id), "").await?;
    beliefs.retain(|belief| belief.is_inferred);
    if beliefs.is_empty() {
        return Ok(());
    }
    let text = text.to_owned();
    let overturned = tokio::task::spawn_blocking(move || summary::overturned_by(&text, &beliefs)).await?;
    retire(core, project_id, &overturned.into_iter().map(|old| (old, id.to_owned())).collect::<Vec<_>>()).await
}
