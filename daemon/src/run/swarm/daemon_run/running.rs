//! What the tasks of one running swarm share, and the one way in which they change its record.

use std::sync::Arc;

use tokio::sync::{Mutex, Notify};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tommy_proto::{Result, SessionId};

use crate::{
    base::{service::Context, store},
    run::{
        swarm::{
            record::{Record, Stage},
            secrets::Secrets,
            storage,
        },
        workspace::{
            gate::{Gate, GateWorktree},
            repo::Repo,
            worktree::Worktree,
        },
    },
    state::{check::Runner, config::Scope, session::Link},
};

/// One swarm while this daemon drives it.
pub(super) struct Run {
    pub id: SessionId,
    pub cx: Context,
    pub scope: Scope,
    pub repo: Repo,
    pub link: Link,
    pub secrets: Secrets,
    pub cancelled: CancellationToken,
    /// A subtask holds this lock while it merges. Waiters get it in the order in which they asked.
    pub gate: Mutex<Gate>,
    /// Removals of worktrees and refs, which only the swarm's end has to wait for.
    pub cleanups: TaskTracker,
    record: Mutex<Arc<Record>>,
    pub changed: Notify,
}

impl Run {
    pub(super) async fn open(cx: Context, record: Record, cancelled: CancellationToken) -> Result<Self> {
        let core = &cx.core;
        let id = record.id.clone();
        let mut repo = Repo::open(&cx.caller.process.env, &record.root)?;
        repo.wait_for_orphaned_git(&core.paths.session(&id).join("git.lock")).await?;
        repo.ensure_identity().await;
        if record.is_cancelled {
            cancelled.cancel();
        }
        let worktree = Worktree::named(core, &repo, &id, "gate");
        let gate_worktree = GateWorktree::new(worktree, record.options.worktree_setup.clone());
        let scope = Scope::of(&cx).await?;
        let link = Link::new(core, &id);
        let secrets = Secrets::find(&scope, &record);
        Ok(Self {
            gate: Mutex::new(Gate::new(
                scope.clone(),
                secrets.checks(&record),
                Runner::Keeper(link.clone()),
                Some(gate_worktree),
            )),
            scope,
            record: Mutex::new(Arc::new(record)),
            cleanups: TaskTracker::new(),
            changed: Notify::new(),
            id,
            cx,
            repo,
            link,
            secrets,
            cancelled,
        })
    }

    pub(super) async fn record(&self) -> Arc<Record> {
        Arc::clone(&*self.record.lock().await)
    }

    /// Changes the record. The change is saved before any other task can see it.
    pub(super) async fn update<T>(&self, change: impl FnOnce(&mut Record) -> Result<T>) -> Result<T> {
        let mut current = self.record.lock().await;
        let mut next = Record::clone(&current);
        let result = change(&mut next)?;
        if next != **current {
            let stored: &Record = &current;
            store::retry_while_disk_full(|| storage::save_changes(&self.cx.core, Some(stored), &next)).await?;
            *current = Arc::new(next);
            self.changed.notify_one();
        }
        Ok(result)
    }

    /// `update`, for a change that moves the subtask at `at`. Gives its new stage.
    pub(super) async fn advance(&self, at: usize, change: impl FnOnce(&mut Record)) -> Result<Stage> {
        self.update(|record| {
            change(record);
            Ok(record.tasks[at].stage.clone())
        })
        .await
    }
}
