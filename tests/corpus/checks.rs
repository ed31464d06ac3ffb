//! Machine checks, in a verdict and on the working tree.

use serde_json::json;

use super::{gated_project, places, task, trust_yaml, verdict};
use crate::{
    config::write_yaml,
    support::{Sandbox, assert_has, assert_lacks},
};

#[test]
fn a_required_pattern_must_be_in_each_changed_file_of_its_paths() {
    let user = gated_project(Sandbox::new());
    user.write("rules.md", "Scripts stop on errors.\n<!-- tommy: require `^set -e` in *.sh !vendor -->\n");
    user.write("bin/untouched.sh", "ls\n");
    user.tommy(&["corpus", "add", "rules.md"]).ok();
    let id = task(&user, "echo 'set -eu' > bin/good.sh; echo ls > bin/bad.sh; mkdir vendor; echo ls > vendor/x.sh");
    assert_eq!(places(&verdict(&user, &id)), ["bin/bad.sh:null"]);
}

#[test]
fn a_moved_file_is_new_only_to_rules_that_did_not_cover_it() {
    let user = gated_project(Sandbox::new());
    user.write("draft.rs", "let draft = quick.unwrap();\n");
    assert_eq!(
        places(&verdict(&user, &task(&user, "mv src/old.rs src/renamed.rs; mv draft.rs src/"))),
        ["src/draft.rs:1"]
    );
}

#[test]
fn a_command_runs_only_if_trusted_and_blocks_if_it_cannot() {
    let user = gated_project(Sandbox::new());
    user.tommy(&["corpus", "add", "The linter must pass.", "--run", "lint"]).ok();
    let id = task(&user, "echo fine > src/new.rs");
    let could_not_run = |cause: &str| {
        let judged = verdict(&user, &id);
        assert_eq!(
            json!([judged["ok"], judged["merge_blocked_reason"], judged["violated"]]),
            json!([false, "unverified", []])
        );
        assert_has(judged["unverified"][0]["explanation"].as_str().unwrap(), cause);
    };
    could_not_run("no check of that name");
    write_yaml(&user, "  verify: {lint: touch $SANDBOX/ran}\nmerge_gate: true");
    could_not_run("not trusted");
    assert!(!user.root.join("ran").exists());
    trust_yaml(&user, "  verify: {lint: no-such-linter}\nmerge_gate: true");
    could_not_run("not found");
    trust_yaml(&user, "  verify: {lint: sleep 600}\nmerge_gate: true");
    user.write(user.paths().conf(), "RULE_TIMEOUT=0.05");
    could_not_run("RULE_TIMEOUT");
}

#[test]
fn a_command_judges_the_tasks_files_even_after_the_checkout_has_changed() {
    let user = gated_project(Sandbox::new());
    trust_yaml(&user, "  verify: 'pwd > $SANDBOX/where; ! grep -rn TODO src'\nmerge_gate: true");
    user.tommy(&["corpus", "add", "Work must be finished.", "--run", "default"]).ok();
    let finished = task(&user, "echo done > src/a.rs");
    let unfinished = user.run_detached("shell", r"printf 'a\nTODO\n' > src/b.rs");
    user.wait(&unfinished);
    std::fs::remove_file(user.root.join("where")).unwrap();
    assert_eq!(places(&verdict(&user, &unfinished)), ["src/b.rs:2"]);
    assert_eq!(user.await_file("where"), user.project.to_str().unwrap());
    assert_eq!(verdict(&user, &finished)["merge_blocked_reason"], "clean");
    user.write("src/b.rs", "done");
    assert_eq!(places(&verdict(&user, &unfinished)), ["src/b.rs:2"]);
}

#[test]
fn a_check_that_cannot_be_understood_blocks() {
    let user = gated_project(Sandbox::new());
    user.write("docs/a.md", "Never use eval. <!-- tommy: forbids eval -->");
    trust_yaml(&user, "merge_gate: true\ndesign_docs: [docs/a.md]\ncorpus: {auto_ingest: true}");
    let judged = verdict(&user, &task(&user, "echo 1 > a.py"));
    assert_eq!(judged["merge_blocked_reason"], "unverified");
    assert_has(judged["error"].as_str().unwrap(), "docs/a.md");
}

#[test]
fn corpus_check_judges_the_working_tree_a_branch_or_everything() {
    let user = gated_project(Sandbox::new());
    user.git(&["switch", "-qc", "feature"]);
    user.write("src/committed.rs", "a.unwrap()\n");
    user.commit_all();
    assert_has(user.tommy(&["corpus", "check"]).ok(), "No file changed");
    let token = ["ghp_", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"].concat();
    user.write("src/new.rs", format!("login(\"{token}\").unwrap()\n"));
    let found = |flags: &[&str]| places(&user.tommy(&[&["corpus", "check", "--json"], flags].concat()).json());
    assert_eq!(found(&[]), ["src/new.rs:1"]);
    assert_eq!(found(&["--base", "main"]), ["src/committed.rs:1", "src/new.rs:1"]);
    assert_eq!(found(&["--all"]), ["src/committed.rs:1", "src/new.rs:1", "src/old.rs:2"]);
    let ran = user.tommy(&["corpus", "check"]);
    ran.fails(1);
    assert_has(&ran.stdout, "src/new.rs:1: login(");
    assert_lacks(&ran.stdout, &token);
}
