//! Gets quota readings from a harness that is not running a task: by asking it, or through its status line.

use std::{
    path::PathBuf,
    process::Stdio,
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::Command,
    sync::Mutex,
    time::timeout,
};
use tommy_proto::{
    Empty, Env, Result,
    ops::quota::{ListQuota, Quota, RefreshQuota, ReportQuota, Window},
};

use super::{Registry, passthrough};
use crate::{
    base::{
        service::{Context, Core, Routes, spawn_logged},
        store,
    },
    knowledge::usage,
    state::{quota, session},
};

/// Of the built-in harnesses, only this one has to be asked. Codex writes its windows into its transcripts.
pub(super) const CLAUDE: &str = "claude";
/// Limit (spend): Time between two questions to Claude Code about its quota. The last reading is used.
const ASK_EVERY: Duration = Duration::from_secs(600);
/// Limit (spend): Time for Claude Code to report its quota. The last reading is used.
const ANSWER_DEADLINE: Duration = Duration::from_secs(5);
const LONGEST_OUTPUT: u64 = 4 << 20;
/// None of the user's hooks or servers start, and no conversation is saved.
const ARGUMENTS: &str = "--print --verbose --input-format stream-json --output-format stream-json \
    --no-session-persistence --strict-mcp-config --settings {\"disableAllHooks\":true}";

/// The board lists the windows at every change, and a look at Codex's transcripts lists all of their files.
const LOOK_EVERY: Duration = Duration::from_secs(20);
/// With any of these, Claude Code is paid for by use.
const BILLING_VARIABLES: [&str; 4] =
    ["ANTHROPIC_API_KEY", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];

#[derive(Default)]
pub(crate) struct InMemory {
    /// When Claude Code was last asked. It stays locked while the answer is awaited.
    last_asked: Mutex<i64>,
    /// When Codex's transcripts were last looked at for the board.
    last_looked: AtomicI64,
}

pub(super) fn routes(routes: &mut Routes) {
    routes.add(handle_list).add(handle_refresh).add(handle_report);
}

/// Whether a run in this environment takes nothing from the harness's windows.
pub(crate) fn is_paid_by_use(harness: &str, env: &Env) -> bool {
    harness == CLAUDE && BILLING_VARIABLES.iter().any(|name| env.get(name).is_some_and(|it| !matches!(it, "" | "0")))
}

/// Learns what sessions outside Tommy have used. A launch is delayed by a question only if there are windows to ask about.
pub(crate) async fn refresh_for_launch(core: &Core, env: &Env) -> Result<()> {
    usage::read_latest_codex_quota(core, env).await?;
    if quota::list(core).await?.iter().any(|window| window.harness == CLAUDE) {
        ask_claude(core, env).await?;
    }
    Ok(())
}

/// Asks Claude Code for its windows, unless it has reported them or been asked lately.
async fn ask_claude(core: &Core, env: &Env) -> Result<()> {
    let mut last_asked = core.in_memory.quota.last_asked.lock().await;
    let lately = store::now() - ASK_EVERY.as_millis() as i64;
    let is_recent = |it: &Quota| it.harness == CLAUDE && it.observed_at.as_millisecond() > lately;
    if *last_asked > lately || !may_have_subscription(env) || quota::list(core).await?.iter().any(is_recent) {
        return Ok(());
    }
    *last_asked = store::now();
    let registry = Registry::load(&core.paths)?;
    let Some(invocation) = registry.get(CLAUDE).and_then(|profile| passthrough(profile, &[], env).ok()) else {
        return Ok(());
    };
    let mut command = Command::new(invocation.program);
    // It runs outside any repository, because it would load that repository's own settings.
    command.args(ARGUMENTS.split(' ')).env_clear().envs(env.iter()).envs(invocation.env).current_dir("/");
    let answer = timeout(ANSWER_DEADLINE, ask(command)).await.ok().flatten().unwrap_or_default();
    let windows = Window::of_claude(&answer["rate_limits"], |window| window["utilization"].as_f64());
    quota::record(core, CLAUDE, &windows, store::now()).await
}

/// Claude Code has been set up, and is not given a key, which has no windows.
fn may_have_subscription(env: &Env) -> bool {
    let folder = env.get_os("CLAUDE_CONFIG_DIR").or(env.get_os("HOME")).map(PathBuf::from);
    !is_paid_by_use(CLAUDE, env) && folder.is_some_and(|it| it.join(".claude.json").exists())
}

async fn ask(mut command: Command) -> Option<Value> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn().ok()?;
    // Otherwise it would first read a week of transcripts, to describe the user's habits.
    let request = json!({ "subtype": "get_usage", "skip_behaviors": true });
    let line = format!("{}\n", json!({ "type": "control_request", "request_id": "1", "request": request }));
    let mut input = child.stdin.take()?;
    input.write_all(line.as_bytes()).await.ok()?;
    let mut lines = BufReader::new(child.stdout.take()?.take(LONGEST_OUTPUT)).lines();
    loop {
        let mut message: Value = lines.next_line().await.ok()??.parse().unwrap_or_default();
        if message["type"] == "control_response" {
            // Closing its input lets it clean up after itself.
            tokio::spawn(async move { timeout(ANSWER_DEADLINE, child.wait()).await.is_ok() });
            return Some(message.pointer_mut("/response/response")?.take());
        }
    }
}

async fn handle_list(cx: Context, _: ListQuota) -> Result<Vec<Quota>> {
    let readings = quota::list(&cx.core).await?;
    // A new reading wakes the board, which then lists again.
    spawn_logged("asking for the quota", async move {
        let last_looked = &cx.core.in_memory.quota.last_looked;
        if store::now() - last_looked.load(Ordering::Relaxed) > LOOK_EVERY.as_millis() as i64 {
            last_looked.store(store::now(), Ordering::Relaxed);
            usage::read_latest_codex_quota(&cx.core, &cx.caller.process.env).await?;
        }
        ask_claude(&cx.core, &cx.caller.process.env).await
    });
    Ok(readings)
}

async fn handle_refresh(cx: Context, _: RefreshQuota) -> Result<Empty> {
    ask_claude(&cx.core, &cx.caller.process.env).await?;
    Ok(Empty {})
}

async fn handle_report(cx: Context, op: ReportQuota) -> Result<Empty> {
    let harness = session::enclosing(&cx).await?.map_or(CLAUDE.to_owned(), |session| session.harness);
    quota::record(&cx.core, &harness, &op.windows, store::now()).await?;
    Ok(Empty {})
}
