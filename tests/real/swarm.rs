//! One swarm on Claude Code and Codex together.

use serde_json::{Value, json};

use super::support::{Harness, Model, Step};
use crate::support::{Ran, Sandbox, assert_has, eventually};

#[test]
#[ignore = "needs Claude Code and Codex"]
fn twelve_subtasks_on_claude_code_and_codex_end_as_one_passing_branch() {
    use Harness::{Claude, Codex};
    let model = Model::start();
    let user = Sandbox::new().real(Claude, &model).real(Codex, &model);
    user.write("test.sh", "! grep -r BROKEN --include='*.txt' .\n");
    user.commit_all();

    // Only a retry is shown its evidence. Claude Code will not overwrite a file unread, so Codex does the overwriting.
    model.script([
        Codex.write("list.txt", "x\ny\n").when("merge conflict in list.txt"),
        Codex.write("flaky.txt", "fixed\n").when("flaky.txt:BROKEN"),
    ]);
    let work: [(&str, Harness, &str, &str, &[&str]); 12] = [
        ("x", Codex, "list.txt", "x\n", &[]),
        ("y", Codex, "list.txt", "y\n", &[]),
        ("top", Claude, "top.txt", "top\n", &[]),
        ("left", Claude, "left.txt", "left\n", &["top"]),
        ("right", Codex, "right.txt", "right\n", &["top"]),
        ("bottom", Claude, "bottom.txt", "bottom\n", &["left", "right"]),
        ("first", Claude, "shared.txt", "first\n", &[]),
        ("second", Codex, "shared.txt", "first\nsecond\n", &[]),
        ("flaky", Codex, "flaky.txt", "BROKEN\n", &[]),
        ("docs", Claude, "docs/use.txt", "docs\n", &[]),
        ("notes", Claude, "notes.txt", "notes\n", &[]),
        ("last", Claude, "last.txt", "last\n", &["bottom", "flaky", "x", "y"]),
    ];
    let subtask = |&(id, harness, path, content, needs): &(&str, Harness, &str, &str, &[&str])| {
        let own = format!("You are subtask {id} of");
        model.script([
            harness.write(path, content).when(&own),
            Step::say(&format!("The {id} part is written")).when(&own),
        ]);
        // The two that conflict declare no file, and count as long so that they start together.
        let (files, minutes) = if path == "list.txt" { (vec![], 100) } else { (vec![path], 1) };
        json!({ "id": id, "description": format!("Write {path}"), "harness": harness.name(), "depends_on": needs,
                "target_files": files, "minutes": minutes })
    };
    let plan = json!({ "goal": "Write the files", "verify": "sh test.sh", "subtasks": work.iter().map(subtask).collect::<Vec<_>>() });
    let plan = user.write(user.root.join("plan.json"), plan.to_string());
    let id = user.json(&["swarm", "run", plan.to_str().unwrap(), "--detach"])["swarm_id"].as_str().unwrap().to_owned();
    for at in 0..work.len() {
        let has_ended = |swarm: &Value| swarm["subtasks"][at]["state"] == "merged" || swarm["state"] != "running";
        eventually(work[at].0, || Some(user.json(&["swarm", "status", &id])).filter(has_ended));
    }

    let swarm = user.tommy(&["swarm", "wait", &id, "--json"]).json();
    assert_eq!((&swarm["state"], &swarm["counters"]), (&json!("completed"), &json!({ "merged": 12 })), "{swarm:#}");
    let attempts = swarm["subtasks"].as_array().unwrap().iter().map(|subtask| subtask["attempts"].as_u64().unwrap());
    assert_eq!(attempts.sum::<u64>(), 14, "{swarm:#}");
    assert!(swarm["cost_usd"].as_f64().unwrap() > 0.0);
    assert_has(&model.await_request("You are subtask bottom of"), "The right part is written");
    assert_eq!(user.git(&["status", "--porcelain", "--ignored"]), "");

    user.json(&["swarm", "merge", &id]);
    Ran::of(user.outside("sh").arg("test.sh")).ok();
    assert_eq!(
        ["list.txt", "shared.txt", "flaky.txt"].map(|path| user.read(path)),
        ["x\ny\n", "first\nsecond\n", "fixed\n"]
    );
    assert_eq!(user.git(&["ls-files"]).lines().count(), 11, "a harness's own files were committed");
}
