//! Whose transcript is read, how often, and what is kept out of it.

use std::{
    fs::{self, File},
    io::{Seek, SeekFrom, Write},
};

use serde_json::json;

use super::{answered, asked};
use crate::support::{Sandbox, assert_has, eventually};

#[test]
fn each_run_journals_its_own_transcript_and_no_other() {
    let script = r#"name=$(cat "$TOMMY_TASK_FILE"); folder=$HOME/.claude/projects/app
        [ "$name" = moved ] && folder=$HOME/elsewhere
        mkdir -p "$folder"; report "$folder/$name.jsonl"; cp "$SANDBOX/$name" "$folder/$name.jsonl"
        echo > "$SANDBOX/$name.written"
        if [ "$name" = changing ]; then
            read go < "$GATE"; report "$folder/cleared.jsonl"; cp "$SANDBOX/cleared" "$folder/cleared.jsonl"
        fi
        cp "$SANDBOX/decoy" "$folder/decoy.jsonl""#;
    let user = Sandbox::new().hooked_harness("agent", script);
    for name in ["changing", "cleared", "plain", "moved", "decoy"] {
        user.write(user.root.join(name), answered(&format!("words of {name}")));
    }
    let changing = user.run_detached("agent", "changing");
    user.await_file("changing.written");
    let (plain, moved) = (user.run_to_end("agent", "plain"), user.run_to_end("agent", "moved"));
    user.open_gate();
    user.wait(&changing);

    assert_eq!(user.journalled_turns(&changing), ["assistant: words of changing", "assistant: words of cleared"]);
    assert_eq!(user.journalled_turns(&plain), ["assistant: words of plain"]);
    assert_eq!(user.journalled_turns(&moved), ["assistant: words of moved"]);
}

#[test]
fn turns_arrive_during_the_run_and_only_once_across_a_crash() {
    let script = r#"log=$HOME/t.jsonl; report "$log"; cat "$SANDBOX/first" > "$log"; turn_ended
        read go < "$GATE"; cat "$SANDBOX/second" >> "$log"; turn_ended"#;
    let user = Sandbox::new().hooked_harness("agent", script);
    let whole = asked("one") + &answered("two");
    let (first, second) = whole.split_at(whole.len() - 10);
    user.write(user.root.join("first"), first);
    user.write(user.root.join("second"), second);

    let id = user.run_detached("agent", "talk");
    eventually("the first turn", || (user.journalled_turns(&id) == ["user: one"]).then_some(()));
    user.kill_daemon();
    user.open_gate();
    user.wait(&id);
    assert_eq!(user.journalled_turns(&id), ["user: one", "assistant: two"]);
}

#[test]
fn secrets_reach_neither_the_disk_nor_an_export() {
    let noise = "q7Zk2Lm9Xw4Rt8Vb1Nc6Hd3Jf5Gs0PaYe2Ui";
    let (token, own, hash) = (format!("ghp_{noise}"), "plain-words-from-the-environment", "9f9d4ab0".repeat(5));
    let key =
        format!("-----BEGIN {0}-----\n{noise}{noise}\n{noise}==\n-----END {0}-----", ["PRIVATE", "KEY"].join(" "));
    let script = r#"report "$SANDBOX/t.jsonl"
        printf 'out ghp_q7Zk2'; echo > "$SANDBOX/half"; read go < "$GATE"; printf '%s\n' "$REST"
        cat "$SANDBOX/key" >&2; echo "$SERVICE_TOKEN" >&2"#;
    let user = Sandbox::new().hooked_harness("agent", script).var("SERVICE_TOKEN", own).var("REST", &noise[5..]);
    let call = json!({ "type": "tool_use", "name": "Write", "input": { "file_path": token, "content": token } });
    let transcript = [
        asked(&format!("Use {token} and {key}")),
        format!("{}\n", json!({ "type": "assistant", "message": { "content": [call] } })),
        answered(&format!("We decided to deploy {hash} with {own}.")),
    ];
    user.write(user.root.join("t.jsonl"), transcript.concat());
    user.write(user.root.join("key"), format!("{key}\n"));

    let id = user.run_detached("agent", &format!("Log in with {token}"));
    user.await_file("half");
    user.open_gate();
    user.wait(&id);
    for secret in [&noise[..5], &noise[5..], own] {
        eventually("the run's files to go", || (!user.paths().run_files(&id.parse().unwrap()).exists()).then_some(()));
        user.assert_not_on_disk(secret);
    }
    assert_has(&user.session_record(&id), &format!("Decided: We decided to deploy {hash} with [REDACTED]."));
    assert_has(&user.logs(&id), "out [REDACTED]");
}

#[test]
fn a_huge_damaged_transcript_is_read_in_bounded_memory_and_once() {
    const MB: usize = 1 << 20;
    let user = Sandbox::new().hooked_harness("agent", r#"report "$SANDBOX/huge.jsonl""#);
    let mut file = File::create(user.root.join("huge.jsonl")).unwrap();
    file.write_all(asked("before").as_bytes()).unwrap();
    // The long line is a hole, which costs no disk.
    file.seek(SeekFrom::Current(200 * MB as i64)).unwrap();
    file.write_all(b"\n{\"type\":\"user\",\"message\":{\"content\":\"bad \xff byte\"}}\n").unwrap();
    let result =
        json!({ "type": "user", "message": { "content": [{ "type": "tool_result", "content": "x".repeat(MB) }] } });
    let result = format!("{result}\n");
    (0..400).for_each(|_| file.write_all(result.as_bytes()).unwrap());
    file.write_all((answered("after") + r#"{"type":"assistant","mess"#).as_bytes()).unwrap();

    let first = user.run_to_end("agent", "read");
    assert_eq!(user.journalled_turns(&first), ["user: before", "user: bad \u{fffd} byte", "assistant: after"]);
    assert_has(&user.session_record(&first), "Skipped: 2 unreadable or oversized");
    if let Ok(status) = fs::read_to_string(format!("/proc/{}/status", user.daemon_pid())) {
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        assert!(peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() < 150 << 10, "{peak}");
    }
    let second = user.run_to_end("agent", "again");
    assert_eq!(user.journalled_turns(&second), ["user: again"]);
}

#[test]
fn a_transcript_that_is_not_a_file_is_reported_and_the_output_stands_in() {
    let user = Sandbox::new().hooked_harness("agent", r#"report "$GATE"; echo "All finished.""#);
    let id = user.run_to_end("agent", "Tidy up");
    assert_eq!(user.journalled_turns(&id), ["user: Tidy up", "assistant: All finished."]);
    assert_has(&user.session_record(&id), "it is not a regular file");
}

#[test]
fn a_transcript_that_replaces_another_at_the_same_path_is_read_from_its_start() {
    let user = Sandbox::new().hooked_harness("agent", r#"cp "$SANDBOX/next" "$HOME/t.jsonl"; report "$HOME/t.jsonl""#);
    for words in ["first words", "other words"] {
        user.write(user.root.join("next"), answered(words));
        let id = user.run_to_end("agent", "talk");
        assert_eq!(user.journalled_turns(&id), [format!("assistant: {words}")]);
    }
}
