//! Finds the approved agent for a task.

use tommy_proto::{
    Result,
    ops::learning::{Agent, Status},
};

use super::{
    agents,
    pattern::{self, GUIDANCE_CLOSE, GUIDANCE_OPEN},
};
use crate::base::service::Core;

/// An agent fits if it has this share of the task's keywords, or if the task has that share of the agent's.
const OF_TASK: f32 = 0.30;
const OF_AGENT: f32 = 0.60;

/// A passage for the task's prompt. It is marked, so that it never becomes part of a pattern.
pub async fn guidance(core: &Core, project_id: &str, task: &str) -> Result<Option<String>> {
    let agents = agents::visible(core.store.reader(), project_id).await?;
    if !agents.iter().any(|agent| agent.status == Status::Approved) {
        return Ok(None);
    }
    Ok(best(&agents, &pattern::of(&pattern::authors_text(task))).map(|agent| {
        let text = agent.instructions.as_deref().unwrap_or_default().replace(GUIDANCE_CLOSE, "");
        format!(
            "{GUIDANCE_OPEN}\nGuidance that the user approved for such tasks ({}):\n{text}\n{GUIDANCE_CLOSE}",
            agent.name
        )
    }))
}

/// The pattern of a merged draft selects the agent that it was merged into.
fn best<'a>(agents: &'a [Agent], task: &str) -> Option<&'a Agent> {
    let wanted = pattern::keywords(task);
    let fit = |drafted: &Agent| {
        let serving = drafted.merged_into.as_ref().unwrap_or(&drafted.agent_id);
        let agent = agents.iter().find(|agent| &agent.agent_id == serving && agent.status == Status::Approved)?;
        let offered = pattern::keywords(&drafted.pattern);
        let shared = wanted.intersection(&offered).count();
        let [of_task, of_agent] = [&wanted, &offered].map(|all| shared as f32 / all.len().max(1) as f32);
        // One word in common is chance, unless there is little else to either.
        let fits = if shared > 1 { of_task >= OF_TASK || of_agent >= OF_AGENT } else { of_task.min(of_agent) >= 0.5 };
        fits.then_some((agent, (drafted.pattern == task, shared, std::cmp::Reverse(offered.len()))))
    };
    agents.iter().filter_map(fit).max_by_key(|(_, closeness)| *closeness).map(|(agent, _)| agent)
}
