//! Handoffs, kept as tommy-orchestrator keeps them, so that the two can pass work to each other.

mod codec;
mod log;
mod offers;
mod rules;

use codec::{Author, Project, Record};
use log::HandoffLog;
pub(crate) use offers::briefing;
use rules::Chain;
use tommy_proto::{
    Code, Error, Result,
    ops::{
        handoff::{GetHandoff, Handoff, ListHandoffs, MoveHandoff, NORMAL_PRIORITY, OfferHandoff, Recorded},
        memory::kind,
    },
    text::one_line,
};

use crate::{
    base::{
        redact::Redactor,
        service::{Context, Routes},
    },
    knowledge::memory,
    state::config::Scope,
    team::{lease, secret},
};

#[derive(Default)]
pub(crate) struct InMemory {
    local_lock: tokio::sync::Mutex<()>,
}

/// An offer carries as many related notes as tommy-orchestrator gives it.
/// Limit (teams): Notes attached to a handoff. The best are attached.
const BUNDLED_NOTES: usize = 8;
/// Limit (teams): Bytes of a note attached to a handoff. It is cut.
const BYTES_PER_NOTE: usize = 500;
/// Limit (teams): Characters in a handoff's task id, harness or priority. It is refused.
const LONGEST_NAME: usize = 200;

pub fn routes(routes: &mut Routes) {
    routes.add(offer).add(transition).add(status).add(list);
}

async fn offer(cx: Context, op: OfferHandoff) -> Result<Recorded> {
    let scope = scope_of(&cx).await?;
    let log = HandoffLog::all(&scope, &op.namespace)?.swap_remove(0);
    let redactor = secret::redactor(&scope).await;
    let priority = Some(op.priority.trim()).filter(|given| !given.is_empty()).unwrap_or(NORMAL_PRIORITY);
    let mut record = Record {
        handoff_id: format!("{:012x}", fastrand::u64(..1 << 48)),
        task_id: name("task_id", &op.task_id, &redactor)?,
        state: rules::OFFERED.into(),
        to_harness: name("to_harness", &op.to_harness, &redactor)?,
        context_summary: redactor.redact(op.context_summary.trim()).into_owned(),
        expected_deliverable: redactor.redact(op.expected_deliverable.trim()).into_owned(),
        priority: name("priority", priority, &redactor)?,
        project: Some(Project { id: scope.project.id.clone(), origin: scope.project.origin.clone() }),
        ..Record::default()
    };
    if record.context_summary.is_empty() {
        return Err(Error::new(Code::Usage, "context_summary is empty").next("say what is done and what is left"));
    }
    codec::check_offer(&record)?;
    for note in notes_about(&scope, &record.context_summary).await {
        codec::bundle(&mut record, &note);
    }
    let task = format!("task:{}", record.task_id);
    let write = async {
        let contents = log.read().await?;
        record.hop = rules::next_hop_of_task(&contents.entries, &record.task_id, scope.config.handoff_hop_limit)?;
        append(&scope, &log, contents, record).await
    };
    log.exclusively(&scope, &task, Box::pin(write)).await
}

async fn transition(cx: Context, op: MoveHandoff) -> Result<Recorded> {
    let scope = scope_of(&cx).await?;
    let state = rules::parse_state(&op.new_state)?;
    let note = secret::redactor(&scope).await.redact(op.note.trim()).into_owned();
    let (log, Handoff { handoff_id: id, .. }) = find(&scope, &op.handoff_id, &op.namespace).await?;
    let write = async {
        let contents = log.read().await?;
        let chain = Chain::of(&contents.entries, &id).ok_or_else(|| not_found(&id, &log.namespace))?;
        let record = chain.advance(state, note, scope.config.handoff_hop_limit)?;
        append(&scope, &log, contents, record).await
    };
    log.exclusively(&scope, &format!("handoff:{id}"), Box::pin(write)).await
}

async fn status(cx: Context, op: GetHandoff) -> Result<Handoff> {
    Ok(find(&scope_of(&cx).await?, &op.handoff_id, &op.namespace).await?.1)
}

async fn list(cx: Context, op: ListHandoffs) -> Result<Vec<Handoff>> {
    let mut handoffs = Vec::new();
    for log in HandoffLog::all(&scope_of(&cx).await?, &op.namespace)? {
        let entries = log.read_if_allowed().await?;
        handoffs.extend(Chain::all(&entries).iter().map(|chain| chain.shown(&log.namespace)));
    }
    handoffs.retain(|handoff| op.all || !handoff.is_terminal);
    handoffs.sort_by_key(|handoff| handoff.history.first().and_then(|step| step.at));
    for handoff in &mut handoffs {
        handoff.context_bundle.clear();
    }
    Ok(handoffs)
}

async fn scope_of(cx: &Context) -> Result<Scope> {
    Scope::of(cx).await.inspect(|scope| scope.show_warnings(cx))
}

async fn find(scope: &Scope, id: &str, namespace: &str) -> Result<(HandoffLog, Handoff)> {
    let logs = HandoffLog::all(scope, namespace)?;
    let mut failure = None;
    for log in &logs {
        match log.read_if_allowed().await {
            Ok(entries) => {
                if let Some(chain) = Chain::of(&entries, id.trim()) {
                    return Ok((log.clone(), chain.shown(&log.namespace)));
                }
            }
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    Err(failure.unwrap_or_else(|| not_found(id, &logs[0].namespace)))
}

async fn append(scope: &Scope, log: &HandoffLog, contents: log::Contents, mut record: Record) -> Result<Recorded> {
    record.written_by = Some(Author { name: lease::person(scope), hop: record.hop });
    let entries = log.append(contents, &record).await?;
    let chain = Chain::of(&entries, &record.handoff_id).ok_or_else(|| not_found(&record.handoff_id, &log.namespace))?;
    chain.check_first(&record)?;
    Ok(Recorded { ok: true, hop_limit: scope.config.handoff_hop_limit, handoff: chain.shown(&log.namespace) })
}

/// Notes only: a journal is personal, and a handoff is read by the whole team.
async fn notes_about(scope: &Scope, summary: &str) -> Vec<String> {
    let hits = memory::search(scope, summary, BUNDLED_NOTES * 4).await.unwrap_or_default();
    let notes = hits.iter().filter(|hit| kind::is_note(&hit.kind)).take(BUNDLED_NOTES);
    notes.map(|note| format!("- {} ({})", one_line(&note.text, BYTES_PER_NOTE), note.kind)).collect()
}

fn name(argument: &str, given: &str, redactor: &Redactor) -> Result<String> {
    if !(1..=LONGEST_NAME).contains(&given.trim().chars().count()) {
        return Err(Error::new(Code::Usage, format!("{argument} must have 1 to {LONGEST_NAME} characters")));
    }
    Ok(redactor.redact(given.trim()).into_owned())
}

fn not_found(id: &str, namespace: &str) -> Error {
    Error::new(Code::NotFound, format!("handoff {:?} not found in {namespace}", one_line(id, 60)))
        .next("`tommy handoff list --all` lists them; it may be in another namespace")
}
