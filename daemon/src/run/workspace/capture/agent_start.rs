//! Records when an agent started, to tell its changes from those that set-up or others made earlier.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use tommy_proto::{IoContext, Result};

use crate::run::workspace::{repo::Repo, worktree::Worktree};

const FILE: &str = "tommy-beginning";

#[derive(Default)]
pub(super) struct AgentStart {
    /// Seconds and nanoseconds by the file system's clock, which lags the system's.
    time: (i64, i64),
    /// The stashes that the repository had, one to a line.
    pub stashes: String,
}

/// Call it when the worktree is ready, just before the agent starts.
pub(crate) async fn record_agent_start(repo: &Repo, worktree: &Worktree) -> Result<()> {
    let stashes = repo.text(["stash", "list", "--format=%H"]).await?;
    let path = worktree.git_dir.join(FILE);
    tokio::fs::write(&path, stashes).await.doing("write", &path)
}

impl AgentStart {
    /// In a worktree with no note, everything counts as the agent's doing.
    pub(super) fn of(worktree: &Worktree) -> Self {
        let path = worktree.git_dir.join(FILE);
        let time = path.metadata().map(|note| (note.ctime(), note.ctime_nsec())).unwrap_or_default();
        Self { time, stashes: fs::read_to_string(&path).unwrap_or_default() }
    }

    /// Whether it was written, moved or removed since.
    pub(super) fn is_touched(&self, path: &Path) -> bool {
        self.is_touched_after(path, 0)
    }

    /// `is_touched`, and no earlier than `second`. For a removed file, the time of the nearest remaining folder counts.
    pub(super) fn is_touched_after(&self, path: &Path, second: i64) -> bool {
        let nearest = path.ancestors().find_map(|path| path.symlink_metadata().ok());
        nearest.is_some_and(|found| (found.ctime(), found.ctime_nsec()) > self.time && found.ctime() >= second)
    }

    /// Whether the file existed before, under whatever name. A copy that a build made did not.
    pub(super) fn predates(&self, path: &Path) -> bool {
        let Ok(file) = path.symlink_metadata() else { return false };
        let born = file.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        born.map_or((file.mtime(), file.mtime_nsec()), |born| (born.as_secs() as i64, born.subsec_nanos().into()))
            <= self.time
    }
}
