//! Commands that are still running when the agent's turn ends.

use serde_json::json;

use super::{await_end, set_up};
use crate::{
    real::support::{Harness, Model, Step, for_each_harness},
    support::{Sandbox, assert_has, assert_lacks, eventually},
};

for_each_harness!(a_run_waits_for_a_command_in_the_background: Claude Codex);
for_each_harness!(a_server_that_is_left_running_fails_the_run: Claude Codex);
for_each_harness!(an_agent_is_reminded_to_stop_its_server: Claude Codex);
for_each_harness!(a_command_that_ends_within_the_turn_is_not_waited_for: Claude Codex);

const JOB: &str = "until [ -e go ]; do sleep 0.1; done; echo built > built.txt";
const REMINDER: &str = "This run cannot finish while";

/// The agent may run the job and `touch` unasked.
fn with_job(harness: Harness) -> (Sandbox, Model) {
    let (user, model) = set_up(harness);
    user.write("job.sh", JOB);
    let settings = json!({ "permissions": { "allow": ["Bash(sh job.sh)", "Bash(touch:*)"] } });
    user.write(user.home.join(".claude/settings.json"), settings.to_string());
    (user, model)
}

fn start_job(harness: Harness) -> Step {
    match harness {
        Harness::Claude => Step::call("Bash", json!({ "command": "sh job.sh", "run_in_background": true })),
        _ => Step::call("exec", r#"text(await tools.exec_command({"cmd": "sh job.sh", "yield_time_ms": 250}))"#.into()),
    }
}

/// How the harness, or else Tommy, tells the model of a command's end.
fn news(harness: Harness) -> &'static str {
    if harness == Harness::Claude { "completed (exit code 0)" } else { "has ended with exit code 0" }
}

fn a_run_waits_for_a_command_in_the_background(harness: Harness) {
    waits_for(harness, start_job(harness));
}

#[test]
#[ignore = "needs Claude Code"]
fn a_run_waits_for_a_command_that_claude_has_stopped_waiting_for() {
    waits_for(Harness::Claude, Step::call("Bash", json!({ "command": "sh job.sh", "timeout": 1000 })));
}

fn waits_for(harness: Harness, start: Step) {
    let (user, model) = with_job(harness);
    model.script([start, Step::say("The build is under way."), Step::say("The build passed.").when(news(harness))]);
    let arguments = ["run", "Build it", "--harness", harness.name(), "--verify", "test -s built.txt", "--detach"];
    let id = user.json(&arguments)["id"].as_str().unwrap().to_owned();
    let has_ended = || user.json(&["ps"]) == json!([]);
    eventually("the first turn to end", || (user.logs(&id).contains("waiting for `") || has_ended()).then_some(()));

    user.write("go", "");
    assert_eq!(await_end(&user, &id, "done")["attempt"], 1);
    assert_eq!(user.read("built.txt"), "built\n");
    assert_has(&user.logs(&id), "The build passed.");
}

fn a_server_that_is_left_running_fails_the_run(harness: Harness) {
    let (user, model) = with_job(harness);
    let user = user.conf("BACKGROUND_TIMEOUT=2");
    model.script([start_job(harness), Step::say("It is up."), Step::say("It stays up.").when(REMINDER)]);
    let id = user.run_detached(harness.name(), "Start the server");
    let ended = await_end(&user, &id, "failed");
    assert_has(ended["reason"].as_str().unwrap(), "job");
    assert_has(ended["reason"].as_str().unwrap(), "was still running");
    assert_eq!(model.requests().len(), 3);
    assert_eq!(super::processes_of(&id), Vec::<String>::new());
}

fn an_agent_is_reminded_to_stop_its_server(harness: Harness) {
    let (user, model) = with_job(harness);
    let user = user.conf("BACKGROUND_TIMEOUT=10");
    let stop = harness.confined_shell("touch go").when(REMINDER);
    model.script([start_job(harness), Step::say("It is up."), stop]);
    await_end(&user, &user.run_detached(harness.name(), "Try the server"), "done");
    assert_eq!(user.read("built.txt"), "built\n");
}

fn a_command_that_ends_within_the_turn_is_not_waited_for(harness: Harness) {
    let (user, model) = with_job(harness);
    // Claude reports a command as a task once it has run for a few seconds.
    user.write("job.sh", "sleep 4; echo built > built.txt");
    model.script([harness.confined_shell("sh job.sh"), Step::say("The build passed.")]);
    let id = user.run_detached(harness.name(), "Build it");
    await_end(&user, &id, "done");
    assert_eq!(user.read("built.txt"), "built\n");
    assert_lacks(&user.logs(&id), "waiting for");
    assert_eq!(model.requests().len(), 2);
}
