//! One attempt at a subtask: its worktree, its session, and the commit of what it left.

use std::sync::Arc;

use tommy_proto::{
    Result, SessionId,
    ops::session::{Launch, Session, State},
    text::{clip, one_line},
};

use super::{
    driver, merge,
    retry::{self, Failure},
    running::Run,
    save_work::{self, SavedWork, save_work},
};
use crate::{
    base::{disk, git, store},
    decide::{
        plan::{brief::last_part, rank},
        routing,
    },
    harness::Registry,
    run::{
        launch,
        swarm::{
            briefing,
            expansion::PlanExpander,
            harnesses,
            record::{Attempt, MAX_RESULT_BYTES, Record, Stage},
        },
        workspace::{capture, worktree::Worktree},
    },
    state::{check::Runner, session, spend},
};

/// Enough for the list of files that an investigating subtask answers with.
const ANSWER_LINES: usize = 400;
const MAX_DIFF_BYTES: usize = 8000;
const GIT_INSTRUCTIONS: &str = "You work in a git worktree of your own. Leave your changes in its files: Tommy commits and \
    merges them, so do not commit, switch branches or push.";

/// Makes the worktree and launches the agent.
pub(super) async fn start(run: &Run, at: usize) -> Result<Stage> {
    let core = &run.cx.core;
    let record = run.record().await;
    let start = run.repo.branch_tip(&record.branch()).await?;
    let name = save_work::attempt_name(at, record.tasks[at].attempts.len() + 1);
    let worktree = Worktree::named(core, &run.repo, &run.id, &name);
    // Only the set-up command is cut short by a cancel, since git must be left to finish.
    worktree.create(&run.repo, &start).await?;
    let runner = Runner::Keeper(run.link.clone());
    let setting_up = record.options.worktree_setup.apply(&run.repo, &runner, &worktree);
    let Some(failed_setup) = run.cancelled.run_until_cancelled(setting_up).await else {
        return run.advance(at, |record| record.tasks[at].stage = Stage::Cancelled).await;
    };
    if let Some(setup) = failed_setup? {
        let reason = format!("the set-up command failed (exit {}): {}", setup.exit_code, last_part(&setup.output, 400));
        return run.advance(at, |record| retry::give_up(record, at, &reason)).await;
    }
    let earlier = carry_over(run, &record, at, &worktree, &start).await?;
    capture::record_agent_start(&run.repo, &worktree).await?;
    let (op, mut extras) = request(run, &record, at, earlier).await?;
    let session = session::new_id(core).await?;
    let running = Stage::Running { session: session.clone(), start };
    let stage = run.advance(at, |record| {
        record.tasks[at].attempts.push(Attempt { session: Some(session.clone()), ..Attempt::default() });
        record.tasks[at].stage = running;
    });
    let stage = stage.await?;
    extras.id = Some(session.clone());
    extras.dir = Some(worktree.dir);
    match launch::start(&run.cx, op, extras).await {
        Ok(launched) => run.advance(at, |record| note_session(record, at, &launched.session, None)).await,
        Err(_) if session::get(core, &session).await?.is_some() => Ok(stage),
        Err(error) if core.stopping.is_cancelled() || store::is_disk_full(&error) => Err(error),
        Err(refusal) => {
            let refused = |record: &mut Record| {
                record.tasks[at].attempts.pop();
                retry::give_up(record, at, &format!("it could not start: {refusal}"));
            };
            run.advance(at, refused).await
        }
    }
}

/// Waits for the agent, saves what it left, and decides what follows.
pub(super) async fn collect(run: &Arc<Run>, at: usize, id: &SessionId, start: &str) -> Result<Stage> {
    let core = &run.cx.core;
    if session::get(core, id).await?.is_none() {
        // The daemon died before the launch was recorded, so no agent has run.
        let unlaunched = |record: &mut Record| {
            record.tasks[at].attempts.pop();
            record.tasks[at].stage = Stage::Pending;
        };
        return run.advance(at, unlaunched).await;
    }
    let ended = match run.cancelled.run_until_cancelled(session::wait(core, id)).await {
        Some(ended) => ended?,
        None => session::stop(core, id).await?,
    };
    let record = run.record().await;
    let answer = session::output::tail(core, &ended, ANSWER_LINES).await.unwrap_or_default();
    let answer = run.secrets.restore_paths(&answer);
    let saved = save_work(core, &run.repo, &record, at, start).await?;
    let cost = spend::session_cost(core, id).await?;
    // A writer that says "not done" has failed, but only after the gate has said what else is wrong.
    let admission = ended.reason.clone().filter(|reason| session::outcome::is_admission(reason));
    let state = if admission.is_some() { State::Done } else { ended.state };
    let is_read_only = record.plan.subtasks[at].is_read_only();
    let expander = match record.plan.subtasks[at].adds {
        Some(_) => Some(PlanExpander::load(&run.scope, &record).await?),
        None => None,
    };
    let config = &run.scope.config;
    let decide = |record: &mut Record| {
        note_session(record, at, &ended, cost);
        let task = &mut record.tasks[at];
        task.result = last_part(&answer, MAX_RESULT_BYTES);
        task.admission = admission;
        saved.note_in(task);
        let SavedWork { changes, conflicted, strayed, set_aside, .. } = saved;
        // Work that is kept elsewhere ends the subtask, or a retry could complete the swarm without that work.
        let kept_elsewhere = set_aside.or(if is_read_only { None } else { strayed });
        match (state, kept_elsewhere) {
            (_, Some(why)) => retry::give_up(record, at, &why),
            (State::Done, _) if !is_read_only && !conflicted.is_empty() => {
                let reason = format!("it left conflict markers in {}", one_line(&conflicted.join(", "), 200));
                let failure = Failure { reason, evidence: "Resolve those conflicts.".to_owned() };
                retry::after_failure(record, at, failure, config)
            }
            (State::Done, _) if !is_read_only => {
                task.stage = Stage::Merging { work: changes.unwrap_or_else(|| start.to_owned()), approved: None }
            }
            (State::Done, _) => {
                task.stage = Stage::Done;
                task.reason = changes.map(|_| "it was to change nothing, so its changes are not merged".to_owned());
                if let Some(expander) = expander {
                    expander.after_answer(record, at, &answer)?;
                }
                let summary = format!("{} finished", record.plan.subtasks[at].id);
                record.add_checkpoint(true, summary, record.last_commit().cloned());
            }
            _ if run.cancelled.is_cancelled() => task.stage = Stage::Cancelled,
            (State::Stopped, _) => retry::give_up(record, at, "its session was stopped"),
            (State::Lost, _) => retry::after_loss(record, at),
            _ => retry::after_failure(record, at, failure_of(&ended, &answer), config),
        }
        Ok(record.tasks[at].stage.clone())
    };
    let stage = run.update(decide).await?;
    let worktree = save_work::latest_worktree(core, &run.repo, &record, at);
    run.cleanups.spawn(disk::may_block(async move { worktree.remove().await }));
    Ok(stage)
}

fn note_session(record: &mut Record, at: usize, session: &Session, cost_usd: Option<f64>) {
    if let Some(attempt) = record.tasks[at].attempts.last_mut() {
        attempt.harness = Some(session.harness.clone());
        attempt.cost_usd = cost_usd;
    }
}

fn failure_of(ended: &Session, answer: &str) -> Failure {
    let cause = ended.reason.clone().or(ended.exit_code.map(|code| format!("exit code {code}"))).unwrap_or_default();
    let evidence = format!("The end of its output:\n{}", last_part(answer, MAX_RESULT_BYTES));
    Failure { reason: format!("the agent failed: {}", one_line(&cause, 300)), evidence }
}

/// Lays the last attempt's work over the branch as it is now, and says what the next attempt should know of it.
/// Where the two conflict the branch wins, so conflict markers can never be merged.
async fn carry_over(run: &Run, record: &Record, at: usize, worktree: &Worktree, start: &str) -> Result<String> {
    let repo = &run.repo;
    let task = &record.tasks[at];
    let not_merged = |evidence| format!("An earlier attempt was not merged: {evidence}");
    let mut account = task.evidence.as_ref().map(not_merged).unwrap_or_default();
    if record.plan.subtasks[at].is_read_only() {
        return Ok(account);
    }
    let Some(saved) = &task.saved_work else { return Ok(account) };
    let Some(work) = repo.resolve(saved).await else { return Ok(account) };
    let merged = repo.merge(start, &work).await?;
    let mut undone = merge::protected_changes(record, &repo.changed_files(start, &merged.tree).await?);
    undone.extend(merged.conflicts.iter().cloned());
    worktree.overlay(repo, &merged.tree, &undone).await?;
    account += "\n\nThe earlier attempt's changes are in your files. Go on from them, and do not weaken any check.";
    if !merged.conflicts.is_empty() {
        let mut diff = repo.command(&repo.root, ["diff-tree", "-p", &format!("{work}^"), &work, "--"]);
        let diff = git::text(diff.args(&merged.conflicts)).await?;
        account += &format!(
            "\n\nExcept in {}, where they conflict with other agents' work. Those files now hold that work. Make this \
             change to them again, and keep theirs:\n{}",
            merged.conflicts.join(", "),
            clip(&diff, MAX_DIFF_BYTES)
        );
    }
    Ok(account)
}

async fn request(run: &Run, record: &Record, at: usize, earlier: String) -> Result<(Launch, launch::Extras)> {
    let subtask = &record.plan.subtasks[at];
    let harness = subtask.harness.clone().or_else(|| record.options.harness.clone());
    let mut brief = briefing::of(record, at, harness.as_deref().unwrap_or(""), |_| None);
    let checks: String = record.options.checks.iter().map(|check| format!("\n- {}", check.shown_from_top())).collect();
    if !subtask.is_read_only() {
        brief.sections.push(GIT_INSTRUCTIONS.to_owned());
        if !checks.is_empty() {
            brief.sections.push(format!("Your work is merged only if it breaks none of:{checks}"));
        }
    }
    // The launch adds the likely files of the subtask's own words.
    if subtask.description != record.plan.goal {
        brief.sections.extend(rank::as_hints("the whole goal", &record.plan.likely_files()));
    }
    brief.sections.extend([briefing::rules(&run.scope, record, at).await?, earlier]);
    let op = Launch {
        task: Some(run.secrets.restore(&subtask.description)),
        harness,
        tier: subtask.tier,
        sensitive: routing::is_sensitive(&run.scope, &run.secrets.restore(&record.plan.goal)).await,
        timeout_seconds: Some(run.scope.config.swarm.timeout.as_secs()),
        budget_usd: driver::budget_left(run, record).await?.map(|left| left.max(f64::MIN_POSITIVE)),
        ..Launch::default()
    };
    let extras = launch::Extras {
        parent: Some(run.id.clone()),
        layers: vec![("swarm".to_owned(), run.secrets.restore(&brief.render()))],
        skip_verify: true,
        read_only: subtask.is_read_only(),
        barred_harnesses: harnesses::forbidden(&run.scope, &Registry::load(&run.cx.core.paths)?),
        ..launch::Extras::default()
    };
    Ok((op, extras))
}
