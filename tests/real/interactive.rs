//! `tommy` on a terminal, with each real harness's own interface.

use serde_json::json;

use super::support::{Harness, Model, Step, Window, assert_no_litter, for_each_harness};
use crate::support::{Sandbox, assert_has, assert_lacks, eventually};

for_each_harness!(a_session_is_briefed_and_journalled: Aider Goose Opencode Gemini Copilot Vibe Hermes);
for_each_harness!(the_model_calls_tommys_tools_with_no_set_up: Claude Codex);
for_each_harness!(steering_arrives_once_and_spares_a_half_typed_line: Claude Codex);
for_each_harness!(a_resumed_session_keeps_its_history_and_is_briefed_afresh: Claude Codex);
for_each_harness!(a_trust_dialog_shows_as_blocked_and_no_key_is_pressed: Claude Codex);
for_each_harness!(a_bad_key_shows_as_blocked: Claude Codex);
for_each_harness!(a_usage_limit_shows_as_blocked: Claude Codex);

fn set_up(harness: Harness) -> (Sandbox, Model) {
    let model = Model::start();
    (Sandbox::new().real(harness, &model), model)
}

fn only_session(user: &Sandbox) -> String {
    eventually("a session", || user.json(&["ps", "--all"])[0]["id"].as_str().map(str::to_owned))
}

#[track_caller]
fn assert_each_reply_is_counted_once(user: &Sandbox, model: &Model, harness: Harness) {
    // Claude Code also reports what it spent on the conversation's title.
    let side_requests = if harness == Harness::Claude { model.side_requests() } else { 0 };
    let replies = model.requests().len() + side_requests;
    assert_eq!(user.json(&["inspect", "spend"])["totals"]["output_tokens"], 20 * replies);
}

fn a_session_is_briefed_and_journalled(harness: Harness) {
    let (user, model) = set_up(harness);
    user.json(&["remember", "Invoices are stored in whole cents", "--kind", "constraint"]);
    model.script([Step::say("We will keep the ledger in SQLite.")]);
    // aider's repository map, which is the user's to choose, keeps a cache in the workspace.
    let args: &[&str] = if harness == Harness::Aider { &["--map-tokens", "0"] } else { &[] };
    let mut window = Window::open(&user, harness, args);
    window.ask("Where does the ledger go", "ledger in SQLite");
    window.until("a title", |_| user.json(&["ps"])[0]["title"] == "Where does the ledger go");
    window.quit();

    assert_eq!(user.wait(&only_session(&user))["state"], "done");
    assert_has(&model.requests()[0], "Invoices are stored in whole cents");
    let journal = user.tommy(&["export"]).ok().to_owned();
    assert_has(&journal, "Where does the ledger go");
    assert_has(&journal, "We will keep the ledger in SQLite.");
    assert_no_litter(&user, &[]);
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn a_decision_briefs_the_next_session_of_that_project_in_either_harness() {
    let (user, model) = set_up(Harness::Claude);
    let user = user.real(Harness::Codex, &model);
    model.script([
        Step::say("We decided to keep the ledger in SQLite."),
        Step::say("We decided to round half to even."),
    ]);

    let mut claude = Window::open(&user, Harness::Claude, &[]);
    claude.ask("Where does the ledger go", "ledger in SQLite");
    claude.quit();
    let mut codex = Window::open(&user, Harness::Codex, &[]);
    codex.ask("How do we round", "half to even");
    codex.quit();
    assert_has(&model.await_request("How do we round"), "keep the ledger in SQLite");

    user.json(&["run", "Add the totals", "--harness", "claude"]);
    let third = model.await_request("Add the totals");
    assert_has(&third, "keep the ledger in SQLite");
    assert_has(&third, "round half to even");

    user.tommy_in(&user.repository("other"), &["run", "Round the ledger", "--harness", "claude"]).ok();
    let elsewhere = model.await_request("Round the ledger");
    assert_lacks(&elsewhere, "ledger in SQLite");
    assert_lacks(&elsewhere, "half to even");
    assert_no_litter(&user, &[]);
}

fn the_model_calls_tommys_tools_with_no_set_up(harness: Harness) {
    let (user, model) = set_up(harness);
    let note = json!({ "content": "Refunds need two approvers" });
    model.script([harness.tommy("tommy_remember", note), Step::say("I have noted it.")]);
    let mut window = Window::open(&user, harness, &[]);
    window.await_ready();
    // The terminal must not notice this.
    user.kill_daemon();
    window.ask("Note the rule", "I have noted it.");
    window.quit();

    assert_eq!(user.wait(&only_session(&user))["exit_code"], 0);
    assert_has(user.json(&["recall", "refunds"])[0]["text"].as_str().unwrap(), "Refunds need two approvers");
    assert_has(user.tommy(&["export"]).ok(), "I have noted it.");
    assert_each_reply_is_counted_once(&user, &model, harness);
}

fn steering_arrives_once_and_spares_a_half_typed_line(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([Step::say("Understood, friend.")]);
    let mut window = Window::open(&user, harness, &[]);
    let id = only_session(&user);
    assert_eq!(user.json(&["steer", &id, "pivot", "Sent during start-up"])["delivery"], "queued");
    window.await_ready();
    window.type_text("Please paint");
    assert_eq!(user.json(&["steer", &id, "pivot", "Sent while typing"])["delivery"], "queued");
    window.ask(" the shed", "Understood, friend.");

    let request = model.await_request("Please paint the shed");
    assert_eq!(request.matches("Sent during start-up").count(), 1);
    assert_eq!(request.matches("Sent while typing").count(), 1);
    user.await_session(&id, "queued_messages", 0);
    window.quit();
}

fn a_resumed_session_keeps_its_history_and_is_briefed_afresh(harness: Harness) {
    let (user, model) = set_up(harness);
    model.script([Step::say("The walls are painted."), Step::say("The door is too."), Step::say("So is the roof.")]);
    let mut window = Window::open(&user, harness, &[]);
    window.ask("Paint the walls", "The walls are painted.");
    window.quit();
    let id = only_session(&user);

    let forwarded: &[&str] = if harness == Harness::Claude { &["-c"] } else { &["--", "resume", "--last"] };
    let ways = [
        (vec!["resume", &id], "Ladders stay in the barn", "Paint the door", "The door is too."),
        (
            [&["--harness", harness.name()], forwarded].concat(),
            "Brushes dry outside",
            "Paint the roof",
            "So is the roof.",
        ),
    ];
    for (command, note, question, answer) in ways {
        user.json(&["remember", note, "--kind", "constraint"]);
        let mut window = Window::of(&user, harness, &command);
        window.expect("The walls are painted.");
        window.ask(question, answer);
        window.quit();
        assert_has(&model.await_request(question), note);
    }
    for session in user.json(&["ps", "--all"]).as_array().unwrap() {
        user.wait(session["id"].as_str().unwrap());
    }
    assert_each_reply_is_counted_once(&user, &model, harness);
}

fn a_trust_dialog_shows_as_blocked_and_no_key_is_pressed(harness: Harness) {
    let (mut user, model) = set_up(harness);
    user.project = user.repository("unfamiliar");
    let mut window = Window::open(&user, harness, &[]);
    window.until("the dialog", |screen| screen.to_lowercase().contains("trust"));
    let id = only_session(&user);
    let blocked = user.await_session(&id, "state", "blocked");
    assert_has(&blocked["reason"].as_str().unwrap().to_lowercase(), "trust");
    assert_has(user.tommy(&["steer", &id, "answer", "yes"]).fails(1), "tommy attach");
    assert_eq!(user.json(&["ps"])[0]["state"], "blocked");
    assert!(model.requests().is_empty());
}

fn a_bad_key_shows_as_blocked(harness: Harness) {
    await_blocked(harness, 401, "401");
}

fn a_usage_limit_shows_as_blocked(harness: Harness) {
    await_blocked(harness, 429, "limit");
}

/// Claude names the cause only after its first few retries.
fn await_blocked(harness: Harness, status: u16, cause: &str) {
    let (user, model) = set_up(harness);
    model.script([Step::fail(status)]);
    let mut window = Window::open(&user, harness, &[]);
    window.submit("Paint the walls");
    window.until("the session to be blocked", |_| {
        let session = &user.json(&["ps"])[0];
        session["state"] == "blocked" && session["reason"].to_string().contains(cause)
    });
}

#[test]
#[ignore = "needs Claude Code"]
fn the_users_own_settings_servers_and_prompt_join_tommys() {
    let (user, model) = set_up(Harness::Claude);
    user.json(&["remember", "Invoices are stored in whole cents", "--kind", "constraint"]);
    let hook = json!({ "hooks": [{ "type": "command", "command": "echo From the hook of the user" }] });
    let settings = json!({ "hooks": { "SessionStart": [hook] } }).to_string();
    let server = json!({ "command": env!("CARGO_BIN_EXE_tommy-mcp"), "alwaysLoad": true });
    let servers = json!({ "mcpServers": { "second": server } }).to_string();
    user.write("extra.md", "From the prompt file of the user");
    model.script([Step::say("The walls are painted.")]);

    let args = ["--settings", &settings, "--mcp-config", &servers, "--append-system-prompt-file=extra.md"];
    let printed = user.tommy(&[&["--print", "Paint the walls"], &args[..]].concat());
    assert_eq!(printed.ok().trim(), "The walls are painted.");

    let request = model.await_request("Paint the walls");
    let theirs = ["From the hook of the user", "From the prompt file of the user", "mcp__second__tommy_recall"];
    for wanted in theirs.into_iter().chain(["mcp__tommy__tommy_recall", "Invoices are stored in whole cents"]) {
        assert_has(&request, wanted);
    }
    assert!(user.wait(&only_session(&user))["native_id"].is_string(), "Tommy's own hook ran too");
}
