//! Plans and tasks at their limits, and past them.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has};

fn write_plan(user: &Sandbox, count: usize, subtask: impl Fn(usize) -> Value) {
    user.write("plan.json", json!({ "goal": "g", "subtasks": (0..count).map(subtask).collect::<Value>() }).to_string());
}

#[test]
fn the_longest_chain_is_ordered_and_a_longer_one_refused() {
    let user = Sandbox::new();
    let link = |n: usize| json!({ "id": n, "description": "d", "depends_on": (n < 499).then_some(n + 1) });
    write_plan(&user, 500, link);
    assert_has(&user.tommy(&["plan", "plan.json"]).stderr, "wave 499: 1\nwave 500: 0\n");
    write_plan(&user, 10_000, link);
    assert_has(user.tommy(&["plan", "plan.json"]).fails(1), "10000 subtasks, and the most is 500");
}

#[test]
fn every_subtask_may_share_one_anchor() {
    let user = Sandbox::new();
    let subtasks: String = (1..500).map(|n| format!("- {{<<: *all, id: t{n}}}\n")).collect();
    user.write("plan.yaml", format!("goal: g\nsubtasks:\n- &all {{description: d, tier: high}}\n{subtasks}"));
    let last = &user.json(&["plan", "plan.yaml"])["subtasks"][499];
    assert_eq!((&last["id"], &last["tier"]), (&json!("t499"), &json!("high")));
}

#[test]
fn a_path_or_glob_that_cannot_be_used_is_refused_and_not_ignored() {
    let user = Sandbox::new();
    for (path, why) in [("a/".repeat(3000), "longer than a path can be"), ("*{a,b}".repeat(65), "not a usable glob")] {
        user.write(
            "plan.json",
            json!({ "goal": "g", "do_not_touch": path, "subtasks": [{ "description": "d" }] }).to_string(),
        );
        assert_has(user.tommy(&["plan", "plan.json"]).fails(2), why);
    }
}

#[test]
fn hundreds_of_steps_on_one_file_are_one_subtask_and_too_many_on_others_are_refused() {
    let user = Sandbox::new();
    user.write("a.py", "");
    assert_eq!(user.json(&["plan", &"then fix a.py ".repeat(300)])["subtasks"].as_array().unwrap().len(), 1);
    let steps: String = (0..501).map(|number| format!("then add {number}.py ")).collect();
    assert_has(user.tommy(&["plan", &steps]).fails(1), "the most is 500");
}
