//! `tommy hook`: runs at every step of an agent, so it is quick, starts nothing, and fails open.

use std::{
    io::Read,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use nix::{
    libc,
    sys::signal::{SigHandler, Signal, signal},
    unistd::alarm,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tommy_proto::{
    Caller, Via,
    ops::hook::{ExtendedHook, Hook, HookEvent, HookReply},
    text,
};

use crate::{
    connection::{Client, Connection},
    output,
};

/// A daemon that has not greeted by now is stopped or hung.
const GREETING_DEADLINE: Duration = Duration::from_millis(500);
const REPLY_DEADLINE: Duration = Duration::from_millis(1500);
/// Covers what has no deadline of its own, such as input that never ends.
const LAST_RESORT_SECONDS: u32 = 4;
/// Limit (sessions): Bytes of a prompt that a hook passes on. Memories are offered for its start.
const LONGEST_PROMPT: usize = 16 << 10;
const SUBAGENT_START: &str = "SubagentStart";

/// Report a harness's event, given as JSON on standard input. Harnesses call this
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  echo '{\"session_id\": \"1\", \"transcript_path\": \"t.jsonl\"}' | tommy hook SessionStart"
)]
pub struct Args {
    /// Such as SessionStart, UserPromptSubmit, PreToolUse, PostToolUse or Stop
    pub event: String,
}

/// What Claude Code and Codex send.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    session_id: Option<String>,
    transcript_path: Option<PathBuf>,
    cwd: Option<PathBuf>,
    agent_id: Option<String>,
    source: Option<String>,
    prompt: Option<String>,
    #[serde(alias = "toolName")]
    tool_name: Option<String>,
    #[serde(alias = "toolInput")]
    tool_input: Value,
    error: Value,
}

pub fn run(event: &str) -> ExitCode {
    extern "C" fn give_up(_: libc::c_int) {
        // SAFETY: `_exit` may be called from a signal handler.
        unsafe { libc::_exit(0) }
    }
    // SAFETY: the handler does nothing but exit.
    let _ = unsafe { signal(Signal::SIGALRM, SigHandler::Handler(give_up)) };
    alarm::set(LAST_RESORT_SECONDS);
    let mut input = Vec::new();
    let _ = std::io::stdin().read_to_end(&mut input);
    let mut input: Input = serde_json::from_slice(&input).unwrap_or_default();
    let name = event_name(event);
    let event = if name == SUBAGENT_START {
        input.agent_id.get_or_insert_default();
        HookEvent::SessionStart
    } else {
        serde_json::from_value(name.as_str().into()).unwrap_or_default()
    };
    let reply = Client::from_env().map(|client| ask(client, event, input));
    if let Some(answer) = reply.ok().and_then(|reply| render(&name, event, reply)) {
        let _ = output::json(&answer).and_then(|line| output::data(&(line + "\n")));
    }
    ExitCode::SUCCESS
}

/// Takes `PreToolUse`, `pre-tool-use` and `pre_tool_use` alike.
fn event_name(name: &str) -> String {
    let capitalised =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>();
    name.split(['-', '_']).map(capitalised).collect()
}

fn ask(mut client: Client, event: HookEvent, input: Input) -> HookReply {
    let cwd = client.caller.cwd.as_path().join(input.cwd.as_deref().unwrap_or(Path::new("")));
    let released = Hook {
        event,
        edits: edited_paths(&input).into_iter().map(|path| cwd.join(path)).collect(),
        native_id: input.session_id,
        transcript: input.transcript_path.map(|path| cwd.join(path)),
        agent_id: input.agent_id,
        prompt: input.prompt.map(|prompt| text::clip(&prompt, LONGEST_PROMPT)),
        tool: input.tool_name,
        message: input.error.as_str().map(str::to_owned),
    };
    let mut hook = ExtendedHook { released, ..Default::default() };
    hook.added.source = input.source;
    client.caller.via = Via::Hook;
    client.caller.cwd = cwd.components().collect::<PathBuf>().into();
    // Both are told before either is awaited, so a slow one still hears of the event.
    let keeper =
        client.caller.session().and_then(|id| tell(&client.paths.keeper_socket(&id), &Caller::default(), &hook));
    let daemon = if event.carries_context() { tell(&client.paths.socket(), &client.caller, &hook) } else { None };
    let from_keeper = keeper.and_then(|keeper| answer(keeper, REPLY_DEADLINE)).unwrap_or_default();
    let from_daemon = daemon.and_then(|daemon| answer(daemon, GREETING_DEADLINE)).unwrap_or_default();
    HookReply { context: [from_keeper.context, from_daemon.context].concat(), deny: from_daemon.deny }
}

fn tell(socket: &Path, caller: &Caller, hook: &ExtendedHook) -> Option<Connection> {
    let mut connection = Connection::greet(socket, GREETING_DEADLINE).ok()??;
    connection.begin(caller, hook).ok().map(|_| connection)
}

fn answer(connection: Connection, greeting_deadline: Duration) -> Option<HookReply> {
    connection.stream().set_read_timeout(Some(greeting_deadline)).ok()?;
    let mut connection = connection.await_greeting().ok()??;
    connection.stream().set_read_timeout(Some(REPLY_DEADLINE)).ok()?;
    connection.finish(&mut |_| Ok(())).ok()
}

fn edited_paths(input: &Input) -> Vec<&str> {
    const PATCH_HEADINGS: [&str; 4] = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
    let field = |name: &str| input.tool_input[name].as_str();
    match input.tool_name.as_deref() {
        Some("Edit" | "MultiEdit" | "Write" | "NotebookEdit") => {
            ["file_path", "filePath", "notebook_path", "path"].into_iter().filter_map(field).take(1).collect()
        }
        Some("apply_patch") => {
            let lines = field("command").unwrap_or_default().lines().map(str::trim);
            lines.filter_map(|line| PATCH_HEADINGS.iter().find_map(|heading| line.strip_prefix(heading))).collect()
        }
        _ => Vec::new(),
    }
}

fn render(name: &str, event: HookEvent, reply: HookReply) -> Option<Value> {
    let context = reply.context.join("\n\n");
    let mut output = json!({ "hookEventName": name });
    match reply.deny {
        Some(reason) if event == HookEvent::PreToolUse => {
            output["permissionDecision"] = "deny".into();
            output["permissionDecisionReason"] = format!("{reason}\n\n{context}").trim_end().into();
        }
        _ if context.is_empty() => return None,
        _ if event == HookEvent::Stop => return Some(json!({ "decision": "block", "reason": context })),
        _ => output["additionalContext"] = context.into(),
    }
    Some(json!({ "hookSpecificOutput": output }))
}
