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
    Captured, Inputs, cache_in,
    index::{Change, Entry, Index},
    nested,
};
use crate::{
    base::git,
    decide::plan::paths::{self, PathSet},
    run::workspace::worktree::{files_under, hash},
};

/// An ignored folder with more files than this is taken for a build's.
/// Limit (swarms): Files in an ignored folder that an agent made. The folder is not kept.
const MOST_FILES_BY_HAND: usize = 100;
/// Git too takes a file for text if there is no NUL this far into it.
const BYTES_TO_TELL_TEXT: u64 = 8000;

/// What becomes of a file that the start does not have.
#[derive(PartialEq)]
enum Decision {
    Work,
    /// Nobody would miss it.
    Dropped,
    /// It is left out, and the user is told.
    Mentioned,
    /// It is an edit to a file that must never be committed.
    Private,
}

/// Decides what becomes of each new file.
struct Classifier<'a> {
    inputs: &'a Inputs<'a>,
    private: PathSet<'a>,
    /// What the agent's own index has changed.
    staged: HashSet<PathBuf>,
    /// Those of them that git ignores.
    forced: HashSet<PathBuf>,
    /// Folders such as a vendored `node_modules`, which have the name of a cache but are tracked.
    tracked_caches: HashSet<PathBuf>,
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
pub(super) async fn write_tree(inputs: &Inputs<'_>, captured: &mut Captured) -> Result<(String, Vec<PathBuf>)> {
    let index = Index::copy(inputs).await?;
    let entries = index.entries().await?;
    reveal_hidden_edits(inputs, &index, &entries).await?;
    let classifier = Classifier::new(inputs, &index, &entries).await?;
    let Status { deleted, mut modified, untracked, ignored } = Status::of(&index).await?;
    for path in untracked {
        if inputs.worktree.dir.join(&path).join(".git").exists() && path.to_string_lossy().ends_with('/') {
            if !inputs.is_cache_or_setup_file(&path) {
                captured.unsavable.push(format!("{} is a git repository of its own", path.display()));
            }
        } else if classifier.is_work(&path, false, captured) {
            modified.push(path);
        }
    }
    let (named, unnamed) = sort_ignored(inputs, &ignored).await?;
    // A file that the agent took out of git stays out.
    let named = named.into_iter().filter(|path| !classifier.staged.contains(path));
    modified.extend(named.filter(|path| classifier.is_work(path, true, captured)));
    index.remove(&deleted).await?;
    index.add(&modified).await?;
    nested::take_submodules(inputs, &index, &entries, captured).await?;

    let changes = index.changes().await?;
    let mut not_work = only_converted(inputs, &classifier, &changes).await?;
    for Change { path, kind, .. } in &changes {
        let is_work = match inputs.setup_files.changed.get(&*path.to_string_lossy()) {
            Some(after_setup) => *after_setup != inputs.worktree.fingerprint(inputs.repo, path).await,
            None => *kind != 'A' || !classifier.staged.contains(path) || classifier.is_work(path, true, captured),
        };
        if !is_work {
            not_work.push(path.clone());
        }
    }
    index.revert(&not_work).await?;

    let mut unnamed: Vec<PathBuf> =
        unnamed.into_iter().filter(|path| classifier.is_work(path, false, captured)).collect();
    if changes.iter().any(|change| change.kind == 'D') {
        let moved = take_moved(inputs, &index, &unnamed, &ignored).await?;
        unnamed.retain(|path| !moved.contains(path));
    }
    captured.left_out.extend(unnamed);
    Ok((git::text(&mut index.git(["write-tree"])).await?, not_work))
}

impl<'a> Classifier<'a> {
    async fn new(inputs: &'a Inputs<'a>, index: &Index<'_>, entries: &[Entry]) -> Result<Self> {
        let staged: HashSet<PathBuf> = index.changes().await?.into_iter().map(|change| change.path).collect();
        let mut forced = HashSet::new();
        if staged.iter().any(|path| cache_in(path).is_some()) {
            let listed = git::output(&mut index.git(["ls-files", "-z", "-c", "-i", "--exclude-standard"])).await?;
            forced.extend(git::fields(&listed).map(git::path));
        }
        let from_start = entries.iter().filter(|entry| !staged.contains(&entry.path));
        let tracked_caches = from_start.filter_map(|entry| cache_in(&entry.path)).map(Path::to_owned).collect();
        Ok(Self { inputs, private: PathSet::new(inputs.request.private), staged, forced, tracked_caches })
    }

    /// Whether a new file is work. `is_wanted` if the agent staged it, or was asked for it.
    fn is_work(&self, path: &Path, is_wanted: bool, captured: &mut Captured) -> bool {
        let decision = self.decision(path, is_wanted);
        let name = path.display();
        match decision {
            Decision::Work | Decision::Dropped => {}
            Decision::Mentioned => captured.left_out.push(path.to_owned()),
            Decision::Private => captured.unsavable.push(format!("it edited {name}, a copy that is never committed")),
        }
        decision == Decision::Work
    }

    fn decision(&self, path: &Path, is_wanted: bool) -> Decision {
        let Inputs { repo, worktree, setup_files, agent_start, .. } = self.inputs;
        let is_named = self.inputs.names_exactly(path);
        let is_cache = cache_in(path).is_some_and(|cache| !self.tracked_caches.contains(cache));
        let name = path.to_string_lossy();
        if is_cache && !is_named && !self.forced.contains(path) {
            return Decision::Dropped;
        } else if !setup_files.has_added(&name) {
            return Decision::Work;
        }
        let file = worktree.dir.join(path);
        let original = repo.root.join(path);
        if self.private.holds(&name) && original.exists() {
            if !agent_start.is_touched(&file) || hash(&file) == hash(&original) {
                return Decision::Dropped;
            }
            // Running the tests is enough to change a copied database.
            return if is_named || is_text(&file) { Decision::Private } else { Decision::Mentioned };
        }
        match (is_named, agent_start.is_touched(&file)) {
            (true, _) => Decision::Work,
            (false, false) => Decision::Dropped,
            (false, true) if is_wanted && !setup_files.added.contains(&*name) => Decision::Work,
            (false, true) => Decision::Mentioned,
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
async fn reveal_hidden_edits(inputs: &Inputs<'_>, index: &Index<'_>, entries: &[Entry]) -> Result<()> {
    let assumed = entries.iter().filter(|entry| entry.is_assumed);
    let assumed: Vec<PathBuf> = assumed.map(|entry| entry.path.clone()).collect();
    index.run_on(["update-index", "--no-assume-unchanged"], &assumed).await?;
    let skipped = entries.iter().filter(|entry| entry.is_skipped && inputs.worktree.dir.join(&entry.path).is_file());
    let skipped: Vec<PathBuf> = skipped.map(|entry| entry.path.clone()).collect();
    index.run_on(["update-index", "--no-skip-worktree"], &skipped).await
}

/// The ignored files that were asked for, and the others, but for those in a build's or set-up's folder.
///
/// `dist/app.js`, `dist/` and `data/*.csv` ask for ignored files. `src/` and `src/*` do not ask for `src/main.o`.
async fn sort_ignored(inputs: &Inputs<'_>, ignored: &[PathBuf]) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let by_ending = PathSet::new(inputs.request.named.iter().filter(|it| paths::is_glob(it) && !it.ends_with('*')));
    let mut named = Vec::new();
    let mut unnamed = Vec::new();
    for path in ignored {
        let name = path.to_string_lossy();
        if name.ends_with('/') {
            let inside: Vec<&String> =
                inputs.request.named.iter().filter(|it| Path::new(it).starts_with(path)).collect();
            if inside.is_empty() && inputs.is_cache_or_setup_file(path) {
                continue;
            }
            let inside = PathSet::new(inside);
            let files = files_under(&inputs.worktree.dir, path).await?.into_iter();
            let (wanted, others): (Vec<_>, Vec<_>) = files.partition(|file| inside.holds(&file.to_string_lossy()));
            named.extend(wanted);
            if others.len() <= MOST_FILES_BY_HAND && !inputs.is_cache_or_setup_file(path) {
                unnamed.extend(others);
            }
        } else if inputs.names_exactly(path) || by_ending.holds(&name) {
            named.push(path.clone());
        } else {
            unnamed.push(path.clone());
        }
    }
    Ok((named, unnamed))
}

/// Adds the ignored files that are tracked ones under a new name, and gives them.
async fn take_moved(
    inputs: &Inputs<'_>,
    index: &Index<'_>,
    loose: &[PathBuf],
    ignored: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    let dir = &inputs.worktree.dir;
    let is_gone = |change: &Change| change.kind == 'D' && !dir.join(&change.path).is_file();
    let gone: HashSet<PathBuf> =
        index.changes_with_moves().await?.into_iter().filter(is_gone).map(|change| change.path).collect();
    if gone.is_empty() {
        return Ok(Vec::new());
    }
    // A build that copies a file into its folder has not moved it there.
    let is_loose = |path: &&PathBuf| !ignored.iter().any(|folder| *path != folder && path.starts_with(folder));
    let mut candidates: Vec<PathBuf> = loose.iter().filter(is_loose).cloned().collect();
    for folder in ignored.iter().filter(|path| cache_in(path).is_none() && dir.join(path).is_dir()) {
        // Moving a file changes its time, unless it moves with its folder. Set-up's own files have neither.
        let is_setups = inputs.setup_files.has_added(&folder.to_string_lossy());
        let was_moved =
            |file: &Path| inputs.agent_start.predates(file) && (!is_setups || inputs.agent_start.is_touched(file));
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
async fn only_converted(inputs: &Inputs<'_>, classifier: &Classifier<'_>, changes: &[Change]) -> Result<Vec<PathBuf>> {
    let has_new_rules = changes.iter().any(|change| change.path.ends_with(".gitattributes"));
    let is_renormalized =
        |path: &Path| classifier.staged.contains(path) && (has_new_rules || inputs.names_exactly(path));
    let edits = changes.iter().filter(|change| change.is_edit && !is_renormalized(&change.path));
    let mut edited: Vec<PathBuf> = edits.map(|change| change.path.clone()).collect();
    if edited.is_empty() {
        return Ok(edited);
    }
    let start = Index::at_start(inputs).await?;
    let before = start.scratch.path().join("files");
    start.run_on(["checkout-index", &format!("--prefix={}/", before.display())], &edited).await?;
    let now = inputs.worktree.dir.clone();
    let compare = move || {
        edited.retain(|path| hash(&before.join(path)) == hash(&now.join(path)));
        edited
    };
    Ok(spawn_blocking(compare).await?)
}

fn is_text(path: &Path) -> bool {
    let mut head = Vec::new();
    File::open(path).and_then(|file| file.take(BYTES_TO_TELL_TEXT).read_to_end(&mut head)).is_ok() && !head.contains(&0)
}
