//! Checks each turn in the background: alone, and merged with the work of the other live sessions.
//!
//! A check is due while the session's row says that it is running, so a new daemon finds what the last one left.

mod check_worktree;
mod queue;
mod trial_merges;
mod turn;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

pub(super) use check_worktree::CheckWorktree;
pub(crate) use check_worktree::remove_unused;
pub(super) use queue::Queue;
use serde::Deserialize;
use tommy_proto::{
    Caller, Process, Result, SessionId,
    ops::{
        check::{CheckResult, CheckState},
        details::Details,
        session::Session,
    },
};

use super::{Turn, Workspace, land, outcome};
use crate::{
    base::{
        service::{Context, Core, lock, spawn_logged},
        store,
    },
    harness::{Profile, Registry},
    run::launch::DailySweep,
    state::{
        check,
        config::{Scope, sections::checks::CheckTurns},
        session::{self, Link},
    },
};

#[derive(Default)]
pub(super) struct InMemory {
    /// By the repository's common git directory.
    queues: Mutex<HashMap<PathBuf, Arc<Queue>>>,
    baselines: turn::Baselines,
    sweep: DailySweep,
}

/// What the session's supervisor knows of its launch.
#[derive(Deserialize)]
struct Launch {
    config_dir: PathBuf,
    check: Option<CheckResult>,
}

/// Call it after a turn that changed files. It returns before anything is checked.
pub(super) async fn on_turn(cx: &Context, session: &Session, workspace: &Workspace, turn: &Turn) -> Result<()> {
    let core = &cx.core;
    let id = &session.id;
    // A hook's own environment has the session's secrets, and a check is not given those.
    let cx = &launchers_context(core, id).await.unwrap_or_else(|_| cx.clone());
    cancel(core, workspace);
    follow(core, id).await?;
    let check = match due_check(cx, session, workspace, turn).await {
        Ok(check) => check,
        Err(error) => Some(turn::unverified(String::new(), &error.message)),
    };
    if turn.undoes.is_some() || own_check(core, id).await?.is_none() {
        outcome::put_check_on_record(core, id, CheckState::Running).await?;
    }
    show(core, id, check).await?;
    follow_up(cx, id);
    Ok(())
}

/// Call it when a headless run's own check has ended. That takes the place of any check of its turns.
pub(crate) async fn on_own_check(core: &Core, id: &SessionId, passed: bool) -> Result<()> {
    if let Some(workspace) = Workspace::load(&core.paths, id)? {
        cancel(core, &workspace);
        show(core, id, None).await?;
    }
    outcome::put_check_on_record(core, id, if passed { CheckState::Passed } else { CheckState::Failed }).await
}

/// Ends the check of the session's work that is under way, and keeps its result from being shown.
pub(super) fn cancel(core: &Core, workspace: &Workspace) {
    Queue::of(core, workspace).cancel_checks_of(&workspace.id);
}

async fn show(core: &Core, id: &SessionId, check: Option<CheckResult>) -> Result<()> {
    session::update_details(core, id, |details| {
        details.check = check;
        details.check_failures.clear();
    })
    .await
}

/// Has the session followed up when it ends, by this daemon or a later one.
pub(super) async fn follow(core: &Core, id: &SessionId) -> Result<()> {
    let insert = sqlx::query("INSERT OR IGNORE INTO checked_sessions (session_id) VALUES (?)").bind(id.as_str());
    insert.execute(core.store.writer()).await?;
    Ok(())
}

/// Call it once the session's final state is saved.
pub(crate) async fn on_end(cx: &Context, id: &SessionId) -> Result<()> {
    let query = sqlx::query("SELECT 1 FROM checked_sessions WHERE session_id = ?").bind(id.as_str());
    if query.fetch_optional(cx.core.store.reader()).await?.is_some() {
        follow_up(cx, id);
    }
    Ok(())
}

/// Goes on with what the last daemon left undone.
pub(crate) async fn resume(core: Core) -> Result<()> {
    let query = sqlx::query_scalar("SELECT session_id FROM checked_sessions");
    let ids: Vec<String> = query.fetch_all(core.store.reader()).await?;
    for id in ids {
        let Ok(id) = id.parse::<SessionId>() else { continue };
        let cx = match launchers_context(&core, &id).await {
            Ok(cx) => cx,
            Err(_) => {
                // The environment that the check needs went with the keeper.
                let give_up = |details: &mut Details| {
                    if let Some(due) = details.check.take_if(|check| check.state == CheckState::Running) {
                        details.check = Some(turn::unverified(due.command, "the daemon stopped during the check"));
                    }
                };
                session::update_details(&core, &id, give_up).await?;
                daemons_own_context(&core)
            }
        };
        follow_up(&cx, &id);
    }
    Ok(())
}

/// It fails once the session's keeper has gone.
async fn launchers_context(core: &Core, id: &SessionId) -> Result<Context> {
    Ok(Context::background(core.clone(), Link::new(core, id).origin().await?))
}

/// Good enough to run git with, when whoever asked for the work has gone.
pub(super) fn daemons_own_context(core: &Core) -> Context {
    let process = Process { env: std::env::vars_os().collect(), ..Process::default() };
    Context::background(core.clone(), Caller { process, ..Caller::default() })
}

/// The settings of the folder that the session was started in. What its agent writes in a worktree cannot change them.
pub(super) async fn scope_of(cx: &Context, workspace: &Workspace) -> Result<Scope> {
    let Launch { config_dir, .. } = session::supervision(&cx.core, &workspace.id).await?;
    let is_usable = config_dir.starts_with(&workspace.checkout) && config_dir.is_dir();
    let dir = if is_usable { config_dir } else { workspace.checkout.clone() };
    let caller = Caller { cwd: dir.into(), project: None, ..Caller::clone(&cx.caller) };
    Scope::of(&Context::background(cx.core.clone(), caller)).await
}

pub(super) async fn details_of(core: &Core, id: &SessionId) -> Result<Details> {
    Ok(session::detailed(core, session::find(core, id.as_str()).await?).await?.added)
}

/// Brings the session's check and everyone's conflicts up to date, and clears up once it has ended.
pub(super) fn follow_up(cx: &Context, id: &SessionId) {
    let cx = Context::background(cx.core.clone(), Caller::clone(&cx.caller));
    let id = id.clone();
    spawn_logged("checking a turn", async move { store::retry_while_disk_full(|| bring_up_to_date(&cx, &id)).await });
}

async fn bring_up_to_date(cx: &Context, id: &SessionId) -> Result<()> {
    if let Some(workspace) = Workspace::load(&cx.core.paths, id)? {
        // A conflict of text needs no check, and so does not wait for one.
        if let Err(error) = trial_merges::show_conflicts(cx, &workspace).await {
            tracing::warn!("cannot try the sessions' work together: {error}");
        }
        turn::check_if_due(cx, &workspace).await?;
        land::remove_landed_worktree(cx, &workspace).await?;
        trial_merges::check_together(cx, &workspace).await?;
    }
    forget_if_ended(&cx.core, id).await
}

async fn forget_if_ended(core: &Core, id: &SessionId) -> Result<()> {
    if core.stopping.is_cancelled() || session::get_unfinished(core, id).await?.is_some() {
        return Ok(());
    }
    lock(&core.in_memory.workspace.checks.baselines).remove(id);
    let delete = sqlx::query("DELETE FROM checked_sessions WHERE session_id = ?").bind(id.as_str());
    delete.execute(core.store.writer()).await?;
    Ok(())
}

/// What the row is to show until the turn has been checked. `None` if it will not be.
async fn due_check(cx: &Context, session: &Session, workspace: &Workspace, turn: &Turn) -> Result<Option<CheckResult>> {
    let own = own_check(&cx.core, &session.id).await?;
    if own.is_some() && turn.undoes.is_none() && is_last_turn(&cx.core, session)? {
        return Ok(None);
    }
    let scope = scope_of(cx, workspace).await?;
    let checks = if scope.config.check_turns == CheckTurns::Off { Vec::new() } else { check::for_turns(&scope)? };
    if checks.is_empty() {
        let outdated = own.filter(|_| turn.undoes.is_some());
        return Ok(outdated.map(|own| turn::unverified(own.command, "a turn was undone after the check")));
    }
    if let Some(cutoff) = cx.core.in_memory.workspace.checks.sweep.cutoff_if_due(scope.config.session.keep_output_days)
    {
        spawn_logged("deleting unused check worktrees", remove_unused(cx.core.clone(), cutoff));
    }
    let command = scope.redactor().redact(&check::summary(&checks)).into_owned();
    Ok(Some(CheckResult { command, state: CheckState::Running, notes: Vec::new() }))
}

/// The check that a headless run does itself, after its last turn.
async fn own_check(core: &Core, id: &SessionId) -> Result<Option<CheckResult>> {
    Ok(session::supervision::<Launch>(core, id).await?.check)
}

/// Of a headless run.
fn is_last_turn(core: &Core, session: &Session) -> Result<bool> {
    Ok(session.state.is_final()
        || Registry::load(&core.paths)?.get(&session.harness).is_some_and(Profile::speaks_a_protocol))
}
