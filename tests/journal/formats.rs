//! Each format is told by its content, and gives real turns only and exact usage.

use serde_json::json;

use crate::support::{Sandbox, assert_has, assert_lacks};

#[track_caller]
fn check(transcript: &str, turns: &[&str], tokens: [u64; 3]) -> String {
    let user = Sandbox::replaying();
    let id = user.replay(transcript);
    assert_eq!(user.journalled_turns(&id), turns);
    assert_eq!(user.tokens_used(), tokens);
    user.session_record(&id)
}

#[test]
fn claude_code_with_steering_an_interrupt_and_compaction() {
    let turns = [
        "user: first",
        "user: STEER_MARK wrap up",
        "assistant: A done",
        "user: second",
        "user: third",
        "user: PIVOT now",
        "assistant: pivoted",
        "user: fourth",
        "user: Chose \"B\" for: Which?",
        "assistant: written",
    ];
    // The transcript has six calls. Its closing total also has the one that compacted it.
    let record = check(include_str!("samples/claude.jsonl"), &turns, [700, 280, 140]);
    assert_has(&record, "Decided: Chose \"B\" for: Which?\nFiles: /home/dev/app/a.txt\nOutcome: done. written");
}

#[test]
fn codex() {
    let turns = ["user: Create hello.txt", "assistant: I will write the file.", "assistant: Wrote hello.txt."];
    assert_has(&check(include_str!("samples/codex.jsonl"), &turns, [200, 80, 40]), "Files: /home/dev/app/hello.txt");
}

#[test]
fn gemini_whose_messages_are_written_again() {
    check(include_str!("samples/gemini.jsonl"), &["user: USEMCP please", "assistant: Fake answer."], [1600, 400, 100]);
}

#[test]
fn copilot() {
    check(include_str!("samples/copilot.jsonl"), &["user: USEMCP please", "assistant: Fake answer."], [1600, 400, 100]);
}

#[test]
fn aider() {
    let more = "\n#### /add a.py  \n> Added a.py  \n\n#### two  \n#### lines  \n\n#### Plan\n> quoted\n\n> Applied edit to a.py  \n";
    let turns = ["user: hello", "assistant: Fake answer.", "user: two\nlines", "assistant: #### Plan\n> quoted"];
    assert_has(&check(&[include_str!("samples/aider.md"), more].concat(), &turns, [0; 3]), "Files: a.py");
}

#[test]
fn plain_lines_of_role_and_content() {
    let lines = [json!({ "role": "system", "content": "Be brief." }), json!({ "role": "user", "content": "Hello" })];
    check(&format!("{}\n{}", lines[0], lines[1]), &["user: Hello"], [0; 3]);
}

#[test]
fn an_edit_that_was_refused_is_not_a_file_touched() {
    let user = Sandbox::replaying();
    let write = |id: &str| json!({ "type": "tool_use", "id": id, "name": "Edit", "input": { "file_path": user.project.join(id) } });
    let calls = json!({ "type": "assistant", "message": { "content": [write("kept.rs"), write("denied.rs")] } });
    let refusal = json!({ "type": "tool_result", "tool_use_id": "denied.rs", "is_error": true, "content": "No." });
    let id = user.replay(format!("{calls}\n{}\n", json!({ "type": "user", "message": { "content": [refusal] } })));
    assert_has(&user.session_record(&id), "Files: kept.rs\n");
    assert_lacks(&user.session_record(&id), "denied");
}
