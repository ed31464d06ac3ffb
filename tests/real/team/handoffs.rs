use serde_json::json;

use super::Memnos;
use crate::{
    support::{Mcp, Sandbox, assert_has, assert_lacks},
    team::{at_once, handoffs::offer, only_winner, server::Reply, text},
};

/// Each line would break the record, or lose its end, if it were stored as plain JSON.
const AWKWARD: &str = "See\ncrates/tommyd/src/memnos/client_pool.rs at 9fceb02d0ae598e95dc970b74767f19372d61af8, \
                       on feature/add-lease-heartbeat-loop. Größe ✓. The form has the field token=unfinished";

fn original(user: &Sandbox) -> Mcp {
    let mut server = user.outside(&Memnos::get().settings["TOMMY_ORCHESTRATOR"]);
    server.arg("--mcp").env("FASTMCP_CHECK_FOR_UPDATES", "off").env("FASTMCP_SHOW_SERVER_BANNER", "false");
    Mcp::connect(server.stderr(std::process::Stdio::null()), "test-editor", json!({}))
}

#[test]
#[ignore = "needs memnos and tommy-orchestrator"]
fn tommy_orchestrator_accepts_our_handoff_and_we_accept_its() {
    let memnos = Memnos::get();
    let [dana, eli] = memnos.teammates(&memnos.namespace());
    let mut theirs = original(&eli);
    dana.json(&["remember", "The parser reads\ncrates/tommyd/src/memnos/client_pool.rs with mode=lenient"]);
    let ours = offer(&dana, "T-1", "The parser is half done");
    let accepted =
        theirs.call("tommy_handoff_transition", json!({ "handoff_id": ours, "new_state": "accepted", "note": "mine" }));
    assert_eq!([&accepted["ok"], &accepted["hop"]], [&json!(true), &json!(2)], "{accepted}");
    let seen = dana.json(&["handoff", "status", &ours]);
    assert_eq!([&seen["state"], &seen["history"][1]["note"]], ["accepted", "mine"]);
    assert_has(&text(&seen["context_bundle"]), "The parser reads");
    assert_eq!(seen["history"][1]["by"], json!(null));

    // The second summary breaks its own record, so that tommy-orchestrator cannot find it until we have written.
    for (task, summary) in [("T-2", "The lexer is done"), ("T-3", "The lexer is done, password=notreally")] {
        let asked = json!({ "task_id": task, "to_harness": "claude", "context_summary": summary, "expected_deliverable": "docs" });
        let its = text(&theirs.call("tommy_handoff", asked)["handoff_id"]);
        let accepted = dana.json(&["handoff", "accept", &its]);
        assert_has(&text(&accepted["context_summary"]), "The lexer is done");
        assert_eq!(accepted["expected_deliverable"], "docs");
        assert_eq!(theirs.call("tommy_handoff_status", json!({ "handoff_id": its }))["state"], "accepted");
    }
}

#[test]
#[ignore = "needs memnos"]
fn exactly_one_of_two_racing_daemons_wins_an_accept() {
    let memnos = Memnos::get();
    let users = memnos.teammates(&memnos.namespace());
    for round in 0..10 {
        let id = offer(&users[0], &format!("T-{round}"), "Half done");
        let accepts = at_once(&users, |user| user.tommy(&["handoff", "accept", &id]));
        let winner = only_winner(&accepts, 1);
        assert_has(&accepts[1 - winner].stderr, &format!("already accepted by {}@", ["dana", "eli"][winner]));
    }
}

#[test]
#[ignore = "needs memnos"]
fn neither_redaction_nor_a_lost_reply_breaks_a_record() {
    let (memnos, namespace) = (Memnos::get(), Memnos::get().namespace());
    let (relay, [dana, eli]) = (memnos.relay(), memnos.teammates(&namespace));
    relay.script(move |request| match memnos.relayed(request) {
        _ if request.route == "/remember" => Reply::Dropped,
        reply => reply,
    });
    let dana = dana.conf(&format!("MEMNOS_URL={}", relay.url));
    let offered = dana.json(&["handoff", "offer", "T-1", "codex", AWKWARD]);
    let password = ["hunter2", "Xk29dLq7"].concat();
    let accepted =
        eli.json(&["handoff", "accept", &text(&offered["handoff_id"]), "--note", &format!("password={password}")]);
    assert_has(&text(&accepted["context_summary"]), AWKWARD.trim_end_matches("unfinished"));
    assert_eq!(accepted["history"].as_array().unwrap().len(), 2);
    assert_lacks(&memnos.turns(&namespace).concat(), &password);
}
