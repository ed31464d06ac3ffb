//! Imports the Claude Code and Codex conversations that a user had without Tommy.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use tommy_proto::{
    Code, Env, Error, Result,
    ops::journal::{HistoryImported, ImportHistory},
};

use super::{
    Format, Source, find,
    recorder::{Prompt, Recorder},
    records, summary,
    transcript::{Cursor, Transcript, first_records},
};
use crate::{
    base::{
        redact::Redactor,
        service::Context,
        store::{self, Store},
    },
    knowledge::memory::Collection,
    state::{config::Scope, project},
};

struct Conversation {
    transcript: Transcript,
    id: String,
    folder: PathBuf,
}

/// Nothing that is imported is sent to memnos, or counted as spend.
pub(super) async fn import(cx: Context, op: ImportHistory) -> Result<HistoryImported> {
    let scope = Scope::of(&cx).await?;
    let env = cx.caller.process.env.clone();
    let redactor = Redactor::for_env(&env);
    let conversations = tokio::task::spawn_blocking(move || list(&env)).await??;
    let mut report = HistoryImported::default();
    let mut projects = HashMap::new();
    for (done, Conversation { transcript, id, folder }) in conversations.iter().enumerate() {
        cx.progress("Reading history", done as u64, Some(conversations.len() as u64));
        if cx.cancelled.is_cancelled() {
            return Err(Error::new(Code::Cancelled, "the import was cancelled; run it again to go on"));
        }
        if !projects.contains_key(folder) {
            let found = if folder.is_dir() { project::resolve(&cx.core.store, folder).await.ok() } else { None };
            projects.insert(folder, found.filter(|project| op.all_projects || project.id == scope.project.id));
        }
        let Some(project) = &projects[folder] else {
            report.elsewhere += 1;
            continue;
        };
        if records::cursor(cx.core.store.reader(), &project.id, &transcript.name()).await?.is_some() {
            continue;
        }
        let recorder = Recorder {
            collection: Collection::of_project(&cx.core, &project.id),
            session: id.clone(),
            harness: store::variant_name(&transcript.format),
            workspace: project.root.clone(),
            redactor: redactor.clone(),
            prompt: Prompt::default(),
            is_off_record: false,
        };
        if let Err(error) = import_one(&cx.core.store, Arc::new(recorder), transcript, &mut report).await {
            cx.warn(error.message);
        }
    }
    Ok(report)
}

async fn import_one(
    store: &Store,
    recorder: Arc<Recorder>,
    from: &Transcript,
    report: &mut HistoryImported,
) -> Result<()> {
    let mut cursor = Cursor::default();
    let mut added = 0;
    let mut unreadable = 0;
    loop {
        let batch = from.read(cursor, true).await?;
        let turns = recorder.transcribed(&batch.items).await?;
        let found = turns.len();
        let mut tx = store.begin().await?;
        let new = recorder.add(&mut tx, turns).await?;
        recorder.note_edits(&mut tx, &batch.items).await?;
        tx.commit().await?;
        report.imported += new as u64;
        report.skipped += (found - new) as u64 + batch.skipped;
        cursor = batch.cursor;
        added += new;
        unreadable += batch.skipped;
        if !batch.has_more {
            break;
        }
    }
    if added == 0 {
        return Ok(());
    }
    report.sessions += 1;
    let mut facts = recorder.facts(store).await?;
    facts.left_out = summary::left_out(unreadable, None);
    recorder.save_summary(store, facts, cursor.at).await
}

/// Oldest first, without subagents.
fn list(env: &Env) -> Result<Vec<Conversation>> {
    let root = |format| Source::new(format, env).path.unwrap_or_default();
    let claude = root(Format::Claude);
    let codex = root(Format::Codex);
    if !claude.is_dir() && !codex.is_dir() {
        let problem = format!("there is no history in {} or {}", claude.display(), codex.display());
        return Err(Error::new(Code::NotFound, problem).next("if it is elsewhere, set CLAUDE_CONFIG_DIR or CODEX_HOME"));
    }
    let of_claude = find::children(&claude).flat_map(|project| find::children(&project));
    let of_claude = of_claude.filter(|path| find::name_ends(path, ".jsonl")).map(|path| (Format::Claude, path));
    let mut files: Vec<_> = of_claude.chain(find::rollouts(&codex).map(|path| (Format::Codex, path))).collect();
    files.sort_by_cached_key(|(_, path)| path.metadata().and_then(|file| file.modified()).ok());
    Ok(files.into_iter().filter_map(|(format, path)| identify(format, &path)).collect())
}

fn identify(format: Format, path: &Path) -> Option<Conversation> {
    let mut headers = first_records(path).map(|record| record.get("payload").cloned().unwrap_or(record));
    let header = headers.find(|header| header["cwd"].is_string())?;
    if header["isSidechain"] == true || header["parent_thread_id"].is_string() {
        return None;
    }
    let id = if format == Format::Codex { header["id"].as_str() } else { None };
    Some(Conversation {
        transcript: Transcript::file(Some(format), path.to_owned()),
        id: id.or(path.file_stem()?.to_str())?.to_owned(),
        folder: header["cwd"].as_str()?.into(),
    })
}
