//! The fields of each result, as Threnody's users read them.

use serde_json::{Value, json};

use crate::support::{Mcp, Sandbox, assert_has};

/// Each field is a path with dots, and ends in a mark of its type: `"` text, `#` number, `?` boolean, `[` list,
/// `{` object, or `*` for any, null included.
#[track_caller]
fn assert_fields(reply: &Value, fields: &str) {
    for field in fields.split_whitespace() {
        let (path, mark) = field.split_at(field.len() - 1);
        let found = match reply.pointer(&format!("/{}", path.replace('.', "/"))) {
            None => panic!("{path} is missing from {reply:#}"),
            Some(_) if mark == "*" => continue,
            Some(Value::Null) => "null",
            Some(Value::String(_)) => "\"",
            Some(Value::Number(_)) => "#",
            Some(Value::Bool(_)) => "?",
            Some(Value::Array(_)) => "[",
            Some(Value::Object(_)) => "{",
        };
        assert_eq!(found, mark, "{path} in {reply:#}");
    }
}

fn claude_code() -> (Sandbox, Mcp) {
    let user = Sandbox::new();
    user.program("claude", "");
    user.write("a.py", "");
    user.commit_all();
    let host = Mcp::connect(&mut user.mcp_command(&["--tools", "all"]), "claude-code", json!({}));
    (user, host)
}

const RECEIPT: &str = r#"receipt_version# source_tool" task_hash" agent_count# selected.tier" selected.model"
    selected.provider" selected.estimated_cost_usd# selected.host_native? counterfactual.tier" counterfactual.model*
    counterfactual.estimated_cost_usd* savings.estimated_usd* savings.pct* skipped_calls[ rationale" disclaimer""#;
const SPAWN: &str = r#"tool" method" subagent_type" tier" model" prompt" caller" role""#;

#[test]
fn routes_and_their_outcomes() {
    let (user, mut host) = claude_code();
    let route = host.call("route_task", json!({ "task": "Fix the typo in a.py" }));
    assert_fields(
        &route,
        r#"tier" score# reason" model" host_model" agents# override? cache_hit? task_id" quick_action"
        routing_guard.mode" routing_guard.tier" routing_guard.file_hints[ routing_guard.expires_ts#
        execution_hint.mode" execution_hint.recommended_action" execution_hint.delegation_targets[
        execution_hint.host_native_method" execution_hint.host_native_model" cost_receipt.savings.pct#"#,
    );
    assert_fields(
        &route["execution_hint"]["economics"],
        r#"is_free? cost_rank# billing_tier" provider_cost_hint" estimated_cost_usd# cheapest_path_rationale"
        why_not_delegate" host_provider" host_model""#,
    );
    assert_fields(&route["host_spawn"], SPAWN);
    assert_fields(&route["cost_receipt"], RECEIPT);
    let guard = host.call("validate_routing_guard", json!({ "target_file": "a.py", "tool_name": "Edit" }));
    assert_fields(&guard, r#"valid? reason" mode* routing_guard*"#);

    let id = route["task_id"].as_str().unwrap();
    assert_eq!(host.call("inspect_task", json!({ "task_id": id }))["subtasks"][0]["success"], Value::Null);
    host.call("route_task", json!({ "task": "Fix another typo" }));
    assert_fields(&host.call("record_outcome", json!({ "task_id": id, "outcome": "revised" })), r#"stored? task_id""#);
    for task in [host.call("inspect_task", json!({ "task_id": id })), user.json(&["inspect", "task", id])] {
        assert_fields(&task, r#"task_id" subtasks.0.provider" subtasks.0.model" events[ failure_events[ attempts["#);
        assert_eq!(task["subtasks"][0]["success"], true);
    }
    let stats = host.call("learning_outcome_stats", json!({}));
    assert_fields(&stats, "success? window_start_time# window_end_time# computed_at#");
    assert_eq!(stats["outcome_distribution"]["low:haiku"]["revised"], 1, "{stats:#}");
    assert_eq!([&stats["total_tasks_in_window"], &stats["tasks_with_feedback"]], [2, 1]);
    assert_eq!(stats["coverage_percentage"], 50.0);
}

#[test]
fn reports_on_the_project() {
    let (user, mut host) = claude_code();
    let here = json!({ "project_id": "." });
    for status in [host.call("inspect_status", here.clone()), user.json(&["inspect", "status", "--project", "."])] {
        assert_fields(
            &status,
            r#"project_id" readiness.enabled[ readiness.disabled_features[ readiness.limits.fanout_cap#
            readiness.summary.pending_approval_count# limits.concurrency# limits.budget_hard_cap_tokens#
            limits.pending_approval_limit# provider_health[ adaptive_thresholds.bands["#,
        );
        assert_eq!(status["readiness"]["enabled_features"], json!(["learning", "fanout"]));
    }
    let tuned = host.call("tune_show", json!({ "project_id": ".", "key": "fanout_cap" }));
    assert_eq!((&tuned["key"], &tuned["value"]), (&json!("fanout_cap"), &json!(-1)));
    for (tool, fields) in [
        (
            "check_providers",
            r#"providers.0.name" providers.0.binary" providers.0.routeable? providers.0.router_only?
            providers.0.execution_routeable? providers.0.detect_reason" providers.0.models_summary{
            providers.0.billing" providers.0.health" total# routeable_count# delegation_utilities_enabled? caller""#,
        ),
        (
            "inspect_spend",
            r#"window" totals.subtask_count# totals.input_tokens# totals.output_tokens# totals.est_cost_usd*
            totals.counterfactual_cost_usd* totals.savings_usd* totals.free_subtask_count# totals.free_subtask_pct#
            by_tier[ by_provider[ routing_telemetry{ receipts[ disclaimer""#,
        ),
        ("learning_agent_summary", "success? total# active[ pending[ rejected[ approval_queue_length#"),
        (
            "learning_pattern_health",
            "success? patterns_tracked# mature_patterns# pending_proof# draft_proposals# active_agents#
            outcome_coverage_percentage#",
        ),
        ("learning_audit_log", "success? events[ count#"),
        ("agent_queue_list", "count# items["),
        ("list_subtasks", "active_groups[ active_count# recent[ recent_count#"),
        ("inspect_write_audit", "entries["),
    ] {
        assert_fields(&host.call(tool, here.clone()), fields);
    }
}

#[test]
fn stored_keys() {
    let (_user, mut host) = claude_code();
    let key = json!({ "scope": "task", "project_id": ".", "task_id": "t", "key": "k", "value": ["red fox"] });
    for tool in ["memory_set", "memory_get"] {
        let fields = r#"key" scope" project_id" task_id" value[ value_type" updated_at#"#;
        assert_fields(&host.call(tool, key.clone()), fields);
    }
    let listed = host.call("memory_list", key.clone());
    assert_fields(&listed, r#"0.key" 0.scope" 0.updated_at# 0.value_type" 0.value_size#"#);
    let found = host.call("memory_search", json!({ "query": "foxes" }));
    assert_fields(&found, r#"query" count# hits["#);
    assert_fields(&found["hits"][0], r#"scope" project_id" task_id" key" snippet" rank#"#);
    assert_fields(&host.call("memory_delete", key), "deleted?");
}

#[test]
fn plans() {
    let (_user, mut host) = claude_code();
    let fleet = host.call("fleet_plan", json!({ "task": "Fix a.py, then create b.py" }));
    assert_fields(&fleet, r#"plan{ host_run_id" execution_note""#);
    assert_fields(&fleet["fleet_waves"][0], r#"wave_number# parallel? command" agents.0.tier" agents.0.prompt""#);
    let plan = &fleet["plan"];
    assert_fields(
        plan,
        r#"analysis" waves.0[ total_agents# strategy" topology" cache_hit? token_estimate* coverage{ sanitization{
        plan_summary{ host_run_id" workspace_root" host_execution_contract" learning_report_contract* routing_guard{
        inline_files["#,
    );
    assert_fields(&plan["cost_receipt"], RECEIPT);
    assert_fields(&plan["subtasks"][0], r#"id* description" tier" model" depends_on[ target_file" role""#);
    let wave = &plan["host_spawn_waves"][0];
    assert_fields(wave, r#"wave# parallel? spawn_batch[ execution_contract""#);
    assert_fields(&wave["agents"][0], SPAWN);
    assert_fields(&wave["agents"][0], r#"id" task_id" wave_id" spawn_required? target_files[ artifact_path""#);
    assert_fields(&plan["host_spawn_waves"][1]["agents"][0]["upstream"][0], r#"id" artifact_path""#);
}

#[test]
fn a_swarm_from_its_start_to_a_close_that_names_no_wave() {
    let (user, mut host) = claude_code();
    let task = "Fix a.py, then create b.py";
    let held = host.call("execute_swarm", json!({ "task": task, "budget_limit": 0 }));
    assert_fields(
        &held["result"],
        r#"preview? preview_token" expires_in# estimated_cost# budget_limit# budget_delta#"#,
    );
    let started = host.call("execute_swarm", json!({ "task": task }));
    assert_fields(&started, "started?");
    assert_fields(
        &started["result"],
        r#"swarm_id" host_execution_mode" awaiting_host_execution? host_spawn_waves[ plan_summary{ workspace_root"
        cost_estimate.estimated# cost_estimate.currency" cost_estimate.method" routing_guard{ cost_receipt{"#,
    );
    let id = &started["result"]["swarm_id"];
    user.write("a.py", "fixed\n");
    let agents = json!([{ "success": true, "touched_files": ["a.py"] }]);
    let unnumbered = host.refused("report_host_wave", json!({ "run_id": id, "agents": agents }));
    assert_has(&unnumbered.to_string(), "needs wave and agents");
    let reported = host.call("report_host_wave", json!({ "run_id": id, "wave": 1, "agents": agents }));
    assert_fields(&reported, r#"run_id" wave# deferred? agents_recorded# terminal?"#);
    let swarm = host.call("inspect_swarm", json!({ "swarm_id": id }));
    assert_fields(&swarm, r#"swarm_id" status" topology" effective_agents# created_ts# parent_swarm_id*"#);
    assert_eq!(swarm["progress_counters"], json!({ "host_waves_completed": 1, "host_agents_reported": 1 }));
    let grown = host.call("expand_host_plan", json!({ "run_id": id, "discovered_files": ["c.py"] }));
    assert_fields(&grown, "expanded? new_files[ deferred_files[ host_spawn_waves[ start_wave# plan_revision#");

    let closed = host.call("report_host_swarm_complete", json!({ "run_id": id, "outcome": "rejected" }));
    assert_eq!((&closed["finalize"]["status"], &closed["terminal"]), (&json!("failed"), &json!(true)));
    let checkpoints = host.call("resume_swarm_inspect", json!({ "failed_swarm_id": id }));
    assert_fields(&checkpoints, "checkpoint_count#");
    assert_fields(&checkpoints["checkpoints"][0], r#"checkpoint_index# plan_revision# verdict" short_summary""#);
    let resumed = host.call("resume_swarm_confirm", json!({ "failed_swarm_id": id, "checkpoint_index": 1 }));
    assert_fields(&resumed["result"], r#"swarm_id" lineage.parent_swarm_id" lineage.chosen_checkpoint_index#"#);

    user.write("b.py", "");
    user.write("c.py", "");
    let agents = json!([{ "touched_files": ["b.py"] }, { "touched_files": ["c.py"] }]);
    let report = json!({ "run_id": resumed["swarm_id"], "agents": agents, "outcome": "accepted" });
    assert_eq!(host.call("report_host_swarm_complete", report)["finalize"]["status"], "completed");
}
