//! Takes a host's report of a wave: records it, learns from it, and says what comes next.

use tommy_proto::{
    Code, Error, Result, SessionId,
    ops::{
        plan::Adds,
        swarm::{AgentReport, Expansion, Noted, ReportWave, Reported, SwarmState, WithNotes},
    },
};

use super::{changes::Changes, close, entries, feedback, find_run, guard, waves};
use crate::{
    base::service::Context,
    decide::plan::{
        Graph, MAX_SUBTASKS,
        brief::last_part,
        grow::Finding,
        paths::{self, PathSet},
    },
    run::swarm::{
        expansion::PlanExpander,
        record::{Attempt, CHANGED_NOTHING, MAX_RESULT_BYTES, Record, Stage},
        secrets::Secrets,
        storage,
    },
    state::{config::Scope, session::outcome},
    team::secret,
};

/// The most agents in one run, counting both the plan's and those that a host started without it.
/// Limit (swarms): Agents that one host's run records. The report is refused.
const MAX_AGENTS: usize = 2000;

pub(crate) async fn handle_report(cx: Context, WithNotes(mut op): WithNotes<ReportWave>) -> Result<Noted<Reported>> {
    if op.wave == 0 && !op.terminal || op.agents.len() > MAX_SUBTASKS {
        return Err(Error::new(Code::Usage, format!("waves count from 1, and hold at most {MAX_SUBTASKS} agents")));
    }
    let run_of =
        |entry: &AgentReport| entry.task_id.split_once(':')?.0.parse::<SessionId>().ok().map(|id| id.to_string());
    let id = op.swarm_id.take().or_else(|| op.agents.iter().find_map(run_of));
    let (scope, mut record, _lock) = find_run(&cx, id, &op.workspace).await?;
    if op.wave == 0 {
        op.wave = record.last_wave();
    }
    let secrets = Secrets::find(&scope, &record);
    if let Err(unknown) = secrets.require(&record) {
        cx.warn(format!("{}. Put it back into the prompts that follow", unknown.message));
    }
    op.agents = without_secrets(&scope, &secrets, &record, &op.agents).await?;

    for path in op.agents.iter_mut().flat_map(|entry| &mut entry.touched_files) {
        *path = paths::within(&record.root, path).unwrap_or_else(|_| path.clone());
    }
    let changes = Changes::find(&cx.caller.process.env, &record, &op.agents).await;

    let first_new = record.tasks.len();
    let (indexes, expansion) = apply_report(&PlanExpander::load(&scope, &record).await?, &changes, &mut record, &op)?;
    if record.tasks.len() > MAX_AGENTS.max(first_new) {
        return Err(Error::new(Code::TooLarge, format!("a run can record at most {MAX_AGENTS} agents"))
            .next("report each agent under the task_id that came with it, or plan a new run"));
    }
    let checkpoint_index = add_checkpoint(&mut record, op.wave, &indexes);
    storage::save(&cx.core, &record).await?;
    waves::track(&scope, &record, first_new).await?;
    for (&at, entry) in indexes.iter().zip(&op.agents) {
        waves::add_to_notes(&cx.core, &record, at)?;
        warn_of_protected_files(&cx, &record, at, entry);
        if record.tasks[at].reason.as_deref() == Some(CHANGED_NOTHING) {
            let id = &record.plan.subtasks[at].id;
            cx.warn(format!("subtask {id} changed nothing: have it done, and report it again with its touched_files"));
        }
        feedback::record(&scope, &record, at, None).await?;
    }
    let mut reply = Reported {
        swarm_id: record.id.clone(),
        status: record.state,
        wave: op.wave,
        recorded: indexes.iter().map(|&at| record.plan.subtasks[at].id.clone()).collect(),
        checkpoint_index,
        plan_revision: record.revision,
        skipped: record.ids_in(|stage| *stage == Stage::Skipped),
        host_spawn_waves: Vec::new(),
        expansion,
        finalize: None,
        verify_report: None,
        verify_followup: None,
        next: format!("The report is recorded. The run had ended already, as {}.", record.state.as_str()),
    };
    if op.terminal {
        close::close(&cx, &scope, &changes, &mut record, op.outcome, &mut reply).await?;
    } else if !record.state.is_final() {
        guard(&scope, &record).await?;
        fill_next_step(&scope, &record, &mut reply).await?;
    }
    Ok(record.with_notes(reply))
}

/// Redacts the entries. Paths and the plan's own ids stay whole, since the run goes on from them.
async fn without_secrets(
    scope: &Scope,
    secrets: &Secrets,
    record: &Record,
    given: &[AgentReport],
) -> Result<Vec<AgentReport>> {
    let mut json = serde_json::to_value(given)?;
    secret::redactor(scope).await.redact_json(&mut json);
    let mut entries: Vec<AgentReport> = serde_json::from_value(json)?;
    for (entry, given) in entries.iter_mut().zip(given) {
        if let Some(at) = entries::by_name(record, given) {
            entry.task_id = waves::task_id(record, at);
        }
        for text in entry.touched_files.iter_mut().chain(&mut entry.output_excerpt) {
            *text = secrets.restore_paths(text);
        }
    }
    Ok(entries)
}

fn apply_report(
    expander: &PlanExpander,
    changes: &Changes,
    record: &mut Record,
    op: &ReportWave,
) -> Result<(Vec<usize>, Option<Expansion>)> {
    let indexes = entries::indexes(record, op.wave, &op.agents);
    for (&at, entry) in indexes.iter().zip(&op.agents) {
        let task = &mut record.tasks[at];
        task.touched_files.extend(entry.touched_files.iter().cloned());
        task.touched_files.sort();
        task.touched_files.dedup();
    }
    let may_grow = !op.terminal && !record.state.is_final();
    let mut expansions = Vec::new();
    for (&at, entry) in indexes.iter().zip(&op.agents) {
        let answer = entry.output_excerpt.as_deref().unwrap_or_default();
        let failure = failure_reason(changes, record, at, entry);
        let stage = if failure.is_some() { Stage::Failed } else { Stage::Done };
        let task = &mut record.tasks[at];
        // Closing a run often repeats its last wave.
        let is_new_stage = task.stage != stage;
        if is_new_stage {
            task.attempts.push(Attempt::default());
        }
        let was_redone = is_new_stage && task.stage == Stage::Failed;
        task.failures = (task.failures + u64::from(was_redone)).max(u64::from(entry.rework_detected == Some(true)));
        task.set_stage(stage, failure);
        if is_new_stage || !answer.is_empty() {
            task.result = last_part(answer, MAX_RESULT_BYTES);
        }
        if is_new_stage && may_grow && task.stage == Stage::Done {
            expansions.extend(expander.after_answer(record, at, answer)?);
        }
    }
    if !op.discovered_files.is_empty() && may_grow {
        let findings = op.discovered_files.iter().map(|path| Finding { path: path.clone(), change: None }).collect();
        let look = indexes.iter().copied().find(|&at| record.plan.subtasks[at].adds == Some(Adds::Files));
        expansions.push(expander.add_files(record, findings, look)?);
    }
    if record.state == SwarmState::AwaitingHostExecution {
        record.state = SwarmState::Running;
    }
    // A failed subtask may have succeeded on a second try, so which ones are skipped is worked out again.
    for task in record.tasks.iter_mut().filter(|task| task.stage == Stage::Skipped) {
        task.set_stage(Stage::Pending, None);
    }
    record.skip_dependants_of_failures(&Graph::without_clashes(&record.plan.subtasks));
    Ok((indexes, expansions.into_iter().reduce(combined)))
}

fn failure_reason(changes: &Changes, record: &Record, at: usize, entry: &AgentReport) -> Option<String> {
    let answer = entry.output_excerpt.as_deref().unwrap_or_default();
    if !record.plan.subtasks[at].is_read_only()
        && let Some(admission) = outcome::admission(answer)
    {
        Some(admission)
    } else if entry.success == Some(false) {
        Some("the host reported a failure".to_owned())
    } else if record.tasks[at].stage != Stage::Done && changes.has_nothing_from(record, at) {
        Some(CHANGED_NOTHING.to_owned())
    } else {
        None
    }
}

fn combined(mut all: Expansion, more: Expansion) -> Expansion {
    all.expanded |= more.expanded;
    all.new_files.extend(more.new_files);
    all.deferred_files.extend(more.deferred_files);
    all.skipped_files.extend(more.skipped_files);
    all.start_wave = all.start_wave.into_iter().chain(more.start_wave).min();
    all
}

fn add_checkpoint(record: &mut Record, wave: usize, indexes: &[usize]) -> usize {
    let succeeded = indexes.iter().filter(|&&at| record.tasks[at].stage == Stage::Done).count();
    let summary = format!("wave {wave}: {succeeded} of {} reported agents succeeded", indexes.len());
    record.add_checkpoint(succeeded == indexes.len(), summary, None)
}

fn warn_of_protected_files(cx: &Context, record: &Record, at: usize, entry: &AgentReport) {
    let protected = PathSet::new(&record.plan.do_not_touch);
    for path in entry.touched_files.iter().filter(|path| protected.holds(path)) {
        cx.warn(format!("subtask {} changed {path}, which is in do_not_touch: undo that", record.plan.subtasks[at].id));
    }
}

/// Fills in what the host is to do next.
async fn fill_next_step(scope: &Scope, record: &Record, reply: &mut Reported) -> Result<()> {
    let waiting = || record.tasks.iter().filter(|task| task.stage == Stage::Pending).map(|task| task.wave);
    let has_grown = reply.expansion.as_ref().is_some_and(|expansion| expansion.expanded);
    let next_wave = waiting().filter(|&wave| wave > reply.wave).min();
    let is_wanted = |at: usize| {
        next_wave.is_some_and(|next| record.tasks[at].wave == next || has_grown && record.tasks[at].wave > next)
    };
    reply.host_spawn_waves = waves::pending(scope, record, is_wanted).await?;
    let needs_files = record.plan.subtasks.iter().all(|subtask| subtask.is_read_only())
        && record.plan.subtasks.iter().any(|subtask| subtask.adds == Some(Adds::Files));
    reply.next = match (waiting().min(), next_wave) {
        (Some(earliest), _) if earliest <= reply.wave => format!("Wave {earliest} still has agents to run and report."),
        (_, Some(wave)) if has_grown => {
            format!("The plan has grown: these waves replace the earlier ones. Start wave {wave}.")
        }
        (_, Some(wave)) => format!("Start wave {wave} with these prompts, which hold its upstream results."),
        _ if needs_files => "Call expand_host_plan with the files that must change.".to_owned(),
        _ => "Call report_host_swarm_complete.".to_owned(),
    };
    Ok(())
}
