//! `tommy hook`: runs at every step of an agent, so it is quick, starts nothing, and fails open.
//!
//! It waits only when its keeper says so: for the answer to a dialog, or for a message to wake the agent with.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    io::{Read, Write},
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
    frame::{Frame, Kind},
    ops::hook::{ExtendedHook, ExtendedHookReply, Hook, HookEvent, WAKE_HOOK},
    text,
};

use crate::{
    connection::{Client, Connection, set_deadline},
    output,
};

/// A daemon that has not greeted by now is stopped or hung.
const GREETING_DEADLINE: Duration = Duration::from_millis(500);
const REPLY_DEADLINE: Duration = Duration::from_millis(1500);
/// The daemon takes a snapshot at either end of a turn.
const SNAPSHOT_DEADLINE: Duration = Duration::from_secs(3);
/// Covers what has no deadline of its own, such as input that never ends.
const LAST_RESORT_SECONDS: u32 = 4;
/// Limit (sessions): Bytes of a prompt that a hook passes on. Memories are offered for its start.
const LONGEST_PROMPT: usize = 16 << 10;
const LONGEST_ANSWER: usize = 64 << 10;
/// Limit (sessions): Bytes of a permission request. Only the session's own terminal shows and answers it.
const LONGEST_REQUEST: usize = 1 << 20;
/// Every tool call is passed on in case the harness asks about it, so only a short one is.
const LONGEST_CALL: usize = 32 << 10;
/// With this code, Claude Code gives the model what a background hook wrote to standard error.
const WAKE_UP: u8 = 2;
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
    session_title: Value,
    last_assistant_message: Value,
    background_tasks: Value,
    notification_type: Value,
}

pub fn run(event: &str) -> ExitCode {
    extern "C" fn give_up(_: libc::c_int) {
        // SAFETY: `_exit` may be called from a signal handler.
        unsafe { libc::_exit(0) }
    }
    // SAFETY: the handler does nothing but exit.
    let _ = unsafe { signal(Signal::SIGALRM, SigHandler::Handler(give_up)) };
    alarm::set(LAST_RESORT_SECONDS);
    let mut json = Vec::new();
    let _ = std::io::stdin().read_to_end(&mut json);
    let mut input: Input = serde_json::from_slice(&json).unwrap_or_default();
    let name = event_name(event);
    let event = match name.as_str() {
        SUBAGENT_START => {
            input.agent_id.get_or_insert_default();
            HookEvent::SessionStart
        }
        "PostToolUseFailure" => HookEvent::PostToolUse,
        name => serde_json::from_value(name.into()).unwrap_or_default(),
    };
    let Ok(client) = Client::from_env() else { return ExitCode::SUCCESS };
    let mut hook = describe(&name, event, input, client.caller.cwd.as_path());
    let is_input_passed_on = match event {
        HookEvent::PermissionRequest => json.len() <= LONGEST_REQUEST,
        HookEvent::PreToolUse => json.len() <= LONGEST_CALL,
        _ => false,
    };
    if !is_input_passed_on {
        hook.added.tool_input = Value::Null;
    }
    let reply = ask(client, &hook);
    if name == WAKE_HOOK && !reply.context.is_empty() {
        let _ = std::io::stderr().write_all(reply.context.join("\n\n").as_bytes());
        return ExitCode::from(WAKE_UP);
    }
    if let Some(answer) = render(&name, event, reply) {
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

fn describe(name: &str, event: HookEvent, input: Input, own_dir: &Path) -> ExtendedHook {
    let cwd = own_dir.join(input.cwd.as_deref().unwrap_or(Path::new("")));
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
    let added = &mut hook.added;
    added.source = input.source;
    added.name = name.to_owned();
    added.cwd = Some(cwd.components().collect());
    added.title = input.session_title.as_str().map(|title| text::clip(title, LONGEST_PROMPT));
    added.last_answer = input.last_assistant_message.as_str().map(|answer| text::clip(answer, LONGEST_ANSWER));
    let mut tasks = input.background_tasks.as_array().into_iter().flatten();
    added.has_subagents_running = tasks.any(|task| task["type"] == "subagent");
    added.notification = input.notification_type.as_str().map(str::to_owned);
    let mut hasher = DefaultHasher::new();
    input.tool_input.hash(&mut hasher);
    added.input_hash = Some(hasher.finish());
    added.tool_input = input.tool_input;
    hook
}

fn ask(mut client: Client, hook: &ExtendedHook) -> ExtendedHookReply {
    client.caller.via = Via::Hook;
    client.caller.cwd = hook.added.cwd.clone().unwrap_or_default().into();
    // Both are told before either is awaited, so a slow one still hears of the event.
    let keeper =
        client.caller.session().and_then(|id| tell(&client.paths.keeper_socket(&id), &Caller::default(), hook));
    let is_turn_end = matches!(hook.event, HookEvent::Stop | HookEvent::StopFailure);
    let awaits_snapshot = is_turn_end || hook.event == HookEvent::UserPromptSubmit;
    let daemon = if hook.event.carries_context() || is_turn_end {
        tell(&client.paths.socket(), &client.caller, hook)
    } else {
        None
    };
    let mut reply = keeper.and_then(|keeper| answer(keeper, REPLY_DEADLINE, REPLY_DEADLINE)).unwrap_or_default();
    let deadline = if awaits_snapshot { SNAPSHOT_DEADLINE } else { REPLY_DEADLINE };
    let from_daemon = daemon.and_then(|daemon| answer(daemon, GREETING_DEADLINE, deadline)).unwrap_or_default();
    reply.released.context.extend(from_daemon.released.context);
    reply.released.deny = from_daemon.released.deny;
    reply
}

fn tell(socket: &Path, caller: &Caller, hook: &ExtendedHook) -> Option<Connection> {
    let mut connection = Connection::greet(socket, GREETING_DEADLINE).ok()??;
    connection.begin(caller, hook).ok().map(|_| connection)
}

fn answer(connection: Connection, greeting_deadline: Duration, reply_deadline: Duration) -> Option<ExtendedHookReply> {
    set_deadline(connection.stream(), Some(greeting_deadline)).ok()?;
    let mut connection = connection.await_greeting().ok()??;
    set_deadline(connection.stream(), Some(reply_deadline)).ok()?;
    let stream = connection.stream().try_clone().ok()?;
    let mut wait_for_a_person = |frame: Frame| {
        if frame.kind == Kind::Event && frame.body == b"{}" {
            alarm::cancel();
            set_deadline(&stream, None)?;
        }
        Ok(())
    };
    connection.finish(&mut wait_for_a_person).ok()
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

fn render(name: &str, event: HookEvent, reply: ExtendedHookReply) -> Option<Value> {
    let context = reply.context.join("\n\n");
    let mut output = json!({ "hookEventName": name });
    match reply.released.deny {
        _ if let Some(decision) = reply.added.decision => output["decision"] = decision,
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
