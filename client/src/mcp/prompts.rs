//! `/remember` and `/recall` as MCP prompts, which hosts show as slash commands.

use rmcp::{
    ErrorData,
    model::{GetPromptRequestParams, GetPromptResult, Prompt, PromptArgument, PromptMessage, Role},
};
use tommy_proto::slash_command::{self, SlashCommand};

/// Claude Code would pass on only the first word of an argument. Its sessions get the commands as a plugin.
const CLAUDE_CODE: &str = "claude-code";

pub(super) fn listed_for(host: &str) -> Vec<Prompt> {
    if host == CLAUDE_CODE {
        return Vec::new();
    }
    let listing = |command: &SlashCommand| {
        let argument = PromptArgument::new(command.argument).with_required(true);
        Prompt::new(command.name, Some(command.description), Some(vec![argument]))
    };
    slash_command::ALL.iter().map(listing).collect()
}

pub(super) fn expand(params: &GetPromptRequestParams) -> Result<GetPromptResult, ErrorData> {
    let Some(command) = slash_command::ALL.iter().find(|command| command.name == params.name) else {
        return Err(ErrorData::invalid_params(format!("Unknown prompt: {}", params.name), None));
    };
    let typed = params.arguments.as_ref().and_then(|arguments| arguments.get(command.argument)?.as_str());
    let text = command.prompt.replace("$ARGUMENTS", typed.unwrap_or_default());
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]))
}
