//! Learning from git: commits as memories, work that is gone, and notes whose files have changed.

use serde_json::{Value, json};

use super::{answered, asked};
use crate::support::{Sandbox, assert_has, assert_lacks};

const WORKER: &str = r#"report "$HOME/$TOMMY_SESSION.jsonl"; cat "$SANDBOX/talk" > "$HOME/$TOMMY_SESSION.jsonl"
echo heap > queue.rs; echo tested > queue_test.rs"#;

fn commit(user: &Sandbox, path: &str, content: &str, message: &str) -> String {
    user.write(path, content);
    user.git(&["add", "-A"]);
    user.git(&["commit", "-q", "-m", message]);
    user.git(&["rev-parse", "HEAD"])
}

fn subjects(user: &Sandbox, query: &str) -> Vec<String> {
    let subject = |hit: &Value| hit["text"].as_str().unwrap().lines().next().unwrap().to_owned();
    user.json(&["recall", query]).as_array().unwrap().iter().map(subject).collect()
}

/// A session that changed one file and added another.
fn after_work() -> Sandbox {
    let user = Sandbox::new().hooked_harness("worker", WORKER);
    commit(&user, "queue.rs", "list\n", "Add the queue");
    let talk = asked("Speed up the queue. Never block the main thread.")
        + &answered("I went with a heap rather than a tree. The queue is twice as fast now.");
    user.write(user.root.join("talk"), talk);
    user.run_to_end("worker", "Speed up the queue.");
    user
}

#[track_caller]
fn assert_briefed_as_done(user: &Sandbox) {
    let briefing = user.briefed("");
    assert_has(&briefing, "Decided: I went with a heap rather than a tree.");
    assert_has(&briefing, "Outcome: done. The queue is twice as fast");
}

#[track_caller]
fn assert_briefed_as_gone(user: &Sandbox, remark: &str) {
    let briefing = user.briefed("");
    assert_has(&briefing, remark);
    assert_has(&briefing, "Decided: Never block the main thread.");
    for gone in ["heap", "twice as fast", "done."] {
        assert_lacks(&briefing, gone);
    }
    let hits = user.json(&["recall", "twice as fast"]);
    assert_has(&hits[0]["followed_by"].to_string(), remark);
}

#[test]
fn commits_are_imported_once_and_found_by_their_words_and_files() {
    let user = Sandbox::new();
    assert_eq!(user.json(&["import", "--git"]), json!({ "imported": 0, "skipped": 0 }));
    user.git(&["config", "log.showSignature", "true"]);
    user.git(&["config", "color.ui", "always"]);
    let body = "Round VAT per line\n\n:Totals were off by a cent. token=ghp_16C7e42F292c6912E7710c838347Ae178B4a\n\nSigned-off-by: Zed <z@example.com>";
    let hash = commit(&user, "src/täx rules.rs", "a", body);
    commit(&user, "mail.rs", "b", "Retry bounced mail");
    assert_eq!(user.json(&["import", "--git"]), json!({ "imported": 2, "skipped": 0 }));
    assert_eq!(user.json(&["import", "--git"]), json!({ "imported": 0, "skipped": 2 }));

    let hit = user.json(&["recall", "totals off by a cent"])[0].take();
    assert_eq!((&hit["id"], &hit["kind"], &hit["stale"]), (&json!(hash), &json!("commit"), &json!(false)));
    assert_has(hit["text"].as_str().unwrap(), "\nFiles: src/täx rules.rs");
    assert_lacks(&hit.to_string(), "Zed");
    user.assert_not_on_disk("ghp_16C7e42F292c6912E7710c838347Ae178B4a");
    assert_eq!(user.briefed(""), "");
    assert_has(&user.briefed("mail bounces are lost"), "Retry bounced mail");

    user.json(&["forget", &hash[..10]]);
    assert_eq!(user.json(&["import", "--git"])["imported"], 0);
    assert_has(user.tommy_in(&user.home, &["import", "--git"]).fails(1), "is not in a git repository");
}

#[test]
fn the_commits_follow_the_checkout_without_another_import() {
    let user = Sandbox::new();
    commit(&user, "a", "1", "Begin the parser");
    assert_eq!(subjects(&user, "parser"), [""; 0]);
    user.json(&["import", "--git"]);
    commit(&user, "b", "1", "Cache the lexer");
    assert_eq!(subjects(&user, "lexer"), ["Cache the lexer"]);
    user.git(&["commit", "-q", "--amend", "-m", "Memoise the lexer"]);
    user.tommy(&["daemon", "stop"]).ok();
    assert_eq!(subjects(&user, "lexer"), ["Memoise the lexer"]);

    user.git(&["revert", "--no-edit", "HEAD"]);
    assert_eq!(subjects(&user, "lexer"), [r#"Revert "Memoise the lexer""#]);
    user.git(&["reset", "-q", "--hard", "HEAD^"]);
    assert_eq!(subjects(&user, "lexer"), ["Memoise the lexer"]);
    user.git(&["checkout", "-q", "HEAD^"]);
    assert_eq!(subjects(&user, "lexer"), ["Memoise the lexer"]);
    user.git(&["checkout", "-q", "-B", "main"]);
    assert_eq!(subjects(&user, "lexer"), [""; 0]);

    let edited = commit(&user, "c", "1", "Inline the tokens");
    assert_eq!(subjects(&user, "tokens"), ["Inline the tokens"]);
    user.json(&["memory", "edit", &edited, "Inlining the tokens was slower"]);
    user.git(&["reset", "-q", "--hard", "HEAD^"]);
    assert_eq!(subjects(&user, "tokens"), ["Inlining the tokens was slower"]);
}

#[test]
fn a_reverted_merge_or_squashed_revert_takes_its_commits_out_of_recall() {
    let user = Sandbox::new();
    commit(&user, "a", "1", "Add dark mode (#4)");
    user.git(&["checkout", "-q", "-b", "topic"]);
    commit(&user, "b", "1", "Shard the ledger");
    user.git(&["checkout", "-q", "main"]);
    user.git(&["merge", "-q", "--no-ff", "--no-edit", "topic"]);
    user.git(&["revert", "--no-edit", "-m", "1", "HEAD"]);
    commit(&user, "a", "0", "Revert \"Add dark mode\" (#5)\n\nReverts acme/app#4");
    user.json(&["import", "--git"]);
    assert_eq!(subjects(&user, "shard ledger"), [""; 0]);
    assert_eq!(subjects(&user, "dark mode"), [r#"Revert "Add dark mode" (#5)"#]);
}

#[test]
fn work_that_git_reverted_is_not_briefed_as_done_until_it_is_applied_again() {
    let user = after_work();
    user.commit_all();
    let work = user.git(&["rev-parse", "HEAD"]);
    commit(&user, "other.rs", "x", "Something else");
    user.git(&["revert", "--no-edit", "HEAD"]);
    assert_briefed_as_done(&user);

    user.git(&["revert", "--no-edit", &work]);
    let revert = user.git(&["rev-parse", "HEAD"]);
    commit(&user, "queue_test.rs", "another test", "Test the list");
    assert_briefed_as_gone(&user, &format!("This work was reverted in git, by {}.", &revert[..8]));
    user.git(&["revert", "--no-edit", "HEAD"]);
    user.git(&["revert", "--no-edit", &revert]);
    assert_briefed_as_done(&user);
}

#[test]
fn work_that_was_put_back_without_a_commit_is_not_briefed_as_done() {
    let user = after_work();
    assert_briefed_as_done(&user);
    user.git(&["stash", "-q", "--include-untracked"]);
    assert_briefed_as_gone(&user, "This work is not in the checkout");
    user.git(&["stash", "pop", "-q"]);
    assert_briefed_as_done(&user);
}

#[test]
fn a_commit_that_takes_a_decision_back_retires_it() {
    let user = Sandbox::replaying();
    let id = user.replay(asked("We decided on a heap for the scheduler.") + &answered("Done."));
    commit(&user, "a", "1", "Remove unused imports from the scheduler");
    user.json(&["import", "--git"]);
    assert_eq!(user.decided(&id).len(), 1);
    commit(&user, "a", "2", "Replace the heap with a list");
    assert_lacks(&user.briefed(""), "heap");
}

#[test]
fn a_note_says_so_when_its_file_has_changed_much() {
    let user = Sandbox::new();
    let lines =
        |word: &str, count: usize| (0..count).map(|number| format!("let {word}{number} = 1;\n")).collect::<String>();
    user.write("src/tax.rs", lines("rate", 100));
    user.json(&["remember", "Rounding is done once, in src/tax.rs"]);
    let remark = "src/tax.rs has changed much since this note";
    user.write("src/tax.rs", (lines("rate", 90) + &lines("fee", 30)).replace('\n', "\r\n").replace("let", "  let"));
    assert_lacks(&user.briefed("rounding"), remark);
    for much in [lines("rate", 20) + &lines("fee", 80), lines("rate", 250)] {
        user.write("src/tax.rs", much);
        assert_has(&user.briefed("rounding"), remark);
        assert_has(user.tommy(&["recall", "rounding"]).ok(), remark);
    }
    user.json(&["remember", "Rounding is done once, in src/tax.rs"]);
    assert_lacks(&user.briefed("rounding"), remark);
}

#[test]
fn an_older_note_is_compared_with_what_git_had_on_its_day() {
    let user = Sandbox::new().var("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z");
    commit(&user, "src/tax.rs", "round(total)\n", "Add tax");
    commit(&user, "src/fee.rs", "flat(fee)\n", "Add fees");
    user.write("src/tax.rs", "lines.map(round)\n");
    let note = json!({ "text": "Rounding is in src/tax.rs and src/fee.rs", "created_at": "2021-01-01" });
    user.write(user.root.join("notes.jsonl"), note.to_string());
    user.json(&["import", user.root.join("notes.jsonl").to_str().unwrap()]);
    assert_has(&user.briefed("rounding"), "] src/tax.rs has changed much");
}

#[test]
fn work_in_a_worktree_is_briefed_as_such_and_not_as_done_once_it_is_undone() {
    let user = Sandbox::new()
        .harness("agent", "echo heap > queue.rs; echo 'I went with a heap rather than a tree. It is fast.'");
    commit(&user, "queue.rs", "list\n", "Add the queue");
    let id = user.json(&["run", "Speed it up", "--harness", "agent", "--isolate", "--detach"])["id"]
        .as_str()
        .unwrap()
        .to_owned();
    user.wait(&id);
    assert_has(&user.briefed(""), "which Tommy has not landed. It is fast.");
    user.json(&["undo", &id]);
    let briefing = user.briefed("");
    assert_has(&briefing, "Outcome: Turn 1 was undone");
    assert_lacks(&briefing, "heap");
    assert_lacks(&briefing, "fast");
}

#[test]
fn a_revert_marks_only_the_imported_session_that_edited_its_files() {
    let user = Sandbox::new();
    let now = jiff::Timestamp::now().to_string();
    for name in ["kept", "reverted"] {
        let write = json!({ "type": "tool_use", "id": name, "name": "Write", "input": { "file_path": user.project.join(name) } });
        let answer = json!([write, { "type": "text", "text": "It is written." }]);
        let said = [("user", json!(format!("Write the file {name}"))), ("assistant", answer)];
        let line = |(by, content)| {
            format!(
                "{}\n",
                json!({ "type": by, "cwd": user.project, "timestamp": now, "message": { "content": content } })
            )
        };
        user.write(user.home.join(format!(".claude/projects/app/{name}.jsonl")), said.map(line).concat());
        commit(&user, name, "1", "Add a file");
    }
    user.json(&["import", "--history"]);
    user.git(&["revert", "--no-edit", "HEAD"]);
    user.briefed("");
    assert_has(&user.session_record("reverted"), "was reverted");
    assert_lacks(&user.session_record("kept"), "was reverted");
}
