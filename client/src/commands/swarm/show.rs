//! Swarms as text for people.

use tommy_proto::{
    ops::swarm::{
        Caveats, Cleaned, Merged, Noted, Signal, SubtaskState, SubtaskStatus, Swarm, SwarmState, VerifyReport,
    },
    text,
};

use crate::cli::{headed_table, table_or};

const MAX_FAILURES_SHOWN: usize = 8;
/// The shell's exit code for a program that is missing.
const NOT_FOUND: i32 = 127;
const UNVERIFIED_ADVICE: &str = "  next: in tommy.yaml, correct the check (tommy.verify), or give its worktree what it lacks (tommy.copy, tommy.setup)";

pub(super) fn summary(swarm: &Noted<Swarm>) -> String {
    let heading = ["WAVE", "SUBTASK", "STATE", "HARNESS", "TIER", "TRIES", "COST", ""];
    let mut subtasks: Vec<&SubtaskStatus> = swarm.subtasks.iter().collect();
    subtasks.sort_by_key(|subtask| subtask.wave);
    let mut lines = vec![headed_table(heading, subtasks.into_iter().map(row)), String::new()];
    let id = &swarm.swarm_id;
    let took = swarm.ended_at.map(|end| format!(" in {}", text::span(end.as_second() - swarm.created_at.as_second())));
    lines.push(format!("Swarm {id} {}{}: {}.", swarm.state.as_str(), took.unwrap_or_default(), counts(swarm)));
    lines.extend(swarm.reason.iter().map(|reason| format!("Why: {reason}")));
    lines.push(match (swarm.cost_usd, swarm.unpriced_runs) {
        (None, _) => "Cost: unknown".to_owned(),
        (Some(cost), 0) => format!("Cost: {}", dollars(cost)),
        (Some(cost), unpriced) => format!("Cost: {}, and {unpriced} run(s) of unknown cost", dollars(cost)),
    });
    let has_failed_subtasks = swarm.counters.contains_key(&SubtaskState::Failed);
    let title = if has_failed_subtasks { "Gate, on what merged" } else { "Gate" };
    let caveats = swarm.added.caveats.clone().unwrap_or_default();
    lines.extend(swarm.verify_report.iter().flat_map(|report| gate(title, report, &caveats)));
    for subtask in &swarm.subtasks {
        if let Some(saved) = &subtask.saved_work
            && swarm.state.is_final()
        {
            lines.push(format!("Unmerged work on {}: {saved}", subtask.id));
        }
    }
    for (subtask, notes) in &swarm.added.kept {
        lines.extend(notes.iter().map(|note| format!("Kept from {subtask}: {note}")));
    }
    if let Some(branch) = &swarm.branch {
        lines.push(format!("Branch: {branch}"));
        if matches!(swarm.state, SwarmState::Failed | SwarmState::Cancelled) {
            lines.push(format!("  next: `tommy swarm resume {id}` goes on with the rest"));
        }
        if swarm.state.is_final() && swarm.counters.contains_key(&SubtaskState::Merged) {
            lines.push(format!("  next: `tommy swarm merge {id}` brings it into your checkout"));
        }
    }
    lines.join("\n")
}

pub(super) fn list(swarms: &[Noted<Swarm>]) -> String {
    let row = |swarm: &Noted<Swarm>| {
        let goal = text::one_line(&swarm.goal, 60);
        [swarm.swarm_id.to_string(), swarm.state.as_str().to_owned(), text::age(swarm.created_at), counts(swarm), goal]
    };
    table_or("No swarms.", ["ID", "STATE", "AGE", "SUBTASKS", "GOAL"], swarms.iter().map(row))
}

pub(super) fn merged(merged: &Noted<Merged>) -> String {
    let id = &merged.swarm.swarm_id;
    let branch = merged.swarm.branch.as_deref().unwrap_or_default();
    let checkout = merged.checkout.display();
    let outcome = match merged.merged_commit {
        Some(_) => format!("Merged {branch} into {checkout}. `tommy swarm clean {id}` deletes the branch."),
        None => format!("{checkout} has all of {branch} already."),
    };
    let warnings = merged.added.caveats.iter().flat_map(caveat_lines);
    [outcome].into_iter().chain(warnings).collect::<Vec<_>>().join("\n")
}

pub(super) fn cleaned(cleaned: &Cleaned) -> String {
    let removed = cleaned.removed.iter().map(|name| format!("removed {name}\n"));
    let kept = cleaned.kept.iter().map(|name| format!("kept {name}, which is unmerged or in use\n"));
    let text: String = removed.chain(kept).collect();
    if text.is_empty() { "Nothing is left of it.".to_owned() } else { text }
}

fn row(subtask: &SubtaskStatus) -> [String; 8] {
    let about = subtask.blocked_on.clone().or(subtask.reason.clone());
    [
        subtask.wave.to_string(),
        subtask.id.clone(),
        subtask.state.as_str().to_owned(),
        subtask.harness.clone().unwrap_or_default(),
        subtask.tier.map(|tier| tier.to_string()).unwrap_or_default(),
        subtask.attempts.to_string(),
        subtask.cost_usd.map(dollars).unwrap_or_default(),
        about.unwrap_or_else(|| text::one_line(&subtask.description, 50)),
    ]
}

fn counts(swarm: &Swarm) -> String {
    swarm.counters.iter().map(|(state, count)| format!("{count} {}", state.as_str())).collect::<Vec<_>>().join(", ")
}

fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

fn gate(title: &str, report: &VerifyReport, caveats: &Caveats) -> Vec<String> {
    let result = |(name, signal): (&String, &Signal)| {
        let is_in = |list: &[String]| list.iter().any(|entry| entry.starts_with(&format!("{name}: ")));
        let word = match signal.passed {
            _ if report.degraded_signals.contains(name) || signal.exit_code == NOT_FOUND => "could not start",
            _ if is_in(&caveats.unverified) => "showed nothing",
            true => "passed",
            false if is_in(&report.preexisting_failures) && !is_in(&report.new_failures) => "failed as at the base",
            false if signal.required => "failed",
            false => "failed (it only warns)",
        };
        format!("{name} {word}")
    };
    let mut lines = vec![format!("{title}: {}", report.signals.iter().map(result).collect::<Vec<_>>().join(", "))];
    lines.extend(section("New failures", &report.new_failures));
    lines.extend(section("Already failing at the base", &report.preexisting_failures));
    lines.extend(caveat_lines(caveats));
    if !caveats.unverified.is_empty() {
        lines.push(UNVERIFIED_ADVICE.to_owned());
    }
    lines
}

/// What someone has to know before they rely on the work.
fn caveat_lines(caveats: &Caveats) -> Vec<String> {
    let sections = [
        section("The plan's verify still fails", &caveats.unmet),
        section("Unverified", &caveats.unverified),
        section("Before you trust the gate", &caveats.notes),
    ];
    sections.concat()
}

fn section(title: &str, entries: &[String]) -> Vec<String> {
    if entries.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![format!("{title}:")];
    lines.extend(entries.iter().take(MAX_FAILURES_SHOWN).map(|entry| format!("  {entry}")));
    if entries.len() > MAX_FAILURES_SHOWN {
        lines.push("  and more; --json lists them".to_owned());
    }
    lines
}
