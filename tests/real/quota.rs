//! Windows, waits, moves and budgets, with the real Claude Code and Codex.

use serde_json::{Value, json};

use super::support::{Harness, Model, Step, Window, for_each_harness};
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks, eventually};

for_each_harness!(a_run_reports_its_window_and_the_next_leaves_the_reserve: Claude Codex);
for_each_harness!(a_run_that_meets_its_limit_finishes_unaided_across_a_restart: Claude Codex);
for_each_harness!(an_interactive_session_reports_its_window: Claude Codex);

/// With a dummy token in place of a key, Claude Code takes itself to be on a subscription.
fn subscriber(harness: Harness) -> (Sandbox, Model) {
    let model = Model::start();
    let mut user = Sandbox::new().real(harness, &model).conf(&format!("HARNESS={}", harness.name()));
    user.env.remove("ANTHROPIC_API_KEY");
    (user.var("CLAUDE_CODE_OAUTH_TOKEN", "dummy-token-for-the-scripted-model"), model)
}

#[track_caller]
fn await_window(user: &Sandbox, harness: Harness, percent: f64) -> Value {
    eventually("a reading", || {
        let is_it = |it: &&Value| it["harness"] == harness.name() && it["used_percent"] == percent;
        user.json(&["spend"])["quota"].as_array()?.iter().find(is_it).cloned()
    })
}

fn a_run_reports_its_window_and_the_next_leaves_the_reserve(harness: Harness) {
    let (user, model) = subscriber(harness);
    model.report_quota(85);
    user.json(&["run", "add paging"]);
    let window = await_window(&user, harness, 85.0);
    assert_eq!((&window["window"], &window["stale"]), (&json!("5h"), &json!(false)));
    // Within the reading's own second, the whole hour is left.
    let shown = user.tommy(&["spend"]).ok().replace("in 60 min", "in 59 min");
    assert_has(&shown, "5h: 85% used, resets in 59 min, runs out in 42 min at this pace");

    assert_eq!(user.json(&["run", "add sorting", "--detach"])["state"], "queued");
    assert_eq!(user.json(&["run", "add a filter", "--no-wait"])["state"], "done");
    assert_lacks(&model.requests().concat(), "add sorting");
}

fn a_run_that_meets_its_limit_finishes_unaided_across_a_restart(harness: Harness) {
    let (user, model) = subscriber(harness);
    model.script([
        harness.write("first.txt", "written before the limit\n"),
        Step::use_up_quota(15),
        harness.write("second.txt", "after\n").when("has now reset"),
        Step::say("Done"),
    ]);
    let id = user.run_detached(harness.name(), "write both files");
    assert_has(user.await_session(&id, "state", "queued")["reason"].as_str().unwrap(), "waits for");
    user.kill_daemon();
    // Only the keeper can bring the daemon back, since no command is run meanwhile.
    assert_has(&model.await_request("has now reset"), "written before the limit");
    let ended = user.wait(&id);
    assert_eq!((&ended["state"], &ended["attempt"]), (&json!("done"), &json!(2)), "{ended}");
    assert_eq!(user.read("second.txt"), "after\n");
    assert_eq!(user.json(&["gain"])["totals"]["output_tokens"], 60, "each of three replies counts once");
    assert_eq!(user.json(&["spend", "--by", "session"])["rows"][0]["name"], id);
}

fn an_interactive_session_reports_its_window(harness: Harness) {
    let (user, model) = subscriber(harness);
    model.report_quota(41);
    model.script([Step::say("Hello there")]);
    let mut window = Window::open(&user, harness, &[]);
    window.ask("Say hello", "Hello there");
    await_window(&user, harness, 41.0);
    window.quit();
}

#[test]
#[ignore = "needs Claude Code"]
fn the_users_status_line_works_through_the_alias_and_follows_an_edit() {
    let (user, model) = subscriber(Harness::Claude);
    let line = |command: &str| json!({ "statusLine": { "type": "command", "command": command } }).to_string();
    user.write(user.home.join(".claude/settings.json"), line(r#"echo "it's $(grep -o 'five_hour' | tr a-z A-Z)""#));
    model.report_quota(41);
    model.script([Step::say("Hello there"), Step::say("Hello again")]);
    let mut window = Window::of(&user, Harness::Claude, &["claude"]);
    window.ask("Say hello", "Hello there");
    window.expect("it's FIVE_HOUR");
    await_window(&user, Harness::Claude, 41.0);
    user.write(".claude/settings.json", line("echo from the $((6 * 7))nd project"));
    window.ask("Once more", "Hello again");
    window.expect("from the 42nd project");
    window.quit();
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn a_run_goes_to_the_harness_with_room() {
    let (user, claude) = subscriber(Harness::Claude);
    let codex = Model::start();
    let user = user.real(Harness::Codex, &codex).conf("FAILOVER=claude,codex");
    claude.report_quota(85);
    assert_eq!(user.json(&["run", "add paging"])["harness"], "claude");
    let next = user.json(&["run", "add sorting"]);
    assert_eq!((&next["harness"], &next["attempt"]), (&json!("codex"), &json!(1)));
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn one_key_on_the_board_moves_a_session_at_its_limit_with_its_context() {
    let (user, claude) = subscriber(Harness::Claude);
    let codex = Model::start();
    let user = user.real(Harness::Codex, &codex);
    claude.script([Step::say("The cause is in tally()."), Step::use_up_quota(3600)]);
    let mut window = Window::of(&user, Harness::Claude, &["--ticket", "APP-7", "claude"]);
    window.ask("Why is the sum wrong?", "The cause is in tally().");
    window.submit("Then mend it");
    window.until("the limit", |_| !user.json(&["ps"])[0]["usage_limit"].is_null());
    let mut board = Terminal::sized(&mut user.command(&["watch"]), 40, 160);
    board.expect("Why is the sum wrong?");
    board.send("h");
    window.until("the move", |_| user.json(&["ps"])[0]["harness"] == "codex");

    let moved = user.json(&["ps"])[0].take();
    assert_eq!(moved["ticket"], "APP-7");
    let mut window = Window::of(&user, Harness::Codex, &["attach", moved["id"].as_str().unwrap()]);
    window.submit("Carry on");
    let request = codex.await_request("Carry on");
    assert_has(&request, "The cause is in tally().");
    assert_has(&request, "Then mend it");
}

#[test]
#[ignore = "needs Claude Code"]
fn a_budget_holds_inside_a_turn() {
    let model = Model::start();
    let user = Sandbox::new().real(Harness::Claude, &model);
    // Each reply costs $0.000404.
    let run = |budget| user.tommy(&["--json", "run", "add paging", "--model", "sonnet", "--budget", budget]).json();
    assert_eq!(run("0.0001")["state"], "done", "an answer that is complete is not thrown away");
    model.script([Harness::Claude.write("again.txt", "and again\n").always()]);
    let ended = run("0.001");
    assert_eq!(ended["state"], "failed");
    assert_has(ended["reason"].as_str().unwrap(), "budget");
    assert_eq!(model.requests().len(), 1 + 3);
}
