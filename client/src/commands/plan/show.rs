//! A plan, for the person who is to pay for it.

use tommy_proto::ops::plan::{Proposal, Subtask};

use crate::cli::{counted, headed_table};

/// Limit (command line): Files that are shown for a subtask before a swarm starts. The rest are counted.
const MAX_FILES_SHOWN: usize = 4;

pub(crate) fn outline(proposal: &Proposal) -> String {
    let planned = &proposal.planned;
    let row = |(subtask, estimate): (&Subtask, &f64)| {
        let wave = planned.waves.iter().position(|ids| ids.contains(&subtask.id)).map_or(0, |at| at + 1);
        let tier = subtask.tier.map_or("", |tier| tier.as_str());
        let task = tommy_proto::text::one_line(&subtask.description, 100);
        [wave.to_string(), subtask.id.clone(), tier.to_owned(), format!("${estimate:.2}"), files(subtask), task]
    };
    let rows = planned.plan.subtasks.iter().zip(&proposal.estimates_usd).map(row);
    format!("{}\n{}", headed_table(["WAVE", "SUBTASK", "TIER", "COST", "FILES", "TASK"], rows), cost(proposal))
}

pub(super) fn cost(proposal: &Proposal) -> String {
    let agents = counted(proposal.estimates_usd.len(), "agent");
    let estimate: f64 = proposal.estimates_usd.iter().sum();
    let planning = match (proposal.planner_cost_usd, &proposal.planner_sessions[..]) {
        (_, []) => String::new(),
        (Some(cost), _) => format!(" Planning cost ${cost:.2}."),
        (None, _) => " What planning cost is unknown.".to_owned(),
    };
    let basis = match proposal.has_assumed_costs {
        true => "if the work is small. Real agents often cost several times that",
        false => "going by this project's latest runs",
    };
    format!("Likely cost: ${estimate:.2} for {agents}, {basis}.{planning}")
}

fn files(subtask: &Subtask) -> String {
    let all = &subtask.target_files;
    let shown = all[..all.len().min(MAX_FILES_SHOWN)].join(" ");
    match all.len().saturating_sub(MAX_FILES_SHOWN) {
        _ if subtask.is_read_only() => "(reads only)".to_owned(),
        _ if all.is_empty() => "(any)".to_owned(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
