//! A session's snapshots: git trees in an object folder of its own, which borrows what the repository already has.
//!
//! Taking one writes nothing to the repository: no object, no ref, and not its index.

mod take;

use std::{
    fs,
    io::{Seek, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub(super) use take::Snapshot;
use tempfile::TempDir;
use tokio::process::Command;
use tommy_proto::{Env, IoContext, Paths, Result, SessionId};

use super::{Workspace, repo::Repo};
use crate::base::git;

const SUBMODULE_MODE: &str = "160000";
const ABSENT_MODE: &str = "000000";

pub(crate) struct Store {
    /// It reads both sets of objects, and writes to the session's.
    pub(super) repo: Repo,
    users_repo: Repo,
    folder: PathBuf,
    workspace: Workspace,
}

/// A path in which two trees differ.
#[derive(Debug, Clone)]
pub(super) struct Change {
    pub path: PathBuf,
    pub old: Version,
    pub new: Version,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Version {
    pub mode: String,
    pub id: String,
}

impl Store {
    pub(crate) fn open(paths: &Paths, env: &Env, workspace: &Workspace) -> Result<Self> {
        let folder = Self::folder(paths, &workspace.id);
        let alternates = folder.join("objects/info/alternates");
        // A launch does not wait for the disk here, since a file that a crash left empty is written again.
        if !alternates.metadata().is_ok_and(|file| file.len() > 0) {
            fs::create_dir_all(folder.join("objects/info"))
                .and_then(|()| fs::write(&alternates, workspace.common_dir.join("objects").as_os_str().as_bytes()))
                .doing("write", &alternates)?;
        }
        let mut env = env.clone();
        // With these fixed, the same tree and parent always give the same commit.
        for role in ["AUTHOR", "COMMITTER"] {
            env.set(format!("GIT_{role}_NAME"), "Tommy");
            env.set(format!("GIT_{role}_EMAIL"), "tommy@localhost");
            env.set(format!("GIT_{role}_DATE"), "2000-01-01T00:00:00Z");
        }
        let root = if workspace.workdir.join(".git").exists() { &workspace.workdir } else { &workspace.common_dir };
        Ok(Self {
            repo: Repo::at(&env, root, &workspace.common_dir).writing_objects_to(folder.join("objects")),
            users_repo: Repo::at(&env, root, &workspace.common_dir),
            folder,
            workspace: workspace.clone(),
        })
    }

    pub(super) fn folder(paths: &Paths, id: &SessionId) -> PathBuf {
        paths.session(id).join("snapshots")
    }

    /// Copies a snapshot into the repository, as a commit on `head` to which no ref points.
    pub(crate) async fn export(&self, tree: &str, head: Option<&str>) -> Result<String> {
        let commit = self.repo.commit(tree, head.as_slice(), "A snapshot by Tommy").await?;
        let revisions = format!("{commit}\n{}", head.map(|head| format!("^{head}\n")).unwrap_or_default());
        let mut pack = self.git(["pack-objects", "--quiet", "--revs", "--local", "--stdout", "--missing=allow-any"]);
        let pack = git::output(pack.stdin(self.input(revisions.as_bytes())?)).await?;
        let mut unpack = self.users_repo.command(&self.repo.root, ["unpack-objects", "-q"]);
        git::output(unpack.stdin(self.input(&pack)?)).await?;
        Ok(commit)
    }

    pub(super) async fn tree_of(&self, commit: &str) -> Result<String> {
        self.repo.text(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).await
    }

    /// A moved file is one removal and one addition.
    pub(super) async fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        let listed = git::output(&mut self.repo.compare_trees(from, to)).await?;
        let mut fields = git::fields(&listed);
        let next = || {
            let header = String::from_utf8_lossy(fields.next()?.get(1..)?);
            let [old_mode, new_mode, old_id, new_id, _] = header.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let version = |mode: &str, id: &str| Version { mode: mode.to_owned(), id: id.to_owned() };
            Some(Change {
                path: git::path(fields.next()?),
                old: version(old_mode, old_id),
                new: version(new_mode, new_id),
            })
        };
        Ok(std::iter::from_fn(next).collect())
    }

    /// `tree`, with the new version of each of these files.
    pub(super) async fn with_changes(&self, tree: &str, changes: &[Change]) -> Result<String> {
        if changes.is_empty() {
            return Ok(tree.to_owned());
        }
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        git::output(&mut self.git_with_index(&index, ["read-tree", tree])).await?;
        self.put_in_index(&index, changes).await?;
        git::text(&mut self.git_with_index(&index, ["write-tree", "--missing-ok"])).await
    }

    /// Writes the new versions below `folder`, as git would check them out.
    pub(super) async fn check_out(&self, changes: &[Change], folder: &Path) -> Result<()> {
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        self.put_in_index(&index, changes).await?;
        let mut check_out = self.git_with_index(&index, ["checkout-index", "--all", "--prefix"]);
        git::output(check_out.arg(folder.join(""))).await.map(drop)
    }

    /// Takes the new versions from the snapshots of another session, which may be deleted first.
    pub(super) fn copy_from(&self, other: &Store, changes: &[Change]) -> Result<()> {
        for Change { new: Version { id, .. }, .. } in changes {
            let name = Path::new("objects").join(&id[..2]).join(&id[2..]);
            let theirs = other.folder.join(&name);
            let ours = self.folder.join(&name);
            // What it does not have, the repository does.
            if theirs.exists() && !ours.exists() {
                fs::create_dir_all(ours.parent().unwrap_or(&ours))?;
                fs::hard_link(&theirs, &ours).or_else(|_| fs::copy(&theirs, &ours).map(drop)).doing("copy", &theirs)?;
            }
        }
        Ok(())
    }

    pub(super) fn git<const N: usize>(&self, args: [&str; N]) -> Command {
        self.repo.command(&self.repo.root, args)
    }

    fn git_with_index<const N: usize>(&self, index: &Path, args: [&str; N]) -> Command {
        let mut command = self.workspace.as_worktree().git(&self.repo, args);
        command.env("GIT_INDEX_FILE", index);
        command
    }

    async fn put_in_index(&self, index: &Path, changes: &[Change]) -> Result<()> {
        let line = |Change { path, new, .. }: &Change| {
            [format!("{} {}\t", new.mode, new.id).as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
        };
        let lines: Vec<u8> = changes.iter().flat_map(line).collect();
        let mut update = self.git_with_index(index, ["update-index", "-z", "--index-info"]);
        git::output(update.stdin(self.input(&lines)?)).await.map(drop)
    }

    fn input(&self, bytes: &[u8]) -> Result<fs::File> {
        let mut file = tempfile::tempfile_in(&self.folder).doing("write to", &self.folder)?;
        file.write_all(bytes).and_then(|()| file.rewind()).doing("write to", &self.folder)?;
        Ok(file)
    }

    fn scratch(&self) -> Result<TempDir> {
        tempfile::tempdir_in(&self.folder).doing("write to", &self.folder)
    }
}

impl Change {
    pub(super) fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    pub(super) fn reversed(self) -> Self {
        Self { path: self.path, old: self.new, new: self.old }
    }

    pub(super) fn is_of_submodule(&self) -> bool {
        self.old.mode == SUBMODULE_MODE || self.new.mode == SUBMODULE_MODE
    }
}

impl Version {
    pub(super) fn exists(&self) -> bool {
        self.mode != ABSENT_MODE
    }
}
