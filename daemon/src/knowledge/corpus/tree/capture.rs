//! Turns a checkout, uncommitted and untracked files included, into a git tree, and writes nothing to its repository.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tommy_proto::{Code, Error, IoContext, Result};

use super::repository::{Repository, not_a_repository};
use crate::{
    base::{git, git_index},
    state::project,
};

/// Data that lies about in a checkout is not worth copying at every launch, and is remembered by size and time.
/// Limit (rules): Bytes in an uncommitted file at a task's start. If it changes, all of it counts as new.
const LARGEST_AT_START: u64 = 8 << 20;
/// Limit (rules): Bytes in an uncommitted file at a task's end. A pattern that covers it could not run.
const LARGEST_AT_END: u64 = 1 << 30;
const ATTEMPTS: usize = 4;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Snapshot {
    pub tree: String,
    /// Files that are too large or unreadable, and nested repositories, whose paths end in `/`.
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LeftOut {
    pub path: String,
    size: u64,
    modified: (i64, i64),
}

/// A snapshot that has begun. Beginning takes microseconds, and fixes the moment that it is of.
pub(crate) struct Capture {
    repository: Repository,
    pub root: PathBuf,
    is_incomplete_clone: bool,
    /// git replaces its index and never rewrites it, so an open one stays as it was.
    index: Option<File>,
    scratch: TempDir,
    /// By the file system's clock, which lags the system's.
    began: (i64, i64),
    /// Set this once something may be changing the checkout. Files changed since `began` then stay as git last saw
    /// them, so that the change counts as later than the snapshot.
    pub may_be_changing: Arc<AtomicBool>,
}

impl Capture {
    pub(crate) fn begin(repository: &Repository, dir: &Path) -> Result<Self> {
        let project::Location { root, git_dir, .. } = project::locate(dir)?;
        let git_dir = git_dir.ok_or_else(|| not_a_repository(dir))?;
        let index = match File::open(git_dir.join("index")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            index => Some(index.doing("read", git_dir.join("index"))?),
        };
        let scratch = tempfile::tempdir_in(&repository.store).doing("write to", &repository.store)?;
        let is_partial =
            fs::read_to_string(repository.common_dir.join("config")).is_ok_and(|it| it.contains("promisor"));
        Ok(Self {
            repository: repository.clone(),
            is_incomplete_clone: is_partial || git_dir.join("info/sparse-checkout").exists(),
            began: changed_at(&scratch.path().metadata()?),
            may_be_changing: Arc::default(),
            root,
            index,
            scratch,
        })
    }

    /// `earlier` is the snapshot that this one will be compared with, if there is one.
    pub(crate) async fn finish(self, earlier: Option<&Snapshot>) -> Result<Snapshot> {
        let capture = Arc::new(self);
        for _ in 0..ATTEMPTS {
            let this = capture.clone();
            tokio::task::spawn_blocking(move || this.copy_index()).await??;
            let dirty =
                git::output(&mut capture.git(["ls-files", "-z", "-m", "-d", "-o", "--exclude-standard"])).await?;
            let this = capture.clone();
            let earlier = earlier.cloned();
            let (paths, left_out) = tokio::task::spawn_blocking(move || this.choose(&dirty, earlier.as_ref())).await?;
            let updated = git_index::update(|| capture.git([]), &capture.root, &paths, capture.scratch.path()).await;
            if paths.iter().any(|path| capture.changed_since_began(path)) {
                continue;
            }
            updated?;
            return Ok(Snapshot { tree: git::text(&mut capture.git(["write-tree", "--missing-ok"])).await?, left_out });
        }
        Err(Error::new(Code::Conflict, "files kept changing while the snapshot was taken"))
    }

    fn git<const N: usize>(&self, args: [&str; N]) -> tokio::process::Command {
        let mut git = self.repository.isolated(&self.root, args);
        git.env("GIT_INDEX_FILE", self.scratch.path().join("index"));
        // git updates the times of the objects that it finds, so it sees the repository's only if it needs them.
        if self.is_incomplete_clone {
            self.repository.add_repository_objects(&mut git);
        }
        git
    }

    fn copy_index(&self) -> io::Result<()> {
        let path = self.scratch.path().join("index");
        let Some(index) = &self.index else { return fs::remove_file(path).or(Ok(())) };
        git_index::copy(index, &path)
    }

    /// The paths to take from the disk, and those to leave out.
    fn choose(&self, dirty: &[u8], earlier: Option<&Snapshot>) -> (Vec<PathBuf>, Vec<LeftOut>) {
        let mut dirty: Vec<&[u8]> = git::fields(dirty).collect();
        dirty.sort_unstable();
        dirty.dedup();
        let mut taken = Vec::new();
        let mut left_out = Vec::new();
        for path in dirty.into_iter().map(git::path).filter(|path| !self.changed_since_began(path)) {
            let mut entry = LeftOut { path: path.to_string_lossy().into_owned(), size: 0, modified: (0, 0) };
            let file = self.root.join(&path).symlink_metadata().ok().filter(|found| found.is_file());
            let is_left_out = entry.path.ends_with('/')
                || file.is_some_and(|file| {
                    entry.size = file.len();
                    entry.modified = (file.mtime(), file.mtime_nsec());
                    let is_skipped = earlier.map_or(file.len() > LARGEST_AT_START, |it| it.left_out.contains(&entry));
                    is_skipped || file.len() > LARGEST_AT_END || File::open(self.root.join(&path)).is_err()
                });
            if is_left_out { left_out.push(entry) } else { taken.push(path) }
        }
        (taken, left_out)
    }

    /// For a deleted file, the time of the nearest remaining folder counts.
    fn changed_since_began(&self, path: &Path) -> bool {
        let nearest = || self.root.join(path).ancestors().find_map(|path| path.symlink_metadata().ok());
        self.may_be_changing.load(Ordering::SeqCst) && nearest().is_some_and(|found| changed_at(&found) >= self.began)
    }
}

fn changed_at(file: &fs::Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}
