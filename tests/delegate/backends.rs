//! Who may serve a call, and what happens during one.

use serde_json::{Value, json};

use super::Server;
use crate::support::{Mcp, Ran, Sandbox, assert_has, assert_lacks, eventually, is_alive};

fn begin(host: &mut Mcp, arguments: Value) {
    host.begin("tools/call", json!({ "name": "execute_subtask", "arguments": arguments }));
}

fn outcome(host: &mut Mcp) -> Value {
    host.next_message()["result"]["structuredContent"].take()
}

#[test]
fn refusals_come_in_threnodys_order() {
    let user = Sandbox::new();
    let refusal = |user: &Sandbox, provider: &str| {
        user.mcp_as("claude-code").refused("execute_subtask", json!({ "prompt": "Sum up", "provider_id": provider }))
    };
    for provider in ["", "claude-code"] {
        let refused = refusal(&user, provider);
        assert_eq!([&refused["error"], &refused["host_spawn"]["tool"]], ["HostNativeRequired", "Agent"]);
    }
    assert_eq!(refusal(&user, "codex")["error"], "DelegationDisabled");

    let server = Server::start();
    let user = Sandbox::with_endpoint(&server, "");
    assert_eq!(refusal(&user, "claude")["delegation_targets"], json!(["box"]));
    let blocked = refusal(&user, "codex");
    assert_eq!([&blocked["error"], &blocked["provider_id"]], ["HostDelegationBlocked", "codex"]);
    for provider in ["aider", "nonsense"] {
        assert_eq!(refusal(&user, provider)["error"], "ProviderNotAllowed");
    }
    let mut codex = user.mcp_as("codex-mcp-client");
    let mut error = |arguments| codex.refused("execute_subtask", arguments)["error"].take();
    assert_eq!(error(json!({ "prompt": "x", "provider_id": "claude-code" })), "HostNativeRequired");
    assert_eq!(error(json!({ "prompt": "x", "tier": "high" })), "RoutingUnavailable");
    assert_eq!(error(json!({ "prompt": " " })), "usage");
    assert!(server.heard_nothing());
}

#[test]
fn a_call_falls_back_sends_no_secret_and_is_counted_as_spend() {
    let (free, paid) = (Server::start(), Server::start());
    let user = Sandbox::new().var("PAID_KEY", "the-paid-key").delegating(&format!(
        "  endpoint_providers:
  - {{name: paid, kind: openai-compatible, base_url: '{}', cost_rank: 2, api_key_env: PAID_KEY, tier_models: {{low: gpt-4o}}}}
  - {{name: free, kind: openai-compatible, base_url: '{}/v1', tier_models: {{low: small}}}}",
        paid.url, free.url
    ));
    free.reply(500, json!({ "error": "out of memory" }));
    paid.say("<think>Hmm.</think>\nIt parses dates.");
    let prompt = ["Explain this, token ghp_", &"a1".repeat(18)].concat();
    let answer = user.mcp().call("execute_subtask", json!({ "prompt": prompt }));
    assert_eq!([&answer["result"], &answer["provider_id"], &answer["model"]], ["It parses dates.", "paid", "gpt-4o"]);
    assert_eq!([&answer["fallback_used"], &answer["is_free"]], [true, false]);

    assert_lacks(&free.heard(), "the-paid-key");
    let request = paid.heard();
    for part in ["POST /v1/chat/completions", "Bearer the-paid-key", "token [REDACTED]", r#""max_tokens":8000"#] {
        assert_has(&request, part);
    }
    assert_eq!(user.mcp().call("inspect_spend", json!({}))["totals"]["est_cost_usd"], 0.00055);
    user.json(&["outcome", answer["task_id"].as_str().unwrap(), "accepted"]);
}

#[test]
fn ollama_is_asked_which_models_it_has() {
    let server = Server::start();
    let user = Sandbox::new().var("OLLAMA_HOST", &server.url).delegating("  delegation_utilities: [ollama]");
    let models =
        [("big", 40), ("nomic-embed-text", 1), ("tiny", 2)].map(|(name, size)| json!({ "name": name, "size": size }));
    server.reply(200, json!({ "models": models }));
    server.reply(
        200,
        json!({ "message": { "content": "git reset --soft HEAD~" }, "prompt_eval_count": 9, "eval_count": 7 }),
    );
    let asked = user.tommy(&["ask", "--tier", "low", "how", "to", "undo", "a", "commit?"]);
    assert_eq!((asked.ok(), asked.stderr.as_str()), ("git reset --soft HEAD~\n", "(ollama, tiny, low tier)\n"));
    assert_has(&server.heard(), "GET /api/tags");
    assert_has(&server.heard(), "how to undo a commit?");
    assert_eq!(user.json(&["gain"])["totals"]["free_subtask_count"], 1);
}

#[test]
fn ollama_gets_a_context_that_fits_and_a_cut_prompt_is_no_answer() {
    let server = Server::start();
    let endpoint = format!("{{name: box, kind: ollama, base_url: '{}', tier_models: {{low: tiny}}}}", server.url);
    let user = Sandbox::new().delegating(&format!("  endpoint_providers: [{endpoint}]"));
    let arguments = json!({ "prompt": "Sum up these words. ".repeat(3000), "provider_id": "box" });
    let answer =
        |tokens: u64| json!({ "message": { "content": "Words." }, "prompt_eval_count": tokens, "eval_count": 2 });
    let too_long = json!({ "error": "the input length exceeds the context length" });

    server.reply(400, too_long.clone());
    server.reply(200, answer(40_000));
    assert_eq!(user.mcp().call("execute_subtask", arguments.clone())["result"], "Words.");
    for size in [32_768, 131_072] {
        let request = server.heard();
        assert_has(&request, &format!(r#""num_ctx":{size}"#));
        assert_has(&request, r#""truncate":false"#);
    }

    server.reply(400, too_long.clone());
    server.reply(400, too_long);
    assert_has(&user.mcp().refused("execute_subtask", arguments.clone()).to_string(), "does not fit");
    server.reply(200, answer(8192));
    assert_has(&user.mcp().refused("execute_subtask", arguments).to_string(), "cut the prompt");
}

#[test]
fn an_endpoint_off_loopback_must_be_declared_so() {
    let endpoint = "{name: far, kind: ollama, base_url: 'http://models.example.invalid'}";
    let user = Sandbox::new().delegating(&format!("  endpoint_providers: [{endpoint}]"));
    assert_has(user.tommy(&["config", "show"]).fails(1), "is not on loopback");
}

#[test]
fn ask_uses_the_users_own_harness_while_delegation_is_off() {
    let user =
        Sandbox::new().harness("oracle", r#"echo "$TOMMY_TIER: $(cat "$TOMMY_TASK_FILE")""#).conf("HARNESS=oracle");
    assert_eq!(user.tommy(&["ask", "Fix a typo?"]).ok(), "low: Fix a typo?\n");
    assert_has(user.tommy(&["ask", "x", "--provider", "nonsense"]).fails(1), "nonsense");
}

#[test]
fn a_utility_is_listed_paused_and_resumed() {
    let script = r#"echo $$ > "$SANDBOX/pid"; read go < "$GATE"; echo finished"#;
    let user = Sandbox::new().harness("slow", script).delegating("  delegation_utilities: [slow]");
    let (mut host, mut watcher, task) = (user.mcp(), user.mcp(), json!({ "task_id": "t1" }));
    begin(&mut host, json!({ "prompt": "Work", "task_id": "t1", "wave_id": "w" }));
    let pid = user.await_file("pid");
    assert_eq!(watcher.refused("execute_subtask", json!({ "prompt": "Again", "task_id": "t1" }))["error"], "conflict");

    watcher.call("stop_subtask", task.clone());
    let listed = watcher.call("list_subtasks", json!({}));
    let wave = &listed["active_groups"][0];
    assert_eq!([&listed["active_count"], &wave["count"], &listed["recent_count"]], [1, 1, 0]);
    assert_eq!([&wave["wave_id"], &wave["tasks"][0]["status"]], ["w", "stopped"]);
    let is_stopped =
        || Ran::of(user.outside("ps").args(["-o", "stat=", "-p", pid.trim()])).stdout.trim().starts_with('T');
    eventually("the utility to be stopped", || is_stopped().then_some(()));

    watcher.call("resume_subtask", task.clone());
    user.open_gate();
    assert_eq!(outcome(&mut host)["result"].as_str().unwrap().trim(), "finished");
    assert_eq!(watcher.call("list_subtasks", json!({}))["recent"][0]["status"], "done");
    assert_eq!(watcher.refused("stop_subtask", task)["error"], "not_found");
}

#[test]
fn a_utility_does_not_outlive_its_timeout_or_its_daemon() {
    let script = r#"echo $$ > "$SANDBOX/$(cat "$TOMMY_TASK_FILE")"; read go < "$GATE""#;
    let user = Sandbox::new().harness("stuck", script).delegating("  delegation_utilities: [stuck]");
    let mut host = user.mcp();
    assert_eq!(host.refused("execute_subtask", json!({ "prompt": "late", "timeout": 1 }))["error"], "Timeout");
    assert_eq!(user.json(&["ps"]), json!([]));

    begin(&mut host, json!({ "prompt": "orphan" }));
    let pid = user.await_file("orphan").parse().unwrap();
    user.kill_daemon();
    user.daemon_pid();
    eventually("the utility to end", || (!is_alive(pid)).then_some(()));
    assert_eq!(user.mcp().call("list_subtasks", json!({}))["recent"][0]["status"], "failed");
}

#[test]
fn a_utility_cannot_have_a_file_written_for_it() {
    let script = r#"echo "$TOMMY_SESSION" > "$SANDBOX/id"; read go < "$GATE"; echo done"#;
    let user = Sandbox::new().harness("helper", script).delegating("  delegation_utilities: [helper]");
    let mut host = user.mcp();
    begin(&mut host, json!({ "prompt": "Work" }));
    let mut server = user.mcp_command(&[]);
    let mut inside = Mcp::connect(server.env("TOMMY_SESSION", user.await_file("id")), "helper", json!({}));
    let refused = inside.refused("execute_subtask", json!({ "prompt": "Write", "target_file": "a.txt" }));
    assert_has(&refused.to_string(), "read-only");
    user.open_gate();
    assert_eq!(outcome(&mut host)["provider"], "helper");
}
