//! The list of delegated calls, and pausing one.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use jiff::Timestamp;
use sqlx::types::Json;
use tokio::{sync::watch, time::Instant};
use tommy_proto::{
    Code, Error, Result,
    ops::delegate::{ListSubtasks, ResumeSubtask, StopSubtask, Subtask, SubtaskStatus, Subtasks, Wave},
    text,
};

use super::{refusal::Refusal, utility};
use crate::{
    base::service::{Context, Core, lock},
    state::config::Scope,
};

/// Limit (delegation): Finished calls that `list_subtasks` shows. Older ones are left out.
const RECENT: u32 = 20;
/// Limit (delegation): Finished calls that are kept. Older ones are deleted.
const KEPT: u32 = 1000;

/// The calls in progress, by project and task id.
pub(super) type Active = Mutex<HashMap<(String, String), watch::Sender<Subtask>>>;

/// A call in progress. Dropping it frees its task id.
pub(super) struct Tracked {
    core: Core,
    key: (String, String),
    number: i64,
    subtask: watch::Sender<Subtask>,
}

impl Tracked {
    pub(super) async fn begin(scope: &Scope, subtask: Subtask) -> Result<Self> {
        let core = scope.core.clone();
        let key = (scope.project.id.clone(), subtask.task_id.clone());
        let subtask = watch::Sender::new(subtask);
        let holder = lock(&core.in_memory.delegate.subtasks).entry(key.clone()).or_insert(subtask.clone()).clone();
        if !holder.same_channel(&subtask) {
            let problem = format!("subtask {} is still running", key.1);
            return Err(Error::new(Code::Conflict, problem).next("use another task_id"));
        }
        let mut tracked = Self { core, key, number: 0, subtask };
        let insert = sqlx::query("INSERT INTO subtasks (project_id, record, is_active) VALUES (?, ?, 1)");
        let insert = insert.bind(&scope.project.id).bind(Json(tracked.now()));
        tracked.number = insert.execute(scope.core.store.writer()).await?.last_insert_rowid();
        Ok(tracked)
    }

    pub(super) fn now(&self) -> Subtask {
        self.subtask.borrow().clone()
    }

    pub(super) async fn update(&self, change: impl FnOnce(&mut Subtask)) -> Result<()> {
        self.subtask.send_modify(change);
        save(&self.core, self.number, &self.now()).await
    }

    pub(super) async fn end(&self, error: Option<&Error>) -> Result<()> {
        self.update(|subtask| close(subtask, error.map(|error| text::one_line(&error.message, 300)))).await?;
        let prune = sqlx::query("DELETE FROM subtasks WHERE number < ? AND NOT is_active");
        prune.bind(self.number - i64::from(KEPT)).execute(self.core.store.writer()).await?;
        Ok(())
    }

    /// Waits for `work`. While the subtask is paused, its clock stands still and its result is held back.
    pub(super) async fn within<T>(&self, limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut changes = self.subtask.subscribe();
        let mut work = Box::pin(work);
        let mut left = limit;
        let is_paused = |subtask: &Subtask| subtask.status == SubtaskStatus::Stopped;
        loop {
            let resumed = Instant::now();
            tokio::select! {
                biased;
                _ = async { changes.wait_for(is_paused).await.map(drop) } => left = left.saturating_sub(resumed.elapsed()),
                outcome = &mut work => return outcome,
                () = tokio::time::sleep(left) => {
                    let error = Refusal::Timeout.because(format!("no answer within {} s", limit.as_secs()));
                    return Err(error.next("allow a longer timeout, or ask for less"));
                }
            }
            let session = self.now().session;
            utility::set_paused(&self.core, session.as_ref(), true).await;
            changes.wait_for(|subtask| !is_paused(subtask)).await.map(drop)?;
            utility::set_paused(&self.core, session.as_ref(), false).await;
        }
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        lock(&self.core.in_memory.delegate.subtasks).remove(&self.key);
    }
}

pub(super) async fn handle_list(cx: Context, _: ListSubtasks) -> Result<Subtasks> {
    let project_id = Scope::of(&cx).await?.project.id;
    let mut active: Vec<Subtask> = {
        let all = &cx.core.in_memory.delegate.subtasks;
        lock(all).iter().filter(|(key, _)| key.0 == project_id).map(|(_, it)| it.borrow().clone()).collect()
    };
    active.retain(|subtask| subtask.ended_at.is_none());
    active.sort_by_key(|subtask| (subtask.wave_id.clone(), subtask.started_at));
    let waves = active.chunk_by(|a, b| a.wave_id == b.wave_id);
    let sql = "SELECT record FROM subtasks WHERE project_id = ? AND is_active = 0 ORDER BY number DESC LIMIT ?";
    let recent = sqlx::query_scalar(sql).bind(&project_id).bind(RECENT).fetch_all(cx.core.store.reader()).await?;
    Ok(Subtasks {
        active_groups: waves.map(|tasks| Wave { wave_id: tasks[0].wave_id.clone(), tasks: tasks.to_vec() }).collect(),
        recent: recent.into_iter().map(|Json(subtask)| subtask).collect(),
    })
}

pub(super) async fn handle_stop(cx: Context, op: StopSubtask) -> Result<Subtask> {
    set_status(&cx, op.task_id, SubtaskStatus::Stopped).await
}

pub(super) async fn handle_resume(cx: Context, op: ResumeSubtask) -> Result<Subtask> {
    set_status(&cx, op.task_id, SubtaskStatus::Running).await
}

/// Nobody waits for the calls that an earlier daemon was serving, so their harnesses are ended.
pub(super) async fn close_orphans(core: Core) -> Result<()> {
    let query = sqlx::query_as("SELECT number, project_id, record FROM subtasks WHERE is_active = 1");
    let rows: Vec<(i64, String, Json<Subtask>)> = query.fetch_all(core.store.reader()).await?;
    for (number, project_id, Json(mut subtask)) in rows {
        if !lock(&core.in_memory.delegate.subtasks).contains_key(&(project_id, subtask.task_id.clone())) {
            close(&mut subtask, Some("the daemon ended during the call".into()));
            save(&core, number, &subtask).await?;
            utility::end(&core, subtask.session.as_ref()).await;
        }
    }
    Ok(())
}

async fn set_status(cx: &Context, task_id: String, status: SubtaskStatus) -> Result<Subtask> {
    let key = (Scope::of(cx).await?.project.id, task_id);
    let active = lock(&cx.core.in_memory.delegate.subtasks).get(&key).cloned();
    let set_unless_ended = |subtask: &mut Subtask| {
        let is_running = subtask.ended_at.is_none();
        if is_running {
            subtask.status = status;
        }
        is_running
    };
    let changed = active.filter(|subtask| subtask.send_if_modified(set_unless_ended));
    changed.map(|subtask| subtask.borrow().clone()).ok_or_else(|| {
        Error::new(Code::NotFound, format!("no subtask {:?} is running in this project", key.1))
            .next("list_subtasks shows the running ones")
    })
}

fn close(subtask: &mut Subtask, error: Option<String>) {
    subtask.status = if error.is_some() { SubtaskStatus::Failed } else { SubtaskStatus::Done };
    subtask.error = error;
    subtask.ended_at = Some(Timestamp::now());
}

async fn save(core: &Core, number: i64, subtask: &Subtask) -> Result<()> {
    let update = sqlx::query("UPDATE subtasks SET record = ?, is_active = ? WHERE number = ?").bind(Json(subtask));
    update.bind(subtask.ended_at.is_none()).bind(number).execute(core.store.writer()).await?;
    Ok(())
}
