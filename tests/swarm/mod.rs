//! Swarms, run by a host's subagents and by the daemon.

mod crashes;
mod gate;
mod host;
mod kept;
mod outcomes;
pub mod random_git;
mod retention;
mod runs;
mod secrets;
mod shapes;
mod worktrees;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// A harness that runs its task as a shell script, and notes each run. `$ID` is the subtask, and `$TRY` counts from 1.
const AGENT: &str = r#"
ID=$(sed -n 's/^You are subtask \(.*\) of a plan.*/\1/p' "$TOMMY_PROMPT_FILE")
echo "$ID" >> "$SANDBOX/runs"
TRY=$(grep -cxF -e "$ID" "$SANDBOX/runs")
cp "$TOMMY_PROMPT_FILE" "$SANDBOX/prompt-$(echo "$ID" | tr -c 'a-z0-9\n-' _)-$TRY"
await() { until [ -e "$SANDBOX/$1" ]; do [ -d "$SANDBOX" ] || exit 1; sleep 0.1; done; }
. "$TOMMY_TASK_FILE"
"#;

/// A repository with one commit, whose usual harness is `AGENT`.
pub fn team() -> Sandbox {
    let user = Sandbox::new().harness("agent", AGENT).conf("HARNESS=agent");
    user.write("README.md", "# App\n");
    user.commit_all();
    user
}

pub fn step(id: &str, script: &str, needs: &[&str]) -> Value {
    json!({ "id": id, "description": script, "depends_on": needs, "tier": "low" })
}

/// A subtask whose findings become further subtasks.
fn look() -> Value {
    json!({ "id": "look", "description": "Find what is slow", "purpose": "investigate", "adds": "files" })
}

fn with(mut subtask: Value, field: &str, value: impl Into<Value>) -> Value {
    subtask[field] = value.into();
    subtask
}

/// Saves the plan outside the repository, and gives its path.
fn plan_file(user: &Sandbox, mut plan: Value) -> String {
    plan["goal"] = "Ship the feature".into();
    user.write(user.root.join("plan.json"), plan.to_string()).display().to_string()
}

/// The swarm once it has ended, however it ended.
#[track_caller]
pub fn run(user: &Sandbox, plan: Value) -> Value {
    user.tommy(&["swarm", "run", &plan_file(user, plan), "--json"]).json()
}

#[track_caller]
fn start(user: &Sandbox, plan: Value) -> String {
    id_of(&user.json(&["swarm", "run", &plan_file(user, plan), "--detach"]))
}

#[track_caller]
fn id_of(swarm: &Value) -> String {
    swarm["swarm_id"].as_str().unwrap_or_else(|| panic!("{swarm:#}")).to_owned()
}

#[track_caller]
fn subtask<'a>(swarm: &'a Value, id: &str) -> &'a Value {
    let all = swarm["subtasks"].as_array().unwrap_or_else(|| panic!("{swarm:#}"));
    all.iter().find(|subtask| subtask["id"] == id).unwrap_or_else(|| panic!("no {id} in {swarm:#}"))
}

#[track_caller]
pub fn assert_states(swarm: &Value, state: &str, subtasks: &str) {
    let all = swarm["subtasks"].as_array().unwrap_or_else(|| panic!("{swarm:#}"));
    let each: Vec<&str> = all.iter().map(|subtask| subtask["state"].as_str().unwrap()).collect();
    assert_eq!((swarm["state"].as_str().unwrap(), &*each.join(" ")), (state, subtasks), "{swarm:#}");
}

#[track_caller]
pub fn on_branch(user: &Sandbox, swarm: &Value, path: &str) -> String {
    user.git(&["show", &format!("{}:{path}", swarm["branch"].as_str().unwrap())])
}

fn files_on_branch(user: &Sandbox, swarm: &Value) -> String {
    user.git(&["ls-tree", "-r", "--name-only", swarm["branch"].as_str().unwrap()]).replace('\n', " ")
}

/// The subtasks that `AGENT` has run, sorted.
fn runs(user: &Sandbox) -> String {
    let log = std::fs::read_to_string(user.root.join("runs")).unwrap_or_default();
    let mut ids: Vec<&str> = log.lines().collect();
    ids.sort_unstable();
    ids.join(" ")
}

fn prompt(user: &Sandbox, id: &str, attempt: u32) -> String {
    user.read(user.root.join(format!("prompt-{id}-{attempt}")))
}

/// Lets the scripts that `await` this name go on.
fn release(user: &Sandbox, name: &str) {
    user.write(user.root.join(name), "\n");
}

fn trust(user: &Sandbox, tommy_yaml: &str) {
    user.write("tommy.yaml", tommy_yaml);
    user.commit_all();
    user.tommy(&["trust"]).ok();
}

fn config_yaml(user: &Sandbox, content: &str) {
    user.write(user.paths().config_yaml(), content);
}
