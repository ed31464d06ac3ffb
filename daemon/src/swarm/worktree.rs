//! A swarm's private checkouts. They are detached, so they need no branch and leave none behind.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    io::ErrorKind,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::{process::Command, sync::Mutex, task::spawn_blocking};
use tommy_proto::{Code, Error, IoContext, Result, SessionId};

use super::repo::{Repo, names};
use crate::{git, plan::paths, service::Core};

/// What running an agent or a check leaves behind, even where the project does not ignore it.
const LITTER: [&str; 6] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".DS_Store"];
/// Well within every system's limit on a command line.
const PATHS_PER_COMMAND: usize = 200;

/// Git reads every worktree's files as it adds one, and fails on any that is half made or half removed.
static REGISTER: Mutex<()> = Mutex::const_new(());

pub struct Worktree {
    pub dir: PathBuf,
    git_dir: PathBuf,
}

/// What copying and the set-up command put there, which is never committed.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Fittings {
    /// Files, and folders that are ignored as a whole.
    added: BTreeSet<String>,
    /// Tracked files, with the hash that set-up left them with.
    changed: BTreeMap<String, Option<String>>,
}

impl Worktree {
    /// Holds all of one swarm's worktrees.
    pub fn folder(core: &Core, swarm: &SessionId) -> PathBuf {
        core.paths.worktrees().join(swarm.as_str())
    }

    pub fn named(core: &Core, repo: &Repo, swarm: &SessionId, name: &str) -> Self {
        let name = format!("{swarm}-{name}");
        Self { dir: Self::folder(core, swarm).join(&name), git_dir: repo.common_dir.join("worktrees").join(name) }
    }

    /// Every worktree of the swarm that has a folder or is known to git.
    pub fn all(core: &Core, repo: &Repo, swarm: &SessionId) -> Vec<Self> {
        let places = [Self::folder(core, swarm), repo.common_dir.join("worktrees")];
        let entries = places.iter().flat_map(|place| fs::read_dir(place).into_iter().flatten().flatten());
        let own_name =
            |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_prefix(&format!("{swarm}-"))?.to_owned());
        let names: BTreeSet<String> = entries.filter_map(own_name).collect();
        let all = names.iter().map(|name| Self::named(core, repo, swarm, name));
        // The user may have a worktree of their own with the swarm's id in its name.
        let leads_elsewhere = |tree: &Self| {
            let target = fs::read_to_string(tree.git_dir.join("gitdir")).unwrap_or_default();
            let parent = Path::new(target.trim()).ancestors().nth(2).and_then(Path::file_name);
            parent.is_some_and(|parent| parent != swarm.as_str())
        };
        all.filter(|tree| !leads_elsewhere(tree)).collect()
    }

    /// Replaces whatever an interrupted earlier try left.
    pub async fn create(&self, repo: &Repo, commit: &str) -> Result<()> {
        self.remove().await?;
        {
            let _alone = REGISTER.lock().await;
            let mut add = repo.command(&repo.root, ["worktree", "add", "--quiet", "--detach", "--no-checkout"]);
            git::output(add.arg(&self.dir).arg(commit)).await?;
        }
        self.reset(repo, commit).await
    }

    /// Makes it hold exactly `commit`, apart from ignored files and fittings.
    pub async fn switch_to(&self, repo: &Repo, commit: &str) -> Result<()> {
        self.reset(repo, commit).await?;
        let fittings = self.fittings();
        let strays = git::output(&mut self.git(repo, ["ls-files", "-z", "--others", "--exclude-standard"])).await?;
        for stray in names(&strays).iter().filter(|path| !fittings.has_added(path)) {
            // What cannot be removed can only make a check stricter.
            let _ = fs::remove_file(self.dir.join(stray));
        }
        Ok(())
    }

    /// Call this after set-up, and before anyone else works here.
    pub async fn note_fittings(&self, repo: &Repo) -> Result<()> {
        let args = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching"];
        let mut fittings = Fittings::default();
        for entry in names(&git::output(&mut self.git(repo, args)).await?) {
            match entry.split_at_checked(3) {
                Some(("?? " | "!! " | "A  ", path)) => _ = fittings.added.insert(path.trim_end_matches('/').to_owned()),
                Some((_, path)) => _ = fittings.changed.insert(path.to_owned(), self.hash(path)),
                None => {}
            }
        }
        fs::write(self.fittings_file(), serde_json::to_vec(&fittings)?).doing("write", self.fittings_file())
    }

    /// Puts `tree` in place as uncommitted changes, except that the paths in `keep` stay as HEAD has them.
    pub async fn overlay(&self, repo: &Repo, tree: &str, keep: &[String]) -> Result<()> {
        git::output(&mut self.git(repo, ["read-tree", "--reset", "-u", tree])).await?;
        for path in keep {
            // It fails for a path that neither side has, where there is nothing to restore.
            let _ =
                git::output(&mut self.git(repo, ["restore", "--source=HEAD", "--staged", "--worktree", "--", path]))
                    .await;
        }
        Ok(())
    }

    /// Commits all that differs from `start`, or gives `None` if nothing does. Any commits that the agent made are a
    /// second parent, so they stay reachable. Set-up's files are left out, unless they are `declared` as the agent's.
    pub async fn commit(&self, repo: &Repo, start: &str, declared: &[String], message: &str) -> Result<Option<String>> {
        // Whoever made this lock has been stopped.
        let _ = fs::remove_file(self.git_dir.join("index.lock"));
        git::output(&mut self.git(repo, ["read-tree", "--reset", start])).await?;
        let list = ["ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard"];
        let (listed, fittings) = (git::output(&mut self.git(repo, list)).await?, self.fittings());
        let mut work = Vec::new();
        for (tag, raw) in listed.split(|&byte| byte == 0).filter_map(|entry| entry.split_at_checked(2)) {
            let (path, is_new) = (String::from_utf8_lossy(raw), tag == b"? ");
            let is_litter = is_new && path.split('/').any(|part| LITTER.contains(&part));
            let is_fitting = match fittings.changed.get(&*path) {
                Some(hash) => *hash == self.hash(&path),
                None => is_new && fittings.has_added(&path) && !declared.iter().any(|own| *own == path),
            };
            if is_litter || is_fitting {
                continue;
            } else if path.ends_with('/') {
                return Err(Error::new(Code::Conflict, format!("{path} is a git repository of its own")));
            }
            work.push(OsStr::from_bytes(raw));
        }
        // Tracked files come last in the list. They go first, in case one has made way for a folder.
        work.reverse();
        for paths in work.chunks(PATHS_PER_COMMAND) {
            git::output(self.git(repo, ["update-index", "--add", "--remove", "--replace", "--"]).args(paths)).await?;
        }
        let head = git::text(&mut self.git(repo, ["rev-parse", "HEAD"])).await.unwrap_or_else(|_| start.to_owned());
        if work.is_empty() && head == start {
            return Ok(None);
        }
        let tree = git::text(&mut self.git(repo, ["write-tree"])).await?;
        repo.commit(&tree, &[start, &head][..if head == start { 1 } else { 2 }], message).await.map(Some)
    }

    /// Keeps the files as a plain folder, for work that git could not take.
    pub fn set_aside(&self) -> Result<PathBuf> {
        let aside = self.dir.with_file_name(format!("kept-{}", self.dir.file_name().unwrap_or_default().display()));
        if self.dir.exists() {
            let _ = fs::remove_file(self.dir.join(".git"));
            fs::rename(&self.dir, &aside).doing("set aside", &self.dir)?;
        }
        Ok(aside)
    }

    /// Not `git worktree prune`, which would also drop the user's worktrees that are out of reach just now.
    pub async fn remove(&self) -> Result<()> {
        let (dir, git_dir) = (self.dir.clone(), self.git_dir.clone());
        spawn_blocking(move || remove_folder(&dir)).await??;
        let _alone = REGISTER.lock().await;
        // Git passes over an entry without this file, so agents' own commands never meet a half-removed one.
        let _ = fs::remove_file(git_dir.join("gitdir"));
        spawn_blocking(move || remove_folder(&git_dir)).await?
    }

    async fn reset(&self, repo: &Repo, commit: &str) -> Result<()> {
        git::output(&mut self.git(repo, ["reset", "--quiet", "--hard", commit])).await.map(drop)
    }

    /// Names the repository outright: if an agent deleted `.git`, git would look in the folders above.
    fn git<const N: usize>(&self, repo: &Repo, args: [&str; N]) -> Command {
        let mut command = repo.command(&self.dir, args);
        command.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.dir);
        command
    }

    fn fittings_file(&self) -> PathBuf {
        self.git_dir.join("tommy-fittings.json")
    }

    fn fittings(&self) -> Fittings {
        fs::read(self.fittings_file()).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    fn hash(&self, path: &str) -> Option<String> {
        fs::read(self.dir.join(path)).ok().map(|content| hex::encode(Sha256::digest(content)))
    }
}

impl Fittings {
    fn has_added(&self, path: &str) -> bool {
        paths::and_its_folders(path.trim_end_matches('/')).any(|part| self.added.contains(part))
    }
}

/// Some tools, such as Go's, make their folders read-only.
pub fn remove_folder(dir: &Path) -> Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let entries = ignore::WalkBuilder::new(dir).standard_filters(false).build().flatten();
            for folder in entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir())) {
                let _ = fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o700));
            }
            fs::remove_dir_all(dir).doing("remove", dir)
        }
        other => other.doing("remove", dir),
    }
}
