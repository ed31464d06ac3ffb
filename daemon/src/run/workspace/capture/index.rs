//! A private copy of the agent's index, which knows what the agent added by force, moved or stopped tracking.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tokio::process::Command;
use tommy_proto::{IoContext, Result};

use super::Inputs;
use crate::base::git;

/// Well within every system's limit on a command line.
const PATHS_PER_COMMAND: usize = 200;
const SUBMODULE_MODE: &str = "160000";

pub(super) struct Index<'a> {
    inputs: &'a Inputs<'a>,
    pub scratch: TempDir,
}

pub(super) struct Entry {
    pub path: PathBuf,
    /// The commit that it is pinned to, if it is a submodule.
    pub pin: Option<String>,
    /// It is marked `assume-unchanged`.
    pub is_assumed: bool,
    /// It is marked `skip-worktree`, as the files outside a sparse checkout are.
    pub is_skipped: bool,
}

/// How the index differs from the start in one path.
pub(super) struct Change {
    pub path: PathBuf,
    /// Git's letter: `A`, `D`, `M`, `R`, `T` or `U`.
    pub kind: char,
    pub old_id: String,
    pub old_path: PathBuf,
    /// It was and is a plain file, with the same mode.
    pub is_edit: bool,
}

impl<'a> Index<'a> {
    pub(super) async fn copy(inputs: &'a Inputs<'a>) -> Result<Self> {
        let index = Self::empty(inputs)?;
        let original = inputs.worktree.git_dir.join("index");
        match tokio::fs::copy(&original, index.file()).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Self::at_start(inputs).await,
            copied => copied.doing("copy", &original)?,
        };
        // Git rereads the files that are as new as the index, since their times prove nothing.
        File::options().write(true).open(index.file())?.set_modified(fs::metadata(&original)?.modified()?)?;
        Ok(index)
    }

    pub(super) async fn at_start(inputs: &'a Inputs<'a>) -> Result<Self> {
        let index = Self::empty(inputs)?;
        git::output(&mut index.git(["read-tree", inputs.request.start])).await?;
        Ok(index)
    }

    pub(super) fn git<const N: usize>(&self, args: [&str; N]) -> Command {
        let mut command = self.inputs.worktree.git(self.inputs.repo, args);
        command.env("GIT_INDEX_FILE", self.file());
        command
    }

    /// Runs the command for all of the paths, and not at all if there are none.
    pub(super) async fn run_on<const N: usize>(&self, args: [&str; N], paths: &[PathBuf]) -> Result<()> {
        for chunk in paths.chunks(PATHS_PER_COMMAND) {
            git::output(self.git(args).arg("--").args(chunk)).await?;
        }
        Ok(())
    }

    /// Takes the paths from the disk, whether or not git ignores them.
    pub(super) async fn add(&self, paths: &[PathBuf]) -> Result<()> {
        self.run_on(["update-index", "--add", "--remove", "--replace"], paths).await
    }

    pub(super) async fn remove(&self, paths: &[PathBuf]) -> Result<()> {
        self.run_on(["update-index", "--force-remove"], paths).await
    }

    /// Makes the paths as they were at the start.
    pub(super) async fn revert(&self, paths: &[PathBuf]) -> Result<()> {
        self.run_on(["reset", "--quiet", "--no-refresh", self.inputs.request.start], paths).await
    }

    pub(super) async fn entries(&self) -> Result<Vec<Entry>> {
        let listed = git::output(&mut self.git(["ls-files", "-z", "-v", "--stage"])).await?;
        let entry = |line: &[u8]| {
            let (header, path) = line.split_at(memchr::memchr(b'\t', line)?);
            let header = String::from_utf8_lossy(header);
            let [tag, mode, id, _] = header.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some(Entry {
                path: git::path(&path[1..]),
                pin: (mode == SUBMODULE_MODE).then(|| id.to_owned()),
                is_assumed: tag.starts_with(char::is_lowercase),
                is_skipped: tag.eq_ignore_ascii_case("S"),
            })
        };
        Ok(git::fields(&listed).filter_map(entry).collect())
    }

    pub(super) async fn changes(&self) -> Result<Vec<Change>> {
        self.compare("--no-renames").await
    }

    /// `changes`, where a file that is much like a deleted one counts as that file, moved.
    pub(super) async fn changes_with_moves(&self) -> Result<Vec<Change>> {
        self.compare("--find-renames").await
    }

    async fn compare(&self, renames: &str) -> Result<Vec<Change>> {
        let args = ["diff-index", "--cached", "-z", "--ignore-submodules=none", renames, self.inputs.request.start];
        let listed = git::output(&mut self.git(args)).await?;
        let mut fields = git::fields(&listed);
        let next = || {
            let header = String::from_utf8_lossy(fields.next()?.get(1..)?);
            let [old_mode, mode, old_id, _, status] = header.split(' ').collect::<Vec<_>>()[..] else { return None };
            let kind = status.chars().next()?;
            let old_path = git::path(fields.next()?);
            let path = if kind == 'R' { git::path(fields.next()?) } else { old_path.clone() };
            let is_edit = kind == 'M' && mode == old_mode && mode.starts_with("100");
            Some(Change { path, kind, old_id: old_id.to_owned(), old_path, is_edit })
        };
        Ok(std::iter::from_fn(next).collect())
    }

    fn empty(inputs: &'a Inputs<'a>) -> Result<Self> {
        let git_dir: &Path = &inputs.worktree.git_dir;
        Ok(Self { inputs, scratch: tempfile::tempdir_in(git_dir).doing("write to", git_dir)? })
    }

    fn file(&self) -> PathBuf {
        self.scratch.path().join("index")
    }
}
