//! What a repository's tommy.yaml may do before and after the user trusts it.

use serde_json::json;

use super::{setting, write_yaml};
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks};

fn user_with_two_harnesses() -> Sandbox {
    Sandbox::new().harness("mine", "echo ran mine").harness("theirs", "echo ran theirs").conf("HARNESS=mine")
}

#[test]
fn yaml_and_environment_decide_the_launch_but_only_trust_loosens_it() {
    let user = user_with_two_harnesses();
    write_yaml(&user, "agents: {harness: theirs, skip_permissions: true}");
    let launch = |user: &Sandbox| {
        let ran = user.tommy(&["run", "anything", "--json"]);
        (json!([ran.json()["harness"], ran.json()["skip_permissions"]]), ran.stderr.matches("not trusted").count())
    };
    assert_eq!(launch(&user), (json!(["mine", false]), 1));
    assert_has(user.tommy(&["trust"]).ok(), "agents.skip_permissions: true");
    assert_eq!(launch(&user), (json!(["theirs", true]), 0));
    let user = user.var("TOMMY_CFG_HARNESS", "mine").var("TOMMY_CFG_SKIP_PERMISSIONS", "off");
    assert_eq!(launch(&user), (json!(["mine", false]), 0));
}

#[test]
fn what_tightens_needs_no_trust() {
    let user = user_with_two_harnesses().conf("SKIP_PERMISSIONS=on");
    write_yaml(&user, "agents: {skip_permissions: false}\nmerge_gate: true\nwave_limit: 2\nhandoff_hop_limit: 3");
    let ran = user.tommy(&["run", "anything", "--json"]);
    assert_eq!(ran.json()["skip_permissions"], false);
    assert_lacks(&ran.stderr, "trust");
    assert_eq!(
        json!(["merge_gate", "wave_limit", "handoff_hop_limit"].map(|name| setting(&user, name).0)),
        json!([true, 2, 3])
    );

    write_yaml(&user, "  verify: make\n  setup: make\nwave_limit: 0\nhandoff_hop_limit: 9");
    let shown = user.json(&["config", "show"]);
    let ignored: Vec<_> = shown["ignored"].as_array().unwrap().iter().map(|change| &change["key"]).collect();
    assert_eq!(json!(ignored), json!(["wave_limit", "handoff_hop_limit", "tommy.verify", "tommy.setup"]));
    assert_eq!(shown["fields"]["wave_limit"]["value"], 4);
}

#[test]
fn trust_is_for_one_content_in_one_project() {
    let user = Sandbox::new();
    write_yaml(&user, "wave_limit: 9");
    user.commit_all();
    user.tommy(&["trust"]).ok();
    let text = user.read("tommy.yaml");
    let is_trusted = |dir: &str| user.json(&["config", "show", "--root", dir])["trusted"] == true;

    user.git(&["worktree", "add", "-q", "../linked"]);
    user.write(user.repository("other").join("tommy.yaml"), &text);
    assert!(is_trusted("../linked") && !is_trusted("../other"));
    user.write("tommy.yaml", text.replace('\n', "\r\n"));
    assert!(is_trusted("."));
    user.write("tommy.yaml", text.replace('9', "99"));
    assert!(!is_trusted("."));
    user.tommy(&["trust", "--revoke"]).ok();
    assert!(!is_trusted("../linked"));
}

#[test]
fn untrusted_secrets_or_a_ticket_namespace_refuse_the_launch() {
    let user = user_with_two_harnesses();
    write_yaml(&user, "env: {DB: secret://prod-db}");
    assert_has(user.tommy(&["run", "anything"]).fails(1), "asks for secrets");
    write_yaml(&user, "memnos: {namespace: org:team}");
    user.tommy(&["run", "anything"]).ok();
    assert_has(user.tommy(&["run", "anything", "--ticket", "APP-1"]).fails(1), "tommy trust");
}

#[test]
fn an_agent_cannot_trust_a_project() {
    let user = Sandbox::new().harness("agent", r#""$TOMMY" trust; env -u TOMMY_SESSION "$TOMMY" trust"#);
    write_yaml(&user, "wave_limit: 9");
    let id = user.run_detached("agent", "anything");
    user.wait(&id);
    assert_eq!(user.logs(&id).matches("only a person may").count(), 2);
    assert_eq!(setting(&user, "wave_limit").0, 4);
}

#[test]
fn a_launch_on_a_terminal_shows_the_changes_and_asks() {
    let user = user_with_two_harnesses();
    write_yaml(&user, "agents: {harness: theirs}");
    for (answer, outcome) in [("n\n", "ran mine"), ("y\n", "ran theirs")] {
        let mut terminal = Terminal::open(&mut user.command(&[]));
        terminal.expect("agents.harness: \"theirs\" (instead of mine)");
        terminal.expect("[y/N]");
        terminal.send(answer);
        terminal.expect(outcome);
        assert_eq!(terminal.exit_code(), 0);
    }
}

#[test]
fn a_model_may_name_only_its_own_project_or_a_listed_one() {
    let user = Sandbox::new().conf("PROJECTS=listed:Listed:L:$SANDBOX/listed");
    let [listed, stranger] = ["listed", "stranger"].map(|name| user.repository(name));
    std::os::unix::fs::symlink(&stranger, user.project.join("link")).unwrap();
    let mut mcp = user.mcp();
    let mut sketch = |workspace: &str| {
        mcp.call("tommy_sketch", json!({ "flow_name": "f", "mermaid_text": "A->>B: hi", "workspace": workspace }))
    };
    assert_eq!([".", listed.to_str().unwrap()].map(|dir| sketch(dir)["ok"].clone()), [true, true]);
    assert_eq!(["../stranger", "link", "~"].map(|dir| sketch(dir)["code"].clone()), ["refused"; 3]);
}

#[test]
fn showing_a_file_that_cannot_be_read_says_so() {
    let user = Sandbox::new();
    user.write("tommy.yaml", "env: {DB_PASSWORD: 'secret://staging-db'}\n");
    assert_has(&user.tommy(&["trust", "--show"]).stderr, "tommy.version");
}
