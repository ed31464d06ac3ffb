use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has, assert_lacks};

/// One line of a scripted agent.
#[derive(Clone)]
enum Line {
    Say(Value),
    /// Reads one message from Tommy.
    Hear,
    Shell(&'static str),
}
use Line::{Hear, Say, Shell};

fn agent(user: &Sandbox, name: &str, lines: impl IntoIterator<Item = Line>) {
    let script = lines.into_iter().map(|line| match line {
        Say(message) => format!("echo '{message}'\n"),
        Hear => "read -r line; printf '%s\\n' \"$line\" >> $SANDBOX/heard\n".to_owned(),
        Shell(command) => format!("{command}\n"),
    });
    user.program(name, &script.collect::<String>());
}

fn heard(user: &Sandbox) -> Vec<Value> {
    user.read(user.root.join("heard")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn reply(id: u64, result: Value) -> Line {
    Say(json!({ "id": id, "result": result }))
}

fn tokens(user: &Sandbox) -> [Value; 3] {
    let totals = &user.json(&["inspect", "spend"])["totals"];
    ["input_tokens", "cache_read_tokens", "output_tokens"].map(|name| totals[name].clone())
}

#[track_caller]
fn assert_fails(user: &Sandbox, harness: &str, reason: &str) {
    let ended = user.wait(&user.run_detached(harness, "Paint the shed"));
    assert_eq!(ended["state"], "failed", "{ended}");
    assert_has(ended["reason"].as_str().unwrap(), reason);
}

#[test]
fn what_only_the_driver_is_told_is_not_passed_to_the_harness() {
    let user = Sandbox::new();
    agent(&user, "claude", [Hear, Shell(r#"echo "extras are ${TOMMY_DRIVER_EXTRAS-unset}" >&2; exit 1"#)]);
    assert_fails(&user, "claude", "extras are unset");
    // Claude Code is asked for its settings only if the extras have reached the driver.
    assert_eq!(heard(&user)[0]["request"]["subtype"], "get_settings");
}

#[test]
fn claude_is_judged_by_what_it_reports_and_not_by_its_exit_code() {
    let result = |fields: Value| {
        let mut result = json!({ "type": "result", "subtype": "success" });
        result.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        Say(result)
    };
    let retry = |status: Value, delay: u64| {
        Say(json!({ "type": "system", "subtype": "api_retry", "error_status": status, "retry_delay_ms": delay }))
    };
    let forever = Shell("exec sleep 600");
    let cases = [
        (
            vec![result(json!({ "is_error": true, "api_error_status": 529, "result": "Overloaded" }))],
            "(HTTP 529): Overloaded",
        ),
        (vec![result(json!({ "is_error": true, "subtype": "error_max_turns" }))], "error_max_turns"),
        (vec![result(json!({ "permission_denials": [{ "tool_name": "Bash" }] }))], "every tool call was denied"),
        (vec![Shell("echo Please sign in")], "ended without a result"),
        (vec![Shell("printf 'error: unknown option\\nUsage: claude\\n' >&2; exit 2")], "code 2: error: unknown option"),
        (vec![retry(json!(401), 1), retry(json!(401), 1), forever.clone()], "authentication failed (HTTP 401)"),
        (vec![retry(json!(429), 3_600_000), forever.clone()], "usage limit reached"),
        ([vec![retry(json!(null), 1); 6], vec![forever]].concat(), "cannot be reached"),
    ];
    let user = Sandbox::new().conf("SMART_ROUTING=off");
    for (lines, reason) in cases {
        agent(&user, "claude", lines);
        assert_fails(&user, "claude", reason);
    }
    agent(&user, "claude", [retry(json!(401), 1), result(json!({ "result": "Painted" }))]);
    assert_eq!(user.json(&["run", "Paint the shed", "--harness", "claude"])["state"], "done");
}

#[test]
fn a_plain_harness_fails_on_a_failure_line_unless_it_recovers() {
    let profile =
        "[mine.headless]\nplain = { stdin = '{task}', failure_lines = ['API:'], recovery_lines = ['Tokens:'] }";
    let user = Sandbox::new().conf("SMART_ROUTING=off").drop_in("mine.toml", profile);
    user.program("mine", "echo 'API: RateLimitError'");
    assert_fails(&user, "mine", "usage limit reached");
    user.program("mine", "echo 'API: RateLimitError'; echo \"Tokens: for $(cat)\"");
    assert_has(user.tommy(&["run", "Paint the shed", "--harness", "mine"]).ok(), "Tokens: for Paint the shed");
}

#[test]
fn codex_usage_is_exact_and_a_message_that_misses_its_turn_gets_another() {
    let note = |method: &str, mut params: Value| {
        params["threadId"] = "t".into();
        Say(json!({ "method": method, "params": params }))
    };
    let counts =
        |times: u64| json!({ "inputTokens": 140 * times, "cachedInputTokens": 40 * times, "outputTokens": 20 * times });
    let usage = |times| {
        note("thread/tokenUsage/updated", json!({ "tokenUsage": { "total": counts(times), "last": counts(1) } }))
    };
    let started = note("turn/started", json!({ "turn": { "id": "u" } }));
    let completed = note("turn/completed", json!({ "turn": { "status": "completed" } }));
    let user = Sandbox::new();
    let opening = [Hear, reply(1, json!({})), Hear, Hear, reply(2, json!({ "thread": { "id": "t" } })), Hear];
    let missed = Say(json!({ "id": 4, "error": { "message": "no active turn to steer" } }));
    let first = [started.clone(), usage(8), usage(8), usage(9), Hear, completed.clone(), missed];
    agent(&user, "codex", opening.into_iter().chain(first).chain([Hear, started, usage(10), completed]));

    let id = user.run_detached("codex", "Paint the shed");
    crate::support::eventually("the first turn", || (user.await_file("heard").lines().count() == 4).then_some(()));
    user.json(&["steer", &id, "wrap-up", "Mind the door", "--budget", "600"]);
    assert_eq!(user.wait(&id)["state"], "done");
    let heard = heard(&user);
    assert_eq!([&heard[4]["method"], &heard[5]["method"]], ["turn/steer", "turn/start"]);
    assert_has(&heard[5].to_string(), "Mind the door");
    assert_eq!(tokens(&user), [300, 120, 60]);
}

/// An ACP agent that one TOML file adds. Its first prompt has the id 3.
fn acp_agent(user: Sandbox, options: &str, turn: impl IntoIterator<Item = Line>) -> Sandbox {
    let opening =
        [Shell("echo A banner"), Hear, reply(1, json!({})), Hear, reply(2, json!({ "sessionId": "s" })), Hear];
    agent(&user, "novel", opening.into_iter().chain(turn));
    user.conf("SMART_ROUTING=off")
        .drop_in("novel.toml", format!("[novel.headless]\ndriver = 'acp'\nacp = {{ {options} }}"))
}

fn chunk(text: &str) -> Line {
    let update = json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": text } });
    Say(json!({ "method": "session/update", "params": { "update": update } }))
}

fn turn_end(id: u64, reason: &str, times: u64) -> Line {
    let usage = json!({
        "inputTokens": 140 * times, "cachedReadTokens": 40 * times, "outputTokens": 20 * times, "totalTokens": 160 * times,
    });
    reply(id, json!({ "stopReason": reason, "usage": usage }))
}

fn asks(id: usize, mut tool: Value) -> [Line; 2] {
    tool["toolCallId"] = id.to_string().into();
    let options = ["allow_always", "allow_once", "reject_once"].map(|kind| json!({ "kind": kind, "optionId": kind }));
    let params = json!({ "toolCall": tool, "options": options });
    [Say(json!({ "id": id, "method": "session/request_permission", "params": params })), Hear]
}

#[test]
fn an_acp_agent_needs_only_a_profile_to_be_briefed_steered_and_journalled() {
    let second =
        [Hear, turn_end(3, "cancelled", 1), Hear, chunk("The shed "), chunk("is blue."), turn_end(4, "end_turn", 3)];
    let user =
        acp_agent(Sandbox::new(), "usage = 'process'", [Shell("echo > $SANDBOX/working")].into_iter().chain(second));
    user.json(&["remember", "Ladders stay in the barn", "--kind", "constraint"]);
    let id = user.run_detached("novel", "Paint the shed");
    user.await_file("working");
    assert_eq!(user.json(&["steer", &id, "pivot", "Use blue"])["delivery"], "sent");
    assert_eq!(user.wait(&id)["state"], "done");

    let heard = heard(&user);
    assert_has(&heard[1]["params"]["mcpServers"].to_string(), &id);
    let prompt = &heard[2]["params"]["prompt"];
    assert_has(prompt[0]["text"].as_str().unwrap(), "Ladders stay in the barn");
    assert_eq!(prompt[1]["text"], "Paint the shed");
    assert_eq!(prompt.to_string().matches("Paint the shed").count(), 1);
    assert_eq!(heard[3]["method"], "session/cancel");
    assert_has(&heard[4].to_string(), "Use blue");
    assert_lacks(&heard[4].to_string(), "Ladders");
    assert_has(user.tommy(&["export"]).ok(), "The shed is blue.");
    assert_eq!(tokens(&user), [300, 120, 60]);
}

#[test]
fn an_acp_agent_may_edit_its_workspace_and_call_tommy_but_must_ask_for_the_rest() {
    let user = Sandbox::new();
    symlink(&user.home, user.project.join("link")).unwrap();
    let edit = |path: &str| json!({ "kind": "edit", "title": path, "locations": [{ "path": path }] });
    let granted = [edit("src/new.rs"), json!({ "kind": "other", "title": "tommy_recall" })];
    let asked = ["../outside", "new/../../outside", "link/.profile", ".git/hooks/pre-commit", "~/.profile"].map(edit);
    let disguised = json!({ "kind": "execute", "title": "tommy_recall", "rawInput": { "command": "rm -r src" } });
    let calls = granted.into_iter().chain(asked).chain([json!({ "kind": "edit", "title": "somewhere" }), disguised]);
    let turn = calls.enumerate().flat_map(|(id, tool)| asks(id, tool)).chain([
        turn_end(3, "end_turn", 1),
        Hear,
        turn_end(4, "end_turn", 1),
    ]);
    let user = acp_agent(user, "tommy_tools = 'tommy_'", turn);

    let id = user.run_detached("novel", "Paint the shed");
    for shown in
        ["../outside", "new/../../outside", "link/.profile", ".git/hooks", "~/.profile", "somewhere", "rm -r src"]
    {
        let is_asking = || user.json(&["ps"])[0]["reason"].as_str().is_some_and(|reason| reason.contains(shown));
        crate::support::eventually(shown, || is_asking().then_some(()));
        user.json(&["steer", &id, "answer", if shown == "somewhere" { "yes" } else { "no" }]);
    }
    assert_eq!(user.wait(&id)["state"], "done");
    let heard = heard(&user);
    // It dropped its turn at the last denial.
    assert_has(&heard[12].to_string(), "rm -r src. Denied: no\\nGo on without it");
    let allowed = heard[3..12].iter().map(|answer| answer["result"]["outcome"]["optionId"] == "allow_once");
    assert_eq!(allowed.collect::<Vec<_>>(), [true, true, false, false, false, false, false, true, false]);
}

#[test]
fn an_acp_turn_that_ends_is_not_always_a_success() {
    let error = Say(json!({ "id": 3, "error": { "code": -32000, "message": "Authentication required" } }));
    let cases = [
        (vec![error], "authentication failed"),
        (
            vec![chunk("Info: Retrying..."), chunk("Error: quota exceeded"), turn_end(3, "end_turn", 0)],
            "reached: Error: quota",
        ),
        (vec![turn_end(3, "refusal", 1)], "stopped early: refusal"),
        (vec![chunk("Half a")], "ended without a result"),
    ];
    for (turn, reason) in cases {
        assert_fails(
            &acp_agent(Sandbox::new(), "usage_proves_success = true, notice_prefix = 'Info: '", turn),
            "novel",
            reason,
        );
    }
}

#[test]
fn an_acp_session_is_resumed_only_in_a_way_that_the_agent_offers() {
    let user = acp_agent(Sandbox::new(), "", [chunk("The door is left."), turn_end(3, "end_turn", 1)]);
    let id = user.run_detached("novel", "Paint the shed");
    assert_eq!(user.wait(&id)["state"], "done");

    for (capabilities, method) in [
        (json!({ "loadSession": true }), "session/load"),
        (json!({ "sessionCapabilities": { "resume": {} } }), "session/resume"),
        (json!({ "loadSession": false }), "session/new"),
    ] {
        let opening = [Hear, reply(1, json!({ "agentCapabilities": capabilities })), Hear];
        let turn = [reply(2, json!({ "sessionId": "s" })), Hear, turn_end(3, "end_turn", 1)];
        agent(&user, "novel", opening.into_iter().chain(turn));
        assert_eq!(user.wait(user.json(&["resume", &id])["id"].as_str().unwrap())["state"], "done");
        let heard = heard(&user);
        let [.., opened, prompt] = &heard[..] else { panic!("{heard:?}") };
        assert_eq!(opened["method"], method);
        let has_recap = prompt.to_string().contains("Its last turns:");
        assert_eq!(has_recap, method == "session/new", "{prompt}");
    }
}

#[test]
fn the_cost_that_an_acp_agent_reports_is_what_a_run_has_spent() {
    let cost = |amount: f64, currency: &str| {
        let update = json!({ "sessionUpdate": "usage_update", "cost": { "amount": amount, "currency": currency } });
        Say(json!({ "method": "session/update", "params": { "update": update } }))
    };
    let turn = [cost(0.25, "USD"), cost(0.75, "USD"), cost(120.0, "JPY"), turn_end(3, "end_turn", 1)];
    let user = acp_agent(Sandbox::new(), "", turn);
    assert_eq!(user.wait(&user.run_detached("novel", "Paint the shed"))["state"], "done");
    assert_eq!(user.json(&["inspect", "spend"])["totals"]["est_cost_usd"], 0.75);
    assert_eq!(tokens(&user), [100, 40, 20]);
}
