//! Where a session works: in the user's checkout, or in a worktree. It is a file in the session's folder.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tommy_proto::{Env, IoContext, Paths, Result, SessionId, ops::details::Details};

use super::{
    capture::{self, Captured},
    ports,
    repo::Repo,
    worktree::Worktree,
};
use crate::{
    base::{disk, git},
    state::{config, project},
};

const FILE: &str = "workspace.json";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Workspace {
    pub id: SessionId,
    /// The top of the checkout that the session was started from.
    pub checkout: PathBuf,
    pub common_dir: PathBuf,
    /// The top of the checkout or worktree that it works in.
    pub workdir: PathBuf,
    /// That of `workdir`.
    pub git_dir: PathBuf,
    /// The branch that `checkout` was on.
    pub base_branch: Option<String>,
    /// What the worktree was made from.
    pub base_commit: Option<String>,
    pub worktree: Option<SessionWorktree>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SessionWorktree {
    pub branch: Option<String>,
    /// Otherwise the harness made it.
    pub is_tommys: bool,
    /// What was copied from the user's checkout. It may hold secrets, and so is never committed.
    pub copied: Vec<String>,
    pub first_port: Option<u16>,
}

impl Workspace {
    /// That of a session which works in `dir` itself. `None` outside git.
    pub(super) fn in_checkout(id: &SessionId, dir: &Path, env: &Env) -> Result<Option<Self>> {
        let location = project::locate(dir)?;
        let base_branch = location.real_branch(env);
        let project::Location { root, common_dir: Some(common_dir), git_dir: Some(git_dir), .. } = location else {
            return Ok(None);
        };
        Ok(Some(Self {
            id: id.clone(),
            checkout: root.clone(),
            common_dir,
            workdir: root,
            git_dir,
            base_branch,
            base_commit: None,
            worktree: None,
        }))
    }

    /// `None` for a session whose turns are not followed, such as one outside git or in a swarm.
    pub(crate) fn load(paths: &Paths, id: &SessionId) -> Result<Option<Self>> {
        read_json(&paths.session(id).join(FILE))
    }

    /// Those of all sessions, finished or not.
    pub(super) fn all(paths: &Paths) -> Vec<Self> {
        let files = disk::entries(&paths.sessions()).map(|folder| folder.join(FILE));
        files.filter_map(|file| read_json(&file).ok()?).collect()
    }

    pub(super) fn save(&self, paths: &Paths) -> Result<()> {
        write_json(&paths.session(&self.id).join(FILE), self)
    }

    /// Whether the session has a worktree, and that has not been removed.
    pub(crate) fn has_worktree(&self) -> bool {
        self.worktree.is_some() && self.workdir.is_dir()
    }

    /// A worktree that is made again has the old one's folder, and a branch of its own.
    pub(super) fn shares_worktree_with(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (&self.worktree, &other.worktree) else { return false };
        self.workdir == other.workdir && own.branch == others.branch
    }

    /// Where the branch that Tommy made for the worktree is, unless it has been deleted.
    pub(super) async fn own_branch_tip(&self, repo: &Repo) -> Option<String> {
        let own = self.worktree.as_ref().filter(|own| own.is_tommys)?;
        repo.branch_tip(own.branch.as_ref()?).await.ok()
    }

    pub(super) fn as_worktree(&self) -> Worktree {
        Worktree { dir: self.workdir.clone(), git_dir: self.git_dir.clone() }
    }

    /// For the harness, the set-up command and the session's own check.
    pub(crate) fn variables(&self) -> Vec<(String, String)> {
        self.worktree.as_ref().and_then(|worktree| worktree.first_port).map(ports::variables).unwrap_or_default()
    }

    /// All the work in the worktree as a commit, whether or not a turn has recorded it. `None` without a worktree.
    pub(crate) async fn capture(&self, repo: &Repo) -> Result<Option<Captured>> {
        let (Some(worktree), Some(base_commit)) = (&self.worktree, &self.base_commit) else { return Ok(None) };
        let message = format!("The work of session {}", self.id);
        let request = capture::Request {
            start: base_commit,
            base_branch: self.base_branch.as_deref(),
            named: &[],
            private: &worktree.copied,
            message: &message,
        };
        capture::capture(repo, &self.as_worktree(), &request).await.map(Some)
    }

    /// The newest commit of the base branch that the worktree's `head` has, since an agent may merge or rebase.
    pub(super) async fn shared_with_base(&self, repo: &Repo, head: Option<&str>) -> Option<String> {
        let base_commit = self.base_commit.clone()?;
        let (Some(head), Some(branch)) = (head.filter(|head| *head != base_commit), &self.base_branch) else {
            return Some(base_commit);
        };
        let ask = ["merge-base", head, &base_commit, &format!("refs/heads/{branch}")];
        Some(git::text(&mut repo.command(&repo.root, ask)).await.unwrap_or(base_commit))
    }
}

/// Puts the top of the checkout that holds `dir`, and its branch, in a session's details.
pub(crate) fn show_place(details: &mut Details, dir: &Path, env: &Env) {
    if let Ok(location) = project::locate(dir) {
        details.branch = location.real_branch(env);
        details.workdir = Some(location.root);
    }
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(serde_json::from_slice(&bytes.doing("read", path)?)?)),
    }
}

pub(super) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    config::replace_file(path, &serde_json::to_vec(value)?, 0o600)
}
