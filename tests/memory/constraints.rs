//! Constraints for agents that the briefing does not cover.

use serde_json::json;

use super::remember;
use crate::{
    support::{Sandbox, assert_has, assert_lacks, eventually},
    team::{
        WAITING,
        server::{Reply, Server, as_empty_memnos},
        text,
    },
};

#[test]
fn a_subagent_is_told_every_constraint_and_the_main_agent_what_it_has_lost() {
    let user = Sandbox::new().harness("waiting", WAITING);
    remember(&user, &["Invoices are whole cents", "--kind", "constraint"]);
    let id = user.run_detached("waiting", "work");
    remember(&user, &["Zebras are never painted", "--kind", "constraint"]);
    remember(&user, &["The pelican service owns billing"]);
    let ask = || user.hook_in(&id, "UserPromptSubmit", &json!({ "prompt": "what does the pelican service own" }));
    assert_has(&ask(), "owns billing");

    let subagent = user.hook_in(&id, "SubagentStart", &json!({ "agent_id": "a1" }));
    for part in [r#""hookEventName":"SubagentStart""#, "whole cents", "never painted"] {
        assert_has(&subagent, part);
    }
    assert_lacks(&ask(), "owns billing");
    for source in ["clear", "compact"] {
        let told = user.hook_in(&id, "SessionStart", &json!({ "source": source }));
        assert_has(&told, "never painted");
        assert_lacks(&told, "whole cents");
        assert_has(&ask(), "owns billing");
        user.kill_daemon();
        user.daemon_pid();
    }

    // A resumed conversation also knows what its transcript holds, but only until it is compacted.
    let transcript = user.write(user.root.join("transcript"), json!({ "told": subagent }).to_string());
    remember(&user, &["Ladders stay in the barn", "--kind", "constraint"]);
    let resumed = user.hook_in(&id, "SessionStart", &json!({ "source": "resume", "transcript_path": transcript }));
    assert_has(&resumed, "in the barn");
    assert_lacks(&resumed, "never painted");
    assert_has(&user.hook_in(&id, "SessionStart", &json!({ "source": "compact" })), "never painted");
}

#[test]
fn a_subagent_of_a_session_without_memory_is_told_nothing() {
    let user = Sandbox::new().harness("waiting", WAITING);
    remember(&user, &["Invoices are whole cents", "--kind", "constraint"]);
    let id = text(&user.json(&["run", "work", "--harness", "waiting", "--detach", "--no-memory"])["id"]);
    assert_eq!(user.hook_in(&id, "SubagentStart", &json!({ "agent_id": "a1" })), "");
    assert_eq!(user.hook_in(&id, "SessionStart", &json!({ "source": "compact" })), "");
}

#[test]
fn a_teammates_constraint_is_searched_for_once_and_told_again_where_it_is_lacking() {
    let memnos = Server::start();
    let user = memnos.user().harness("waiting", WAITING);
    let id = user.run_detached("waiting", "work");
    memnos.script(|request| {
        let row = json!({ "content": "Freeze the schema", "kind": "turn", "type": "constraint", "pinned": true });
        let reads = request.route == "/memory/search" || request.body["type"] == "constraint";
        if reads { Reply::ok(&json!({ "memories": [row] })) } else { as_empty_memnos(request) }
    });
    let hook = |event| user.hook_in(&id, event, &json!({ "tool_name": "Read" }));
    eventually("a hook to tell", || hook("PostToolUse").contains("Freeze the schema").then_some(()));
    let searches = memnos.requests("/memory/search").len();
    for _ in 0..10 {
        assert_eq!(hook("PreToolUse") + &hook("PostToolUse"), "");
    }
    for (event, input) in
        [("SubagentStart", json!({ "agent_id": "a1" })), ("SessionStart", json!({ "source": "compact" }))]
    {
        assert_eq!(user.hook_in(&id, event, &input).matches("Freeze the schema").count(), 1, "{event}");
    }
    assert_eq!(memnos.requests("/memory/search").len(), searches);
}
