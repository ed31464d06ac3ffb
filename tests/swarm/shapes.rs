use super::*;
use crate::support::assert_has;

fn two_areas() -> Value {
    let on = |id: &str, path: &str, needs: &[&str]| with(step(id, "Edit it", needs), "target_files", [path]);
    let subtasks =
        [on("a", "api/a.py", &[]), on("b", "api/b.py", &[]), on("c", "web/c.ts", &["a"]), on("d", "web/d.ts", &["a"])];
    json!({ "task": "Ship", "subtasks": subtasks })
}

#[test]
fn the_topologies_really_differ() {
    let user = team();
    let mut host = user.mcp();
    let mut waves = |field: &str, value: &str| {
        host.call("execute_swarm", with(two_areas(), field, value))["result"]["waves"].take()
    };
    let star = json!([["a", "b"], ["coordinator-1"], ["c", "d"], ["coordinator-2"]]);
    assert_eq!(waves("topology", "dag"), json!([["a", "b"], ["c", "d"]]));
    assert_eq!(waves("topology", "star"), star);
    assert_eq!(waves("topology", "hierarchical"), json!([["lead"], ["lead-api", "lead-web"], ["a", "b"], ["c", "d"]]));
    assert_eq!(waves("urgency_hint", "production outage"), star);
    assert_eq!(waves("urgency_hint", "not urgent"), waves("topology", "dag"));
}

#[test]
fn max_agents_is_never_exceeded() {
    let user = team();
    user.write("app.py", "");
    let mut host = user.mcp();
    for topology in ["dag", "star", "hierarchical"] {
        for request in [two_areas(), json!({ "task": "Make everything faster" })] {
            let run = host.call("execute_swarm", with(with(request, "topology", topology), "max_agents", 1));
            assert_eq!(run["result"]["total_agents"], 1, "{run}");
            assert_eq!(run["result"]["host_spawn_waves"][0]["agents"][0]["role"], "implement");
        }
    }
    user.tommy(&["tune", "set", "fanout_cap", "3"]).ok();
    user.tommy(&["tune", "set", "concurrency_limit", "1"]).ok();
    assert_eq!(host.call("plan_task", two_areas())["waves"].as_array().unwrap().len(), 3);
}

#[test]
fn a_coordinators_verdict_sends_work_back_before_the_next_round() {
    let user = team();
    let mut host = user.mcp();
    let id = host.call("execute_swarm", with(two_areas(), "topology", "star"))["result"]["swarm_id"].take();
    user.write("work.txt", "by a and b");
    host.call("report_host_wave", json!({ "swarm_id": id, "wave": 1, "agents": [{ "id": "a" }, { "id": "b" }] }));
    let verdict = json!([{ "id": "coordinator-1", "output_excerpt": "**REWORK:** b - the route is missing\nREWORK: c - not yours" }]);
    let next = host.call("report_host_wave", json!({ "swarm_id": id, "wave": 2, "agents": verdict }));
    assert_has(next["host_spawn_waves"][0]["agents"][0]["prompt"].as_str().unwrap(), "the route is missing");
    let waves = json!([["a", "b"], ["coordinator-1"], ["b-rework"], ["c", "d"], ["coordinator-2"]]);
    assert_eq!(host.call("inspect_swarm", json!({ "swarm_id": id }))["waves"], waves);
}

#[test]
fn the_daemon_runs_a_star_too() {
    let script = r#"if grep -q '^PURPOSE: review' "$1"; then echo "REWORK: a - $(cat a) is wrong"; else tail -1 "$TOMMY_TASK_FILE" > a; fi"#;
    let user = team().harness("star", script);
    let plan = plan_file(&user, json!({ "subtasks": [step("a", "draft", &[])] }));
    let swarm = user.json(&["swarm", "run", &plan, "--topology", "star", "--harness", "star"]);
    assert_states(&swarm, "completed", "merged done merged");
    assert_eq!(on_branch(&user, &swarm, "a"), "What is wrong: draft is wrong");
}
