//! Checks a session's latest turn on its snapshot, and passes the result on.

use std::{collections::HashMap, sync::Mutex};

use tokio_util::sync::CancellationToken;
use tommy_proto::{
    Code, Error, Result, SessionId,
    ops::{
        check::{CheckResult, CheckState},
        details::Details,
    },
    text::one_line,
};

use super::{CheckWorktree, Queue, details_of, scope_of};
use crate::{
    base::service::{Context, Core, lock},
    run::workspace::{
        History, Store, Turn, Workspace,
        gate::{self, Before, Builds, GateReport, KnownOutcomes},
        outcome,
    },
    state::{
        check::{self, Check, Runner},
        config::sections::checks::CheckTurns,
        session,
    },
};

/// Limit (checks): Failures in a row that `CHECK_TURNS=tell` sends to an agent. Later ones only show on its row.
const MOST_TOLD: u32 = 2;
/// Limit (checks): New failures on a session's row. The rest still count.
const MOST_FAILURES: usize = 10;

/// What each session's checks gave without its work, so that a failing turn seldom costs two runs.
pub(super) type Baselines = Mutex<HashMap<SessionId, (Vec<Check>, KnownOutcomes)>>;

struct Checked {
    result: CheckResult,
    failures: Vec<String>,
    /// For the agent, if it is to be told of the failure.
    message: Option<String>,
}

pub(super) async fn check_if_due(cx: &Context, workspace: &Workspace) -> Result<()> {
    let core = &cx.core;
    let id = &workspace.id;
    let queue = Queue::of(core, workspace);
    while !core.stopping.is_cancelled() && due(core, id).await?.is_some() {
        let slot = queue.background_slot(core, vec![id.clone()]).await;
        let Some(due) = due(core, id).await? else { break };
        let turn = latest_turn(core, id)?;
        let checked = check_turn(cx, workspace, turn.as_ref(), &slot.cancelled).await.unwrap_or_else(|error| Checked {
            result: unverified(due.command, &error.message),
            failures: Vec::new(),
            message: None,
        });
        let number = |turn: Option<Turn>| turn.map(|turn| turn.number);
        let is_latest = number(latest_turn(core, id)?) == number(turn);
        let mut is_current = false;
        // A newer turn is saved, and cancels, before it writes the row, so an older pass can never stand for it.
        let show = |details: &mut Details| {
            let is_due = details.check.as_ref().is_some_and(|check| check.state == CheckState::Running);
            is_current = is_due && is_latest && !slot.cancelled.is_cancelled();
            if is_current {
                details.check = Some(checked.result.clone());
                details.check_failures.clone_from(&checked.failures);
            }
        };
        session::update_details(core, id, show).await?;
        if is_current {
            outcome::checked(core, id, checked.result.state).await?;
            return tell_agent(core, id, checked).await;
        }
    }
    Ok(())
}

pub(super) fn unverified(command: String, why: &str) -> CheckResult {
    CheckResult { command, state: CheckState::Unverified, notes: vec![one_line(why, 500)] }
}

async fn due(core: &Core, id: &SessionId) -> Result<Option<CheckResult>> {
    Ok(details_of(core, id).await?.check.filter(|check| check.state == CheckState::Running))
}

fn latest_turn(core: &Core, id: &SessionId) -> Result<Option<Turn>> {
    Ok(History::load(&core.paths, id)?.turns.pop())
}

async fn check_turn(
    cx: &Context,
    workspace: &Workspace,
    turn: Option<&Turn>,
    cancelled: &CancellationToken,
) -> Result<Checked> {
    let core = &cx.core;
    let env = &cx.caller.process.env;
    let scope = scope_of(cx, workspace).await?;
    let checks = check::for_turns(&scope)?;
    let turn = turn.ok_or_else(|| Error::new(Code::NotFound, "the turn's snapshot is gone"))?;
    let worktree = CheckWorktree::open(core, env, workspace).await?;
    let store = Store::open(&core.paths, env, workspace)?;
    let work = store.export(&turn.after, turn.head.as_deref()).await?;
    let baseline = store.export(&turn.baseline, turn.head.as_deref()).await?;

    let scope = worktree.with_ports(&scope);
    let mut gate = worktree.gate(&scope, checks.clone(), Runner::background(&scope, cancelled.clone()), Builds::Kept);
    let earlier = lock(&core.in_memory.workspace.checks.baselines).remove(&workspace.id);
    gate.known = earlier.filter(|(known_for, _)| *known_for == checks).map(|(_, known)| known).unwrap_or_default();
    let report = gate.judge_commit(&work, Before { repo: &worktree.repo, tip: &baseline, start: &baseline }).await;
    lock(&core.in_memory.workspace.checks.baselines).insert(workspace.id.clone(), (checks.clone(), gate.known.clone()));
    let report = report?.ok_or_else(|| Error::new(Code::NotFound, "the project no longer has a check"))?;
    if gate::is_of_failed_setup(&report)
        && let Some(failed) = gate.load(&worktree.repo, &baseline).await?
    {
        let last_line = failed.output.trim_end().lines().last().unwrap_or("it printed nothing");
        return Err(Error::new(Code::Unavailable, format!("tommy.setup fails with or without the work: {last_line}")));
    }

    let mut result = gate.result(&report, &work, &baseline);
    let mut left_out = History::load(&core.paths, &workspace.id)?.left_out();
    left_out.retain(|path| turn.left_out.contains(path) || turn.workdir.join(path).exists());
    if !left_out.is_empty() {
        let files = one_line(&left_out.join(", "), 300);
        result.notes.push(format!("the check did not see the changes to {files}, which no snapshot could hold"));
    }
    // The agent is not to blame for what follows from the user's undo.
    let is_to_be_told = scope.config.check_turns == CheckTurns::Tell && turn.undoes.is_none();
    let mut checked = Checked { result, failures: Vec::new(), message: None };
    if checked.result.state == CheckState::Failed {
        checked.failures = gate::blockers(&report).into_iter().take(MOST_FAILURES).collect();
        checked.message = is_to_be_told.then(|| scope.redactor().redact(&message(&report)).into_owned());
    }
    Ok(checked)
}

fn message(report: &GateReport) -> String {
    format!(
        "Tommy ran the project's check on the files as your last turn left them, and the check failed. It did not fail \
         this way before your work. Mend the cause without weakening the tests, or say why you cannot.\n\n{}",
        gate::evidence(report)
    )
}

/// The count is saved first, so that a crash can only make the agent hear less often.
async fn tell_agent(core: &Core, id: &SessionId, checked: Checked) -> Result<()> {
    if matches!(checked.result.state, CheckState::Passed | CheckState::FailedBefore) {
        let reset = sqlx::query("UPDATE checked_sessions SET times_told = 0 WHERE session_id = ? AND times_told > 0");
        reset.bind(id.as_str()).execute(core.store.writer()).await?;
    }
    let Some(message) = checked.message else { return Ok(()) };
    let sql = "UPDATE checked_sessions SET times_told = times_told + 1 WHERE session_id = ? AND times_told < ?";
    let counted = sqlx::query(sql).bind(id.as_str()).bind(MOST_TOLD).execute(core.store.writer()).await?;
    if counted.rows_affected() > 0
        && session::get_unfinished(core, id).await?.is_some()
        && let Err(error) = session::wake_with(core, id, &message).await
    {
        tracing::warn!("cannot tell {id} of its failed check: {error}");
    }
    Ok(())
}
