//! Records what each session said and did, from its own transcript, and sums it up for the next one.
//!
//! Every function here may be called again with the same arguments, as it is after a crash, and then adds nothing.

mod conversations;
mod distill;
mod filing;
mod find;
mod follow;
mod git;
mod history;
mod observed;
mod record;
mod recorder;
mod records;
mod rollouts;
mod source;
pub(crate) mod summary;
mod title;
pub(crate) mod transcript;

use std::{path::PathBuf, sync::Arc};

pub(crate) use conversations::{Conversation, conversations};
pub(crate) use distill::Distillation;
use follow::{Follower, Pass};
pub(crate) use git::{follow_checkout, follow_commits, note_changes};
pub(crate) use history::{import_as, was_followed};
pub(crate) use observed::{Observation, observe, whole_reverts};
pub use record::digest;
pub(crate) use record::{on_note, record_text, rewrite_all};
use recorder::{Prompt, Recorder};
use records::Progress;
pub use records::edited_files;
pub use source::{Format, Source};
use tommy_proto::{
    Result, SessionId,
    ops::session::{Mode, Session, State},
};
use transcript::{Item, Speaker, Transcript};

use crate::{
    base::{
        agent::AgentEvent,
        redact::Redactor,
        service::{Core, Routes},
        store,
    },
    knowledge::memory::{self, Collection},
    state::{
        session,
        spend::{self, Attempt, Reading, Witness},
    },
};

/// How much of the raw output is kept as the answer of a harness that has no transcript and reports no text.
/// Limit (journal): Bytes of output journalled for a harness with no transcript. The rest is in `tommy logs`.
const OUTPUT_BYTES: usize = 8000;
/// Starts the lines that a keeper adds to the output.
const KEEPERS_MARK: &str = "[tommy] ";
/// Stands for the tool call of every edit that the keeper saw.
const LIVE_CALL: &str = "live";

#[derive(Default)]
pub(crate) struct InMemory {
    /// Held while a record is made and stored, so that an older reading cannot overwrite a newer one.
    writing_record: tokio::sync::Mutex<()>,
    git: git::InMemory,
}

pub struct Run<'a> {
    pub core: &'a Core,
    pub session: &'a Session,
    pub redactor: &'a Redactor,
}

pub fn routes(routes: &mut Routes) {
    routes.add(history::import).add(git::import);
}

/// Begins the journal of the session's current attempt.
pub async fn open(run: &Run<'_>, source: Option<Source>, task: Option<&str>) -> Result<()> {
    let session = run.session;
    let earlier = records::progress(run.core.store.reader(), &session.id).await?;
    if earlier.as_ref().is_some_and(|earlier| earlier.attempt >= session.attempt) {
        return Ok(());
    }
    let source = source.unwrap_or_default();
    let mut progress = Progress {
        attempt: session.attempt,
        pending_ids: Vec::from_iter(source.native_id.clone()),
        native_id: source.native_id.clone(),
        skipped: earlier.as_ref().map_or(0, |earlier| earlier.skipped),
        ..Progress::default()
    };
    let is_transcript = |path: &&PathBuf| {
        matches!(source.format, None | Some(Format::Aider)) || path.extension().is_some_and(|it| it == "jsonl")
    };
    for path in source.path.iter().filter(is_transcript).chain(&source.usage_path) {
        progress.follow(Transcript::file(source.format, session.workspace.join(path)));
    }
    progress.source = source;
    let attempt = Attempt {
        work_id: session.id.to_string(),
        number: session.attempt,
        project_id: session.project_id.clone(),
        ticket: session.ticket.clone(),
        harness: session.harness.clone(),
        tier: session.tier,
        model: session.model.clone(),
        failed: false,
        started_at: store::now(),
    };
    // An interactive session's "task" only says what it is about, and a later attempt's is the first one again.
    let is_first_request = session.mode == Mode::Headless && earlier.is_none();
    let asked = match task {
        Some(task) if is_first_request => recorder(run).await?.turns(Speaker::User, session.id.as_str(), task, None),
        _ => Vec::new(),
    };
    let mut tx = run.core.store.begin().await?;
    spend::begin(&mut tx, &attempt).await?;
    records::hold(&mut tx, &session.id, asked).await?;
    records::save_progress(&mut *tx, &session.id, &progress).await?;
    Ok(tx.commit().await?)
}

/// Takes note of something that a driver or a hook reported. `key` is the same if the event is given again.
pub async fn on_event(run: &Run<'_>, key: u64, event: &AgentEvent) -> Result<()> {
    let store = &run.core.store;
    let id = &run.session.id;
    match event {
        AgentEvent::Identified { native_id, transcript } => {
            let mut progress = progress(run).await?;
            match transcript.as_ref().filter(|path| !path.as_os_str().is_empty()) {
                Some(path) => {
                    progress.pending_ids.retain(|pending| Some(pending) != native_id.as_ref());
                    progress.follow(Transcript::file(progress.source.format, run.session.workspace.join(path)));
                }
                None if *native_id != progress.native_id => progress.pending_ids.extend(native_id.clone()),
                None => {}
            }
            progress.native_id = native_id.clone().or(progress.native_id);
            records::save_progress(store.writer(), id, &progress).await
        }
        AgentEvent::Prompt { text } => hold(run, Speaker::User, text).await,
        AgentEvent::Text { text } | AgentEvent::Result { text } => hold(run, Speaker::Assistant, text).await,
        AgentEvent::ToolCall { edits, .. } if !edits.is_empty() => {
            let edit = |path: &PathBuf| Item::Edited { call: LIVE_CALL.into(), path: path.display().to_string() };
            let recorder = recorder(run).await?;
            let mut tx = store.begin().await?;
            recorder.note_edits(&mut tx, &edits.iter().map(edit).collect::<Vec<_>>()).await?;
            Ok(tx.commit().await?)
        }
        AgentEvent::Usage(usage) => {
            let attempt = progress(run).await?.attempt;
            let witness = if run.session.resumed_from.is_some() { Witness::LiveResumed } else { Witness::Live };
            let reading =
                Reading { conversation: String::new(), witness, key: key.to_string(), usage: usage.clone(), at: None };
            spend::record(&mut *store.writer().acquire().await?, id.as_str(), attempt, &reading).await
        }
        _ => Ok(()),
    }
}

/// Journals the turns that have ended since the last call.
pub async fn catch_up(run: &Run<'_>) -> Result<()> {
    // A session that has no title yet may have a transcript that only the slower searches find.
    let pass = if title::is_missing(run).await? { Pass::OnDetach } else { Pass::AfterTurn };
    let follower = follow(run, pass).await?;
    if follower.progress.source.format.is_none() && follower.progress.transcripts.is_empty() {
        release_held(&follower).await?;
    }
    Ok(())
}

/// Journals all that there is, and writes the session's record anew. A session that has not ended is taken to be
/// detached if it is interactive, and otherwise to have failed an attempt.
pub async fn consolidate(run: &Run<'_>, final_output: &str) -> Result<()> {
    let store = &run.core.store;
    let session = run.session;
    if records::progress(store.reader(), &session.id).await?.is_none() {
        return Ok(());
    }
    let is_detached = session.mode == Mode::Interactive && !session.state.is_final();
    let follower = follow(run, if is_detached { Pass::OnDetach } else { Pass::AtEnd }).await?;
    release_held(&follower).await?;
    let Follower { recorder, mut progress, .. } = follower;

    // If an interactive session has a transcript that is empty, its screen holds only the harness's banner.
    let has_only_raw_output = !progress.has_spoken
        && !progress.is_output_kept
        && (session.mode == Mode::Headless || (progress.transcripts.is_empty() && progress.source.format.is_none()));
    let identity = format!("{}:{}", session.id, progress.attempt);
    let whole =
        recorder.turns(Speaker::Assistant, &identity, if has_only_raw_output { final_output } else { "" }, None);
    let lines = whole.iter().flat_map(|turn| turn.text.lines()).filter(|line| !line.starts_with(KEEPERS_MARK));
    let whole = lines.collect::<Vec<_>>().join("\n");
    let mut output = recorder.turns(Speaker::Assistant, &identity, last_lines(&whole, OUTPUT_BYTES), None);
    if !is_detached {
        let mut tx = store.begin().await?;
        if recorder.add(&mut tx, std::mem::take(&mut output)).await? > 0 {
            progress.is_output_kept = true;
            records::save_progress(&mut *tx, &session.id, &progress).await?;
        }
        // How a person leaves a session says nothing of its work.
        let failed = session.mode == Mode::Headless && session.state != State::Done;
        spend::set_failed(&mut tx, session.id.as_str(), progress.attempt, failed).await?;
        tx.commit().await?;
    }

    let ending = summary::ending(session);
    let left_out = summary::left_out(progress.skipped, progress.problem.as_deref());
    let began = Some(session.created_at.as_millisecond());
    record::close(run.core, &recorder, record::Closing { ending, left_out, began, at: None }, output).await
}

/// The harness's id for the conversation, which for some harnesses is only known from their store.
pub async fn native_id(core: &Core, id: &SessionId) -> Result<Option<String>> {
    Ok(records::progress(core.store.reader(), id).await?.and_then(|progress| progress.native_id))
}

async fn progress(run: &Run<'_>) -> Result<Progress> {
    if records::progress(run.core.store.reader(), &run.session.id).await?.is_none() {
        open(run, None, run.session.task.as_deref()).await?;
    }
    Ok(records::progress(run.core.store.reader(), &run.session.id).await?.unwrap_or_default())
}

async fn recorder(run: &Run<'_>) -> Result<Recorder> {
    let Run { core, session, redactor } = *run;

    Ok(Recorder {
        project_id: session.project_id.clone(),
        is_off_record: session::is_off_record(core, &session.id).await?,
        collection: Collection::of_session(core, session).await?,
        session: session.id.to_string(),
        harness: session.harness.clone(),
        workspace: session.workspace.clone(),
        redactor: redactor.clone(),
        prompt: Prompt::load(&core.paths.run_files(&session.id), redactor),
    })
}

async fn follow<'a>(run: &'a Run<'a>, pass: Pass) -> Result<Follower<'a>> {
    let mut follower = Follower { run, recorder: Arc::new(recorder(run).await?), progress: progress(run).await?, pass };
    follower.catch_up().await?;
    title::fill_in(&follower).await?;
    Ok(follower)
}

/// Sets a turn aside. Its key depends only on its text, since a driver reports the task and the last message twice.
async fn hold(run: &Run<'_>, speaker: Speaker, text: &str) -> Result<()> {
    let id = &run.session.id;
    let mut progress = progress(run).await?;
    let turns = recorder(run).await?.turns(speaker, id.as_str(), text, None);
    if turns.is_empty() {
        return Ok(());
    }
    progress.has_spoken |= speaker == Speaker::Assistant;
    let mut tx = run.core.store.begin().await?;
    records::hold(&mut tx, id, turns).await?;
    records::save_progress(&mut *tx, id, &progress).await?;
    Ok(tx.commit().await?)
}

/// Journals what the keeper saw, or drops it if a transcript has given the same turns. The closing message is
/// kept if the transcript lacks it, as it does when a harness is ended before it has saved.
async fn release_held(follower: &Follower<'_>) -> Result<()> {
    const LOOK_BACK: usize = 40;
    let Follower { run, recorder, progress, .. } = follower;
    let written = memory::session_turns(&run.core.store, &recorder.collection, &recorder.session, LOOK_BACK).await?;
    let without_spaces = |text: &str| text.split_whitespace().collect::<String>();
    let written: String =
        written.iter().filter(|it| it.speaker == "assistant").map(|it| without_spaces(&it.text)).collect();
    let mut closing = None;
    loop {
        let mut tx = run.core.store.begin().await?;
        let mut held = records::take_held(&mut tx, &run.session.id).await?;
        let is_last = held.is_empty();
        if progress.is_transcribed {
            records::drop_edits(&mut tx, &recorder.session, LIVE_CALL).await?;
            closing = held.drain(..).rfind(|turn| turn.speaker == "assistant").or(closing);
            held.extend(closing.take_if(|turn| is_last && !written.contains(&without_spaces(&turn.text))));
        }
        recorder.add(&mut tx, held).await?;
        tx.commit().await?;
        if is_last {
            return Ok(());
        }
    }
}

fn last_lines(output: &str, max_bytes: usize) -> &str {
    let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(max_bytes))..];
    match tail.split_once('\n') {
        Some((_, whole_lines)) if tail.len() < output.len() => whole_lines,
        _ => tail,
    }
}
