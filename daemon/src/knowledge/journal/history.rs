//! Imports the Claude Code and Codex conversations that a user had without Tommy.

use std::{collections::HashMap, path::Path, sync::Arc};

use tommy_proto::{
    Code, Env, Error, Result,
    ops::{
        journal::{HistoryImported, ImportHistory},
        session::Session,
    },
};

use super::{
    Conversation, Format, Source, conversations,
    filing::Filing,
    git,
    record::{self, Closing},
    recorder::{Prompt, Recorder},
    records, summary,
    transcript::{Cursor, Transcript},
};
use crate::{
    base::{
        redact::Redactor,
        service::{Context, Core},
        store,
    },
    knowledge::memory::Collection,
    state::{
        config::Scope,
        project::{self, Project},
    },
};

/// Nothing that is imported is sent to memnos.
pub(super) async fn import(cx: Context, op: ImportHistory) -> Result<HistoryImported> {
    let scope = Scope::of(&cx).await?;
    let env = cx.caller.process.env.clone();
    let redactor = Redactor::for_env(&env);
    let conversations = tokio::task::spawn_blocking(move || list(&env)).await??;
    let mut report = HistoryImported::default();
    let mut projects = HashMap::new();
    for (done, conversation) in conversations.iter().enumerate() {
        let Conversation { id, folder, format, .. } = conversation;
        cx.progress("Reading history", done as u64, Some(conversations.len() as u64));
        if cx.cancelled.is_cancelled() {
            return Err(Error::new(Code::Cancelled, "the import was cancelled; run it again to go on"));
        }
        if !projects.contains_key(folder) {
            let found = project_of(&cx.core, folder).await;
            projects.insert(folder, found.filter(|project| op.all_projects || project.id == scope.project.id));
        }
        let Some(project) = &projects[folder] else {
            report.elsewhere += 1;
            continue;
        };
        if was_followed(&cx.core, conversation).await? {
            continue;
        }
        let recorder = Recorder {
            project_id: project.id.clone(),
            collection: Collection::of_project(&cx.core, &project.id),
            session: id.clone(),
            harness: store::variant_name(format),
            workspace: project.root.clone(),
            redactor: redactor.clone(),
            prompt: Prompt::default(),
            is_off_record: false,
        };
        if let Err(error) = import_one(&cx.core, &op, Arc::new(recorder), conversation, &mut report).await {
            cx.warn(error.message);
        }
    }
    Ok(report)
}

/// Whether one of Tommy's sessions has journalled it.
pub(crate) async fn was_followed(core: &Core, conversation: &Conversation) -> Result<bool> {
    let name = transcript(conversation, &conversation.path).name();
    records::was_followed(core.store.reader(), &conversation.id, &name).await
}

/// Journals the conversation as this session's, so that another harness can be told of it.
pub(crate) async fn import_as(core: &Core, session: &Session, from: &Conversation, redactor: Redactor) -> Result<()> {
    let recorder = super::recorder(&super::Run { core, session, redactor: &redactor }).await?;
    import_one(core, &ImportHistory::default(), recorder.into(), from, &mut HistoryImported::default()).await
}

async fn import_one(
    core: &Core,
    op: &ImportHistory,
    recorder: Arc<Recorder>,
    conversation: &Conversation,
    report: &mut HistoryImported,
) -> Result<()> {
    let mut added = 0;
    let mut unreadable = 0;
    let mut began = None;
    let mut ended_at = None;
    for path in conversation.earlier_paths.iter().chain([&conversation.path]) {
        let transcript = transcript(conversation, path);
        let mut cursor = Cursor::default();
        loop {
            let folder = cursor.folder.clone();
            let batch = transcript.read(cursor, true).await?;
            let mut filing = Filing::of(core, &recorder, &folder, &batch.items).await?;
            if !op.all_projects {
                filing.keep_to_own_project();
            }
            let found = filing.turns().count();
            began = began.or(filing.turns().find_map(|turn| turn.at));
            let mut tx = core.store.begin().await?;
            let filed = filing.store(&mut tx).await?;
            tx.commit().await?;
            filed.update_records(core).await?;
            report.imported += filed.added as u64;
            report.skipped += (found - filed.added) as u64 + batch.skipped;
            added += filed.added;
            unreadable += batch.skipped;
            ended_at = batch.cursor.at.or(ended_at);
            cursor = batch.cursor;
            if !batch.has_more {
                break;
            }
        }
    }
    if added == 0 {
        // An earlier release may have made its record by other rules.
        return record::rewrite(core, &recorder.project_id, &recorder.session).await;
    }
    report.sessions += 1;
    let closing = Closing { ending: None, left_out: summary::left_out(unreadable, None), began, at: ended_at };
    git::look_again(core, &recorder.project_id);
    record::close(core, &recorder, closing, Vec::new()).await
}

fn transcript(conversation: &Conversation, path: &Path) -> Transcript {
    Transcript::file(Some(conversation.format), path.to_owned())
}

/// A folder that is gone, as a worktree soon is, belongs to the repository that it was inside.
async fn project_of(core: &Core, folder: &Path) -> Option<Project> {
    let existing = folder.ancestors().find(|folder| folder.is_dir())?;
    if existing != folder {
        let around = project::locate(existing).ok()?;
        // A home that is kept in git holds other projects too.
        if around.common_dir.is_none() || core.paths.user_home().starts_with(&around.root) {
            return None;
        }
    }
    project::resolve(&core.store, existing).await.ok()
}

fn list(env: &Env) -> Result<Vec<Conversation>> {
    let found = conversations(env, 0);
    let [claude, codex] = [Format::Claude, Format::Codex].map(|it| Source::new(it, env).path.unwrap_or_default());
    if found.is_empty() && !claude.is_dir() && !codex.is_dir() {
        let problem = format!("there is no history in {} or {}", claude.display(), codex.display());
        return Err(Error::new(Code::NotFound, problem).next("if it is elsewhere, set CLAUDE_CONFIG_DIR or CODEX_HOME"));
    }
    Ok(found)
}
