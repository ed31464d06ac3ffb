use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, assert_has};

#[track_caller]
fn refuses(user: &Sandbox, subtasks: Value, problem: &str) {
    user.write("plan.json", json!({ "goal": "g", "subtasks": subtasks }).to_string());
    assert_has(user.tommy(&["plan", "plan.json"]).fails(2), problem);
}

#[test]
fn a_bad_plan_is_refused_with_its_cause() {
    let user = Sandbox::new();
    std::os::unix::fs::symlink(&user.home, user.project.join("link")).unwrap();
    let needing = |id: &str, needs: &str| json!({ "id": id, "description": "d", "depends_on": [needs] });
    refuses(&user, json!([needing("z", "a"), needing("a", "b"), needing("b", "a")]), "cycle: a -> b -> a");
    refuses(&user, json!([needing("a", "a")]), "cycle: a -> a");
    refuses(&user, json!([needing("a", "nobody")]), "unknown id \"nobody\"");
    refuses(&user, json!([{ "id": 1, "description": "d" }, { "id": "1", "description": "d" }]), "duplicate id");
    refuses(&user, json!([{ "id": "a", "description": " " }]), "needs a description");
    refuses(&user, json!([{ "id": "a", "description": "d", "dependsOn": ["b"] }]), "is it depends_on?");
    refuses(&user, json!([{ "id": "a", "description": "d", "tier": "huge" }]), "subtask 1: unknown variant `huge`");
    refuses(&user, json!([]), "no subtasks");
    let risky = json!([{ "id": "a", "description": "Fix the SQL injection in the login", "tier": "low" }]);
    user.write("plan.json", json!({ "goal": "g", "subtasks": risky }).to_string());
    assert_has(user.tommy(&["plan", "plan.json"]).fails(1), "subtask \"a\": low is below this task's floor");
    for path in ["../x", "a/../../x", "/etc/passwd", "~/x", "link/x"] {
        refuses(&user, json!([{ "description": "d", "target_files": [path] }]), "is outside the workspace");
    }
    refuses(&user, json!([{ "description": "d", "target_files": [".git/config"] }]), "git's own files");
    user.write("plan.yaml", "goal: g\nsubtasks:\n  - id: [\n");
    assert_has(user.tommy(&["plan", "plan.yaml"]).fails(2), "line ");
    assert_has(user.tommy(&["swarm", "run", "paln.yaml"]).fails(1), "there is no plan file paln.yaml");
}

#[test]
fn subtasks_on_one_file_are_ordered_and_waves_keep_to_the_limit() {
    let user = Sandbox::new().var("TOMMY_CFG_WAVE_LIMIT", "2");
    let plan = "\u{feff}goal: g\r\nsubtasks:\r\n\
        - {id: y, description: one, target_files: src/a.rs}\r\n\
        - {id: n, description: two, target_files: [./src/]}\r\n\
        - {id: 3, description: three}\r\n\
        - {id: 4, description: four}\r\n";
    let ran = Ran::with_input(&mut user.command(&["plan", "-"]), plan);
    assert_eq!(ran.json()["subtasks"][1]["after"], json!(["y"]));
    assert_has(&ran.stderr, "wave 1: y, 3\nwave 2: n, 4\n");
}

#[test]
fn a_printed_plan_reads_back_the_same() {
    let user = Sandbox::new();
    user.write("a.py", "");
    let task = "Fix a.py, then add tests. Do not touch b.py";
    user.write("plan.json", user.tommy(&["plan", task, "--topology", "star"]).ok());
    assert_eq!(user.tommy(&["plan", "plan.json", "--topology", "star"]).ok(), user.read("plan.json"));
}
