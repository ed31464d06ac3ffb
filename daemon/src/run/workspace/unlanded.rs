//! Finds out whether a session has work that its base branch lacks, however that work may have got there.

use std::collections::HashSet;

use tommy_proto::{Paths, Result, SessionId, ops::land::Landing, text::one_line};

use super::{Turn, Workspace, repo::Repo};
use crate::{
    base::{git, service::Core},
    state::session,
};

/// What a worktree's work is compared with.
pub(super) struct Landed {
    bases: Vec<String>,
    /// The commits of this worktree that `tommy land` has squashed onto a base.
    pub work: Vec<String>,
}

/// Where a search of the history ends.
#[derive(Clone, Copy)]
enum Since<'a> {
    Commit(&'a str),
    Millis(i64),
}

impl Landed {
    pub(super) async fn find(core: &Core, repo: &Repo, workspace: &Workspace) -> Result<Self> {
        let bases = base_tips(repo, workspace).await;
        let mut work = Vec::new();
        for landing in landings(core, workspace).await? {
            for base in &bases {
                if repo.has_changes_of(base, &landing.commit).await {
                    work.extend(repo.resolve(&format!("{}^{{commit}}", landing.work)).await);
                    break;
                }
            }
        }
        Ok(Self { bases, work })
    }
}

/// What would be lost with the worktree, in words that complete "it has".
pub(super) async fn what_is_left(repo: &Repo, workspace: &Workspace, landed: &Landed) -> Result<Option<String>> {
    let mut commits = Vec::new();
    let mut with_history = Vec::new();
    if workspace.has_worktree() {
        let captured = workspace.capture(repo).await?.unwrap_or_default();
        if let Some(what) = captured.unsavable.first() {
            return Ok(Some(format!("work that no commit can hold: {what}")));
        } else if let Some(stray) = captured.strays.first() {
            return Ok(Some(format!("work in {}, {:.12}", stray.what, stray.commit)));
        }
        commits.extend(captured.to_merge);
        with_history.extend(captured.commit);
    }
    // The agent may have left its branch.
    if let Some(tip) = workspace.own_branch_tip(repo).await
        && !is_in_any(repo, &with_history, &tip).await
    {
        commits.push(tip);
    }
    for commit in commits {
        if let Some(files) = lacking(repo, workspace, landed, &commit).await? {
            let base = workspace.base_branch.as_deref().unwrap_or("your checkout");
            return Ok(Some(format!("changes that {base} lacks, to {}", one_line(&files.join(", "), 200))));
        }
    }
    Ok(None)
}

/// Whether what the turns changed in the user's checkout has since been committed. `began` is in milliseconds.
pub(super) async fn is_committed(repo: &Repo, workspace: &Workspace, last: &Turn, began: i64) -> Result<bool> {
    let mut tips = base_tips(repo, workspace).await;
    tips.extend(repo.resolve("HEAD").await);
    for tip in &tips {
        // A session may bring back an old version of a file, and the commit that first had it does not count.
        if repo.has_change(tip, &last.baseline, &last.after).await?
            || were_committed(repo, &last.baseline, &last.after, tip, Since::Millis(began)).await?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The base branch, here and on its remote, where a pull request may have been merged.
async fn base_tips(repo: &Repo, workspace: &Workspace) -> Vec<String> {
    let names = match &workspace.base_branch {
        Some(branch) => vec![format!("refs/heads/{branch}"), format!("{branch}@{{upstream}}")],
        None => vec!["HEAD".to_owned()],
    };
    let mut tips = Vec::new();
    for name in names {
        tips.extend(repo.resolve(&name).await);
    }
    tips
}

async fn landings(core: &Core, workspace: &Workspace) -> Result<Vec<Landing>> {
    let mut landings = Vec::new();
    for id in sharing_worktree(&core.paths, workspace) {
        if let Some(session) = session::get(core, &id).await? {
            landings.extend(session::detailed(core, session).await?.added.landing);
        }
    }
    Ok(landings)
}

/// The session itself, those that it resumed, and those that resumed it.
pub(super) fn sharing_worktree(paths: &Paths, workspace: &Workspace) -> Vec<SessionId> {
    Workspace::all(paths).into_iter().filter(|other| other.workdir == workspace.workdir).map(|other| other.id).collect()
}

/// The files in which `commit` has changes that no base has.
async fn lacking(repo: &Repo, workspace: &Workspace, landed: &Landed, commit: &str) -> Result<Option<Vec<String>>> {
    for work in &landed.work {
        if repo.contains(work, commit).await || repo.changed_files(work, commit).await?.is_empty() {
            return Ok(None);
        }
    }
    let start = workspace.base_commit.as_deref().unwrap_or(commit);
    let mut files = repo.changed_files(start, commit).await?;
    for base in &landed.bases {
        let merged = repo.merge_since(&[&[start.to_owned()], &landed.work[..]].concat(), base, commit).await?;
        files = repo.changed_files(base, &merged.tree).await?;
        files.extend(merged.conflicts);
        files.sort();
        files.dedup();
        // After a landing, a file that is back as it was at the start is a change too.
        let since = landed.work.last().map_or(start, String::as_str);
        if files.is_empty() || were_committed(repo, since, commit, base, Since::Commit(start)).await? {
            return Ok(None);
        }
    }
    Ok(if files.is_empty() { None } else { Some(files) })
}

/// Whether each file that changes from `from` to `to` was committed just so, in the history of `tip`. Later
/// commits may have changed the same lines again.
async fn were_committed(repo: &Repo, from: &str, to: &str, tip: &str, since: Since<'_>) -> Result<bool> {
    // Each line has two modes, two ids, a letter and the path. The second id and the path are a version of a file.
    let versions = |raw: String| -> HashSet<String> {
        let version = |line: &str| Some(format!("{} {}", line.split(' ').nth(3)?, line.split_once('\t')?.1));
        raw.lines().filter_map(version).collect()
    };
    let wanted = versions(repo.text(["diff-tree", "-r", "--raw", from, to]).await?);
    let mut log = repo.command(&repo.root, ["log", "--raw", "--no-abbrev", "--no-renames", "--root", "--format="]);
    let since = match since {
        Since::Commit(commit) => format!("^{commit}"),
        Since::Millis(at) => format!("--max-age={}", at / 1000),
    };
    log.args(["--no-show-signature", "--max-count=1000", tip, &since, "--"]);
    Ok(wanted.is_subset(&versions(git::text(&mut log).await?)))
}

async fn is_in_any(repo: &Repo, descendants: &[String], commit: &str) -> bool {
    for descendant in descendants {
        if repo.contains(descendant, commit).await {
            return true;
        }
    }
    false
}
