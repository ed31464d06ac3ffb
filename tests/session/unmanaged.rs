//! Sessions that Tommy did not start, from the files that their harnesses leave.

use std::{
    fs::{self, File},
    process::Child,
};

use serde_json::{Value, json};

use crate::support::{Sandbox, Terminal, assert_has, assert_lacks};

const CONVERSATION: &str = "4f426dcb-b394-4b36-bb2d-420f0f88080b";

/// A process that has Claude Code's files, and is ended with the test.
struct Outside<'a>(&'a Sandbox, Child);

impl<'a> Outside<'a> {
    fn start(user: &'a Sandbox, prompt: &str) -> Self {
        let usage = json!({ "input_tokens": 1_000_000, "output_tokens": 0 });
        let text = json!([{ "type": "text", "text": "The total is right now." }]);
        let answer =
            json!({ "id": "m1", "role": "assistant", "model": "claude-haiku-4-5", "content": text, "usage": usage });
        let record = |kind: &str, parent: Option<&str>, message: Value| {
            json!({
                "type": kind, "uuid": kind, "parentUuid": parent, "message": message, "cwd": user.project,
                "gitBranch": "totals", "sessionId": CONVERSATION, "timestamp": "2026-12-20T10:00:00Z",
            })
        };
        let asked = record("user", None, json!({ "role": "user", "content": prompt }));
        let transcript = format!("{asked}\n{}\n", record("assistant", Some("user"), answer));
        user.write(user.home.join(format!(".claude/projects/app/{CONVERSATION}.jsonl")), transcript);
        let outside = Self(user, user.outside("sleep").arg("600").spawn().unwrap());
        outside.say("idle");
        outside
    }

    fn say(&self, status: &str) {
        let Self(user, process) = self;
        let file = json!({ "pid": process.id(), "sessionId": CONVERSATION, "cwd": user.project, "status": status });
        user.write(user.home.join(format!(".claude/sessions/{}.json", process.id())), file.to_string());
    }
}

impl Drop for Outside<'_> {
    fn drop(&mut self) {
        let _ = self.1.kill();
        let _ = self.1.wait();
    }
}

fn only_row(user: &Sandbox) -> Value {
    let rows = user.json(&["ps", "--everything"]);
    assert_eq!(rows.as_array().unwrap().len(), 1, "{rows}");
    rows[0].clone()
}

#[test]
fn one_is_listed_only_on_request_with_its_title_activity_and_cost() {
    let user = Sandbox::new();
    let outside = Outside::start(&user, "Fix the \x1b[31mtotal\nof an invoice");
    assert_eq!(user.json(&["ps", "--all"]), json!([]));
    let row = only_row(&user);
    assert_eq!([&row["managed"], &row["branch"], &row["cost_usd"]], [&json!(false), &json!("totals"), &json!(1.0)]);
    assert_eq!(row["last_answer"], "The total is right now.");
    for (status, activity) in [("busy", "working"), ("waiting", "asking"), ("shell", "idle")] {
        outside.say(status);
        assert_eq!(only_row(&user)["activity"], activity);
    }
    let table = user.tommy(&["ps", "--everything"]);
    assert_has(table.ok(), "total of an invoice");
    assert_lacks(table.ok(), "\x1b");
}

#[test]
fn one_is_read_only_and_is_resumed_only_once_it_has_ended() {
    let user = Sandbox::new();
    user.program("claude", r#"echo "$@" > $SANDBOX/arguments"#);
    let outside = Outside::start(&user, "Fix the total");
    let id = only_row(&user)["id"].as_str().unwrap().to_owned();
    for command in [&["stop", &id][..], &["send", "fix the", "hello"], &["attach", &id]] {
        assert_has(user.tommy(command).fails(1), "Tommy did not start");
    }
    assert_has(user.tommy(&["resume", &id, "--detach"]).fails(1), "still open");

    // It is killed, and so leaves its file behind.
    drop(outside);
    assert_eq!(only_row(&user)["state"], "done");
    let resumed = user.json(&["resume", "fix", "--detach"]);
    assert_eq!(resumed["resumed_from"], id);
    assert_has(&user.await_file("arguments"), &format!("--resume {CONVERSATION}"));
}

#[test]
fn files_that_are_broken_or_of_another_process_make_no_row() {
    let user = Sandbox::new();
    let sessions = user.home.join(".claude/sessions");
    user.write(sessions.join("7.json"), "{\"pid\": 7, \"sessi");
    user.write(sessions.join("8.json"), "[]");
    user.write(user.home.join(".claude/projects/app/empty.jsonl"), "");
    user.write(user.home.join(".codex/thread-writer-locks/released.lock"), "");
    if cfg!(target_os = "linux") {
        let reused = json!({ "pid": std::process::id(), "procStart": "1", "sessionId": "old", "cwd": user.project });
        user.write(sessions.join("9.json"), reused.to_string());
    }
    assert_eq!(user.json(&["ps", "--everything"]), json!([]));
}

#[test]
fn an_old_one_is_listed_only_with_all() {
    let user = Sandbox::new();
    drop(Outside::start(&user, "Fix the total"));
    let transcript = user.home.join(format!(".claude/projects/app/{CONVERSATION}.jsonl"));
    let yesterday = fs::metadata(&transcript).unwrap().modified().unwrap() - std::time::Duration::from_secs(86_400);
    File::open(transcript).unwrap().set_modified(yesterday).unwrap();
    assert_eq!(user.json(&["ps", "--everything"]), json!([]));
    assert_eq!(user.json(&["ps", "--everything", "--all"])[0]["title"], "Fix the total");
}

#[test]
fn the_board_follows_one_from_before_its_harness_has_a_folder() {
    let user = Sandbox::new();
    let mut board = Terminal::open(&mut user.command(&["watch"]));
    board.expect("None yet");
    let outside = Outside::start(&user, "Fix the total");
    for text in ["Fix the total", "outside", "$1.00", "The total is right now."] {
        board.expect(text);
    }
    outside.say("waiting");
    board.expect("1 needs you");
    board.send("y");
    board.expect("Tommy did not start this session");
}
