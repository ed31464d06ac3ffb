//! The one worktree in which a repository's turns and landings are checked. It is kept, and so are its builds.

use std::{
    fs::{self, File},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use sha2::{Digest, Sha256};
use tommy_proto::{Env, IoContext, Result};

use crate::{
    base::{disk, service::Core},
    run::workspace::{
        Workspace,
        gate::{Builds, Gate, GateWorktree},
        ports,
        repo::Repo,
        worktree::{Worktree, remove_folder},
        worktree_setup::WorktreeSetup,
    },
    state::{
        check::{Check, Runner},
        config::Scope,
    },
};

const GIT_LOCK: &str = "git.lock";
const WORK: &str = "work";
const GIT_DIR_PREFIX: &str = "tommy-checks-";

/// Open it only while holding a slot in the repository's queue.
pub(crate) struct CheckWorktree {
    pub repo: Repo,
    folder: PathBuf,
    /// It lies in the repository, so that the user's `includeIf "gitdir:…"` settings apply.
    git_dir: PathBuf,
}

impl CheckWorktree {
    pub(crate) async fn open(core: &Core, env: &Env, workspace: &Workspace) -> Result<Self> {
        let (folder, git_dir) = location(core, &workspace.common_dir);
        let git_lock = folder.join(GIT_LOCK);
        let mut repo = Repo::open(env, &workspace.checkout)?;
        repo.check_version().await?;
        repo.wait_for_orphaned_git(&git_lock).await?;
        repo.ensure_identity().await;
        // Its time says when the worktree was last used.
        File::open(&git_lock).and_then(|file| file.set_modified(SystemTime::now())).doing("write", &git_lock)?;
        Ok(Self { repo, folder, git_dir })
    }

    pub(crate) fn worktree(&self) -> Worktree {
        Worktree { dir: self.folder.join(WORK), git_dir: self.git_dir.clone() }
    }

    /// Gives checks and set-up a range of ports, as a session's worktree has.
    pub(crate) fn with_ports(&self, scope: &Scope) -> Scope {
        let seed = Sha256::digest(self.folder.as_os_str().as_bytes())[0];
        scope.with_variables(ports::variables(ports::for_checks(seed)))
    }

    pub(crate) fn gate(&self, scope: &Scope, checks: Vec<Check>, runner: Runner, builds: Builds) -> Gate {
        let mut setup = WorktreeSetup::of(scope);
        if setup.setup.is_none() {
            setup.copy.extend(installed_node_packages(&self.repo.root));
        }
        Gate::new(scope.clone(), checks, runner, Some(GateWorktree::lasting(self.worktree(), setup, builds)))
    }
}

/// Deletes the check worktrees that were last used before `cutoff`, in milliseconds.
pub(crate) async fn remove_unused(core: Core, cutoff: i64) -> Result<()> {
    let cutoff = SystemTime::UNIX_EPOCH + Duration::from_millis(cutoff.max(0) as u64);
    for folder in disk::entries(&all_folders(&core)) {
        let Ok(git_lock) = File::open(folder.join(GIT_LOCK)) else { continue };
        if git_lock.metadata()?.modified()? < cutoff && git_lock.try_lock().is_ok() {
            remove(&folder)?;
        }
    }
    Ok(())
}

fn remove(folder: &Path) -> Result<()> {
    let pointer = fs::read_to_string(folder.join(WORK).join(".git")).unwrap_or_default();
    let git_dir = Path::new(pointer.trim_start_matches("gitdir: ").trim_end());
    // A check could have rewritten the pointer.
    if git_dir.file_name().is_some_and(|name| name.as_bytes().starts_with(GIT_DIR_PREFIX.as_bytes())) {
        remove_folder(git_dir)?;
    }
    remove_folder(folder)
}

fn all_folders(core: &Core) -> PathBuf {
    core.paths.state().join("checks")
}

/// The folder and the git directory. Two homes that share a repository each have their own.
fn location(core: &Core, common_dir: &Path) -> (PathBuf, PathBuf) {
    let hashed = [core.paths.home(), common_dir].map(|path| path.as_os_str().as_bytes()).join(&0);
    let name = hex::encode(&Sha256::digest(hashed)[..6]);
    (all_folders(core).join(&name), common_dir.join(format!("{GIT_DIR_PREFIX}{name}")))
}

/// With no set-up command, a Node project's check could not start without the packages that the user has installed.
fn installed_node_packages(checkout: &Path) -> Vec<String> {
    let folders = disk::entries(checkout).chain([checkout.to_owned()]).map(|folder| folder.join("node_modules"));
    let installed = folders.filter(|modules| modules.is_dir());
    installed.filter_map(|modules| Some(modules.strip_prefix(checkout).ok()?.to_str()?.to_owned())).collect()
}
