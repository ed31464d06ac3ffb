//! `tommy spend` on transcripts that Tommy did not start.

use std::{fs, io::Write, path::PathBuf};

use serde_json::{Value, json};

use super::{call, dated, lines};
use crate::support::{Sandbox, assert_has, assert_lacks};

const SONNET: &str = "claude-sonnet-5-6";

pub(super) fn claude_file(user: &Sandbox, name: &str, records: impl IntoIterator<Item = Value>) -> PathBuf {
    user.write(user.home.join(format!(".claude/projects/-app/{name}.jsonl")), lines(records))
}

pub(super) fn codex_file(user: &Sandbox, id: &str, records: impl IntoIterator<Item = Value>) -> PathBuf {
    let name = format!(".codex/sessions/2026/12/20/rollout-2026-12-20T10-00-00-{id}.jsonl");
    user.write(user.home.join(name), lines(records))
}

pub(super) fn codex(kind: &str, minute: u32, payload: Value) -> Value {
    json!({ "timestamp": format!("2026-12-20T10:{minute:02}:00Z"), "type": kind, "payload": payload })
}

fn counts(input: u64) -> Value {
    json!({ "input_tokens": input, "cached_input_tokens": input / 10, "output_tokens": input / 100 })
}

fn running_total(minute: u32, total: u64, last: u64) -> Value {
    let info = json!({ "total_token_usage": counts(total), "last_token_usage": counts(last) });
    codex("event_msg", minute, json!({ "type": "token_count", "info": info }))
}

fn with(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

/// Each row's name and one of its figures.
#[track_caller]
pub(super) fn rows(user: &Sandbox, args: &[&str], figure: &str) -> Value {
    let report = user.json(&[&["spend"], args].concat());
    report["rows"].as_array().unwrap().iter().map(|row| json!([row["name"], row[figure]])).collect()
}

#[track_caller]
fn tokens(user: &Sandbox) -> [u64; 3] {
    let total = user.json(&["spend"])["total"].take();
    ["input_tokens", "cache_read_tokens", "output_tokens"].map(|name| total[name].as_u64().unwrap())
}

#[test]
fn a_call_counts_once_for_the_session_that_made_it_with_its_subagents_and_workflow_agents() {
    let user = Sandbox::new();
    let side = |record| with(record, json!({ "isSidechain": true, "requestId": "other", "sessionId": "one" }));
    let first = || with(call("a", SONNET, 1000, 200), json!({ "requestId": "r" }));
    let unfinished = with(call("a", SONNET, 1000, 1), json!({ "requestId": "r" }));
    let original = claude_file(&user, "one", [unfinished, first(), first(), call("e", "<synthetic>", 7, 7)]);
    fs::File::open(original).unwrap().set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    claude_file(&user, "one/subagents/agent-1", [side(first()), side(call("b", SONNET, 100, 10))]);
    claude_file(&user, "one/subagents/workflows/wf_1/agent-2", [side(call("c", SONNET, 20, 2))]);
    claude_file(&user, "agent-old", [side(call("d", SONNET, 3, 1))]);
    claude_file(&user, "fork", [first(), call("f", SONNET, 50, 5)]);
    assert_eq!(rows(&user, &["--by", "session"], "input_tokens"), json!([["one", 1123], ["fork", 50]]));
    assert_eq!(tokens(&user), [1173, 0, 218]);
}

#[test]
fn an_advisor_and_a_gateway_that_repeats_its_ids_are_counted() {
    let user = Sandbox::new();
    let mut advised = with(call("same", SONNET, 10, 1), json!({ "requestId": "1" }));
    advised["message"]["usage"]["iterations"] = json!([
        { "type": "message", "input_tokens": 10, "output_tokens": 1 },
        { "type": "advisor_message", "model": "claude-opus-5-6", "input_tokens": 500, "output_tokens": 50 },
    ]);
    claude_file(&user, "one", [advised, with(call("same", SONNET, 30, 1), json!({ "requestId": "2" }))]);
    assert_eq!(rows(&user, &["--by", "model"], "input_tokens"), json!([["claude-opus-5-6", 500], [SONNET, 40]]));
}

#[test]
fn only_what_is_new_is_read_and_a_deleted_transcript_stays_counted() {
    let user = Sandbox::new();
    let padding = json!({ "type": "user", "text": "x".repeat(300_000) });
    let file = claude_file(&user, "one", [call("a", SONNET, 1000, 10), padding.clone(), call("b", SONNET, 200, 1)]);
    let append = |text: &str| fs::File::options().append(true).open(&file).unwrap().write_all(text.as_bytes()).unwrap();
    let next = lines([call("b", SONNET, 200, 20), call("c", SONNET, 30, 3)]);
    let (whole, rest) = next.split_at(next.len() - 20);
    assert_eq!(tokens(&user), [1200, 0, 11]);

    // If the start were read again, this would show.
    user.write(&file, user.read(&file).replace("1000", "9000"));
    append(whole);
    assert_eq!(tokens(&user), [1200, 0, 30]);
    user.kill_daemon();
    append(rest);
    assert_eq!(tokens(&user), [1230, 0, 33]);

    claude_file(&user, "one", [call("z", SONNET, 5, 1), padding.clone(), padding]);
    assert_eq!(tokens(&user), [5, 0, 1], "a file that was replaced is read anew");
    fs::remove_file(&file).unwrap();
    assert_eq!(tokens(&user), [5, 0, 1]);
}

#[test]
fn damaged_files_cost_only_their_damaged_lines() {
    let user = Sandbox::new();
    let file = claude_file(&user, "one", []);
    let [first, last] = ["a", "b"].map(|id| call(id, SONNET, 10, 1).to_string());
    let wrong = r#"{"message":{"usage":{"input_tokens":-1}}}"#;
    user.write(
        &file,
        [format!("\u{feff}{first}\r\n{wrong}\n\"usage\"").as_bytes(), b"\xff\0\n", last.as_bytes()].concat(),
    );
    nix::unistd::mkfifo(&file.with_file_name("pipe.jsonl"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    user.write(user.home.join(".codex/sessions/rollout-broken.jsonl.zst"), "not zstd");
    assert_eq!(tokens(&user), [20, 0, 2]);
    assert_has(&user.tommy(&["spend"]).stderr, "rollout-broken.jsonl.zst is not fully counted");
}

#[test]
fn codex_forks_subagents_and_archives_count_once() {
    let user = Sandbox::new();
    let context = || codex("turn_context", 0, json!({ "model": "gpt-6-sol" }));
    let parent = [
        codex("session_meta", 0, json!({ "id": "p" })),
        context(),
        running_total(1, 1000, 1000),
        running_total(1, 1000, 1000),
        running_total(2, 3000, 2000),
    ];
    let file = codex_file(&user, "p", parent.clone());
    // An earlier release copied the parent's history into a fork, under the fork's own time.
    let copied = parent.map(|record| dated(record, "2026-12-20T10:05:00Z"));
    let header = codex("session_meta", 5, json!({ "id": "f", "forked_from_id": "p" }));
    codex_file(&user, "f", [header].into_iter().chain(copied).chain([running_total(6, 3500, 500)]));
    let record = json!({ "response_id": "r", "model": "gpt-6-luna", "usage": counts(1000) });
    let header = codex("session_meta", 3, json!({ "id": "s", "session_id": "p", "parent_thread_id": "p" }));
    codex_file(&user, "s", [header, codex("token_usage_record", 4, record), running_total(4, 1000, 1000)]);
    assert_eq!(rows(&user, &["--by", "session"], "output_tokens"), json!([["p", 40], ["f", 5]]));

    // A Zstandard frame with a window of 128 KiB and one block that is stored as it is.
    let text = user.read(&file);
    let block = (text.len() as u32 * 8 + 1).to_le_bytes();
    let frame = [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x38], &block[..3], text.as_bytes()].concat();
    user.write(user.home.join(format!(".codex/archived_sessions/{}.zst", file.file_name().unwrap().display())), frame);
    assert_eq!(tokens(&user), [4050, 450, 45]);
    fs::remove_file(file).unwrap();
    assert_eq!(user.tommy(&["spend"]).stderr, "");
    assert_eq!(tokens(&user), [4050, 450, 45]);
}

#[test]
fn rows_are_by_local_day_week_project_or_ticket_and_have_bars() {
    let user = Sandbox::new().var("TZ", "JST-9");
    let below = user.write("src/a.rs", "").parent().unwrap().to_owned();
    let at = |id: &str, millions: u64, time: &str, fields| {
        with(dated(call(id, SONNET, millions * 1_000_000, 0), time), fields)
    };
    claude_file(
        &user,
        "one",
        [
            at("a", 1, "2026-12-20T14:59:00Z", json!({ "cwd": user.project, "gitBranch": "fix/APP-7-login" })),
            at("b", 2, "2026-12-20T15:00:00Z", json!({ "cwd": below, "gitBranch": "release-2" })),
            at("c", 4, "2026-12-22T01:00:00Z", json!({ "cwd": "/gone" })),
        ],
    );
    let costs = |args: &[&str]| rows(&user, args, "cost_usd");
    assert_eq!(costs(&[]), json!([["2026-12-20", 2.0], ["2026-12-21", 4.0], ["2026-12-22", 8.0]]));
    assert_eq!(costs(&["--by", "week"]), json!([["2026-12-14", 2.0], ["2026-12-21", 12.0]]));
    assert_eq!(costs(&["--by", "project"]), json!([["/gone", 8.0], [user.project, 6.0]]));
    assert_eq!(costs(&["--by", "ticket"]), json!([[null, 12.0], ["APP-7", 2.0]]));
    assert_eq!(costs(&["--by", "model", "--since", "2026-12-21"]), json!([[SONNET, 12.0]]));
    assert_has(user.tommy(&["spend"]).ok(), "$2.00   ████\n");
    assert_has(user.tommy(&["spend", "--since", "2026-13-01"]).fails(2), "write it like 2026-12-01");
    assert_eq!(user.json(&["gain"])["totals"]["subtask_count"], 0, "`gain` is only about Tommy's own runs");
}

#[test]
fn tommys_own_runs_count_once_under_their_id_and_ticket() {
    let script = r#"log=$HOME/$(cat "$SANDBOX/place"); mkdir -p "${log%/*}"; report "$log"; cp "$SANDBOX/new" "$log""#;
    let user = Sandbox::new().hooked_harness("agent", script);
    assert_eq!(user.json(&["spend"])["total"]["cost_usd"], 0.0);
    let run = |place: &str, input: u64, ticket: &str| {
        user.write("../place", place);
        user.write("../new", lines([call(place, SONNET, input, 0)]));
        user.json(&["run", "work", "--harness", "agent", "--ticket", ticket])["id"].take()
    };
    let first = run(".claude/projects/-app/one.jsonl", 500, "APP-1");
    let second = run(".other/two.jsonl", 40, "APP-2");
    assert_eq!(rows(&user, &["--by", "session"], "input_tokens"), json!([[first, 500], [second, 40]]));
    assert_eq!(rows(&user, &["--by", "ticket"], "input_tokens"), json!([["APP-1", 500], ["APP-2", 40]]));
    assert_eq!(rows(&user, &["--by", "project"], "input_tokens"), json!([[user.project, 540]]));
    assert_lacks(user.tommy(&["spend"]).ok(), "unknown");
}
