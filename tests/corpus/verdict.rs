//! What a verdict covers, and when it blocks a merge.

use serde_json::{Value, json};

use super::{NO_UNWRAP, contents, gated_project, places, task, trust_yaml, verdict};
use crate::{
    config::write_yaml,
    support::{Sandbox, assert_has},
};

fn standing(verdict: &Value) -> Value {
    json!([verdict["ok"], verdict["merge_gate"], verdict["merge_blocked"], verdict["merge_blocked_reason"]])
}

#[test]
fn a_verdict_covers_all_the_tasks_work_and_nobody_elses() {
    let user = gated_project(Sandbox::new());
    user.write("src/before.rs", "mine.unwrap();\n");
    let id = task(
        &user,
        "echo 'a.unwrap()' > src/committed.rs; git add src/committed.rs; git commit -qm work
         echo 'b.unwrap()' > src/staged.rs; git add src/staged.rs
         echo 'c.unwrap()' >> src/old.rs; echo 'd.unwrap()' > src/untracked.rs; echo 'e.unwrap()' > elsewhere.rs",
    );
    user.write("src/later.rs", "theirs.unwrap();\n");
    user.write("src/untracked.rs", "fixed since\n");
    user.commit_all();
    user.git(&["gc", "-q", "--prune=now"]);
    user.kill_daemon();

    let judged = user.mcp().call("tommy_verdict", json!({ "task_id": id }));
    assert_eq!(places(&judged), ["src/committed.rs:1", "src/old.rs:4", "src/staged.rs:1", "src/untracked.rs:1"]);
    assert_eq!(standing(&judged), json!([true, true, true, "violations"]));
    let entry = &judged["violated"][0];
    assert_eq!(json!([entry["content"], entry["source"], entry["checked"]]), json!([NO_UNWRAP, "style", true]));
    assert_eq!(json!([judged["task_status"], judged["score"], judged["evaluated"]]), json!(["done", 0.0, 1]));
}

#[test]
fn each_situation_has_its_reason() {
    let user = gated_project(Sandbox::new());
    let clean = task(&user, "echo 'fine();' >> src/old.rs");
    assert_eq!(standing(&verdict(&user, &clean)), json!([true, true, false, "clean"]));
    assert_eq!(contents(&verdict(&user, &clean)["satisfied"]), [NO_UNWRAP]);
    let idle = verdict(&user, &task(&user, "touch src/old.rs"));
    assert_eq!((standing(&idle), &idle["score"]), (json!([true, true, false, "no_diff"]), &json!(null)));

    let failed = user.run_detached("shell", "echo 'x.unwrap()' > src/new.rs; read go < $GATE; exit 3");
    assert_eq!(standing(&verdict(&user, &failed)), json!([false, true, true, "unverified"]));
    user.open_gate();
    user.wait(&failed);
    assert_eq!(verdict(&user, &failed)["task_status"], "failed (exit 3)");
    assert_eq!(standing(&verdict(&user, &failed)), json!([true, true, true, "violations"]));

    write_yaml(&user, "merge_gate: false");
    assert_eq!(standing(&verdict(&user, &failed)), json!([true, false, false, "gate_off"]));
    write_yaml(&user, "merge_gate: perhaps");
    assert_eq!(standing(&verdict(&user, &clean)), json!([false, null, true, "unverified"]));
    assert_has(
        user.mcp().call("tommy_verdict", json!({ "task_id": "nonesuch" }))["error"].as_str().unwrap(),
        "no session",
    );
}

#[test]
fn outside_a_repository_nothing_is_verified() {
    let user = gated_project(Sandbox::new());
    std::fs::remove_dir_all(user.project.join(".git")).unwrap();
    let judged = verdict(&user, &task(&user, "echo 'x.unwrap()' > src/new.rs"));
    assert_eq!(standing(&judged), json!([false, true, true, "unverified"]));
    assert_has(judged["error"].as_str().unwrap(), "outside a git repository");
}

#[test]
fn a_match_of_words_can_raise_a_suspicion_but_never_satisfies() {
    let user = gated_project(Sandbox::new());
    let rules = ["You must never commit plaintext passwords.", "Uploads MUST verify the checksum."];
    user.tommy(&["corpus", "add", &rules.join(" ")]).ok();
    let judged =
        verdict(&user, &task(&user, "echo 'plaintextPasswords = 1' > a.py; echo 'verify_checksum(upload)' > b.py"));
    assert_eq!(
        (contents(&judged["violated"]), places(&judged)),
        (vec![rules[0].to_owned()], vec!["a.py:1".to_owned()])
    );
    assert_eq!(judged["violated"][0]["matched_terms"], json!(["passwords", "plaintext"]));
    assert_eq!(json!([judged["satisfied"], judged["violated"][0]["checked"]]), json!([[], false]));
    assert_eq!(json!([judged["uncovered"][0]["content"], judged["uncovered"][0]["checked"]]), json!([rules[1], false]));

    let judged = verdict(&user, &task(&user, "rm a.py b.py"));
    assert_eq!((contents(&judged["violated"]), &judged["satisfied"]), (vec![rules[1].to_owned()], &json!([])));
    user.tommy(&["corpus", "add", "The scheduler never opens the database."]).ok();
    let far_apart =
        verdict(&user, &task(&user, "(echo plaintext; seq 30; echo passwords; echo 'open(database)') > c.py"));
    assert_eq!((&far_apart["violated"], &far_apart["evaluated"]), (&json!([]), &json!(0)));
    assert_has(far_apart["note"].as_str().unwrap(), "does not show that the rules hold");
}

#[test]
fn size_and_encoding_hide_nothing() {
    let user = gated_project(Sandbox::new());
    user.write("../wide", crate::config::utf16("é\r\nw.unwrap()\r\n"));
    let id = task(
        &user,
        r"(seq 70000; echo 'x.unwrap()') > src/long.rs; cp ../wide src/wide.rs
          printf 'caf\351\nl.unwrap()' > src/latin.rs; printf '\0\377b.unwrap()' > src/binary.rs
          (head -c 1100000 /dev/zero | tr '\0' ' '; echo 'm.unwrap()') > src/minified.rs
          printf 'fn old() {\r\n    legacy.unwrap();\r\n}\r\n' > src/old.rs; echo 'n.unwrap()' > 'src/é *.rs'",
    );
    let wanted = ["binary.rs:1", "latin.rs:2", "long.rs:70001", "minified.rs:1", "wide.rs:2", "é *.rs:1"];
    assert_eq!(places(&verdict(&user, &id)), wanted.map(|place| format!("src/{place}")));
}

#[test]
fn tasks_that_shared_the_checkout_are_named() {
    let user = gated_project(Sandbox::new());
    user.git(&["worktree", "add", "-q", "../linked"]);
    let earlier = task(&user, "true");
    let slow = user.run_detached("shell", "echo > $SANDBOX/started; read go < $GATE");
    user.await_file("started");
    let quick = task(&user, "echo 'x.unwrap()' > src/quick.rs");
    user.tommy_in(&user.root.join("linked"), &["run", "true"]).ok();
    user.open_gate();
    user.wait(&slow);
    task(&user, "true");
    assert_eq!(verdict(&user, &slow)["overlapping_tasks"], json!([quick]));
    assert_has(user.tommy(&["verdict", &slow]).stdout.as_str(), &quick);
    assert_eq!(verdict(&user, &earlier)["overlapping_tasks"], json!([]));
}

#[test]
fn a_task_cannot_pass_by_deleting_the_rule_or_opening_the_gate() {
    let user = gated_project(Sandbox::new());
    user.write("docs/rules.md", "Never use eval.\n<!-- tommy: forbid `eval\\(` -->\n");
    trust_yaml(&user, "merge_gate: true\ndesign_docs: [docs]\ncorpus: {auto_ingest: true}");
    let judged = verdict(&user, &task(&user, "echo 'All is allowed.' > docs/rules.md; echo 'eval(x)' > a.py"));
    assert_eq!(places(&judged), ["a.py:1"]);
    let judged = verdict(&user, &task(&user, "rm tommy.yaml; echo 'x.unwrap()' > src/new.rs"));
    assert_eq!(standing(&judged), json!([true, true, true, "violations"]));
}
