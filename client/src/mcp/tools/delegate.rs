//! Utility delegation and its held writes.

use schemars::JsonSchema;
use serde::Deserialize;
use tommy_proto::{
    Result,
    ops::delegate::{
        DecideWrite, ExecuteSubtask, HeldWrites, InspectWriteAudit, ListSubtasks, ResumeSubtask, StopSubtask,
    },
    text,
};

use crate::{
    mcp::{Answer, Confirmation, Group, Tool, ToolCall},
    threnody::ThrenodyFields,
};

const GROUPS: &[Group] = &[Group::Delegate];
/// A host's dialog has room for about this much of a diff.
/// Limit (MCP): Bytes of a diff in the host's approval dialog. `tommy inspect writes` shows the rest.
const SHOWN_DIFF: usize = 4000;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::op::<ExecuteSubtask>(
            "execute_subtask",
            GROUPS,
            "Run one prompt on a utility backend that the user has opted into, and optionally write its answer to \
             target_file. Otherwise it refuses, with a host_spawn for your own subagent.",
        )
        .destructive(),
        Tool::threnody_op::<ListSubtasks>(
            "list_subtasks",
            GROUPS,
            "This project's running subtasks by wave, and recent ones.",
        )
        .read_only(),
        Tool::op::<StopSubtask>("stop_subtask", GROUPS, "Pause a running subtask and its timeout."),
        Tool::op::<ResumeSubtask>("resume_subtask", GROUPS, "Continue a paused subtask."),
        Tool::new(
            "apply_preview",
            GROUPS,
            "Ask the user to approve a held write outside the workspace, or discard it with approve: false.",
            apply_preview,
        )
        .destructive(),
        Tool::op::<InspectWriteAudit>(
            "inspect_write_audit",
            GROUPS,
            "Delegated writes that happened outside a workspace, and what allowed each.",
        )
        .read_only(),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct ApplyPreview {
    preview_token: String,
    approve: bool,
}

fn apply_preview(call: &ToolCall, args: ApplyPreview) -> Result<Answer> {
    let mut decision = DecideWrite { token: args.preview_token, approve: args.approve, confirmed: false };
    if args.approve
        && let Some(write) = call.call(&HeldWrites { token: Some(decision.token.clone()) })?.pop()
    {
        let mut diff = write.diff.unwrap_or_default();
        if diff.len() > SHOWN_DIFF {
            diff = format!("{}\n(`tommy inspect writes` shows the rest.)", text::clip(&diff, SHOWN_DIFF));
        }
        match call.confirm(&format!("Let {} write {}, outside the workspace?\n\n{diff}", write.provider, write.path))? {
            Confirmation::Yes => decision.confirmed = true,
            Confirmation::No => decision.approve = false,
            Confirmation::Unavailable => {}
        }
    }
    call.call(&decision)?.with_threnody_fields().map(Answer::Json)
}
