//! A person's decision about a draft.

use serde_json::json;
use tommy_proto::{
    Code, Error, Result,
    ops::learning::{Agent, Decide, Decision, Status},
    text,
};

use super::{agents, draft::MAX_GUIDANCE_CHARS, proposals, skill};
use crate::{
    base::service::Context,
    state::{config::Scope, session},
};

pub(super) async fn decide(cx: Context, op: Decide) -> Result<Agent> {
    check_authority(&cx, &op).await?;
    let scope = Scope::at(&cx, &op.project_id).await?;
    let redactor = scope.redactor();

    let mut tx = cx.core.store.begin().await?;
    let all = agents::visible(&mut *tx, &scope.project.id).await?;
    let mut agent = decided(&all, op.queue_id, &op.decision)?;
    agent.instructions = agent.instructions.map(|text| redactor.redact(&text).into_owned());
    let update = sqlx::query("UPDATE learned_agents SET status = ?, instructions = ?, merged_into = ? WHERE id = ?");
    let update = update.bind(agent.status.as_str()).bind(&agent.instructions).bind(&agent.merged_into);
    update.bind(agent.id).execute(&mut *tx).await?;
    let given = |text: &Option<String>| text.as_ref().map(|text| text::one_line(&redactor.redact(text), 1000));
    let details = json!({
        "queue_id": agent.id,
        "user": scope.config.user,
        "operator_id": given(&op.operator_id),
        "via": if cx.caller.is_mcp() { "mcp" } else { "cli" },
        "reason": given(&op.reason),
        "merged_into": agent.merged_into,
    });
    agents::log(&mut tx, &agent.agent_id, agent.status.as_str(), details).await?;
    tx.commit().await?;

    if let Err(error) = update_skill_file(&scope, &agent).await {
        cx.warn(format!("the agent is {}, but its skill file is unchanged: {}", agent.status.as_str(), error.message));
    }
    proposals::propose_waiting(&cx.core, &scope.project.id).await?;
    cx.core.announce_change();
    agents::numbered(&agents::visible(cx.core.store.reader(), &scope.project.id).await?, op.queue_id).cloned()
}

/// Rejecting activates nothing, so a host outside any session may do that unconfirmed.
async fn check_authority(cx: &Context, op: &Decide) -> Result<()> {
    let is_in_session = cx.caller.session().is_some() || session::enclosing(cx).await?.is_some();
    let is_unconfirmed = cx.caller.is_mcp() && !op.confirmed && !matches!(op.decision, Decision::Reject);
    if !is_in_session && !is_unconfirmed {
        return Ok(());
    }
    let action = match &op.decision {
        Decision::Approve { .. } => format!("approve {}", op.queue_id),
        Decision::Reject => format!("reject {}", op.queue_id),
        Decision::Merge { into } => format!("merge {} {}", op.queue_id, shlex::try_quote(into).unwrap_or_default()),
        Decision::Retire => format!("retire {}", op.queue_id),
    };
    let command = format!("tommy inspect approvals {action}");
    let cause = if is_in_session { "this call comes from an agent's session" } else { "this host cannot ask one" };
    Err(Error::new(Code::Refused, format!("only a person may decide a draft, and {cause}"))
        .next(format!("the user can run `{command}` in the project, in a terminal of their own"))
        .detail("command", command))
}

/// The agent as the decision leaves it.
fn decided(all: &[Agent], queue_id: i64, decision: &Decision) -> Result<Agent> {
    let agent = agents::numbered(all, queue_id)?.clone();
    let needed = if matches!(decision, Decision::Retire) { Status::Approved } else { Status::Pending };
    if agent.status != needed {
        let problem = format!("draft {queue_id} is {}, not {}", agent.status.as_str(), needed.as_str());
        return Err(Error::new(Code::Conflict, problem).next("`tommy inspect approvals --all` shows each one's state"));
    }
    Ok(match decision {
        Decision::Approve { guidance: None } => Agent { status: Status::Approved, ..agent },
        Decision::Approve { guidance: Some(text) } => {
            if !(1..=MAX_GUIDANCE_CHARS).contains(&text.trim().chars().count()) {
                let problem = format!("guidance must have 1 to {MAX_GUIDANCE_CHARS} characters");
                return Err(Error::new(Code::Usage, problem));
            }
            Agent { status: Status::Approved, instructions: Some(text.trim().to_owned()), ..agent }
        }
        Decision::Reject => Agent { status: Status::Rejected, ..agent },
        Decision::Retire => Agent { status: Status::Retired, ..agent },
        Decision::Merge { into } => {
            let is_named = |other: &&Agent| [&other.agent_id, &other.name, &other.id.to_string()].contains(&into);
            let canonical =
                all.iter().filter(is_named).find(|other| other.status == Status::Approved).ok_or_else(|| {
                    Error::new(Code::NotFound, format!("there is no approved agent {:?}", text::one_line(into, 80)))
                        .next("`tommy inspect approvals --all` lists them")
                })?;
            Agent { status: Status::Merged, merged_into: Some(canonical.agent_id.clone()), ..agent }
        }
    })
}

async fn update_skill_file(scope: &Scope, agent: &Agent) -> Result<()> {
    let path = match (agent.status, &agent.skill_path) {
        (Status::Approved, _) => Some(skill::write(&scope.project.root, agent)?.to_string_lossy().into_owned()),
        (Status::Retired, Some(path)) => skill::remove(path.as_ref(), agent).map(|()| None)?,
        _ => return Ok(()),
    };
    let update = sqlx::query("UPDATE learned_agents SET skill_path = ? WHERE id = ?").bind(path).bind(agent.id);
    update.execute(scope.core.store.writer()).await?;
    Ok(())
}
