//! A guard that is misspelt, unreadable or no longer trusted stops the work. It is never passed over.

use serde_json::json;

use super::{setting, write_yaml};
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks};

/// A user whose only harness is not local, and leaves a trace when it starts.
fn user() -> Sandbox {
    let user = Sandbox::new().harness("cloud", r#"touch "$SANDBOX/started"; echo x >> work"#).conf("HARNESS=cloud");
    user.write(user.root.join("plan.yaml"), "goal: Ship\nsubtasks: [{id: a, description: Add a line}]\n");
    user.commit_all();
    user
}

fn trust(user: &Sandbox, lines: &str) {
    write_yaml(user, lines);
    user.commit_all();
    user.tommy(&["trust"]).ok();
}

fn add_rule(user: &Sandbox, rule: &str) {
    user.tommy(&["corpus", "add", rule]).ok();
}

#[track_caller]
fn assert_refused(user: &Sandbox, args: &[&str], cause: &str) {
    assert_has(user.tommy(args).fails(1), cause);
    assert!(!user.root.join("started").exists(), "{args:?} started the harness");
}

#[test]
fn a_broken_tommy_yaml_stops_every_way_to_a_model() {
    let user = user();
    write_yaml(&user, "  sensitive: true\nwave_limit: few");
    let ways: [&[&str]; 6] = [
        &["run", "anything"],
        &["--detach"],
        &["cloud"],
        &["ask", "anything", "--tier", "low"],
        &["route", "anything"],
        &["swarm", "run", "../plan.yaml"],
    ];
    for args in ways {
        assert_refused(&user, args, "tommy.yaml:4");
    }
    assert_has(&user.mcp().call("tommy_dispatch", json!({ "task": "anything" })).to_string(), "tommy.yaml:4");
    assert!(!user.root.join("started").exists());
    user.tommy(&["remember", "what reaches no model still works"]).ok();
}

#[test]
fn a_misspelt_or_misplaced_guard_in_tommy_yaml_is_an_error() {
    let user = user();
    for (lines, advice) in [
        ("  sensitve: true", "if you meant tommy.sensitive"),
        ("  Senstivie: yes", "if you meant tommy.sensitive"),
        ("  is_sensitive: true", "if you meant tommy.sensitive"),
        ("  verfiy: make test", "if you meant tommy.verify"),
        ("  merge_gate: true", "if you meant merge_gate"),
        ("project:\n  sensitive: true", "write `tommy: {sensitive: …}`"),
        ("project: {name: a, sensitive:true}", "if you meant tommy.sensitive"),
        ("agents: {skip-permissions: false}", "if you meant agents.skip_permissions"),
        ("corpus: {corpus_gaet: true}", "if you meant corpus.corpus_gate"),
        ("  verify:\n    test: make\n    sensitive: yes", "directly under `tommy:`"),
        ("sensitive: true", "move it under `tommy:`"),
        ("Tommy: {sensitive: true}", "written twice"),
        ("  sensitive: ture", "tommy.sensitive"),
        ("---\ntommy: {version: 1, sensitive: true}", "invalid YAML"),
    ] {
        write_yaml(&user, lines);
        assert_refused(&user, &["run", "anything"], advice);
    }
}

#[test]
fn any_other_unknown_key_gets_a_warning_at_the_launch() {
    let user = user();
    write_yaml(&user, "  local_only: true");
    let ran = user.tommy(&["run", "anything"]);
    ran.ok();
    assert_has(&ran.stderr, "tommy.yaml:3: tommy.local_only is not a setting");
}

#[test]
fn a_misspelt_guard_in_the_users_own_files_stops_a_launch() {
    let user = user();
    let conf = user.paths().conf();
    for (line, advice) in [
        ("SKIP_PERMISIONS=off", "if you meant SKIP_PERMISSIONS"),
        ("DISPACH=off", "if you meant DISPATCH"),
        ("ESCALATION_BUDGET_US=1", "if you meant ESCALATION_BUDGET_USD"),
        ("SENSITIVE=on", "in the project's tommy.yaml"),
    ] {
        user.write(&conf, format!("HARNESS=cloud\n{line}\n"));
        assert_refused(&user, &["run", "anything"], advice);
    }
    user.write(&conf, "HARNESS=cloud\nFROM_A_LATER_RELEASE=1\n");
    for yaml in ["routing_polcy: {mode: guarded}", "routing_policy: {mod: guarded}", "routing_policy.mode: guarded"] {
        user.write(user.paths().config_yaml(), yaml);
        assert_refused(&user, &["run", "anything"], "if you meant routing_policy");
    }
    user.write(user.paths().config_yaml(), "parallelism: {enabled: true}\nproviders: {timeouts: {low: 120}}\n");
    user.tommy(&["run", "anything"]).ok();
    let user = user.var("TOMMY_CFG_MERGE_GATE", "ture");
    assert_has(user.tommy(&["config", "show"]).fails(1), "TOMMY_CFG_MERGE_GATE must be on or off");
}

#[test]
fn a_tommy_yaml_that_is_misnamed_or_a_broken_link_is_not_passed_over() {
    let user = user();
    user.write("tommy.yml", "tommy: {version: 1, sensitive: true}\n");
    assert_refused(&user, &["run", "anything"], "rename it to tommy.yaml");
    user.write("tommy.yml", "another: program\n");
    std::os::unix::fs::symlink("../moved/tommy.yaml", user.project.join("tommy.yaml")).unwrap();
    assert_refused(&user, &["run", "anything"], "tommy.yaml does not exist");
    std::fs::remove_file(user.project.join("tommy.yaml")).unwrap();
    user.tommy(&["run", "anything"]).ok();
}

#[test]
fn an_inner_tommy_yaml_cannot_undo_sensitive() {
    let user = user();
    let api = user.write("api/tommy.yaml", "tommy: {version: 1, sensitive: false}\n").with_file_name("");
    for (outer, cause) in [("  sensitive: true", "declared local"), ("  sensitve: true", "looks like a guard")] {
        write_yaml(&user, outer);
        assert_has(user.tommy_in(&api, &["run", "anything"]).fails(1), cause);
    }
    write_yaml(&user, "  verify: make");
    user.tommy_in(&api, &["run", "anything"]).ok();
}

#[test]
fn an_edit_to_a_trusted_file_never_drops_its_check() {
    for edited in ["  verify: test -e absent # now with a comment", "  verify: 'true'", "project: {name: No check}"] {
        let user = user();
        trust(&user, "  verify: test -e absent");
        write_yaml(&user, edited);
        user.commit_all();
        for args in [&["run", "anything"][..], &["swarm", "run", "../plan.yaml"]] {
            assert_refused(&user, args, "has changed since you trusted it, which affects tommy.verify");
        }
        assert_has(&user.tommy(&["doctor"]).stdout, "has changed since you trusted it");
        assert_has(user.tommy(&["trust", "--show"]).ok(), "tommy.verify");
        user.tommy(&["trust"]).ok();
        user.tommy(&["run", "anything"]);
        assert!(user.root.join("started").exists());
    }
}

#[test]
fn switches_that_were_trusted_hold_until_their_removal_is() {
    let user = user().conf("SKIP_PERMISSIONS=on");
    trust(&user, "  sensitive: true\nmerge_gate: true\nagents: {skip_permissions: false}");
    let switches = || json!(["tommy.sensitive", "merge_gate", "skip_permissions"].map(|name| setting(&user, name).0));
    std::fs::remove_file(user.project.join("tommy.yaml")).unwrap();
    assert_eq!(switches(), json!([true, true, false]));
    assert_refused(&user, &["--detach"], "declared local");
    write_yaml(&user, "  sensitive: false");
    assert_eq!(switches(), json!([true, true, false]));
    assert_refused(&user, &["ask", "anything"], "sensitive");

    let mut terminal = Terminal::open(&mut user.command(&[]));
    terminal.expect("tommy.sensitive: \"(removed)\"");
    terminal.expect("[y/N]");
    terminal.send("y\n");
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(switches(), json!([false, false, true]));
}

#[test]
fn an_edit_that_touches_no_guard_stops_nothing() {
    let user = user();
    trust(&user, "merge_gate: true\nproject: {name: Shop}");
    write_yaml(&user, "merge_gate: true\nproject: {name: Store}");
    assert_lacks(&user.tommy(&["run", "anything"]).stderr, "trust");
    assert!(user.root.join("started").exists());
}

#[test]
fn rules_on_who_may_see_the_work_hold_without_smart_routing() {
    let user = user().harness("audited", "true").conf("SMART_ROUTING=off");
    add_rule(&user, "Routing: tasks that mention patients MUST stay local.");
    add_rule(&user, "Routing: tasks about payroll MUST use the audited harness.");
    assert_refused(&user, &["run", "export the patient list"], "MUST stay local");
    assert_refused(&user, &["ask", "how many patients are there"], "sensitive");
    assert_eq!(user.json(&["route", "round the payroll"])["harness"], "audited");
    user.tommy(&["run", "export the price list"]).ok();
}

#[test]
fn a_rule_to_stay_local_holds_however_it_is_worded_and_wherever_the_task_meets_it() {
    let user = user();
    add_rule(&user, "Routing: tasks about patients MUST remain local.");
    add_rule(&user, "Routing: tasks about payroll MUST NOT leave this machine.");
    add_rule(&user, "Routing: tasks about doctors and nurses MUST stay local.");
    assert_refused(&user, &["run", "export the patient list"], "but may mean that");
    assert_refused(&user, &["run", "round the payroll"], "but may mean that");
    assert_refused(&user, &["run", "list the nurses"], "MUST stay local");
    assert_refused(&user, &["run", &format!("tidy this log: {} doctor", "line ".repeat(5000))], "MUST stay local");
    assert_eq!(user.json(&["route", "export the price list"])["sensitive"], false);
    add_rule(&user, "Routing: whatever touches the vault MUST stay local.");
    assert_refused(&user, &["run", "export the price list"], "whatever touches the vault");
}

/// Threnody's example config has these two lines.
#[test]
fn a_gate_that_config_yaml_turns_off_says_so_and_leaves_the_projects_own_check() {
    let user = user();
    user.write(user.paths().config_yaml(), "verify_gate:\n  enabled: false\n  mode: warn\n");
    let off = "verify_gate.enabled is false";
    assert_has(&user.tommy(&["swarm", "run", "../plan.yaml"]).stderr, off);
    assert_has(&user.tommy(&["config", "show"]).stderr, off);
    assert_has(&user.tommy(&["doctor"]).stdout, "verify_gate.mode is warn");

    let user = user.conf("SWARM_RETRIES=0");
    trust(&user, "  verify: test ! -e work");
    assert_eq!(user.tommy(&["swarm", "run", "../plan.yaml", "--json"]).json()["state"], "failed");
}
