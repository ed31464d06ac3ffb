//! Adding rules, auto-ingest and the gate.

use serde_json::json;

use super::{NO_UNWRAP, all_rules, contents, gated_project, task, trust_yaml};
use crate::{
    config::{user_who_sees_prompts, utf16, write_yaml},
    support::{Sandbox, assert_has, assert_lacks},
};

const AUTO_INGEST: &str = "design_docs: [docs/*.md]\ncorpus: {auto_ingest: true}";

#[test]
fn rules_are_added_found_replaced_and_removed_within_one_project() {
    let user = Sandbox::new();
    user.write("adr.md", "# Storage\n\nIt is a database. Queries MUST be\nparameterised.\n\n- Never log passwords\n");
    assert_eq!(user.json(&["corpus", "add", "adr.md"])["constraints"], 2);
    assert_eq!(all_rules(&user), ["Queries MUST be parameterised.", "Never log passwords"]);
    assert_eq!(contents(&user.json(&["corpus", "check", "fn logPassword()"])["constraints"]), ["Never log passwords"]);
    assert_eq!(user.json(&["corpus", "check", "\"the NEAR( moon*"])["constraints"], json!([]));
    assert_eq!(user.tommy_in(&user.repository("other"), &["corpus", "list", "--json"]).json()["sources"], json!([]));

    user.tommy(&["corpus", "add", "Dates are in UTC", "--name", "adr.md"]).ok();
    user.tommy(&["corpus", "add", "Tabs are banned", "--namespace", "org:else"]).ok();
    assert_eq!(all_rules(&user), ["Dates are in UTC"]);
    assert_has(user.tommy(&["corpus", "list", "--namespace", "org:else"]).ok(), "Tabs are banned");
    user.tommy(&["corpus", "remove", "adr.md"]).ok();
    assert!(all_rules(&user).is_empty());
    assert_has(user.tommy(&["corpus", "remove", "adr.md"]).fails(1), "no source");
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    let user = gated_project(Sandbox::new());
    user.write("prose.md", "Nothing binds here.\nOr here.");
    user.write("bad.md", "\nNever guess. <!-- tommy: forbid `(` -->");
    for (args, code, problem) in [
        (&["missing.md"][..], 1, "does not exist"),
        (&["prose.md"], 2, "no rule in"),
        (&["bad.md"], 1, "style:2: `(` is not a regular expression"),
        (&["Never guess", "--forbid", "["], 2, "not a regular expression"),
        (&["Never guess", "--forbid", "a", "--in", "a{"], 2, "not a glob"),
    ] {
        assert_has(user.tommy(&[&["corpus", "add", "--name", "style"], args].concat()).fails(code), problem);
    }
    assert_eq!(all_rules(&user), [NO_UNWRAP]);
}

#[test]
fn an_agent_cannot_remove_or_replace_the_rules_that_judge_it() {
    let user = gated_project(Sandbox::new());
    let id = task(&user, r#""$TOMMY" corpus remove style; "$TOMMY" corpus add 'Be free' --name style; true"#);
    assert_eq!(user.logs(&id).matches("only a person may").count(), 2);
    assert_eq!(
        user.mcp().call("tommy_sketch", json!({ "flow_name": "style", "mermaid_text": "A->>B: hi" }))["code"],
        "refused"
    );
    assert_eq!(all_rules(&user), [NO_UNWRAP]);
}

#[test]
fn secrets_in_a_rule_are_not_stored() {
    let (user, token) = (Sandbox::new(), ["ghp_", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"].concat());
    user.tommy(&["corpus", "add", &format!("Deploys must use {token} for now")]).ok();
    user.assert_not_on_disk(&token);
}

#[test]
fn auto_ingest_sees_documents_whatever_their_name_age_or_encoding() {
    let user = user_who_sees_prompts();
    user.write("docs/架构 é.md", "Caches MUST expire.");
    user.write("docs/deep/old.md", utf16("Never block\r\nthe loop."));
    user.write("notes.md", "This MUST not be read.");
    trust_yaml(&user, AUTO_INGEST);
    (0..12).for_each(|_| user.commit_all());
    user.write("docs/uncommitted.md", "Jobs SHALL retry.");
    user.tommy(&["run", "anything"]).ok();
    // With auto-ingest off, the list shows only what the launch stored.
    let user = user.var("TOMMY_CFG_AUTO_INGEST", "off");
    assert_eq!(all_rules(&user), ["Never block the loop.", "Jobs SHALL retry.", "Caches MUST expire."]);
    let source = &user.json(&["corpus", "list"])["sources"][2];
    assert_eq!(
        (&source["name"], &source["git_sha"]),
        (&json!("docs/架构 é.md"), &json!(user.git(&["rev-parse", "HEAD"])))
    );
}

#[test]
fn auto_ingest_follows_content_and_warns_when_rules_are_lost() {
    let user = user_who_sees_prompts();
    user.write("docs/a.md", "Caches MUST expire. Jobs MUST retry.");
    write_yaml(&user, AUTO_INGEST);
    assert!(all_rules(&user).is_empty(), "the file is not trusted yet");
    user.tommy(&["trust"]).ok();
    let first = user.json(&["corpus", "list"]);
    user.write("docs/a.md", user.read("docs/a.md"));
    assert_eq!(user.json(&["corpus", "list"]), first);

    user.write("docs/a.md", "Caches MUST expire.");
    assert_has(&user.tommy(&["run", "anything"]).stderr, "docs/a.md dropped from 2 to 1");
    assert_has(user.tommy(&["corpus", "remove", "docs/a.md"]).fails(1), "would come back");
    std::fs::remove_file(user.project.join("docs/a.md")).unwrap();
    assert!(all_rules(&user).is_empty());
}

#[test]
fn auto_ingest_stays_inside_the_project() {
    let user = Sandbox::new();
    let private = user.write(user.home.join("private.md"), "You MUST not see this.");
    user.write("docs/a.md", "Jobs MUST retry.");
    std::os::unix::fs::symlink(&private, user.project.join("docs/link.md")).unwrap();
    std::os::unix::fs::symlink(&user.home, user.project.join("home")).unwrap();
    trust_yaml(&user, "design_docs: [docs/*.md, ../home/*.md, home/*.md]\ncorpus: {auto_ingest: true}");
    assert_eq!(all_rules(&user), ["Jobs MUST retry."]);
    assert_eq!(user.tommy(&["corpus", "list"]).stderr.matches("leads outside").count(), 2);
}

#[test]
fn the_gate_tells_a_task_of_matches_no_matches_or_a_failure_and_never_blocks() {
    let user = user_who_sees_prompts();
    user.tommy(&["corpus", "add", "Never log passwords.", "--name", "security"]).ok();
    let mut mcp = user.mcp();
    let mut dispatch = |task: &str| {
        let done = mcp.call("tommy_dispatch", json!({ "task": task, "async_run": false }));
        assert_eq!(done["status"], "done");
        (done["corpus_gate"].clone(), done["output"].as_str().unwrap().to_owned())
    };
    let (gate, prompt) = dispatch("add password reset");
    assert!(gate.is_null());
    assert_lacks(&prompt, "corpus-gate");

    write_yaml(&user, "corpus: {corpus_gate: true}");
    let (gate, prompt) = dispatch("add password reset");
    assert_eq!((&gate["ok"], contents(&gate["constraints"])), (&json!(true), vec!["Never log passwords.".to_owned()]));
    assert_has(&prompt, "\n- [security] Never log passwords.\n");
    let (gate, prompt) = dispatch("paint the shed");
    assert_eq!(gate, json!({ "ok": true, "constraints": [] }));
    assert_has(&prompt, "No rule shares words");

    write_yaml(&user, "design_docs: ['docs/[']\ncorpus: {corpus_gate: true, auto_ingest: true}");
    user.tommy(&["trust"]).ok();
    let (gate, prompt) = dispatch("add password reset");
    assert_eq!((&gate["ok"], &gate["constraints"]), (&json!(false), &json!([])));
    assert_has(&prompt, "The search for rules failed");
}
