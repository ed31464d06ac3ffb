//! Guarded routing: an agent may edit only what a route or a plan has covered.

mod verdict;

use std::{
    path::{Component, Path, PathBuf},
    time::Duration,
};

use sqlx::types::Json;
use tommy_proto::{
    Code, Error, Result,
    ops::{
        hook::{Hook, HookEvent, HookReply},
        routing::{Guard, GuardMode, GuardVerdict, Tier, ValidateGuard},
    },
};
use verdict::{Editor, LiveGuard, Verdict};

use super::{
    Host,
    records::{run_unsynced, unsynced},
    words,
};
use crate::{
    base::{
        service::{Context, Core},
        store::{self, from_variant_name},
    },
    state::{
        config::{Scope, expand_home},
        session,
    },
};

/// Limit (routing): Time for which a route or a plan allows edits. The task has to be routed again.
const GUARD_LIFETIME: Duration = Duration::from_secs(3600);

pub fn guard_is_on(scope: &Scope) -> bool {
    scope.config.routing.guards_any_host()
}

pub async fn on_hook(scope: &Scope, hook: &Hook) -> Result<HookReply> {
    // A hook does not say who runs it, but only Codex edits through patches.
    let host = if hook.tool.as_deref() == Some("apply_patch") { Host::CODEX } else { Host::CLAUDE_CODE };
    if hook.event != HookEvent::PreToolUse || hook.edits.is_empty() || !guards_host(scope, host) {
        return Ok(HookReply::default());
    }
    let editor = if hook.agent_id.is_some() { Editor::Subagent } else { Editor::Main };
    let mut denials = judge(scope, &hook.edits, editor).await?.into_iter().filter(|verdict| !verdict.allows);
    Ok(HookReply {
        deny: denials.next().map(|verdict| format!("Routing is guarded. {}", verdict.reason)),
        ..HookReply::default()
    })
}

/// Gives `files` to the subagents of a plan. It takes the place of the caller's routes, and of the run's earlier guard.
pub async fn guard_plan(scope: &Scope, run_id: &str, tier: Tier, files: &[String]) -> Result<Guard> {
    let query = sqlx::query(unsynced!(
        "DELETE FROM routing_guards WHERE run_id = ? OR (run_id = '' AND root = ? AND session_id = ?)"
    ));
    let query = query.bind(run_id).bind(scope.project.root.to_string_lossy()).bind(caller_session(scope));
    run_unsynced(&scope.core, query).await?;
    store_guard(scope, run_id, tier, files.to_vec()).await
}

/// Removes the guard of a plan's run that has closed.
pub async fn lift_guard(core: &Core, run_id: &str) -> Result<()> {
    let query = sqlx::query("DELETE FROM routing_guards WHERE run_id = ? AND run_id != ''");
    query.bind(run_id).execute(core.store.writer()).await?;
    Ok(())
}

/// Routes add up, so that agents working side by side do not lock each other out.
pub(super) async fn guard_route(scope: &Scope, tier: Tier, task: &str) -> Result<Guard> {
    store_guard(scope, "", tier, words::files(&scope.redactor().redact(task))).await
}

pub(super) async fn handle_validate(cx: Context, op: ValidateGuard) -> Result<GuardVerdict> {
    if op.target_file.trim().is_empty() {
        return Err(Error::new(Code::Usage, "target_file is empty").next("name the file that is to be edited"));
    }
    let scope = Scope::at(&cx, &op.cwd).await?;
    let file = expand_home(&op.target_file, cx.core.paths.user_home());
    let Verdict { allows, mut reason, guard } = judge(&scope, &[file], Editor::Unknown).await?.remove(0);
    let host = Some(Host::of(&cx.caller)).filter(Host::is_known).unwrap_or(Host::CLAUDE_CODE);
    let enforced = guards_host(&scope, host);
    if !allows && !enforced {
        reason = format!("Routing is advisory, so this is only advice. {reason}");
    }
    let mode = guard.as_ref().map(|guard| guard.mode);
    Ok(GuardVerdict { valid: allows || !enforced, reason, mode, enforced, routing_guard: guard })
}

pub fn guards_host(scope: &Scope, host: Host) -> bool {
    scope.config.routing.is_guarded(&[host.id, host.harness])
}

fn caller_session(scope: &Scope) -> String {
    scope.caller.session().map(|id| id.to_string()).unwrap_or_default()
}

async fn store_guard(scope: &Scope, run_id: &str, tier: Tier, files: Vec<String>) -> Result<Guard> {
    let expires_at = store::now() + GUARD_LIFETIME.as_millis() as i64;
    let query = sqlx::query(unsynced!(
        "DELETE FROM routing_guards WHERE expires_at < unixepoch() * 1000;
         INSERT OR REPLACE INTO routing_guards (root, session_id, run_id, files, project_id, tier, expires_at)
         VALUES (?, ?, ?, ?, ?, ?, ?)"
    ));
    let query =
        query.bind(scope.project.root.to_string_lossy()).bind(caller_session(scope)).bind(run_id).bind(Json(&files));
    run_unsynced(&scope.core, query.bind(&scope.project.id).bind(tier.as_str()).bind(expires_at)).await?;
    Ok(guard(run_id, tier, files, expires_at))
}

fn guard(run_id: &str, tier: Tier, file_hints: Vec<String>, expires_at: i64) -> Guard {
    let mode = if run_id.is_empty() { GuardMode::Direct } else { GuardMode::RoutedPlan };
    Guard { mode, tier, file_hints, expires_ts: expires_at / 1000 }
}

async fn judge(scope: &Scope, files: &[PathBuf], editor: Editor) -> Result<Vec<Verdict>> {
    let guards = live_guards(scope).await?;
    let home = resolve(scope.core.paths.user_home());
    let judge_one = |file: &PathBuf| {
        let file = resolve(&scope.dir.join(file));
        if verdict::is_exempt(&file, &scope.project.root, &home, &scope.config.routing) {
            return Verdict { allows: true, reason: "This file needs no route.".into(), guard: None };
        }
        verdict::judge(&file, &scope.project.root, &guards, editor)
    };
    Ok(files.iter().map(judge_one).collect())
}

/// Newest first.
async fn live_guards(scope: &Scope) -> Result<Vec<LiveGuard>> {
    let query = sqlx::query_as(
        "SELECT root, project_id = ?, run_id, tier, files, expires_at FROM routing_guards
         WHERE expires_at > ? AND session_id IN ('', ?) ORDER BY expires_at DESC",
    );
    let query = query.bind(&scope.project.id).bind(store::now()).bind(caller_session(scope));
    let rows: Vec<(String, bool, String, String, String, i64)> = query.fetch_all(scope.core.store.reader()).await?;
    let mut guards = Vec::from_iter(dispatch_guard(scope).await?);
    for (root, is_this_project, run_id, tier, files, expires_at) in rows {
        let mut roots = vec![PathBuf::from(root)];
        // A subagent may work in a worktree of its own.
        if is_this_project {
            roots.push(scope.project.root.clone());
        }
        let guard = guard(&run_id, from_variant_name(&tier)?, serde_json::from_str(&files)?, expires_at);
        guards.push(LiveGuard { roots, guard });
    }
    Ok(guards)
}

/// A session that a dispatch or a swarm started is the outcome of a route, so it needs no other.
async fn dispatch_guard(scope: &Scope) -> Result<Option<LiveGuard>> {
    let Some(id) = scope.caller.session() else { return Ok(None) };
    let worker = session::get(&scope.core, &id).await?.filter(|it| it.parent.is_some() && !it.state.is_final());
    Ok(worker.and_then(|worker| {
        let guard = guard("", worker.tier?, Vec::new(), store::now() + GUARD_LIFETIME.as_millis() as i64);
        Some(LiveGuard { roots: vec![worker.workspace], guard })
    }))
}

/// Follows symlinks and `..` as the system would, though the file and its folders need not exist yet.
fn resolve(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut real, part| {
        if part == Component::ParentDir {
            real.pop();
            return real;
        }
        real.push(part);
        real.canonicalize().unwrap_or(real)
    })
}
