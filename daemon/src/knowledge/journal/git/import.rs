//! Keeps a project's commits as memories: those in the history of one checkout, and no others.

use std::{collections::HashSet, os::unix::ffi::OsStrExt};

use tommy_proto::{
    Code, Error, Result,
    ops::{journal::ImportGit, memory::Imported},
    text,
};

use super::log::{Commit, Log};
use crate::{
    base::{
        redact::Redactor,
        service::{Context, Core},
        store, words,
    },
    knowledge::{
        journal::{record, summary},
        memory::{self, Collection, CommitNote},
    },
    state::{config::Scope, project},
};

/// Limit (journal): Commits that are imported at once. Older ones are left out, and it says so.
const MOST_COMMITS: usize = 20_000;
/// One batch is one run of git and one transaction.
const BATCH_COMMITS: usize = 500;
/// Limit (journal): Bytes of a commit's message. It is cut.
const MESSAGE_BYTES: usize = 2000;
/// A long list of paths would match any task in their folders.
const FILES_BYTES: usize = 160;
/// Lines that say who or which tool, and would match any search for a name.
const TRAILERS: &str = "signed-off-by co-authored-by reviewed-by acked-by tested-by reported-by suggested-by cc \
    change-id git-svn-id reviewed-on";

pub(crate) async fn import(cx: Context, _: ImportGit) -> Result<Imported> {
    let scope = Scope::of(&cx).await?;
    let Some(git_dir) = project::locate(&scope.project.root)?.git_dir else {
        return Err(Error::new(Code::NotFound, format!("{} is not in a git repository", scope.dir.display()))
            .next("run this in the project's checkout"));
    };
    let log = Log { env: scope.caller.process.env.clone(), git_dir };
    let _alone = cx.core.in_memory.journal.git.reading.lock().await;
    let head = log.head().await?;
    save(&scope, &log, None).await?;
    super::look_again(&cx.core, &scope.project.id);
    let Some(head) = head else { return Ok(Imported::default()) };
    let imported = whole_history(&cx, &scope, &log, &head).await?;
    save(&scope, &log, Some(&head)).await?;
    Ok(imported)
}

/// Adds what the head has gained since it was `earlier`, and removes what it has lost.
pub(super) async fn update(scope: &Scope, log: &Log, earlier: Option<String>) -> Result<()> {
    let Some(head) = log.head().await?.filter(|head| Some(head) != earlier.as_ref()) else { return Ok(()) };
    let cx = Context::background(scope.core.clone(), (*scope.caller).clone());
    let difference = match earlier {
        // This fails if git has since pruned that commit.
        Some(earlier) => listed(log, &["--left-right", &format!("{earlier}...{head}")]).await.ok(),
        None => None,
    };
    match difference.filter(|difference| difference.len() < MOST_COMMITS) {
        Some(difference) => {
            let side = |mark: char| -> Vec<String> {
                difference.iter().filter_map(|line| line.strip_prefix(mark)).map(String::from).collect()
            };
            remove(scope, &side('<')).await?;
            add(&cx, scope, log, &side('>')).await?;
        }
        None => drop(whole_history(&cx, scope, log, &head).await?),
    }
    save(scope, log, Some(&head)).await
}

async fn whole_history(cx: &Context, scope: &Scope, log: &Log, head: &str) -> Result<Imported> {
    let history = listed(log, &[head]).await?;
    if history.len() == MOST_COMMITS {
        cx.warn(format!("only the latest {MOST_COMMITS} commits are imported"));
    }
    let mut stored: HashSet<String> = memory::stored_commits(&collection(scope)).await?.into_iter().collect();
    let new: Vec<String> = history.iter().filter(|hash| !stored.remove(*hash)).cloned().collect();
    remove(scope, &Vec::from_iter(stored)).await?;
    let imported = add(cx, scope, log, &new).await?;
    Ok(Imported { imported: imported as u64, skipped: (history.len() - imported) as u64 })
}

/// Oldest first. A merge only repeats the commits that it brings in.
async fn listed(log: &Log, range: &[&str]) -> Result<Vec<String>> {
    log.hashes(&[&["--no-merges", "--date-order", "--reverse", &format!("--max-count={MOST_COMMITS}")], range].concat())
        .await
}

async fn add(cx: &Context, scope: &Scope, log: &Log, hashes: &[String]) -> Result<usize> {
    let collection = collection(scope);
    let mut added = 0;
    for (number, batch) in hashes.chunks(BATCH_COMMITS).enumerate() {
        cx.progress("Reading commits", (number * BATCH_COMMITS) as u64, Some(hashes.len() as u64));
        if cx.cancelled.is_cancelled() {
            return Err(Error::new(Code::Cancelled, "the import was cancelled; run it again to go on"));
        }
        let args: Vec<&str> = ["--no-walk=unsorted"].into_iter().chain(batch.iter().map(String::as_str)).collect();
        let commits = log.commits(&args).await?;
        let redactor = scope.redactor();
        let make_notes = move || (commits.iter().map(|commit| note(commit, &redactor)).collect(), commits);
        let (notes, commits) = tokio::task::spawn_blocking(make_notes).await?;
        added += memory::add_commits(&collection, notes).await?;
        for commit in &commits {
            let reverted: Vec<String> = log.reverted_by(commit).await.into_iter().map(|it| it.hash).collect();
            if !reverted.is_empty() {
                memory::retire_commits(&collection, &reverted, &commit.hash).await?;
            }
        }
        retire_decisions(&scope.core, &scope.project.id, commits).await?;
    }
    Ok(added)
}

/// A subject such as "Replace the heap with a list" ends an earlier decision for the heap.
async fn retire_decisions(core: &Core, project_id: &str, commits: Vec<Commit>) -> Result<()> {
    let beliefs = memory::beliefs(&Collection::of_project(core, project_id), "").await?;
    let overturned = move || {
        let by_one = |commit: &Commit| {
            // Git counts in whole seconds.
            let earlier = &beliefs[..beliefs.partition_point(|belief| belief.created_at < commit.at + 1000)];
            let ids = summary::reversed_by(commit.subject(), earlier);
            ids.into_iter().map(|id| (id, commit.hash.clone())).collect::<Vec<_>>()
        };
        commits.iter().flat_map(by_one).collect::<Vec<_>>()
    };
    record::retire(core, project_id, &tokio::task::spawn_blocking(overturned).await?).await
}

async fn remove(scope: &Scope, hashes: &[String]) -> Result<()> {
    let sessions = memory::remove_commits(&collection(scope), hashes).await?;
    record::rewrite_all(&scope.core, &scope.project.id, sessions).await
}

fn note(commit: &Commit, redactor: &Redactor) -> CommitNote {
    let is_trailer =
        |line: &&str| line.split_once(':').is_some_and(|(key, _)| words::listed(TRAILERS, &key.to_lowercase()));
    let message = commit.message.lines().filter(|line| !is_trailer(line)).collect::<Vec<_>>().join("\n");
    let mut text = text::clip(redactor.redact(&message).trim(), MESSAGE_BYTES);
    let files: Vec<String> = commit.changes.iter().map(|change| text::one_line(&change.path, 300)).collect();
    if !files.is_empty() {
        text += &format!("\nFiles: {}", redactor.redact(&summary::listed(&files, FILES_BYTES)));
    }
    if text.is_empty() {
        text += "(no message)";
    }
    CommitNote { hash: commit.hash.clone(), text, at: commit.at.clamp(0, store::now()) }
}

async fn save(scope: &Scope, log: &Log, head: Option<&str>) -> Result<()> {
    let insert = sqlx::query("INSERT OR REPLACE INTO journal_git VALUES (?, ?, ?)").bind(&scope.project.id);
    insert.bind(log.git_dir.as_os_str().as_bytes()).bind(head).execute(scope.core.store.writer()).await?;
    Ok(())
}

fn collection(scope: &Scope) -> Collection {
    Collection::of_project(&scope.core, &scope.project.id)
}
