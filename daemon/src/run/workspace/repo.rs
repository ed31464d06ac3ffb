//! Tommy's own work in git. Only objects, its own refs and its own worktrees are written, and no hook is run.

use std::{
    ffi::OsStr,
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{process::Command, sync::Mutex};
use tommy_proto::{Code, Env, Error, IoContext, Process, Result};

use crate::{base::git, state::project};

const SETTINGS: [&str; 4] = [
    // Ref locks are brief, and agents run git at the same time as the daemon does.
    "core.filesRefLockTimeout=10000",
    "core.packedRefsTimeout=10000",
    // A worktree's reflog tells where its agent has been.
    "core.logAllRefUpdates=true",
    "submodule.recurse=false",
];
const SNAPSHOT_SETTINGS: [&str; 6] = [
    // A split index would be written to the repository.
    "core.splitIndex=false",
    // Git then lists only the folders that have changed, which pays for the rest of a snapshot.
    "core.untrackedCache=true",
    "status.showUntrackedFiles=all",
    "index.skipHash=true",
    "core.quotePath=false",
    // Taking a folder's move back must not move the files that the user has since added to it.
    "merge.directoryRenames=false",
];
/// `merge-tree --write-tree` came with this release.
const OLDEST_GIT: (u32, u32) = (2, 38);
/// Longer than a checkout of a very large repository takes.
const ORPHAN_DEADLINE: Duration = Duration::from_secs(120);
/// A disk with fewer free blocks than this, about a megabyte, counts as full.
const FEWEST_FREE_BLOCKS: nix::libc::fsblkcnt_t = 256;

/// Held while a worktree is added, listed or removed. Git reads all of them, and fails on one that is half made.
pub(crate) static WORKTREES_LOCK: Mutex<()> = Mutex::const_new(());

pub(crate) struct Repo {
    env: Env,
    pub root: PathBuf,
    pub common_dir: PathBuf,
    git_lock: Option<File>,
    /// Where new objects go, if not into the repository.
    objects: Option<PathBuf>,
    /// In place of the daemon's own, which makes every file private.
    umask: Option<u32>,
}

/// What merging two commits gives.
pub(crate) struct Merge {
    pub tree: String,
    pub conflicts: Vec<String>,
}

impl Repo {
    pub(crate) fn open(env: &Env, root: &Path) -> Result<Self> {
        let common_dir = project::locate(root)?.common_dir.ok_or_else(|| {
            Error::new(Code::Usage, format!("{} is not in a git repository, and worktrees need one", root.display()))
                .next("run `git init` there, and commit the files")
        })?;
        Ok(Self::at(env, root, &common_dir))
    }

    pub(super) fn at(env: &Env, root: &Path, common_dir: &Path) -> Self {
        let root = root.to_owned();
        Self { env: env.clone(), root, common_dir: common_dir.to_owned(), git_lock: None, objects: None, umask: None }
    }

    /// The folder's `info/alternates` has to name the repository's own objects.
    pub(super) fn writing_objects_to(self, folder: PathBuf) -> Self {
        Self { objects: Some(folder), ..self }
    }

    /// For files that the user will work with.
    pub(super) fn write_files_as(&mut self, user: &Process) {
        self.umask = user.umask;
    }

    pub(super) fn env(&self) -> &Env {
        &self.env
    }

    /// Git refuses to commit for a user who has not given it a name.
    pub(crate) async fn ensure_identity(&mut self) {
        for role in ["AUTHOR", "COMMITTER"] {
            if self.text(["var", &format!("GIT_{role}_IDENT")]).await.is_err() {
                self.env.set(format!("GIT_{role}_NAME"), "Tommy");
                self.env.set(format!("GIT_{role}_EMAIL"), "tommy@localhost");
            }
        }
    }

    pub(crate) async fn check_version(&self) -> Result<()> {
        let version = self.text(["version"]).await?;
        let mut numbers = version.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
        if numbers.next().zip(numbers.next()).is_some_and(|found| found < OLDEST_GIT) {
            let (major, minor) = OLDEST_GIT;
            let problem = format!("worktrees need git {major}.{minor} or later, and this is {version}");
            return Err(Error::new(Code::Unavailable, problem).next("upgrade git"));
        }
        Ok(())
    }

    /// Waits for any git that a killed daemon left running, so that a repeated step never races its first run.
    /// Each git gets the locked, empty file as its input, and so holds the lock for as long as it lives.
    pub(crate) async fn wait_for_orphaned_git(&mut self, path: &Path) -> Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path)).doing("create the folder of", path)?;
        let file = File::options().read(true).append(true).create(true).open(path).doing("open", path)?;
        self.git_lock = None;
        let locking = async {
            while matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(ORPHAN_DEADLINE, locking).await.map_err(|_| {
            Error::new(Code::Conflict, format!("a git command from an earlier daemon still holds {}", path.display()))
        })?;
        self.git_lock = Some(file);
        Ok(())
    }

    pub(crate) fn command<S: AsRef<OsStr>>(&self, dir: &Path, args: impl IntoIterator<Item = S>) -> Command {
        let snapshot_settings = if self.objects.is_some() { &SNAPSHOT_SETTINGS[..] } else { &[] };
        let mut command = git::unattended(&self.env, dir, &[&SETTINGS, snapshot_settings].concat(), args);
        command.envs(self.objects.iter().map(|folder| ("GIT_OBJECT_DIRECTORY", folder)));
        if self.umask.is_some() {
            git::with_umask_of(&mut command, &Process { umask: self.umask, ..Process::default() });
        }
        // Git is left to finish, since a killed one leaves its lock files behind.
        command.env("GIT_LITERAL_PATHSPECS", "1").kill_on_drop(false);
        if let Some(Ok(git_lock)) = self.git_lock.as_ref().map(File::try_clone) {
            command.stdin(git_lock);
        }
        command
    }

    pub(crate) async fn text<const N: usize>(&self, args: [&str; N]) -> Result<String> {
        git::text(&mut self.command(&self.root, args)).await
    }

    /// The object that a revision names, if there is one.
    pub(crate) async fn resolve(&self, revision: &str) -> Option<String> {
        self.text(["rev-parse", "--verify", "--quiet", "--end-of-options", revision]).await.ok()
    }

    pub(crate) async fn branch_tip(&self, branch: &str) -> Result<String> {
        let tip = self.resolve(&format!("refs/heads/{branch}")).await;
        tip.ok_or_else(|| {
            Error::new(Code::NotFound, format!("the branch {branch} is gone"))
                .next(format!("`git branch {branch}` makes it again, at your checkout's commit"))
        })
    }

    pub(crate) async fn delete_ref(&self, name: &str) -> Result<()> {
        self.text(["update-ref", "-d", name]).await.map(drop)
    }

    /// What git does not track in the checkout at `top`, ignored or not. A wholly untracked folder is one entry.
    pub(crate) async fn untracked(&self, top: &Path) -> Result<Vec<String>> {
        list(self.command(top, ["ls-files", "-z", "--others", "--directory"])).await
    }

    pub(crate) async fn contains(&self, descendant: &str, commit: &str) -> bool {
        self.text(["merge-base", "--is-ancestor", commit, descendant]).await.is_ok()
    }

    /// The full names of the refs that match `filters`, which are arguments of `git for-each-ref`.
    pub(crate) async fn refs(&self, filters: &[&str]) -> Result<Vec<String>> {
        let listed = git::text(self.command(&self.root, ["for-each-ref", "--format=%(refname)"]).args(filters)).await?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// Git does not always say why it could not write, so this asks the file system.
    pub(crate) fn is_short_of_space(&self) -> bool {
        let disk = nix::sys::statvfs::statvfs(&self.common_dir);
        disk.is_ok_and(|disk| disk.blocks() > 0 && disk.blocks_available() < FEWEST_FREE_BLOCKS)
    }

    /// Merges without touching any checkout.
    pub(crate) async fn merge(&self, ours: &str, theirs: &str) -> Result<Merge> {
        let mut merge = self.command(&self.root, ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"]);
        merge.args(["--allow-unrelated-histories", ours, theirs]);
        let done = merge.output().await.doing("run git in", &self.root)?;
        let mut fields = names(&done.stdout).into_iter();
        match (done.status.code(), fields.next()) {
            (Some(0), Some(tree)) => Ok(Merge { tree, conflicts: Vec::new() }),
            (Some(1), Some(tree)) => {
                let conflicts: Vec<String> = fields.collect();
                // Some conflicts, such as a folder renamed two ways, belong to no one file.
                Ok(Merge { tree, conflicts: if conflicts.is_empty() { vec![".".to_owned()] } else { conflicts } })
            }
            _ => Err(git::failure("git cannot merge", &done)),
        }
    }

    pub(crate) async fn commit(&self, tree: &str, parents: &[impl AsRef<str>], message: &str) -> Result<String> {
        let mut args = vec!["commit-tree", tree, "-m", message];
        for parent in parents {
            args.extend(["-p", parent.as_ref()]);
        }
        git::text(&mut self.command(&self.root, args)).await
    }

    pub(crate) async fn changed_files(&self, from: &str, to: &str) -> Result<Vec<String>> {
        let mut compare = self.compare_trees(from, to);
        compare.arg("--name-only");
        list(compare).await
    }

    pub(super) fn compare_trees(&self, from: &str, to: &str) -> Command {
        let mut command = self.command(&self.root, ["diff-tree", "-r", "-z", "--ignore-submodules=none", from, to]);
        // Git would read the whole index, which it has no use for here.
        command.env("GIT_INDEX_FILE", self.common_dir.join("no-index"));
        command
    }

    /// Moves a branch only if it is at `from`, or makes it if `from` is empty.
    pub(crate) async fn move_branch(&self, branch: &str, from: &str, to: &str) -> Result<()> {
        // Moving a branch under a checkout would make that checkout look changed.
        if !from.is_empty() && self.is_checked_out(branch).await? {
            let problem = format!("the branch {branch} is checked out, so Tommy may not move it");
            let next = "switch that checkout to another branch, or use `git switch --detach`";
            return Err(Error::new(Code::Conflict, problem).next(next));
        }
        self.text(["update-ref", &format!("refs/heads/{branch}"), to, from]).await.map(drop)
    }

    /// Whether any worktree is on the branch, or will return to it after a rebase or a bisection.
    pub(crate) async fn is_checked_out(&self, branch: &str) -> Result<bool> {
        let listed = {
            let _lock = WORKTREES_LOCK.lock().await;
            list(self.command(&self.root, ["worktree", "list", "--porcelain", "-z"])).await?
        };
        let linked = fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten().flatten();
        let mut git_dirs = linked.map(|entry| entry.path()).chain([self.common_dir.clone()]);
        let returns_to_it = |git_dir: PathBuf| {
            let notes = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];
            let mut names = notes.iter().filter_map(|note| fs::read_to_string(git_dir.join(note)).ok());
            names.any(|name| name.trim().trim_start_matches("refs/heads/") == branch)
        };
        Ok(listed.contains(&format!("branch refs/heads/{branch}")) || git_dirs.any(returns_to_it))
    }
}

/// Runs a git command that has `-z`, and gives the fields of its output.
pub(crate) async fn list(mut command: Command) -> Result<Vec<String>> {
    Ok(names(&git::output(&mut command).await?))
}

fn names(output: &[u8]) -> Vec<String> {
    git::fields(output).map(|field| String::from_utf8_lossy(field).into_owned()).collect()
}
