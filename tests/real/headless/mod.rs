//! `tommy run` on each real harness.

mod background;
mod read_only;
mod settings;

use std::fs;

use serde_json::{Value, json};

use super::support::{Harness, Model, Step, assert_no_litter, for_each_harness};
use crate::support::{Sandbox, assert_has, assert_lacks, is_alive};

for_each_harness!(a_run_is_briefed_edits_and_is_journalled: Claude Codex Aider Goose Opencode Gemini Copilot Vibe Hermes);
for_each_harness!(a_bad_key_fails_the_run_with_its_reason: Claude Codex Aider Goose Opencode Gemini Copilot Vibe Hermes);
for_each_harness!(a_pivot_reaches_the_model_and_the_run_can_be_resumed: Claude Codex Goose Opencode Gemini Copilot Vibe Hermes);
for_each_harness!(a_command_waits_for_leave_and_a_stop_ends_it: Claude Codex Goose Opencode Gemini Copilot Vibe);
for_each_harness!(a_run_whose_tools_were_all_denied_fails: Claude Codex Goose Opencode Gemini Copilot);
for_each_harness!(a_wrap_up_joins_the_turn_in_progress: Claude Codex Goose);
for_each_harness!(a_usage_limit_fails_the_run_at_once: Claude Codex);
for_each_harness!(a_tier_picks_the_model: Claude Codex);
for_each_harness!(a_task_that_looks_like_a_command_reaches_the_model: Claude Codex Aider Goose Opencode Gemini Copilot Vibe Hermes);
for_each_harness!(a_slash_command_of_the_users_runs_unless_a_model_names_it: Claude Opencode);

fn set_up(harness: Harness) -> (Sandbox, Model) {
    let model = Model::start();
    (Sandbox::new().real(harness, &model).conf("SMART_ROUTING=off"), model)
}

#[track_caller]
fn await_end(user: &Sandbox, id: &str, state: &str) -> Value {
    let ended = user.wait(id);
    assert_eq!(ended["state"], state, "{ended:#}\n{}", user.logs(id));
    ended
}

/// Every reply of the scripted model reports the same counts.
#[track_caller]
fn assert_usage(user: &Sandbox, harness: Harness, replies: usize) {
    let totals = &user.json(&["inspect", "spend"])["totals"];
    let counts = ["input_tokens", "cache_read_tokens", "output_tokens"].map(|name| totals[name].as_u64().unwrap());
    // aider does not tell cached tokens from fresh ones.
    let each = if harness == Harness::Aider { [140, 0, 20] } else { [100, 40, 20] };
    // Hermes asks for a title in the background, and counts that request if it is answered before the exit.
    let mut allowed = replies..=replies + usize::from(harness == Harness::Hermes);
    assert!(allowed.any(|replies| counts == each.map(|count| count * replies as u64)), "{replies} replies: {totals:#}");
    assert_eq!(totals["tokens_estimated"], false);
}

fn a_run_is_briefed_edits_and_is_journalled(harness: Harness) {
    let (user, model) = set_up(harness);
    user.write(user.paths().prompts().join("worker.md"), "Sign every report as Wren.\n");
    user.json(&["remember", "Invoices are stored in whole cents", "--kind", "constraint"]);
    let edit = harness.write(user.project.join("hello.txt"), "hello\n");
    let closing = "Greetings will live in plain text files.";
    if harness == Harness::Aider {
        model.script([edit.after_saying(closing)]);
    } else {
        let note = json!({ "content": "The greeting is reviewed every spring" });
        model.script([edit, harness.tommy("tommy_remember", note), Step::say(closing)]);
    }

    let id = user.run_detached(harness.name(), "Add the greeting file");
    await_end(&user, &id, "done");

    let requests = model.requests();
    assert_has(&requests[0], "Sign every report as Wren.");
    assert_has(&requests[0], "Invoices are stored in whole cents");
    assert_has(&requests[0], "Add the greeting file");
    assert_eq!(user.read("hello.txt"), "hello\n");
    assert_has(&user.logs(&id), closing);
    assert_lacks(&user.logs(&id), "[blocked]");
    let journal = user.tommy(&["export"]).ok().to_owned();
    assert_has(&journal, "Add the greeting file");
    assert_has(&journal, closing);
    assert_lacks(&journal, "Wren");
    if harness != Harness::Aider {
        assert_has(&journal, "The greeting is reviewed every spring");
    }
    // Vibe's own totals leave out the request that calls an MCP tool.
    assert_usage(&user, harness, requests.len() - usize::from(harness == Harness::Vibe));
    assert_no_litter(&user, &["hello.txt"]);
}

fn a_bad_key_fails_the_run_with_its_reason(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([Step::fail(401)]);
    let ended = await_end(&user, &user.run_detached(harness.name(), "Add the greeting file"), "failed");
    // Over ACP, OpenCode passes on the provider's words but not the status.
    let reason = if harness == Harness::Opencode { "scripted 401" } else { "authentication failed" };
    assert_has(ended["reason"].as_str().unwrap(), reason);
    assert!(model.requests().len() <= 6, "it sat through {} requests", model.requests().len());
}

fn a_usage_limit_fails_the_run_at_once(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([Step::fail(429)]);
    let ended = await_end(&user, &user.run_detached(harness.name(), "Add the greeting file"), "failed");
    assert_has(ended["reason"].as_str().unwrap(), "usage limit reached");
    assert_eq!(model.requests().len(), 1);
}

fn a_pivot_reaches_the_model_and_the_run_can_be_resumed(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([Step::say("Painting it red.").held(), Step::say("The shed is blue now.").when("Paint it blue")]);
    let id = user.run_detached(harness.name(), "Paint the shed red");
    model.await_held();
    assert_eq!(user.json(&["steer", &id, "pivot", "Paint it blue"])["delivery"], "sent");
    // These two wait for the request in flight before they give it up.
    let awaits_reply = matches!(harness, Harness::Goose | Harness::Hermes);
    if awaits_reply {
        model.release();
    }
    await_end(&user, &id, "done");
    assert_has(&user.logs(&id), "The shed is blue now.");

    user.json(&["remember", "Ladders are kept in the barn", "--kind", "constraint"]);
    model.script([Step::say("The door is done too.")]);
    let resumed = user.json(&["resume", &id]);
    let again = await_end(&user, resumed["id"].as_str().unwrap(), "done");
    assert_eq!(again["native_id"], user.wait(&id)["native_id"]);
    assert_has(&model.await_request("Ladders are kept in the barn"), "The shed is blue now.");
    assert_lacks(&user.logs(again["id"].as_str().unwrap()), "The shed is blue now.");
    if !awaits_reply {
        assert_usage(&user, harness, 2);
    }
}

fn a_wrap_up_joins_the_turn_in_progress(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([harness.write(user.project.join("draft.txt"), "draft\n").held(), Step::say("Left a draft.")]);
    let id = user.run_detached(harness.name(), "Write the report");
    model.await_held();
    assert_eq!(
        user.mcp().call("tommy_control", json!({ "task_id": id, "action": "wrap_up", "budget_seconds": 600 }))["sent"],
        true
    );
    model.release();
    await_end(&user, &id, "done");
    assert_eq!(model.requests().last().unwrap().matches("Wrap up now").count(), 1);
    assert_has(&user.logs(&id), "Left a draft.");
}

fn a_command_waits_for_leave_and_a_stop_ends_it(harness: Harness) {
    let (user, model) = set_up(harness);
    let job = user.program("job", &format!("echo $$ > {}/job.pid; exec sleep 600", user.root.display()));
    model.script([harness.shell(job.to_str().unwrap())]);
    let id = user.run_detached(harness.name(), "Run the job");

    let blocked = user.await_session(&id, "state", "blocked");
    assert_has(blocked["reason"].as_str().unwrap(), "bin/job");
    assert!(!user.root.join("job.pid").exists());
    user.json(&["steer", &id, "answer", "yes"]);
    let job = user.await_file("job.pid").parse().unwrap();

    stop_and_check(&user, &id);
    assert!(!is_alive(job));
}

#[test]
#[ignore = "needs aider"]
fn aider_says_that_it_cannot_be_steered_and_can_be_stopped() {
    let (user, model) = set_up(Harness::Aider);
    model.script([Step::say("Painting it red.").held()]);
    let id = user.run_detached("aider", "Paint the shed red");
    model.await_held();
    let steered = user.mcp().call("tommy_control", json!({ "task_id": id, "action": "pivot", "message": "Use blue" }));
    assert_eq!(steered["sent"], false, "{steered}");
    stop_and_check(&user, &id);
}

#[track_caller]
fn stop_and_check(user: &Sandbox, id: &str) {
    assert!(!processes_of(id).is_empty());
    user.mcp().call("tommy_control", json!({ "task_id": id, "action": "abort" }));
    await_end(user, id, "stopped");
    assert_eq!(processes_of(id), Vec::<String>::new());
    assert_no_litter(user, &[]);
}

/// The command lines of the processes that have this session in their environment.
fn processes_of(id: &str) -> Vec<String> {
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let folders = fs::read_dir("/proc").expect("/proc, to find processes").flatten().map(|entry| entry.path());
    let ours = folders.filter(|folder| read(folder.join("environ")).contains(&format!("TOMMY_SESSION={id}\0")));
    ours.map(|folder| read(folder.join("cmdline"))).collect()
}

fn a_run_whose_tools_were_all_denied_fails(harness: Harness) {
    let (user, model) = set_up(harness);
    let outside = user.home.join("made");
    model.script([harness.shell(&format!("touch {}", outside.display())), Step::say("All done.")]);
    let id = user.run_detached(harness.name(), "Make the file");
    user.await_session(&id, "state", "blocked");
    user.json(&["steer", &id, "answer", "no"]);
    assert_has(await_end(&user, &id, "failed")["reason"].as_str().unwrap(), "every tool call was denied");
    assert!(!outside.exists());
    assert_has(&user.logs(&id), "All done.");
}

fn a_tier_picks_the_model(harness: Harness) {
    let model = Model::start();
    let user = Sandbox::new().real(harness, &model);
    user.json(&["run", "Add the greeting file", "--harness", harness.name(), "--tier", "low"]);
    let request: Value = serde_json::from_str(&model.requests()[0]).unwrap();
    assert_has(request["model"].as_str().unwrap(), if harness == Harness::Claude { "haiku" } else { "luna" });
}

#[test]
#[ignore = "needs Claude Code"]
fn a_question_from_claude_is_answered() {
    let (user, model) = set_up(Harness::Claude);
    let options = json!([{ "label": "Red", "description": "Warm" }, { "label": "Teal", "description": "Cool" }]);
    let question = json!({ "question": "Which colour?", "header": "Colour", "options": options, "multiSelect": false });
    model.script([Step::call("AskUserQuestion", json!({ "questions": [question] })), Step::say("Painted.")]);
    let id = user.run_detached("claude", "Paint the shed");
    assert_has(user.await_session(&id, "state", "blocked")["reason"].as_str().unwrap(), "Which colour? (Red / Teal)");
    user.json(&["steer", &id, "answer", "Whichever is in stock"]);
    await_end(&user, &id, "done");
    assert_has(model.requests().last().unwrap(), "Whichever is in stock");
}

#[test]
#[ignore = "needs Claude Code"]
fn a_run_waits_for_a_subagent_in_the_background() {
    let (user, model) = set_up(Harness::Claude);
    let subagent = json!({ "description": "Count", "prompt": "Count the sheep", "run_in_background": true });
    model.script([
        Step::call("Agent", subagent),
        Step::say("There are nine, I hear.").when("Nine in all."),
        Step::say("I have asked.").when("Survey the farm"),
        Step::say("Nine in all.").held(),
    ]);
    let id = user.run_detached("claude", "Survey the farm");
    crate::support::eventually("the first turn to end", || user.logs(&id).contains("I have asked.").then_some(()));
    model.await_held();
    model.release();
    await_end(&user, &id, "done");
    assert_has(&user.logs(&id), "There are nine, I hear.");
    assert_usage(&user, Harness::Claude, model.requests().len());
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn a_run_goes_on_in_another_harness_from_its_journal() {
    let (user, model) = set_up(Harness::Claude);
    let user = user.real(Harness::Codex, &model);
    model.script([Step::say("The walls are painted; the door is left.")]);
    let id = user.run_detached("claude", "Paint the shed");
    await_end(&user, &id, "done");
    let resumed = user.json(&["resume", &id, "--harness", "codex"]);
    assert_eq!(await_end(&user, resumed["id"].as_str().unwrap(), "done")["harness"], "codex");
    assert_has(&model.requests()[1], "the door is left");
}

/// Harnesses take a message that starts with one of these signs for a command of their own.
fn a_task_that_looks_like_a_command_reaches_the_model(harness: Harness) {
    let (user, model) = set_up(harness);
    for (task, words) in
        [("/clear the cache at start-up", "the cache at start-up"), ("!touch escaped", "touch escaped")]
    {
        model.script([Step::say("Understood.")]);
        await_end(&user, &user.run_detached(harness.name(), task), "done");
        assert_has(model.requests().last().map_or("", String::as_str), words);
    }
    assert_no_litter(&user, &[]);
}

fn a_slash_command_of_the_users_runs_unless_a_model_names_it(harness: Harness) {
    let (user, model) = set_up(harness);
    let folder = if harness == Harness::Claude { ".claude/commands" } else { ".config/opencode/commands" };
    user.write(user.home.join(folder).join("review.md"), "Look for rounding errors in $ARGUMENTS.\n");

    await_end(&user, &user.run_detached(harness.name(), "/review the ledger"), "done");
    assert_has(&model.requests()[0], "Look for rounding errors in the ledger.");

    let dispatch = json!({ "task": "/review the invoices", "harness": harness.name() });
    user.mcp().call("tommy_dispatch", dispatch);
    assert_lacks(&model.await_request("the invoices"), "Look for rounding errors in the invoices.");
}

#[test]
#[ignore = "needs OpenCode"]
fn the_cost_that_an_acp_agent_reports_is_counted_once() {
    let (user, _model) = set_up(Harness::Opencode);
    let path = user.home.join(".config/opencode/opencode.json");
    let mut config: Value = serde_json::from_str(&user.read(&path)).unwrap();
    // In dollars for a million tokens, so that one reply costs 0.1 + 0.02 + 0.2.
    config["provider"]["local"]["models"]["scripted"]["cost"] =
        json!({ "input": 1000, "cache_read": 500, "output": 10_000 });
    user.write(&path, config.to_string());
    let spent = || user.json(&["inspect", "spend"])["totals"]["est_cost_usd"].clone();

    let id = user.run_detached("opencode", "Paint the shed");
    await_end(&user, &id, "done");
    assert_eq!(spent(), 0.32);
    await_end(&user, user.json(&["resume", &id])["id"].as_str().unwrap(), "done");
    assert_eq!(spent(), 0.64);
}
