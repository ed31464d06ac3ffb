//! Decides which of a worktree's files are the agent's work, and writes them as a tree.

use std::{
    collections::HashSet,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use tokio::task::spawn_blocking;
use tommy_proto::Result;

use super::{
    Captured, Site,
    index::{Change, Entry, Index},
    nested,
};
use crate::{
    base::git,
    decide::plan::paths::{self, PathSet},
    run::swarm::worktree::{files_under, hash},
};

/// What running an agent or a check leaves behind, even where the project does not ignore it.
const LITTER: [&str; 6] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".DS_Store"];
/// An ignored folder with more files than this is taken for a build's.
/// Limit (swarms): Files in an ignored folder that an agent made. The folder is not kept.
const MOST_FILES_BY_HAND: usize = 100;
/// Git too takes a file for text if there is no NUL this far into it.
const BYTES_TO_TELL_TEXT: u64 = 8000;

/// What becomes of a file that the start does not have.
#[derive(PartialEq)]
enum Fate {
    Work,
    /// Nobody would miss it.
    Dropped,
    /// It is left out, and the user is told.
    Mentioned,
    /// It is an edit to a file that must never be committed.
    Private,
}

/// Sorts the new files.
struct Sorter<'a> {
    site: &'a Site<'a>,
    private: PathSet<'a>,
    /// What the agent's own index has changed.
    staged: HashSet<PathBuf>,
    /// Those of them that git ignores.
    forced: HashSet<PathBuf>,
    /// Folders such as a vendored `node_modules`, which have the name of litter but are tracked.
    tracked_litter: HashSet<PathBuf>,
}

/// What `git status` says of the disk.
#[derive(Default)]
struct Status {
    deleted: Vec<PathBuf>,
    modified: Vec<PathBuf>,
    untracked: Vec<PathBuf>,
    /// Files, and folders that are ignored as a whole.
    ignored: Vec<PathBuf>,
}

/// Gives the tree, and the paths that git takes for changed although they are no work of the agent's. Adds to
/// `captured` what the tree does not hold.
pub(super) async fn write_tree(site: &Site<'_>, captured: &mut Captured) -> Result<(String, Vec<PathBuf>)> {
    let index = Index::copy(site).await?;
    let entries = index.entries().await?;
    reveal_hidden_edits(site, &index, &entries).await?;
    let sorter = Sorter::new(site, &index, &entries).await?;
    let Status { deleted, mut modified, untracked, ignored } = Status::of(&index).await?;
    for path in untracked {
        if site.worktree.dir.join(&path).join(".git").exists() && path.to_string_lossy().ends_with('/') {
            if !site.is_leftover(&path) {
                captured.unsavable.push(format!("{} is a git repository of its own", path.display()));
            }
        } else if sorter.admit(&path, false, captured) {
            modified.push(path);
        }
    }
    let (named, unnamed) = sort_ignored(site, &ignored).await?;
    // A file that the agent took out of git stays out.
    let named = named.into_iter().filter(|path| !sorter.staged.contains(path));
    modified.extend(named.filter(|path| sorter.admit(path, true, captured)));
    index.remove(&deleted).await?;
    index.add(&modified).await?;
    nested::take_submodules(site, &index, &entries, captured).await?;

    let changes = index.changes().await?;
    let mut not_work = only_converted(site, &sorter, &changes).await?;
    for Change { path, kind, .. } in &changes {
        let is_work = match site.fittings.changed.get(&*path.to_string_lossy()) {
            Some(after_setup) => *after_setup != site.worktree.fingerprint(site.repo, path).await,
            None => *kind != 'A' || !sorter.staged.contains(path) || sorter.admit(path, true, captured),
        };
        if !is_work {
            not_work.push(path.clone());
        }
    }
    index.revert(&not_work).await?;

    let mut unnamed: Vec<PathBuf> = unnamed.into_iter().filter(|path| sorter.admit(path, false, captured)).collect();
    if changes.iter().any(|change| change.kind == 'D') {
        let moved = take_moved(site, &index, &unnamed, &ignored).await?;
        unnamed.retain(|path| !moved.contains(path));
    }
    captured.left_out.extend(unnamed);
    Ok((git::text(&mut index.git(["write-tree"])).await?, not_work))
}

impl Site<'_> {
    /// Whether it is a cache, or something that set-up made.
    pub(super) fn is_leftover(&self, path: &Path) -> bool {
        litter_in(path).is_some() || self.fittings.has_added(&path.to_string_lossy())
    }

    fn names_exactly(&self, path: &Path) -> bool {
        self.request.named.iter().any(|named| Path::new(named) == path)
    }
}

impl<'a> Sorter<'a> {
    async fn new(site: &'a Site<'a>, index: &Index<'_>, entries: &[Entry]) -> Result<Self> {
        let staged: HashSet<PathBuf> = index.changes().await?.into_iter().map(|change| change.path).collect();
        let mut forced = HashSet::new();
        if staged.iter().any(|path| litter_in(path).is_some()) {
            let listed = git::output(&mut index.git(["ls-files", "-z", "-c", "-i", "--exclude-standard"])).await?;
            forced.extend(git::fields(&listed).map(git::path));
        }
        let from_start = entries.iter().filter(|entry| !staged.contains(&entry.path));
        let tracked_litter = from_start.filter_map(|entry| litter_in(&entry.path)).map(Path::to_owned).collect();
        Ok(Self { site, private: PathSet::new(site.request.private), staged, forced, tracked_litter })
    }

    /// Whether a new file is work. `is_wanted` if the agent staged it, or was asked for it.
    fn admit(&self, path: &Path, is_wanted: bool, captured: &mut Captured) -> bool {
        let fate = self.fate(path, is_wanted);
        let name = path.display();
        match fate {
            Fate::Work | Fate::Dropped => {}
            Fate::Mentioned => captured.left_out.push(path.to_owned()),
            Fate::Private => captured.unsavable.push(format!("it edited {name}, a copy that is never committed")),
        }
        fate == Fate::Work
    }

    fn fate(&self, path: &Path, is_wanted: bool) -> Fate {
        let Site { repo, worktree, fittings, beginning, .. } = self.site;
        let is_named = self.site.names_exactly(path);
        let is_litter = litter_in(path).is_some_and(|litter| !self.tracked_litter.contains(litter));
        let name = path.to_string_lossy();
        if is_litter && !is_named && !self.forced.contains(path) {
            return Fate::Dropped;
        } else if !fittings.has_added(&name) {
            return Fate::Work;
        }
        let file = worktree.dir.join(path);
        let original = repo.root.join(path);
        if self.private.holds(&name) && original.exists() {
            if !beginning.is_touched(&file) || hash(&file) == hash(&original) {
                return Fate::Dropped;
            }
            // Running the tests is enough to change a copied database.
            return if is_named || is_text(&file) { Fate::Private } else { Fate::Mentioned };
        }
        match (is_named, beginning.is_touched(&file)) {
            (true, _) => Fate::Work,
            (false, false) => Fate::Dropped,
            (false, true) if is_wanted && !fittings.added.contains(&*name) => Fate::Work,
            (false, true) => Fate::Mentioned,
        }
    }
}

impl Status {
    async fn of(index: &Index<'_>) -> Result<Self> {
        let mut command = index.git(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]);
        let listed = git::output(command.args(["--ignored=matching", "--ignore-submodules=all"])).await?;
        let mut status = Self::default();
        for (code, path) in git::fields(&listed).filter_map(|entry| entry.split_at_checked(3)) {
            let list = match code {
                b"?? " => &mut status.untracked,
                b"!! " => &mut status.ignored,
                [_, b' ', _] => continue,
                // In a conflict the letter says what the other side did, and the file may be there.
                [staged, b'D', _] if *staged != b'U' => &mut status.deleted,
                _ => &mut status.modified,
            };
            list.push(git::path(path));
        }
        Ok(status)
    }
}

/// Takes off the marks with which git can be told not to look at a file.
async fn reveal_hidden_edits(site: &Site<'_>, index: &Index<'_>, entries: &[Entry]) -> Result<()> {
    let assumed = entries.iter().filter(|entry| entry.is_assumed);
    let assumed: Vec<PathBuf> = assumed.map(|entry| entry.path.clone()).collect();
    index.run_on(["update-index", "--no-assume-unchanged"], &assumed).await?;
    let skipped = entries.iter().filter(|entry| entry.is_skipped && site.worktree.dir.join(&entry.path).is_file());
    let skipped: Vec<PathBuf> = skipped.map(|entry| entry.path.clone()).collect();
    index.run_on(["update-index", "--no-skip-worktree"], &skipped).await
}

/// The ignored files that were asked for, and the others, but for those in a build's or set-up's folder.
///
/// `dist/app.js`, `dist/` and `data/*.csv` ask for ignored files. `src/` and `src/*` do not ask for `src/main.o`.
async fn sort_ignored(site: &Site<'_>, ignored: &[PathBuf]) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let by_ending = PathSet::new(site.request.named.iter().filter(|it| paths::is_glob(it) && !it.ends_with('*')));
    let mut named = Vec::new();
    let mut unnamed = Vec::new();
    for path in ignored {
        let name = path.to_string_lossy();
        if name.ends_with('/') {
            let inside: Vec<&String> = site.request.named.iter().filter(|it| Path::new(it).starts_with(path)).collect();
            if inside.is_empty() && site.is_leftover(path) {
                continue;
            }
            let inside = PathSet::new(inside);
            let files = files_under(&site.worktree.dir, path).await?.into_iter();
            let (wanted, others): (Vec<_>, Vec<_>) = files.partition(|file| inside.holds(&file.to_string_lossy()));
            named.extend(wanted);
            if others.len() <= MOST_FILES_BY_HAND && !site.is_leftover(path) {
                unnamed.extend(others);
            }
        } else if site.names_exactly(path) || by_ending.holds(&name) {
            named.push(path.clone());
        } else {
            unnamed.push(path.clone());
        }
    }
    Ok((named, unnamed))
}

/// Adds the ignored files that are tracked ones under a new name, and gives them.
async fn take_moved(
    site: &Site<'_>,
    index: &Index<'_>,
    loose: &[PathBuf],
    ignored: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    let dir = &site.worktree.dir;
    let is_gone = |change: &Change| change.kind == 'D' && !dir.join(&change.path).is_file();
    let gone: HashSet<PathBuf> =
        index.changes_with_moves().await?.into_iter().filter(is_gone).map(|change| change.path).collect();
    if gone.is_empty() {
        return Ok(Vec::new());
    }
    // A build that copies a file into its folder has not moved it there.
    let is_loose = |path: &&PathBuf| !ignored.iter().any(|folder| *path != folder && path.starts_with(folder));
    let mut candidates: Vec<PathBuf> = loose.iter().filter(is_loose).cloned().collect();
    for folder in ignored.iter().filter(|path| litter_in(path).is_none() && dir.join(path).is_dir()) {
        // Moving a file changes its time, unless it moves with its folder. Set-up's own files have neither.
        let is_setups = site.fittings.has_added(&folder.to_string_lossy());
        let was_moved = |file: &Path| site.beginning.predates(file) && (!is_setups || site.beginning.is_touched(file));
        candidates.extend(files_under(dir, folder).await?.into_iter().filter(|file| was_moved(&dir.join(file))));
    }
    index.add(&candidates).await?;
    let moves = index.changes_with_moves().await?.into_iter().filter(|change| change.kind == 'R');
    let moved: HashSet<PathBuf> = moves.filter(|it| gone.contains(&it.old_path)).map(|it| it.path).collect();
    let (moved, others): (Vec<PathBuf>, Vec<PathBuf>) = candidates.into_iter().partition(|path| moved.contains(path));
    index.remove(&others).await?;
    Ok(moved)
}

/// The files that are byte for byte as they were checked out, and differ only because git would now store them
/// otherwise: one that was committed with CRLF against the rules for line ends, or without its filter.
async fn only_converted(site: &Site<'_>, sorter: &Sorter<'_>, changes: &[Change]) -> Result<Vec<PathBuf>> {
    let has_new_rules = changes.iter().any(|change| change.path.ends_with(".gitattributes"));
    let is_renormalized = |path: &Path| sorter.staged.contains(path) && (has_new_rules || site.names_exactly(path));
    let edits = changes.iter().filter(|change| change.is_edit && !is_renormalized(&change.path));
    let mut edited: Vec<PathBuf> = edits.map(|change| change.path.clone()).collect();
    if edited.is_empty() {
        return Ok(edited);
    }
    let start = Index::at_start(site).await?;
    let before = start.scratch.path().join("files");
    start.run_on(["checkout-index", &format!("--prefix={}/", before.display())], &edited).await?;
    let now = site.worktree.dir.clone();
    let compare = move || {
        edited.retain(|path| hash(&before.join(path)) == hash(&now.join(path)));
        edited
    };
    Ok(spawn_blocking(compare).await?)
}

/// The outermost part of the path that is litter.
pub(super) fn litter_in(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|part| LITTER.iter().any(|litter| part.ends_with(litter))).last()
}

fn is_text(path: &Path) -> bool {
    let mut head = Vec::new();
    File::open(path).and_then(|file| file.take(BYTES_TO_TELL_TEXT).read_to_end(&mut head)).is_ok() && !head.contains(&0)
}
