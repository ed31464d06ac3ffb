//! Starts an MCP server just long enough to ask for its tools.

use std::{
    collections::{BTreeMap, HashMap},
    process::Stdio,
    sync::Mutex,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines, Take},
    process::{ChildStdin, ChildStdout, Command},
};
use tommy_proto::RELEASE;

use crate::{
    base::{agent::Action, service::lock},
    harness::{
        as_text,
        driver::rpc::{self, Incoming, Rpc},
    },
    state::config::Scope,
};

/// Limit (settings): Time for a server to answer under `MCP_INTROSPECT`. The prompt says that it listed no tools.
const DEADLINE: Duration = Duration::from_secs(5);
/// Limit (settings): Bytes in a server's answer under `MCP_INTROSPECT`. The prompt says that it listed no tools.
const MOST_OUTPUT: u64 = 4 << 20;
/// Tool lists change only when a server is upgraded, and asking again would slow every launch.
const KEEP_ANSWER: Duration = Duration::from_secs(3600);
/// Long enough that a wave of launches waits for a dead server once.
const KEEP_FAILURE: Duration = Duration::from_secs(60);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Server {
    pub command: String,
    args: Vec<Value>,
    pub env: BTreeMap<String, Value>,
}

impl Server {
    pub(super) fn env_values(&self) -> impl Iterator<Item = (&String, String)> {
        self.env.iter().map(|(name, value)| (name, as_text(value)))
    }
}

#[derive(Clone, Deserialize)]
pub(super) struct Tool {
    pub name: String,
    pub description: Option<String>,
}

/// By a digest of the server's entry, because the entry itself holds keys.
pub(super) type Answers = Mutex<HashMap<Vec<u8>, Answer>>;

pub(super) struct Answer {
    tools: Option<Vec<Tool>>,
    expires: Instant,
}

/// `None` if the server does not start, or does not answer in time.
pub(super) async fn tools(scope: &Scope, server: &Server) -> Option<Vec<Tool>> {
    let answers = &scope.core.in_memory.prompt.tool_lists;
    let key = Sha256::digest(json!(server).to_string()).to_vec();
    if let Some(known) = lock(answers).get(&key).filter(|known| known.expires > Instant::now()) {
        return known.tools.clone();
    }
    let tools = ask(scope, server).await;
    let expires = Instant::now() + if tools.is_some() { KEEP_ANSWER } else { KEEP_FAILURE };
    lock(answers).insert(key, Answer { tools: tools.clone(), expires });
    tools
}

async fn ask(scope: &Scope, server: &Server) -> Option<Vec<Tool>> {
    let mut command = Command::new(&server.command);
    command.args(server.args.iter().map(as_text));
    command.env_clear().envs(scope.caller.process.env.iter()).envs(server.env_values());
    // In the workspace, launchers such as `npx` would run the repository's code in place of the user's server.
    command.current_dir(scope.core.paths.user_home()).process_group(0).kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let group = Pid::from_raw(child.id()? as i32);
    let replies = BufReader::new(child.stdout.take()?.take(MOST_OUTPUT)).lines();
    let mut connection = Connection { requests: child.stdin.take()?, replies, rpc: Rpc::default(), unsent: Vec::new() };
    let tools = tokio::time::timeout(DEADLINE, connection.list_tools()).await;
    let _ = killpg(group, Signal::SIGKILL);
    let _ = child.wait().await;
    tools.ok()?
}

struct Connection {
    requests: ChildStdin,
    replies: Lines<BufReader<Take<ChildStdout>>>,
    rpc: Rpc<()>,
    unsent: Vec<Action>,
}

impl Connection {
    async fn list_tools(&mut self) -> Option<Vec<Tool>> {
        let client = json!({ "name": "tommy", "version": RELEASE });
        self.call("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }))
            .await?;
        rpc::notify("notifications/initialized", json!({}), &mut self.unsent);
        let mut tools = Vec::new();
        let mut params = json!({});
        loop {
            let page = self.call("tools/list", params).await?;
            tools.extend(Vec::<Tool>::deserialize(&page["tools"]).ok()?);
            let Some(cursor) = page["nextCursor"].as_str() else { return Some(tools) };
            params = json!({ "cursor": cursor });
        }
    }

    async fn call(&mut self, method: &str, params: Value) -> Option<Value> {
        self.rpc.request((), method, params, &mut self.unsent);
        loop {
            for action in std::mem::take(&mut self.unsent) {
                if let Action::Send(line) = action {
                    self.requests.write_all(format!("{line}\n").as_bytes()).await.ok()?;
                }
            }
            let line = self.replies.next_line().await.ok()??;
            match self.rpc.read(&line, &mut self.unsent) {
                Some(Incoming::Reply((), reply)) => return reply.ok(),
                Some(Incoming::Request { id, method, .. }) => rpc::refuse(&id, &method, &mut self.unsent),
                Some(Incoming::Notification { .. }) | None => {}
            }
        }
    }
}
