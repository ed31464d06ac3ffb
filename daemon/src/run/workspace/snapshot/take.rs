//! Takes a snapshot. The session has an index of its own, so git reads only the files that changed since the last one.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tommy_proto::{Code, Error, IoContext, Result};

use super::Store;
use crate::{
    base::{git, git_index, store},
    run::workspace::{
        capture::cache_in,
        worktree::{self, SetupFiles},
    },
};

/// Limit (sessions): Bytes in a file of a snapshot. It is left out, and `diff` and `undo` name it.
const LARGEST_FILE: u64 = 16 << 20;
/// Limit (sessions): Bytes that one snapshot adds. Its largest files are left out.
const MOST_BYTES: u64 = 128 << 20;
/// Data that lies about in a checkout is not worth copying at every launch.
/// Limit (sessions): Bytes of uncommitted files in a session's first snapshot. The largest are left out.
const MOST_BYTES_AT_START: u64 = 32 << 20;
/// Limit (sessions): Bytes that all of a session's snapshots add. Further changed files are left out.
const MOST_BYTES_IN_ALL: u64 = 1 << 30;
/// Limit (sessions): New files in one snapshot. The folders with the most of them are left out.
const MOST_NEW_FILES: usize = 10_000;
const ATTEMPTS: usize = 3;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Snapshot {
    pub tree: String,
    pub head: Option<String>,
    /// In milliseconds, when it was begun.
    pub taken_at: i64,
    /// What it lacks, or has only an older version of.
    pub left_out: Vec<LeftOut>,
    /// The size of all that this and the session's earlier snapshots have read.
    pub total_bytes: u64,
    /// The session's index as this left it, with the tree that it holds.
    pub indexed: Option<(IndexVersion, String)>,
}

/// An index's inode, size and time. Git replaces an index and never rewrites it.
type IndexVersion = (u64, u64, i64, i64);

/// A file that is too large or unreadable, a folder with too many files, or a repository inside the checkout.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LeftOut {
    pub path: String,
    size: u64,
    modified: (i64, i64),
}

/// How the files differ from the session's index.
#[derive(Default)]
struct Status {
    head: Option<String>,
    changed: Vec<PathBuf>,
    new: Vec<PathBuf>,
    dirty_submodules: Vec<PathBuf>,
}

#[derive(Default)]
struct Chosen {
    paths: Vec<PathBuf>,
    left_out: Vec<LeftOut>,
    bytes: u64,
}

impl Store {
    /// `last` is the session's previous snapshot. Only one snapshot of a session may be taken at a time.
    ///
    /// With `refreshes`, the index also learns which files were only touched. That costs a write, and saves the next
    /// snapshot from reading them again.
    pub(in crate::run::workspace) async fn snapshot(
        &mut self,
        last: Option<&Snapshot>,
        refreshes: bool,
    ) -> Result<Snapshot> {
        if !self.workspace.workdir.is_dir() {
            return Err(Error::new(Code::NotFound, format!("{} is gone", self.workspace.workdir.display())));
        }
        self.repo.wait_for_orphaned_git(&self.folder.join("git.lock")).await?;
        let _ = fs::remove_file(self.folder.join("index.lock"));
        let mut attempts = 1;
        loop {
            match self.try_snapshot(last, refreshes).await {
                // A file may have changed while git was reading it, or a crash may have damaged the index.
                Err(_) if attempts < ATTEMPTS => self.forget_index(),
                result => return result,
            }
            attempts += 1;
        }
    }

    /// The index is only a cache, and is as large as the repository's own.
    pub(in crate::run::workspace) fn forget_index(&self) {
        let _ = fs::remove_file(self.index());
    }

    async fn try_snapshot(&self, last: Option<&Snapshot>, refreshes: bool) -> Result<Snapshot> {
        let taken_at = store::now();
        let is_fresh = last.is_none() || !self.index().exists();
        if is_fresh {
            self.copy_users_index()?;
        }
        let as_left = last.and_then(|last| last.indexed.clone());
        let mut known_tree = as_left.filter(|(version, _)| !is_fresh && self.index_version() == Some(*version));
        let mut status = self.status(refreshes).await?;
        // Either may change which files git ignores, and only the user's own index knows which it tracks regardless.
        let has_new_rules = status.changed.iter().chain(&status.new).any(|path| path.ends_with(".gitignore"));
        if !is_fresh && (has_new_rules || last.is_some_and(|last| last.head != status.head)) {
            self.copy_users_index()?;
            known_tree = None;
            status = self.status(refreshes).await?;
        }
        let earlier_bytes = last.map_or(0, |last| last.total_bytes);
        let most_bytes = if last.is_some() { MOST_BYTES } else { MOST_BYTES_AT_START };
        let room = most_bytes.min(MOST_BYTES_IN_ALL.saturating_sub(earlier_bytes));
        let Chosen { paths, left_out, bytes } = self.choose(&status, last, room);
        let index = self.index();
        git_index::update(|| self.git_with_index(&index, []), &self.workspace.workdir, &paths, &self.folder).await?;
        let tree = match known_tree {
            Some((_, tree)) if paths.is_empty() => tree,
            _ => git::text(&mut self.git_with_index(&index, ["write-tree", "--missing-ok"])).await?,
        };
        let indexed = self.index_version().map(|version| (version, tree.clone()));
        let is_same = last.is_some_and(|last| last.tree == tree);
        let total_bytes = if is_same { earlier_bytes } else { earlier_bytes + bytes };
        Ok(Snapshot { tree, head: status.head, taken_at, left_out, total_bytes, indexed })
    }

    fn index(&self) -> PathBuf {
        self.folder.join("index")
    }

    fn index_version(&self) -> Option<IndexVersion> {
        let index = self.index().metadata().ok()?;
        Some((index.ino(), index.len(), index.ctime(), index.ctime_nsec()))
    }

    fn copy_users_index(&self) -> Result<()> {
        self.forget_index();
        let original = self.workspace.git_dir.join("index");
        match File::open(&original) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            index => index.and_then(|index| git_index::copy(&index, &self.index())).doing("copy", &original),
        }
    }

    async fn status(&self, refreshes: bool) -> Result<Status> {
        let mut command = self.git_with_index(&self.index(), ["status", "--porcelain=v2", "-z", "--branch"]);
        command.args(["--no-ahead-behind", "--no-renames", "--untracked-files=all"]);
        // Git would refresh a submodule's own index too.
        if refreshes && !self.workspace.workdir.join(".gitmodules").exists() {
            command.env("GIT_OPTIONAL_LOCKS", "1");
        }
        let mut status = Status::default();
        for entry in git::fields(&git::output(&mut command).await?) {
            let after =
                |spaces: usize| git::path(entry.splitn(spaces + 1, |&byte| byte == b' ').last().unwrap_or(entry));
            if let Some(head) = entry.strip_prefix(b"# branch.oid ").filter(|head| *head != b"(initial)") {
                status.head = Some(String::from_utf8_lossy(head).into_owned());
            }
            if let [b'1', _, _, _, _, b'S', _, b'M', ..] | [b'1', _, _, _, _, b'S', _, _, b'U', ..] = entry {
                status.dirty_submodules.push(after(8));
            }
            match entry {
                [b'1', _, _, in_files, ..] if *in_files != b'.' => status.changed.push(after(8)),
                [b'u', ..] => status.changed.push(after(10)),
                [b'?', ..] => status.new.push(after(1)),
                _ => {}
            }
        }
        Ok(status)
    }

    /// Decides which of the files to read, given `room` for so many bytes.
    fn choose(&self, status: &Status, last: Option<&Snapshot>, room: u64) -> Chosen {
        let root = &self.workspace.workdir;
        let setup_files = self.workspace.as_worktree().setup_files();
        let is_work = |path: &&PathBuf| cache_in(path).is_none() && !setup_files.has_added(&path.to_string_lossy());
        // Git lists a repository inside the checkout as a folder, and `Path` does not see the final slash.
        let (repositories, new): (Vec<&PathBuf>, Vec<&PathBuf>) =
            status.new.iter().filter(is_work).partition(|path| path.to_string_lossy().ends_with('/'));
        let (new, mut left_out) = without_crowded_folders(new);
        let is_own_repository = |path: &&PathBuf| root.join(path).join(".git").is_dir();
        let repositories = repositories.into_iter().filter(is_own_repository).chain(&status.dirty_submodules);
        left_out.extend(repositories.map(|path| LeftOut::of(path, None)));

        let changed = status.changed.iter().filter(|path| !is_as_setup_left_it(&setup_files, root, path));
        let as_file = |path: &Path| root.join(path).symlink_metadata().ok().filter(fs::Metadata::is_file);
        let mut files: Vec<(&PathBuf, LeftOut)> =
            changed.chain(new).map(|path| (path, LeftOut::of(path, as_file(path)))).collect();
        files.sort_by_key(|(_, file)| file.size);
        let earlier: HashMap<&str, &LeftOut> =
            last.iter().flat_map(|last| &last.left_out).map(|file| (file.path.as_str(), file)).collect();
        let mut chosen = Chosen { left_out, ..Chosen::default() };
        for (path, file) in files {
            // Were it taken in now, it would look like this turn's work.
            let was_left_out = file.size > 0 && earlier.get(file.path.as_str()) == Some(&&file);
            let is_too_large = file.size > LARGEST_FILE || chosen.bytes + file.size > room;
            if was_left_out || is_too_large || file.size > 0 && is_unreadable(&root.join(path)) {
                chosen.left_out.push(file);
            } else {
                chosen.bytes += file.size;
                chosen.paths.push(path.clone());
            }
        }
        chosen
    }
}

impl Snapshot {
    /// What has changed since `earlier` without either tree showing it.
    pub(crate) fn unseen_changes(&self, earlier: &Snapshot) -> Vec<String> {
        let only_in = |one: &Snapshot, other: &Snapshot| {
            let others: HashMap<&str, &LeftOut> =
                other.left_out.iter().map(|file| (file.path.as_str(), file)).collect();
            let differing = one.left_out.iter().filter(|file| others.get(file.path.as_str()) != Some(file));
            differing.map(|file| file.path.clone()).collect::<Vec<_>>()
        };
        let mut paths = [only_in(self, earlier), only_in(earlier, self)].concat();
        paths.sort();
        paths.dedup();
        paths
    }
}

impl LeftOut {
    fn of(path: &Path, file: Option<fs::Metadata>) -> Self {
        Self {
            path: path.to_string_lossy().trim_end_matches('/').to_owned(),
            size: file.as_ref().map_or(0, fs::Metadata::len),
            modified: file.map_or((0, 0), |file| (file.mtime(), file.mtime_nsec())),
        }
    }
}

/// Such as a virtual environment that git has not been told to ignore.
fn without_crowded_folders(mut new: Vec<&PathBuf>) -> (Vec<&PathBuf>, Vec<LeftOut>) {
    let mut left_out = Vec::new();
    while new.len() > MOST_NEW_FILES {
        let mut counts: HashMap<&Path, usize> = HashMap::new();
        for folder in new.iter().flat_map(|path| path.ancestors().skip(1)) {
            *counts.entry(folder).or_default() += 1;
        }
        // The deepest folder that has a fifth of the files spares its neighbours. The top always has them all.
        let crowded = counts.into_iter().filter(|(_, count)| *count * 5 > new.len());
        let Some((folder, count)) = crowded.max_by_key(|(folder, _)| (folder.components().count(), *folder)) else {
            break;
        };
        let folder = folder.to_owned();
        new.retain(|path| !path.starts_with(&folder));
        let shown = if folder.as_os_str().is_empty() { Path::new(".") } else { &folder };
        left_out.push(LeftOut { size: count as u64, ..LeftOut::of(shown, None) });
    }
    (new, left_out)
}

fn is_as_setup_left_it(setup_files: &SetupFiles, root: &Path, path: &Path) -> bool {
    let after_setup = setup_files.changed.get(&*path.to_string_lossy());
    after_setup.is_some_and(|fingerprint| *fingerprint == worktree::hash(&root.join(path)))
}

fn is_unreadable(path: &Path) -> bool {
    File::open(path).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}
