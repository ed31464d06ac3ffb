use std::path::Path;

use serde_json::{Value, json};

use super::{alter, host, text, user, with_yaml};
use crate::support::{Ran, Sandbox, assert_has};

fn guarded(more_yaml: &str) -> Sandbox {
    let user = with_yaml(user(), &format!("routing_policy:\n  mode: guarded\n{more_yaml}"));
    user.daemon_pid();
    user
}

/// The reason for a denial, if there is one.
#[track_caller]
fn hook(user: &Sandbox, dir: &Path, mut input: Value) -> Option<String> {
    (input["cwd"], input["hook_event_name"]) = (json!(dir), json!("PreToolUse"));
    let ran = Ran::with_input(user.command(&["hook", "PreToolUse"]).current_dir(dir), input.to_string());
    let output: Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
    output["hookSpecificOutput"]["permissionDecisionReason"].as_str().map(str::to_owned)
}

fn edit(file: &str) -> Value {
    json!({ "tool_name": "Edit", "tool_input": { "file_path": file } })
}

fn patch(files: &[&str]) -> Value {
    let hunks: String = files.iter().map(|file| format!("*** Add File: {file}\n+hi\n")).collect();
    json!({ "tool_name": "apply_patch", "tool_input": { "command": format!("*** Begin Patch\n{hunks}*** End Patch\n") } })
}

/// Asks the tool and the hook, which must agree.
#[track_caller]
fn allows(user: &Sandbox, file: &str) -> bool {
    let verdict = host(user, "claude-code").call("validate_routing_guard", json!({ "target_file": file }));
    let denial = hook(user, &user.project, edit(file));
    assert_eq!(verdict["valid"], denial.is_none(), "{verdict} against {denial:?}");
    denial.is_none()
}

fn route(user: &Sandbox, task: &str) -> Value {
    host(user, "claude-code").call("route_task", json!({ "task": task }))
}

#[test]
fn routing_is_advisory_by_default() {
    let user = user();
    assert!(allows(&user, "a.py"));
    let verdict = user.mcp().call("validate_routing_guard", json!({ "target_file": "a.py" }));
    assert_has(text(&verdict["reason"]), "advisory");
}

#[test]
fn any_route_allows_edits_for_an_hour_from_any_subfolder() {
    let user = guarded("");
    assert_has(&hook(&user, &user.project, edit("a.py")).unwrap(), "Call route_task");
    route(&user, "speed up the query in our Next.js app");
    user.json(&["daemon", "restart"]);
    assert!(allows(&user, "src/new/a.py"));
    let subfolder = user.write("src/b.py", "").parent().unwrap().to_owned();
    assert_eq!(hook(&user, &subfolder, edit("b.py")), None);
    assert!(hook(&user, &user.repository("other"), edit("a.py")).is_some());
    alter(&user, "UPDATE routing_guards SET expires_at = expires_at - 3600000");
    assert!(!allows(&user, "a.py"));
}

#[test]
fn a_route_that_names_files_covers_only_those_and_routes_add_up() {
    let user = guarded("");
    assert_eq!(route(&user, "fix parse() in src/a.py")["routing_guard"]["file_hints"], json!(["src/a.py"]));
    assert!(allows(&user, "src/a.py") && !allows(&user, "src/b.py"));
    assert_has(&hook(&user, &user.project, patch(&["src/a.py", "src/b.py"])).unwrap(), "names src/b.py");
    route(&user, "and b.py too");
    assert_eq!(hook(&user, &user.project, patch(&["src/a.py", "src/b.py"])), None);
}

#[test]
fn a_route_does_not_reach_outside_its_project() {
    let user = guarded("");
    route(&user, "tidy up");
    std::os::unix::fs::symlink(&user.home, user.project.join("link")).unwrap();
    assert!(!allows(&user, "../a.py") && !allows(&user, "link/a.py") && !allows(&user, "new/../../a.py"));
}

#[test]
fn prose_and_exceptions_need_no_route() {
    let user = guarded("routing_exceptions:\n  filetypes: [.txt]\n  paths: [scratch, 'gen/**/*.ts']\n");
    for file in ["README.md", "a.TXT", "scratch/a.py", "gen/x/a.ts", &format!("{}/.claude/a.json", user.home.display())]
    {
        assert!(allows(&user, file), "{file}");
    }
    assert!(!allows(&user, "scratch/../a.py") && !allows(&user, "gen/a.py"));
}

#[test]
fn each_host_can_have_its_own_mode() {
    let user = guarded("  shells:\n    codex: {mode: advisory}\n");
    assert_eq!(hook(&user, &user.project, patch(&["a.py"])), None);
    assert!(!allows(&user, "a.py"));
}
#[test]
fn a_plan_replaces_a_route_and_gives_its_files_to_its_subagents() {
    let user = guarded("");
    user.write("api.py", "");
    user.write("db.py", "");
    route(&user, "tidy up");
    let plan = host(&user, "claude-code").call("plan_task", json!({ "task": "add paging to api.py and db.py" }));
    assert_eq!(plan["routing_guard"]["mode"], "routed_plan");
    assert_has(&hook(&user, &user.project, edit("api.py")).unwrap(), "belongs to a plan");
    let by_subagent = |file| {
        let mut input = edit(file);
        input["agent_id"] = "a1".into();
        hook(&user, &user.project, input)
    };
    assert_eq!(by_subagent("api.py"), None);
    assert!(by_subagent("other.py").is_some());
}
