//! Private checkouts. They start detached, so a swarm's need no branch and leave none behind.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{BufRead, BufReader, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::{process::Command, task::spawn_blocking};
use tommy_proto::{IoContext, Result, SessionId};

use super::repo::{Repo, WORKTREES_LOCK, list};
use crate::{
    base::{disk, git, service::Core},
    decide::plan::paths,
    state::project,
};

const SETUP_FILES: &str = "tommy-fittings.json";

pub(crate) struct Worktree {
    pub dir: PathBuf,
    pub git_dir: PathBuf,
}

/// What copying and the set-up command put there, which is never committed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SetupFiles {
    /// Files, and folders that are ignored as a whole.
    pub added: BTreeSet<String>,
    /// Tracked files, with the fingerprint that set-up left them with.
    pub changed: BTreeMap<String, Option<String>>,
}

impl Worktree {
    /// The folder that holds all of one swarm's worktrees.
    pub(crate) fn folder(core: &Core, swarm: &SessionId) -> PathBuf {
        core.paths.worktrees().join(swarm.as_str())
    }

    pub(crate) fn named(core: &Core, repo: &Repo, swarm: &SessionId, name: &str) -> Self {
        let name = format!("{swarm}-{name}");
        Self { dir: Self::folder(core, swarm).join(&name), git_dir: repo.common_dir.join("worktrees").join(name) }
    }

    /// Every worktree of the swarm that has a folder or is known to git.
    pub(crate) fn all(core: &Core, repo: &Repo, swarm: &SessionId) -> Vec<Self> {
        let places = [Self::folder(core, swarm), repo.common_dir.join("worktrees")];
        let own_name = |path: PathBuf| Some(path.file_name()?.to_str()?.strip_prefix(&format!("{swarm}-"))?.to_owned());
        let names: BTreeSet<String> =
            places.iter().flat_map(|place| disk::entries(place)).filter_map(own_name).collect();
        let all = names.iter().map(|name| Self::named(core, repo, swarm, name));
        // The user may have a worktree of their own with the swarm's id in its name.
        let leads_elsewhere = |tree: &Self| {
            let target = fs::read_to_string(tree.git_dir.join("gitdir")).unwrap_or_default();
            let parent = Path::new(target.trim()).ancestors().nth(2).and_then(Path::file_name);
            parent.is_some_and(|parent| parent != swarm.as_str())
        };
        all.filter(|tree| !leads_elsewhere(tree)).collect()
    }

    /// Checks `commit` out, in place of whatever an interrupted earlier try left.
    pub(crate) async fn create(&self, repo: &Repo, commit: &str) -> Result<()> {
        self.remove().await?;
        {
            let _lock = WORKTREES_LOCK.lock().await;
            let mut add = repo.command(&repo.root, ["worktree", "add", "--quiet", "--detach", "--no-checkout"]);
            git::output(add.arg(&self.dir).arg(commit)).await?;
        }
        self.copy_git_crypt_keys(repo).await?;
        self.reset(repo, commit).await
    }

    /// `create`, for a `git_dir` outside the repository's `worktrees` folder, where git does not list it.
    pub(crate) async fn create_unlisted(&self, repo: &Repo, commit: &str) -> Result<()> {
        self.remove().await?;
        let pointer = self.dir.join(".git");
        let files: [(PathBuf, &str, &Path); 4] = [
            (self.git_dir.join("HEAD"), "", Path::new(commit)),
            (self.git_dir.join("commondir"), "", &repo.common_dir),
            (self.git_dir.join("gitdir"), "", &pointer),
            (pointer.clone(), "gitdir: ", &self.git_dir),
        ];
        for (file, label, value) in files {
            let line = [label.as_bytes(), value.as_os_str().as_encoded_bytes(), b"\n"].concat();
            fs::create_dir_all(file.parent().unwrap_or(&file))
                .and_then(|()| fs::write(&file, line))
                .doing("write", &file)?;
        }
        if repo.common_dir.join("reftable").is_dir() {
            let own_refs = self.git_dir.join("reftable");
            fs::create_dir(&own_refs).doing("create", &own_refs)?;
        }
        self.copy_git_crypt_keys(repo).await?;
        self.reset(repo, commit).await
    }

    /// Makes it hold exactly `commit`, apart from ignored files and those that set-up made.
    pub(crate) async fn switch_to(&self, repo: &Repo, commit: &str) -> Result<()> {
        self.reset(repo, commit).await?;
        if self.git_dir.join("modules").exists() {
            git::output(&mut repo.command(&self.dir, ["submodule", "--quiet", "update", "--force", "--recursive"]))
                .await?;
        }
        let setup_files = self.setup_files();
        let untracked = list(self.git(repo, ["ls-files", "-z", "--others", "--exclude-standard"])).await?;
        for file in untracked.iter().filter(|path| !setup_files.has_added(path)) {
            // What cannot be removed can only make a check stricter.
            let _ = fs::remove_file(self.dir.join(file));
        }
        Ok(())
    }

    /// Records which files set-up made or changed. Call it before anyone else works here.
    pub(crate) async fn record_setup_files(&self, repo: &Repo) -> Result<()> {
        let args = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching"];
        let mut setup_files = SetupFiles::default();
        for entry in list(self.git(repo, args)).await? {
            let Some((code, path)) = entry.split_at_checked(3) else { continue };
            if matches!(code, "?? " | "!! " | "A  ") {
                setup_files.added.insert(path.trim_end_matches('/').to_owned());
            } else {
                setup_files.changed.insert(path.to_owned(), self.fingerprint(repo, Path::new(path)).await);
            }
        }
        let file = self.git_dir.join(SETUP_FILES);
        fs::write(&file, serde_json::to_vec(&setup_files)?).doing("write", &file)
    }

    /// Puts `tree` in place as uncommitted changes, except that the paths in `keep` stay as HEAD has them.
    pub(crate) async fn overlay(&self, repo: &Repo, tree: &str, keep: &[String]) -> Result<()> {
        git::output(&mut self.git(repo, ["read-tree", "--reset", "-u", tree])).await?;
        for path in keep {
            let mut restore = self.git(repo, ["restore", "--source=HEAD", "--staged", "--worktree", "--", path]);
            // It fails for a path that neither side has, where there is nothing to restore.
            let _ = git::output(&mut restore).await;
        }
        Ok(())
    }

    /// Keeps the files as a plain folder, for work that git could not take.
    pub(crate) fn set_aside(&self) -> Result<PathBuf> {
        let aside = self.dir.with_file_name(format!("kept-{}", self.dir.file_name().unwrap_or_default().display()));
        if self.dir.exists() {
            let _ = fs::remove_file(self.dir.join(".git"));
            let modules = self.git_dir.join("modules");
            if disk::entries(&modules).next().is_some() {
                fs::rename(&modules, self.dir.join(".git-modules")).doing("set aside", &modules)?;
            }
            fs::rename(&self.dir, &aside).doing("set aside", &self.dir)?;
        }
        Ok(aside)
    }

    /// This avoids `git worktree prune`, which would also drop those of the user's worktrees that are out of reach.
    pub(crate) async fn remove(&self) -> Result<()> {
        let dir = self.dir.clone();
        let git_dir = self.git_dir.clone();
        spawn_blocking(move || remove_folder(&dir)).await??;
        let _lock = WORKTREES_LOCK.lock().await;
        // Git passes over an entry without this file, so agents' own commands never meet a half-removed one.
        let _ = fs::remove_file(git_dir.join("gitdir"));
        spawn_blocking(move || remove_folder(&git_dir)).await?
    }

    /// git-crypt looks for its keys in each worktree's own git directory. Unlike a link, a copy cannot be used to
    /// delete the user's.
    async fn copy_git_crypt_keys(&self, repo: &Repo) -> Result<()> {
        let users = project::locate(&repo.root)?.git_dir.into_iter().chain([repo.common_dir.clone()]);
        let Some(keys) = users.map(|dir| dir.join("git-crypt/keys")).find(|keys| keys.is_dir()) else { return Ok(()) };
        let copies = self.git_dir.join("git-crypt/keys");
        let copy = move || {
            fs::create_dir_all(&copies).doing("create", &copies)?;
            let mut all = fs::read_dir(&keys).doing("list", &keys)?.flatten();
            all.try_for_each(|key| {
                fs::copy(key.path(), copies.join(key.file_name())).map(drop).doing("copy", key.path())
            })
        };
        spawn_blocking(copy).await?
    }

    async fn reset(&self, repo: &Repo, commit: &str) -> Result<()> {
        git::output(&mut self.git(repo, ["reset", "--quiet", "--hard", commit])).await.map(drop)
    }

    /// A git command that names the repository, since git would look in the folders above if an agent deleted `.git`.
    pub(crate) fn git<const N: usize>(&self, repo: &Repo, args: [&str; N]) -> Command {
        let mut command = repo.command(&self.dir, args);
        command.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.dir);
        command
    }

    pub(crate) fn setup_files(&self) -> SetupFiles {
        serde_json::from_slice(&fs::read(self.git_dir.join(SETUP_FILES)).unwrap_or_default()).unwrap_or_default()
    }

    /// The hash of a file, or the commit of a submodule.
    pub(crate) async fn fingerprint(&self, repo: &Repo, path: &Path) -> Option<String> {
        let path = self.dir.join(path);
        if path.join(".git").exists() {
            return git::text(&mut repo.command(&path, ["rev-parse", "HEAD"])).await.ok();
        }
        spawn_blocking(move || hash(&path)).await.ok()?
    }
}

impl SetupFiles {
    pub(crate) fn has_added(&self, path: &str) -> bool {
        paths::with_parent_folders(path.trim_end_matches('/')).any(|part| self.added.contains(part))
    }
}

/// The SHA-256 of a file, or `None` if the path is not a readable file.
pub(crate) fn hash(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    let mut file = BufReader::new(File::open(path).ok()?);
    let mut hasher = Sha256::new();
    while let block @ [_, ..] = file.fill_buf().ok()? {
        hasher.update(block);
        let length = block.len();
        file.consume(length);
    }
    Some(hex::encode(hasher.finalize()))
}

/// A walk that passes over nothing, hidden or ignored.
pub(crate) fn walk(dir: &Path) -> ignore::WalkBuilder {
    let mut walk = ignore::WalkBuilder::new(dir);
    walk.standard_filters(false);
    walk
}

/// The files and links below `folder`, as paths from `top`, but for those of any repository inside it.
pub(crate) async fn files_under(top: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut walk = walk(&top.join(folder));
    let top = top.to_owned();
    let list = move || {
        let entries = walk.filter_entry(|entry| entry.file_name() != ".git" && !entry.path().join(".git").exists());
        let is_file = |kind: fs::FileType| kind.is_file() || kind.is_symlink();
        let files = entries.build().flatten().filter(|entry| entry.file_type().is_some_and(is_file));
        files.filter_map(|file| Some(file.path().strip_prefix(&top).ok()?.to_owned())).collect()
    };
    Ok(spawn_blocking(list).await?)
}

/// Removes a folder even if those inside it are read-only, as Go's are.
pub(crate) fn remove_folder(dir: &Path) -> Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let entries = walk(dir).build().flatten();
            for folder in entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir())) {
                let _ = fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o700));
            }
            fs::remove_dir_all(dir).doing("remove", dir)
        }
        other => other.doing("remove", dir),
    }
}

/// Makes hard links where it can, since they take no space however large the file is.
pub(crate) fn copy_files(from: &Path, to: &Path, paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        let original = from.join(path);
        let copy = to.join(path);
        fs::create_dir_all(copy.parent().unwrap_or(to)).doing("create the folder of", &copy)?;
        if copy.symlink_metadata().is_err() && fs::hard_link(&original, &copy).is_err() && original.is_file() {
            fs::copy(&original, &copy).doing("copy", &original)?;
        }
    }
    Ok(())
}
