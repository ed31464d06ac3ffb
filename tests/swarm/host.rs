use super::*;
use crate::support::{Mcp, assert_has, assert_lacks};

fn claude(user: &Sandbox) -> Mcp {
    Mcp::connect(&mut user.mcp_command(&["--tools", "swarm"]), "claude-code", json!({}))
}

fn three_steps() -> Value {
    json!({ "task": "Add invoices", "subtasks": [
        { "id": "model", "description": "Write the invoice model", "target_files": ["model.py"] },
        { "id": "view", "description": "Write the invoice view", "target_files": ["view.py"], "depends_on": ["model"] },
        { "id": "docs", "description": "Fix a typo in the docs", "target_files": ["README.md"], "depends_on": ["view"] },
    ] })
}

fn wave(id: &Value, wave: u32, agents: Value) -> Value {
    json!({ "run_id": id, "wave": wave, "agents": agents })
}

#[test]
fn each_agent_is_routed_and_briefed_and_gets_its_upstream_results() {
    let user = team();
    user.json(&["remember", "Invoice totals are kept in cents"]);
    user.tommy(&["corpus", "add", "Every invoice model MUST be immutable"]).ok();
    let mut host = claude(&user);
    let plan = host.call("plan_task", three_steps());
    let (id, agent) = (&plan["host_run_id"], &plan["host_spawn_waves"][0]["agents"][0]);
    assert_eq!(plan["waves"], json!([["model"], ["view"], ["docs"]]));
    assert_eq!([&agent["tool"], &agent["model"], &agent["name"]], ["Agent", "sonnet", "app-model-claude"]);
    assert_eq!(plan["subtasks"][2]["model"], "haiku");
    for wanted in [
        "PURPOSE: implement\n",
        "GOAL: Add invoices",
        "in cents",
        "MUST be immutable",
        "Create new files",
        "TASK: Write the invoice model",
    ] {
        assert_has(agent["prompt"].as_str().unwrap(), wanted);
    }

    user.write("model.py", "class Bill: ...");
    user.commit_all();
    let done = json!([{ "task_id": agent["task_id"], "success": true, "output_excerpt": "The class is Bill" }]);
    let reported = host.call("report_host_wave", json!({ "wave": 1, "agents": done }));
    let next = &reported["host_spawn_waves"][0];
    assert_eq!((&reported["run_id"], &next["wave"]), (id, &json!(2)));
    assert_has(next["agents"][0]["prompt"].as_str().unwrap(), "The class is Bill");
    let notes = &plan["host_spawn_waves"][1]["agents"][0]["upstream"][0]["artifact_path"];
    assert_eq!((notes, &*user.read(notes.as_str().unwrap())), (&agent["artifact_path"], "The class is Bill\n"));
    host.call("record_outcome", json!({ "task_id": agent["task_id"], "outcome": "revised" }));
    assert_eq!(user.git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn any_client_gets_a_small_plan_with_an_id_of_its_own() {
    let user = team();
    let mut host = user.mcp();
    let [first, second] = ["plan_task", "decompose_task"].map(|tool| host.call(tool, three_steps()));
    assert_ne!(first["host_run_id"], second["host_run_id"]);
    assert_eq!(first["host_spawn_waves"][0]["agents"][0]["tool"], "Task");
    assert_eq!(first.to_string().matches("PURPOSE:").count(), 3, "no agent is repeated");
    assert!(first.to_string().len() < 6000, "{}", first.to_string().len());
    let fleet = host.call("fleet_plan", json!({ "task": "Fix the \"title\" in README.md" }));
    assert_eq!(fleet["fleet_waves"][0]["command"], r#"/fleet "Fix the \"title\" in README.md Files: README.md""#);
    assert_eq!(fleet["plan"]["host_run_id"], fleet["host_run_id"]);
}

#[test]
fn refusals_are_errors_and_unknown_runs_are_refused() {
    let user = team();
    let mut host = user.mcp();
    let unknown = json!({ "swarm_id": "deadbeef", "failed_swarm_id": "deadbeef", "checkpoint_index": 1, "wave": 1,
        "agents": [], "outcome": "accepted", "discovered_files": ["a"] });
    for tool in [
        "report_host_wave",
        "report_host_swarm_complete",
        "expand_host_plan",
        "inspect_swarm",
        "resume_swarm_inspect",
        "resume_swarm_confirm",
    ] {
        assert_eq!(host.refused(tool, unknown.clone())["error"], "not_found", "{tool}");
    }
    assert_eq!(host.refused("execute_swarm", json!({ "task": "x".repeat(10_001) }))["error"], "input_too_large");
    let cycle = json!({ "task": "t", "subtasks": [{ "id": 1, "description": "d", "depends_on": [1] }] });
    assert_eq!(host.refused("plan_task", cycle)["error"], "invalid_plan");
    assert_eq!(host.refused("plan_task", json!({ "task": "t", "cwd": user.home }))["error"], "refused");
}

#[test]
fn no_report_is_dropped() {
    let user = team();
    let mut host = user.mcp();
    let id = host.call("plan_task", three_steps())["host_run_id"].clone();
    for file in ["model.py", "view.py", "README.md"] {
        user.write(file, "Invoices");
    }
    let entries = json!([
        { "id": "extra", "description": "Tidy the imports", "success": true },
        { "spawn_id": "toolu_01", "touched_files": [user.project.join("model.py")], "output_excerpt": "done" },
    ]);
    assert_eq!(host.call("report_host_wave", wave(&id, 1, entries))["recorded"], json!(["extra", "model"]));
    user.kill_daemon();
    host.call("report_host_swarm_complete", with(wave(&id, 2, json!([{ "id": "view" }])), "outcome", "accepted"));
    assert_states(&host.call("inspect_swarm", json!({ "swarm_id": id })), "completed", "done done skipped done");
    host.call("report_host_wave", wave(&id, 3, json!([{ "id": "docs", "output_excerpt": "late" }])));
    let swarm = host.call("inspect_swarm", json!({ "swarm_id": id }));
    assert_eq!(
        (&subtask(&swarm, "docs")["result"], &subtask(&swarm, "model")["touched_files"]),
        (&json!("late"), &json!(["model.py"]))
    );
    assert_eq!(host.call("learning_pattern_health", json!({}))["patterns_tracked"], 4);
}

#[test]
fn a_run_that_is_closed_with_no_work_done_does_not_complete() {
    let user = team();
    let mut host = user.mcp();
    let id = host.call("plan_task", three_steps())["host_run_id"].clone();
    host.call("report_host_swarm_complete", json!({ "run_id": id, "outcome": "accepted" }));
    assert_states(&host.call("inspect_swarm", json!({ "swarm_id": id })), "failed", "skipped skipped skipped");
}

#[test]
fn a_failed_run_restarts_from_a_checkpoint() {
    let user = team();
    let mut host = user.mcp();
    let id = host.call("execute_swarm", three_steps())["result"]["swarm_id"].clone();
    user.write("model.py", "class Bill: ...");
    host.call("report_host_wave", wave(&id, 1, json!([{ "id": "model", "output_excerpt": "The class is Bill" }])));
    let failed = host.call("report_host_wave", wave(&id, 2, json!([{ "id": "view", "success": false }])));
    assert_eq!((&failed["skipped"], &failed["host_spawn_waves"]), (&json!(["docs"]), &json!([])));
    host.call("report_host_swarm_complete", with(wave(&id, 2, json!([])), "outcome", "rejected"));
    assert_eq!(
        host.refused("expand_host_plan", json!({ "run_id": id, "discovered_files": ["x.py"] }))["error"],
        "conflict"
    );

    let points = host.call("resume_swarm_inspect", json!({ "failed_swarm_id": id }));
    let verdicts: Vec<&Value> =
        points["checkpoints"].as_array().unwrap().iter().map(|point| &point["verdict"]).collect();
    assert_eq!(verdicts, ["fail", "fail", "pass"]);
    host.refused("resume_swarm_confirm", json!({ "failed_swarm_id": id, "checkpoint_index": 9 }));
    let again = &host.call("resume_swarm_confirm", json!({ "failed_swarm_id": id, "checkpoint_index": 1 }))["result"];
    assert_eq!(again["lineage"], json!({ "parent_swarm_id": id, "checkpoint_index": 1, "chosen_checkpoint_index": 1 }));
    assert_ne!(again["swarm_id"], id);
    let first = &again["host_spawn_waves"][0];
    assert_eq!((&first["wave"], &first["agents"][0]["id"]), (&json!(2), &json!("view")));
    assert_has(first["agents"][0]["prompt"].as_str().unwrap(), "The class is Bill");
}

#[test]
fn expansion_goes_on_from_the_last_wave_and_skips_what_has_an_owner() {
    let user = team();
    let mut host = user.mcp();
    let request = with(with(three_steps(), "max_agents", 4), "do_not_touch", ["vendor/"]);
    let id = host.call("execute_swarm", request)["result"]["swarm_id"].clone();
    let files = ["model.py", "tax.py", "../out.py", "vendor/x.py"];
    let grown = host.call(
        "expand_host_plan",
        json!({ "run_id": id, "discovered_files": files, "descriptions": { "tax.py": "add VAT" } }),
    );
    assert_eq!(
        (&grown["new_files"], &grown["start_wave"], &grown["plan_revision"]),
        (&json!(["tax.py"]), &json!(4), &json!(2))
    );
    assert_eq!(grown["skipped_files"].as_object().unwrap().len(), 3);
    assert_has(grown["host_spawn_waves"][0]["agents"][0]["prompt"].as_str().unwrap(), "tax.py: add VAT");
    let full = host.call("expand_host_plan", json!({ "run_id": id, "discovered_files": ["more.py"] }));
    assert_eq!((&full["expanded"], &full["deferred_files"]), (&json!(false), &json!(["more.py"])));
}

#[test]
fn a_looks_findings_expand_a_hosts_plan() {
    let user = team();
    user.write("slow.py", "");
    let mut host = user.mcp();
    let id = host.call("plan_task", json!({ "task": "Go faster", "subtasks": [look()] }))["host_run_id"].clone();
    let findings = "- FILE: tests/test_slow.py - time it\n- FILE: `slow.py` - cache it";
    let reported = host.call("report_host_wave", wave(&id, 1, json!([{ "id": "look", "output_excerpt": findings }])));
    let files = |at: usize| &reported["host_spawn_waves"][at]["agents"][0]["target_files"][0];
    assert_eq!([files(0), files(1)], ["slow.py", "tests/test_slow.py"]);
}

#[test]
fn a_budget_preview_holds_the_run_until_it_is_confirmed_once() {
    let user = team();
    let mut host = claude(&user);
    let request = with(three_steps(), "budget_limit", 0.001);
    let held = host.call("execute_swarm", request.clone())["result"].clone();
    assert!(
        held["preview"] == true && held["budget_delta"].as_f64().unwrap() > 0.0 && held["swarm_id"].is_null(),
        "{held}"
    );
    assert_eq!(user.json(&["swarm", "list", "--all"]), json!([]));
    let confirmed = with(request.clone(), "preview_token", held["preview_token"].clone());
    assert_eq!(
        host.refused("execute_swarm", with(confirmed.clone(), "task", "Another"))["error"],
        "invalid_preview_token"
    );
    assert_eq!(
        host.call("execute_swarm", confirmed.clone())["result"]["cost_estimate"]["estimated"],
        held["estimated_cost"]
    );
    assert_eq!(host.refused("execute_swarm", confirmed)["error"], "invalid_preview_token");
    assert!(
        host.call("execute_swarm", with(request.clone(), "unlimited_budget", true))["result"]["swarm_id"].is_string()
    );

    let mut estimate = |tier: &str| {
        let subtasks = json!([{ "description": "Write the view", "tier": tier }]);
        let run = host.call("execute_swarm", json!({ "task": "t", "subtasks": subtasks, "budget_limit": 100 }));
        run["result"]["cost_estimate"]["estimated"].as_f64().unwrap()
    };
    assert!(estimate("high") > 10.0 * estimate("low"), "the estimate follows the models' prices");
}

#[test]
fn a_plans_guard_replaces_a_routes_and_ends_with_the_run() {
    let user = team();
    config_yaml(&user, "routing_policy: {mode: guarded}");
    let mut host = claude(&user);
    host.call("route_task", json!({ "task": "Fix the typo in other.py" }));
    let plan = host.call("plan_task", three_steps());
    let mut guard = |tool: &str, arguments: Value| host.call(tool, arguments);
    assert_eq!(guard("validate_routing_guard", json!({ "target_file": "model.py" }))["mode"], "routed_plan");
    guard("report_host_swarm_complete", with(wave(&plan["host_run_id"], 1, json!([])), "outcome", "accepted"));
    assert_ne!(guard("validate_routing_guard", json!({ "target_file": "model.py" }))["mode"], "routed_plan");
}

#[test]
fn an_approved_agents_guidance_reaches_matching_prompts_without_polluting_what_is_learned() {
    let user = team();
    user.json(&["remember", "The serializer uses zebra encoding"]);
    let mut host = user.mcp();
    let mut plan_and_report = |file: &str| {
        let subtasks = json!([{ "description": format!("Add a serializer to {file}"), "tier": "low" }]);
        let plan = host.call("plan_task", json!({ "task": "Serialize", "subtasks": subtasks }));
        let prompt = plan["host_spawn_waves"][0]["agents"][0]["prompt"].as_str().unwrap().to_owned();
        user.write(file, "def serialize(): ...");
        let done = json!([{ "prompt": prompt, "success": true, "output_excerpt": "Derived it" }]);
        host.call("report_host_swarm_complete", with(wave(&plan["host_run_id"], 1, done), "outcome", "accepted"));
        prompt
    };
    let before = ["a.py", "b.py", "c.py", "d.py", "e.py"].map(&mut plan_and_report);
    let queue = user.mcp().call("agent_queue_list", json!({ "project_id": user.project }));
    assert_lacks(&queue.to_string(), "zebra");
    let draft = &queue["items"][0];
    user.tommy(&["inspect", "approvals", "approve", &draft["id"].to_string()]).ok();
    assert_lacks(&before[4], draft["name"].as_str().unwrap());
    assert_has(&plan_and_report("f.py"), draft["name"].as_str().unwrap());
}

#[test]
fn delegate_mode_runs_the_swarm_but_starts_claude_code_only_if_listed() {
    let user = team().harness("claude", AGENT);
    config_yaml(&user, "swarm: {host_execution_mode: delegate}");
    let mut host = claude(&user);
    let request = json!({ "task": "Ship", "subtasks": [with(step("a", "touch a", &[]), "harness", "claude")] });
    assert_eq!(host.refused("execute_swarm", request.clone())["error"], "HostDelegationBlocked");

    config_yaml(
        &user,
        "swarm: {host_execution_mode: delegate}\nproviders: {router_only_allow_execution: [claude-code]}",
    );
    let started = host.call("execute_swarm", request.clone());
    assert_eq!((&started["started"], &started["result"]["host_spawn_waves"]), (&json!(true), &json!([])));
    assert_states(&user.json(&["swarm", "wait", &id_of(&started["result"])]), "completed", "merged");
    assert_eq!(host.call("plan_task", request)["host_execution_contract"], "spawn_subagents");
}

#[test]
fn a_delegated_swarm_restarts_from_a_checkpoints_commit() {
    let user = team().conf("SWARM_RETRIES=0");
    config_yaml(&user, "swarm: {host_execution_mode: delegate}");
    let mut host = user.mcp();
    let subtasks = [step("a", "touch a", &[]), step("b", "touch b; [ $TRY = 2 ]", &["a"])];
    let id = id_of(&host.call("execute_swarm", json!({ "task": "Ship", "subtasks": subtasks }))["result"]);
    user.tommy(&["swarm", "wait", &id]).fails(1);
    let again = host.call("resume_swarm_confirm", json!({ "failed_swarm_id": id, "checkpoint_index": 1 }));
    let swarm = user.json(&["swarm", "wait", &id_of(&again)]);
    assert_eq!((&*files_on_branch(&user, &swarm), &*runs(&user)), ("README.md a b", "a b b"));
}

#[test]
fn delegate_mode_fails_over_to_claude_code_only_if_listed() {
    let user = team().harness("claude", AGENT).conf("FAILOVER=limited,claude\nSWARM_RETRIES=0");
    let limit =
        json!({ "type": "result", "subtype": "success", "is_error": true, "api_error_status": 429, "result": "limit" });
    user.program("limited", &format!("read -r task; echo '{limit}'"));
    let profile = "[limited]\nheadless.args = ['{prompt_file}']\nheadless.driver = 'claude'";
    user.write(user.paths().harness_drop_ins().join("limited.toml"), profile);
    let request = json!({ "task": "Ship", "subtasks": [with(step("a", "touch a", &[]), "harness", "limited")] });
    for (listed, state, ran) in [("", "failed", ""), ("claude-code", "completed", "a")] {
        let providers = format!("providers: {{router_only_allow_execution: [{listed}]}}");
        config_yaml(&user, &format!("swarm: {{host_execution_mode: delegate}}\n{providers}"));
        let id = id_of(&user.mcp().call("execute_swarm", request.clone())["result"]);
        let swarm = user.tommy(&["swarm", "wait", &id, "--json"]).json();
        assert_eq!((swarm["state"].as_str().unwrap(), &*runs(&user)), (state, ran), "{swarm:#}");
    }
}
