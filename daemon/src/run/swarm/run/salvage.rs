//! Keeps what an attempt left in its worktree, and says where it is.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tokio::task::spawn_blocking;
use tommy_proto::{Error, IoContext, Result, text::one_line};

use super::attempt;
use crate::{
    base::{service::Core, store},
    run::swarm::{
        capture::{self, Captured, Request},
        record::{Record, Task},
        repo::Repo,
        worktree::Worktree,
    },
};

#[derive(Default)]
pub(crate) struct Salvaged {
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

impl Salvaged {
    pub(crate) fn note_in(&self, task: &mut Task) {
        task.saved_work = self.saved.clone().or(task.saved_work.take());
        task.notes.extend(self.notes.iter().cloned());
    }
}

/// Saves the latest attempt's work under refs. After an error its worktree is as it was, and must be kept.
pub(crate) async fn salvage(core: &Core, repo: &Repo, record: &Record, at: usize, start: &str) -> Result<Salvaged> {
    let worktree = attempt::worktree(core, repo, record, at);
    let subtask = &record.plan.subtasks[at];
    let number = record.tasks[at].attempts.len();
    let name = attempt::saved_ref(&record.id, at, number);
    let copies = core.paths.session(&record.id).join(format!("left-out-{}-{number}", at + 1));
    let message = format!("Unmerged work on {}", one_line(&subtask.id, 64));
    let private = &record.terms.furnishing.copy;
    let request = Request { start, named: &subtask.target_files, private, message: &message };
    let save =
        || async { keep(repo, &worktree, capture::capture(repo, &worktree, &request).await?, &name, &copies).await };
    let is_passing = |error: &Error| store::is_disk_full(error) || repo.is_short_of_space();
    // The disk may have been full just now, so the files are blamed only for a second failure.
    let saved = match save().await {
        Err(error) if !is_passing(&error) => save().await,
        saved => saved,
    };
    match saved {
        Err(error) if !is_passing(&error) => {
            let mut salvaged = Salvaged::default();
            set_aside(repo, &worktree, &error.message, &mut salvaged).await?;
            Ok(salvaged)
        }
        saved => saved,
    }
}

async fn keep(repo: &Repo, worktree: &Worktree, captured: Captured, name: &str, copies: &Path) -> Result<Salvaged> {
    let mut salvaged = Salvaged { conflicted: captured.conflicted, ..Salvaged::default() };
    if let Some(commit) = captured.commit {
        repo.text(["update-ref", name, &commit]).await?;
        salvaged.saved = Some(name.to_owned());
        salvaged.changes = captured.has_changes.then_some(commit);
    }
    // These have refs of their own, which stay when a later attempt succeeds.
    for (stray, number) in captured.strays.iter().zip(1..) {
        let name = format!("{name}-kept-{number}");
        repo.text(["update-ref", &name, &stray.commit]).await?;
        salvaged.notes.push(format!("{name} keeps {}", stray.what));
    }
    if !salvaged.notes.is_empty() {
        salvaged.strayed = Some(format!("some of its work is not in its files: {}", salvaged.notes.join("; ")));
    }
    if !captured.unsavable.is_empty() {
        set_aside(repo, worktree, &captured.unsavable.join("; "), &mut salvaged).await?;
    } else if !captured.left_out.is_empty() {
        let names: Vec<_> = captured.left_out.iter().map(|path| path.to_string_lossy()).collect();
        let names = one_line(&names.join(", "), 300);
        let note =
            format!("not merged, as git ignores them or set-up made them: {names}. They are in {}", copies.display());
        salvaged.notes.push(note);
        let from = worktree.dir.clone();
        let to = copies.to_owned();
        spawn_blocking(move || copy_files(&from, &to, &captured.left_out)).await??;
    }
    Ok(salvaged)
}

async fn set_aside(repo: &Repo, worktree: &Worktree, why: &str, salvaged: &mut Salvaged) -> Result<()> {
    capture::make_standalone(repo, worktree).await?;
    let kept = worktree.set_aside()?;
    salvaged.notes.push(format!("its files are kept in {}", kept.display()));
    salvaged.set_aside = Some(format!("its files cannot be committed, and are kept in {}: {why}", kept.display()));
    Ok(())
}

/// A hard link costs nothing, however large the file.
fn copy_files(from: &Path, to: &Path, paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        let original = from.join(path);
        let copy = to.join(path);
        fs::create_dir_all(copy.parent().unwrap_or(to)).doing("create the folder of", &copy)?;
        if copy.symlink_metadata().is_err() && fs::hard_link(&original, &copy).is_err() && original.is_file() {
            fs::copy(&original, &copy).doing("copy", &original)?;
        }
    }
    Ok(())
}
