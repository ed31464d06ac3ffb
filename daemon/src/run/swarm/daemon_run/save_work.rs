//! Keeps what an attempt left in its worktree, and says where it is.

use std::path::Path;

use tokio::task::spawn_blocking;
use tommy_proto::{Error, Result, SessionId, text::one_line};

use crate::{
    base::{service::Core, store},
    run::{
        swarm::record::{Record, Task},
        workspace::{
            capture::{self, Captured, Request},
            repo::Repo,
            worktree::{self, Worktree},
        },
    },
};

#[derive(Default)]
pub(crate) struct SavedWork {
    /// The commit of its work, if that differs from the start.
    pub changes: Option<String>,
    /// The files in which it left conflict markers.
    pub conflicted: Vec<String>,
    /// Says which of its work git has, but not in `changes`.
    pub strayed: Option<String>,
    /// Says which of its work git cannot take, and where the files are.
    pub set_aside: Option<String>,
    /// The ref that keeps its work and its own commits.
    saved: Option<String>,
    notes: Vec<String>,
}

impl SavedWork {
    pub(crate) fn note_in(&self, task: &mut Task) {
        task.saved_work = self.saved.clone().or(task.saved_work.take());
        task.notes.extend(self.notes.iter().cloned());
    }
}

/// Saves the latest attempt's work under refs. After an error its worktree is as it was, and must be kept.
pub(crate) async fn save_work(core: &Core, repo: &Repo, record: &Record, at: usize, start: &str) -> Result<SavedWork> {
    let worktree = latest_worktree(core, repo, record, at);
    let subtask = &record.plan.subtasks[at];
    let number = record.tasks[at].attempts.len();
    let name = saved_ref(&record.id, at, number);
    let copies = core.paths.session(&record.id).join(format!("left-out-{}", attempt_name(at, number)));
    let message = format!("Unmerged work on {}", one_line(&subtask.id, 64));
    let private = &record.options.worktree_setup.copy;
    let request = Request { start, base_branch: None, named: &subtask.target_files, private, message: &message };
    let save =
        || async { keep(repo, &worktree, capture::capture(repo, &worktree, &request).await?, &name, &copies).await };
    let is_disk_full = |error: &Error| store::is_disk_full(error) || repo.is_short_of_space();
    // The disk may have been full just now, so the files are blamed only for a second failure.
    let result = match save().await {
        Err(error) if !is_disk_full(&error) => save().await,
        result => result,
    };
    match result {
        Err(error) if !is_disk_full(&error) => {
            let mut saved = SavedWork::default();
            set_aside(repo, &worktree, &error.message, &mut saved).await?;
            Ok(saved)
        }
        result => result,
    }
}

/// The worktree of the subtask's latest attempt.
pub(super) fn latest_worktree(core: &Core, repo: &Repo, record: &Record, at: usize) -> Worktree {
    Worktree::named(core, repo, &record.id, &attempt_name(at, record.tasks[at].attempts.len()))
}

/// The ref that keeps an attempt's work. It is outside `refs/heads`, so it is neither listed as a branch nor pushed.
pub(super) fn saved_ref(swarm: &SessionId, at: usize, attempt: usize) -> String {
    format!("refs/tommy/{swarm}/{}", attempt_name(at, attempt))
}

pub(super) fn attempt_name(at: usize, attempt: usize) -> String {
    format!("{}-{attempt}", at + 1)
}

async fn keep(repo: &Repo, worktree: &Worktree, captured: Captured, name: &str, copies: &Path) -> Result<SavedWork> {
    let mut saved = SavedWork { conflicted: captured.conflicted, ..SavedWork::default() };
    if let Some(commit) = captured.commit {
        repo.text(["update-ref", name, &commit]).await?;
        saved.saved = Some(name.to_owned());
        saved.changes = captured.has_changes.then_some(commit);
    }
    // These have refs of their own, which stay when a later attempt succeeds.
    for (stray, number) in captured.strays.iter().zip(1..) {
        let name = format!("{name}-kept-{number}");
        repo.text(["update-ref", &name, &stray.commit]).await?;
        saved.notes.push(format!("{name} keeps {}", stray.what));
    }
    if !saved.notes.is_empty() {
        saved.strayed = Some(format!("some of its work is not in its files: {}", saved.notes.join("; ")));
    }
    if !captured.unsavable.is_empty() {
        set_aside(repo, worktree, &captured.unsavable.join("; "), &mut saved).await?;
    } else if !captured.left_out.is_empty() {
        let names: Vec<_> = captured.left_out.iter().map(|path| path.to_string_lossy()).collect();
        let names = one_line(&names.join(", "), 300);
        let note =
            format!("not merged, as git ignores them or set-up made them: {names}. They are in {}", copies.display());
        saved.notes.push(note);
        let from = worktree.dir.clone();
        let to = copies.to_owned();
        spawn_blocking(move || worktree::copy_files(&from, &to, &captured.left_out)).await??;
    }
    Ok(saved)
}

async fn set_aside(repo: &Repo, worktree: &Worktree, why: &str, saved: &mut SavedWork) -> Result<()> {
    capture::make_standalone(repo, worktree).await?;
    let kept = worktree.set_aside()?;
    saved.notes.push(format!("its files are kept in {}", kept.display()));
    saved.set_aside = Some(format!("its files cannot be committed, and are kept in {}: {why}", kept.display()));
    Ok(())
}
