//! Swarms on Claude Code and Codex together, and swarms and verdicts with Git LFS and git-crypt.

use serde_json::{Value, json};

use super::support::{Harness, Model, Step};
use crate::{
    corpus::{gated_project, places, task, verdict},
    support::{Ran, Sandbox, assert_has, eventually},
    swarm::{assert_states, on_branch, random_git, run, step, team},
};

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

fn with_lfs(user: Sandbox) -> Sandbox {
    user.git(&["lfs", "install", "--skip-repo"]);
    user
}

fn encrypt(user: &Sandbox, path: &str) {
    user.git(&["crypt", "init"]);
    user.write(".gitattributes", format!("{path} filter=git-crypt diff=git-crypt\n"));
    user.write(path, "COLOUR=teal\n");
    user.commit_all();
}

#[test]
#[ignore = "needs git-lfs"]
fn no_sequence_of_git_commands_loses_work_in_git_lfs() {
    random_git::check(with_lfs(team()), "*.bin filter=lfs diff=lfs merge=lfs -text", 100..112);
}

#[test]
#[ignore = "needs git-crypt"]
fn a_swarm_reads_and_edits_files_that_git_crypt_keeps_encrypted() {
    let user = team();
    encrypt(&user, "private.env");
    let subtasks = [step("a", "grep teal private.env && echo SIZE=9 >> private.env", &[])];
    let swarm = run(&user, json!({ "verify": "grep SIZE=9 private.env", "subtasks": subtasks }));
    assert_states(&swarm, "completed", "merged");
    assert!(on_branch(&user, &swarm, "private.env").starts_with("\0GITCRYPT"));
    user.json(&["swarm", "merge", swarm["swarm_id"].as_str().unwrap()]);
    assert_eq!(user.read("private.env"), "COLOUR=teal\nSIZE=9\n");
}

#[test]
#[ignore = "needs git-lfs"]
fn a_verdict_reads_a_file_in_git_lfs_or_says_that_it_could_not() {
    let user = gated_project(with_lfs(Sandbox::new()));
    user.write(".gitattributes", "src/big.rs filter=lfs -text\n");
    user.write("src/big.rs", "old.unwrap();\n");
    user.commit_all();
    let harmless = task(&user, "echo 'fine();' >> src/big.rs");
    assert_eq!(verdict(&user, &harmless)["merge_blocked_reason"], "clean");
    assert_eq!(places(&verdict(&user, &task(&user, "echo 'new.unwrap();' >> src/big.rs"))), ["src/big.rs:3"]);
    std::fs::remove_dir_all(user.project.join(".git/lfs")).unwrap();
    std::fs::remove_file(user.project.join("src/big.rs")).unwrap();
    let pointer = "git show HEAD:src/big.rs | sed 's/sha256:..../sha256:0000/' > src/big.rs";
    assert_eq!(verdict(&user, &task(&user, pointer))["merge_blocked_reason"], "unverified");
}

#[test]
#[ignore = "needs git-crypt"]
fn a_verdict_does_not_vouch_for_a_file_that_git_crypt_has_encrypted() {
    let user = gated_project(Sandbox::new());
    encrypt(&user, "src/keys.rs");
    let found = verdict(&user, &task(&user, "echo 'new.unwrap();' >> src/keys.rs"));
    assert_eq!((&found["merge_blocked_reason"], &found["satisfied"]), (&json!("unverified"), &json!([])));
}
