//! What Tommy says has to reach the model: in a subagent, after the conversation is cut, and in a tool's result.

use serde_json::{Value, json};

use super::support::{Harness, Model, Step, Window, assert_no_litter, for_each_harness};
use crate::{
    support::{Ran, Sandbox, Terminal, assert_has, assert_lacks, eventually},
    team::server::Server,
};

for_each_harness!(constraints_reach_a_subagent: Claude Codex);
for_each_harness!(a_constraint_saved_midway_comes_back_after_a_clear_and_a_compaction: Claude Codex);
for_each_harness!(it_comes_back_through_the_alias_too: Claude Codex);
for_each_harness!(a_continued_conversation_has_each_constraint_once_before_and_after_a_compaction: Claude Codex);
for_each_harness!(the_model_sees_a_tools_warning: Claude Codex);

const BRIEFED: &str = "Invoices are stored in whole cents";
const MIDWAY: &str = "Zebras are never painted";

fn set_up(harness: Harness) -> (Sandbox, Model) {
    let model = Model::start();
    (Sandbox::new().real(harness, &model), model)
}

fn constraints_reach_a_subagent(harness: Harness) {
    let one_shot = if harness == Harness::Claude { "-p" } else { "exec" };
    let name = harness.name();
    // Claude Code's auto mode would ask the real service whether a subagent may start.
    let on_terminal: &[&str] =
        if harness == Harness::Claude { &[name, "--permission-mode", "default"] } else { &[name] };
    let commands: [&[&str]; 3] =
        [&["run", "Delegate this", "--harness", name], &[name, one_shot, "Delegate this"], on_terminal];
    for command in commands {
        let (user, model) = set_up(harness);
        user.json(&["remember", BRIEFED, "--kind", "constraint"]);
        model.script(delegation(harness));
        if command == on_terminal {
            Window::of(&user, harness, command).ask("Delegate this", "The helper is back.");
        } else {
            user.tommy(command).ok();
        }
        let is_subagents = |request: &String| request.contains("Count the boats") && !request.contains("Delegate this");
        let request = eventually("the subagent's request", || model.requests().into_iter().find(is_subagents));
        assert_eq!(request.matches(BRIEFED).count(), 1, "{command:?}");
    }
}

fn delegation(harness: Harness) -> Vec<Step> {
    let mut steps = if harness == Harness::Claude {
        vec![Step::call(
            "Agent",
            json!({ "description": "Count", "prompt": "Count the boats", "run_in_background": false }),
        )]
    } else {
        let agent = json!({ "task_name": "count", "message": "Count the boats", "fork_turns": "none" });
        let wait = Step::call("collaboration.wait_agent", json!({})).when("Delegate this");
        vec![Step::call("collaboration.spawn_agent", agent), wait]
    };
    steps.push(Step::say("The helper is back.").when("Delegate this"));
    steps
}

fn a_constraint_saved_midway_comes_back_after_a_clear_and_a_compaction(harness: Harness) {
    cut_a_conversation(harness, &["--harness", harness.name()]);
}

fn it_comes_back_through_the_alias_too(harness: Harness) {
    cut_a_conversation(harness, &[harness.name()]);
}

fn cut_a_conversation(harness: Harness, command: &[&str]) {
    let (user, model) = set_up(harness);
    user.json(&["remember", BRIEFED, "--kind", "constraint"]);
    model.script([Step::say("The walls are done.")]);
    let mut window = Window::of(&user, harness, command);
    window.ask("Do the walls", "The walls are done.");
    user.json(&["remember", MIDWAY, "--kind", "constraint"]);

    compact(&mut window, harness);
    model.script([Step::say("The door is done.").when("Do the door")]);
    window.ask("Do the door", "The door is done.");

    window.submit_when_idle("/clear");
    window.until("an empty conversation", |screen| !screen.contains("The door is done."));
    model.script([Step::say("The roof is done.").when("Do the roof")]);
    window.ask("Do the roof", "The roof is done.");

    assert_each_constraint_once(&model, ["Do the door", "Do the roof"]);
}

fn a_continued_conversation_has_each_constraint_once_before_and_after_a_compaction(harness: Harness) {
    let (user, model) = set_up(harness);
    user.json(&["remember", BRIEFED, "--kind", "constraint"]);
    model.script([Step::say("The walls are done."), Step::say("The door is done.")]);
    let mut window = Window::of(&user, harness, &[harness.name()]);
    window.ask("Do the walls", "The walls are done.");
    window.quit();
    user.json(&["remember", MIDWAY, "--kind", "constraint"]);

    let again: &[&str] = if harness == Harness::Claude { &["claude", "-c"] } else { &["codex", "resume", "--last"] };
    let mut window = Window::of(&user, harness, again);
    window.expect("The walls are done.");
    window.ask("Do the door", "The door is done.");
    compact(&mut window, harness);
    model.script([Step::say("The roof is done.").when("Do the roof")]);
    window.ask("Do the roof", "The roof is done.");
    assert_each_constraint_once(&model, ["Do the door", "Do the roof"]);
}

fn compact(window: &mut Window, harness: Harness) {
    window.submit_when_idle("/compact");
    window.expect(if harness == Harness::Claude { "Compacted" } else { "Context compacted" });
}

#[track_caller]
fn assert_each_constraint_once(model: &Model, prompts: [&str; 2]) {
    for prompt in prompts {
        let request = model.await_request(prompt);
        assert_eq!([BRIEFED, MIDWAY].map(|constraint| request.matches(constraint).count()), [1, 1], "{prompt}");
    }
}

fn the_model_sees_a_tools_warning(harness: Harness) {
    let model = Model::start();
    let memnos = Server::closed();
    let user = memnos.user().real(harness, &model);
    model.script([harness.tommy("tommy_recall", json!({ "query": "refunds" }))]);
    user.tommy(&["run", "Look it up", "--harness", harness.name()]).ok();
    let request: Value = serde_json::from_str(&model.await_request("No relevant memories found")).unwrap();
    // The briefing says the same, so only the part that holds the result counts.
    let conversation = request[if harness == Harness::Claude { "messages" } else { "input" }].as_array().unwrap();
    let result = conversation.iter().map(Value::to_string).find(|part| part.contains("No relevant memories found"));
    assert_has(&result.unwrap(), "memnos was left out");
}

#[test]
#[ignore = "needs Claude Code"]
fn remember_and_recall_need_no_set_up() {
    let harness = Harness::Claude;
    let (user, model) = set_up(harness);
    model.script([
        harness.tommy("tommy_remember", json!({ "content": MIDWAY })).when("Save this with `tommy_remember`"),
        Step::say("It is saved.").when("Saved to"),
        harness.tommy("tommy_recall", json!({ "query": "zebras" })).when("with this query: striped animals"),
        Step::say("That is all of it.").when("with this query: striped animals"),
    ]);
    let mut window = Window::of(&user, harness, &[harness.name()]);
    window.ask(&format!("/remember {MIDWAY}"), "It is saved.");
    window.ask("/recall striped animals", "That is all of it.");
    assert_has(&model.requests()[0], &format!("`tommy_remember`: {MIDWAY}"));
    assert_has(&user.recalled("zebras").concat(), MIDWAY);
    assert_no_litter(&user, &[]);
}

#[test]
#[ignore = "needs Gemini CLI"]
fn a_host_that_shows_mcp_prompts_has_the_commands_too() {
    let (user, model) = set_up(Harness::Gemini);
    let register = ["mcp", "add", "--scope", "user", "tommy", env!("CARGO_BIN_EXE_tommy-mcp")];
    Ran::of(user.outside("gemini").args(register)).ok();
    model.script([Step::say("That is all of it.")]);
    let mut window = Window::open(&user, Harness::Gemini, &[]);
    window.await_ready();
    // The commands come once the server has started.
    let is_offered = |terminal: &Terminal| terminal.screen().contents().contains("Search this project's notes");
    window.press_until(&["\x15", "/recal", ""], "the command to be offered", is_offered);
    // While a suggestion is open, Enter puts it in place of the last word.
    window.press_until(&["\x15"], "the suggestion to close", |terminal| !is_offered(terminal));
    window.terminal.send("/recall striped animals");
    window.expect("striped animals");
    window.press_until(&["", "", "\r"], "the answer", |terminal| terminal.screen().contents().contains("all of it."));
    assert_has(&model.requests()[0], "with this query: striped animals");
}

#[test]
#[ignore = "needs Claude Code"]
fn the_users_own_commands_win_and_tommys_are_not_shown_to_the_model() {
    let (user, model) = set_up(Harness::Claude);
    user.write(user.home.join(".claude/commands/remember.md"), "My own way to keep $ARGUMENTS");
    user.write(".claude/commands/recall.md", "Our own way to find $ARGUMENTS");
    for (typed, expanded) in [
        ("/remember this", "My own way to keep this"),
        ("/recall that", "Our own way to find that"),
        ("/tommy:recall boats", "with this query: boats"),
    ] {
        user.tommy(&["claude", "-p", typed]).ok();
        model.await_request(expanded);
    }
    for unlisted in ["tommy:remember", "Save a note in this project", "Save this with"] {
        assert_lacks(&model.requests()[0], unlisted);
    }
}

#[test]
#[ignore = "needs Claude Code"]
fn a_server_started_in_the_home_folder_works_in_claudes_project() {
    let model = Model::start();
    let user = Sandbox::new().real(Harness::Claude, &model);
    let server = json!({ "command": "sh", "args": ["-c", r#"cd && exec "$0""#, env!("CARGO_BIN_EXE_tommy-mcp")], "alwaysLoad": true });
    let servers = json!({ "mcpServers": { "tommy": server } }).to_string();
    model.script([Harness::Claude.tommy("tommy_remember", json!({ "content": MIDWAY }))]);
    let args = ["--mcp-config", &servers, "--allowedTools", "mcp__tommy", "--print", "--", "Note it"];
    Ran::of(user.outside("claude").args(args)).ok();
    assert_eq!(user.recalled("zebras"), [MIDWAY]);
}
