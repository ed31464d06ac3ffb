//! The short record of a session, which is what the next one is told.

use super::{answered, asked};
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks, eventually};

fn next_prompt(user: &Sandbox) -> String {
    user.run_to_end("listener", "Carry on");
    user.read(user.root.join("prompt"))
}

fn with_listener(user: Sandbox) -> Sandbox {
    user.harness("listener", r#"cp "$1" "$SANDBOX/prompt""#)
}

#[test]
fn the_next_session_is_told_what_the_user_and_the_agent_decided() {
    let user = with_listener(Sandbox::replaying());
    let chatter: String =
        (0..30).map(|step| asked(&format!("Next, part {step}")) + &answered("That part is in.")).collect();
    let talk = [
        asked("Add invoices. Store money as integer cents."),
        answered(
            "I looked at both libraries. I went with printpdf rather than genpdf. Shall I number invoices per year?",
        ),
        asked("Yes"),
        chatter,
    ];
    user.replay(talk.concat());
    let prompt = next_prompt(&user);
    for decision in ["Store money as integer cents.", "I went with printpdf rather than genpdf.", "per year? User: Yes"]
    {
        assert_has(&prompt, decision);
    }
}

#[test]
fn a_retracted_claim_is_never_told_without_its_retraction() {
    let user = with_listener(Sandbox::replaying());
    let talk = [
        asked("Why is login slow?"),
        answered("The root cause is the session cache."),
        asked("Are you sure?"),
        answered("I was wrong. The cache is innocent, and an index was missing."),
        asked("Add it."),
        answered("Added."),
    ];
    let record = user.session_record(&user.replay(talk.concat()));
    assert_lacks(&record, "session cache");
    let prompt = next_prompt(&user);
    assert!(prompt.lines().all(|line| !line.contains("session cache") || line.contains("I was wrong")), "{prompt}");
}

#[test]
fn a_harness_with_no_transcript_leaves_its_task_its_output_and_its_end() {
    let user = Sandbox::new().harness("plain", "echo 'Decision: keep the old API.'; echo 'Two tests fail.'; exit 3");
    let id = user.run_detached("plain", "Upgrade the client");
    user.wait(&id);
    let record = user.session_record(&id);
    assert_has(&record, "Asked: Upgrade the client\nDecided: keep the old API.\nOutcome: failed (");
    assert!(record.ends_with("Two tests fail."), "{record}");
}

#[test]
fn an_echo_of_the_whole_prompt_is_not_journalled() {
    let user = Sandbox::new().harness("parrot", r#"cat "$1"; echo; echo "My own words.""#);
    user.json(&["remember", "Deploys need two approvals", "--kind", "constraint"]);
    for round in 0..3 {
        let id = user.run_to_end("parrot", &format!("Round {round}"));
        assert_eq!(user.journalled_turns(&id), [format!("user: Round {round}"), "assistant: My own words.".into()]);
    }
}

#[test]
fn detaching_writes_the_record_and_the_end_replaces_it() {
    let script =
        r#"report "$SANDBOX/t.jsonl"; echo ready; read go < "$GATE"; cat "$SANDBOX/more" >> "$SANDBOX/t.jsonl""#;
    let user = Sandbox::new().hooked_harness("agent", script);
    user.write(user.root.join("t.jsonl"), asked("Let's use tabs."));
    user.write(user.root.join("more"), answered("Converted."));
    let mut terminal = Terminal::open(&mut user.command(&["--harness", "agent"]));
    terminal.expect("ready");
    terminal.send("\x1d");
    terminal.exit_code();

    let id = user.json(&["ps"])[0]["id"].as_str().unwrap().to_owned();
    eventually("the record", || (!user.journalled(&id, "summary").is_empty()).then_some(()));
    assert_has(&user.session_record(&id), "Decided: Let's use tabs.\nOutcome: detached");
    user.open_gate();
    user.wait(&id);
    assert_has(&user.session_record(&id), "Outcome: ended. Converted.");
}

#[test]
fn another_harness_goes_on_from_the_journal_without_journalling_it_again() {
    let user = Sandbox::replaying().harness("other", r#"cp "$1" "$SANDBOX/prompt"; cat "$1""#);
    let first = user.replay(asked("Port the parser") + &answered("The lexer is ported, and the grammar is next."));
    let resumed = user.json(&["resume", &first, "--harness", "other"])["id"].as_str().unwrap().to_owned();
    user.wait(&resumed);
    assert_has(&user.read(user.root.join("prompt")), "assistant: The lexer is ported, and the grammar is next.");
    assert_lacks(&user.journalled_turns(&resumed).concat(), "lexer");
}

#[test]
fn plain_output_is_journalled_once_and_without_the_keepers_own_lines() {
    let user = crate::support::Sandbox::new().harness("agent", "echo The cache is warm now.");
    user.tommy(&["run", "warm the cache", "--harness", "agent", "--verify", "false"]).fails(1);
    let memories = user.json(&["export"]);
    let said = memories.as_array().unwrap().iter().filter(|memory| memory["speaker"] == "assistant");
    let attempts = user.json(&["ps", "--all"])[0]["attempt"].as_u64().unwrap();
    assert_eq!(said.count() as u64, attempts, "{memories:#}");
    assert!(!memories.to_string().contains("[tommy]"), "{memories:#}");
}
