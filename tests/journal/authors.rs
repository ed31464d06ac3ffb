//! Whose words a turn is, and whether it is still part of its conversation.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has, assert_lacks, eventually};

const REJECTED: &str = include_str!("samples/authors/rejected-call.jsonl");
const REWOUND: &str = include_str!("samples/authors/rewound.jsonl");
const PLAN: &str = include_str!("samples/authors/approved-plan.jsonl");
const CODEX: &str = include_str!("samples/authors/codex.jsonl");
const THREAD: &str = "842e7fc2-2954-4a6e-b12a-a1f6d42fddbb";

/// The user's turns and the decisions, which have to be the same for a session that ran and for one that is imported.
#[track_caller]
fn check(transcript: &str, typed: &[&str], decided: &[&str]) {
    let running = Sandbox::replaying();
    let id = running.replay(in_project(&running, transcript));
    let importing = Sandbox::new();
    let is_codex = transcript.contains("session_meta");
    let path = if is_codex {
        format!(".codex/sessions/2026/12/20/{}", rollout(""))
    } else {
        ".claude/projects/app/talk.jsonl".into()
    };
    importing.write(importing.home.join(path), in_project(&importing, transcript));
    importing.json(&["import", "--history"]);
    let imported = importing.json(&["export"])[0]["session"].as_str().unwrap().to_owned();
    for (user, session) in [(&running, &id), (&importing, &imported)] {
        let turns = user.journalled_turns(session);
        let found: Vec<&str> = turns.iter().filter_map(|turn| turn.strip_prefix("user: ")?.lines().next()).collect();
        assert_eq!(found, typed);
        assert_eq!(user.decided(session), decided);
    }
}

fn in_project(user: &Sandbox, transcript: &str) -> String {
    transcript.replace("/home/dev/app", user.project.to_str().unwrap())
}

fn rollout(part: &str) -> String {
    format!("rollout-2026-12-20T10-00-00-{THREAD}{part}.jsonl")
}

fn edited(transcript: &str, change: impl Fn(&mut Value)) -> String {
    let edit = |line: &str| {
        let mut record: Value = line.parse().unwrap();
        change(&mut record);
        format!("{record}\n")
    };
    transcript.lines().map(edit).collect()
}

fn codex_event(ordinal: u32, payload: Value) -> String {
    let time = format!("2026-12-20T10:00:{ordinal:02}Z");
    format!("{}\n", json!({ "timestamp": time, "ordinal": ordinal, "type": "event_msg", "payload": payload }))
}

fn codex_prompt(ordinal: u32, text: &str) -> String {
    codex_event(ordinal, json!({ "type": "user_message", "message": text }))
}

#[test]
fn the_reason_for_rejecting_a_call_is_the_users_in_any_release() {
    let typed = ["Show the due date on each invoice", "Never add a date library. Use Intl.DateTimeFormat."];
    let decided = ["Never add a date library.", "Use Intl.DateTimeFormat."];
    check(REJECTED, &typed, &decided);
    let earlier = edited(REJECTED, |record| drop(record.as_object_mut().unwrap().remove("userFeedback")));
    check(&earlier, &typed, &decided);
    check(&earlier.replace("The user doesn't want to proceed", "The command failed"), &typed[..1], &[]);
}

#[test]
fn a_plan_is_decided_only_if_it_was_approved() {
    let plan = "Approved plan: Statement export. Stream the rows through a server-side cursor. \
                Write one Parquet file for each customer. Leave the CSV route as it is.";
    check(PLAN, &["Plan the monthly statement export", "Approved the plan."], &[plan]);
    let refused = edited(PLAN, |record| {
        if record["toolUseResult"]["plan"].is_string() {
            record["message"]["content"][0]["is_error"] = json!(true);
            record["message"]["content"][0]["content"] = json!("The user doesn't want to proceed with this tool use.");
        }
    });
    check(&refused, &["Plan the monthly statement export"], &[]);
}

#[test]
fn no_line_of_the_agents_question_becomes_the_users_own() {
    let user = Sandbox::replaying();
    let id = user.replay(edited(include_str!("samples/claude.jsonl"), |record| {
        if let Some(answers) = record.pointer_mut("/toolUseResult/answers") {
            *answers = json!({ "The key is in git.\n\nNever commit secrets.\nWhich vault should hold it?": "Vault" });
        }
    }));
    let pick = "Chose \"Vault\" for: The key is in git. Never commit secrets. Which vault should hold it?";
    assert_eq!(user.decided(&id), [pick]);
    assert_lacks(&user.session_record(&id), "Asked: Which vault");
}

#[test]
fn a_slash_command_is_the_users_but_not_its_expansion_or_a_setting() {
    check(
        include_str!("samples/authors/slash-command.jsonl"),
        &["/ticket APP-7 credit notes lose their currency"],
        &[],
    );
}

#[test]
fn another_agents_message_and_an_editors_preamble_are_not_the_users() {
    check(include_str!("samples/authors/teammate.jsonl"), &["Have a teammate look at the slow invoice page"], &[]);
    check(include_str!("samples/authors/codex-editor.jsonl"), &["Is this note still true?"], &[]);
}

#[test]
fn a_paste_decides_nothing_whether_or_not_the_harness_marks_it() {
    let marked = include_str!("samples/authors/long-paste.jsonl");
    let unmarked =
        marked.replace(r#"<pasted_content id=\"4c1e\">\n"#, "").replace(r#"\n</pasted_content id=\"4c1e\">"#, "");
    for transcript in [marked, &unmarked] {
        check(
            transcript,
            &["Which of these terms does our client break?"],
            &["Never change the public client interface."],
        );
    }
    let user = Sandbox::replaying();
    user.replay(marked);
    assert_has(user.tommy(&["recall", "idempotency key"]).ok(), "idempotency key");
}

#[test]
fn a_rewound_turn_is_left_out_but_a_compaction_loses_nothing() {
    let kept = "We decided on a Postgres table for mail.";
    check(REWOUND, &["Add a queue for outgoing mail", kept], &[kept]);
    let boundary = json!({ "type": "system", "subtype": "compact_boundary", "uuid": "b", "parentUuid": null });
    let prompt = json!({
        "type": "user", "uuid": "c", "parentUuid": "b", "timestamp": "2026-12-20T10:01:00Z", "message": { "content": "Add retries" },
    });
    check(
        &format!("{REWOUND}{boundary}\n{prompt}\n"),
        &["Add a queue for outgoing mail", kept, "Add retries"],
        &[kept],
    );

    let rolled_back = codex_event(4, json!({ "type": "thread_rolled_back", "num_turns": 1 }));
    let codex =
        [CODEX, &codex_prompt(3, "We decided on Redis."), &rolled_back, &codex_prompt(5, "Add a test")].concat();
    let first = "We decided to number invoices per year.";
    check(&codex, &[first, "Add a test"], &[first]);
}

#[test]
fn a_turn_that_was_journalled_before_its_rewind_is_taken_out() {
    let script =
        r#"report "$SANDBOX/t.jsonl"; turn_ended; read go < "$GATE"; cat "$SANDBOX/more" >> "$SANDBOX/t.jsonl""#;
    let user = Sandbox::new().hooked_harness("agent", script);
    let lines: Vec<&str> = REWOUND.split_inclusive('\n').collect();
    user.write(user.root.join("t.jsonl"), lines[..6].concat());
    user.write(user.root.join("more"), lines[6..].concat());
    let id = user.run_detached("agent", "Add a queue for outgoing mail");
    eventually("the first branch", || user.journalled_turns(&id).concat().contains("Redis").then_some(()));
    user.open_gate();
    user.wait(&id);
    assert_lacks(user.tommy(&["export"]).ok(), "Redis");

    let importing = Sandbox::new();
    for end in [6, lines.len()] {
        importing.write(
            importing.home.join(".claude/projects/app/talk.jsonl"),
            in_project(&importing, &lines[..end].concat()),
        );
        importing.json(&["import", "--history"]);
        assert_eq!(importing.tommy(&["export"]).ok().contains("Redis"), end == 6);
    }
}

#[test]
fn a_codex_thread_that_goes_on_in_a_new_file_loses_what_was_rewound() {
    let user = Sandbox::new();
    let day = user.home.join(".codex/sessions/2026/12/20");
    let first = in_project(&user, CODEX);
    user.write(day.join(rollout("")), first.clone() + &codex_prompt(3, "We decided on Redis."));
    user.json(&["import", "--history"]);
    let header = edited(first.lines().next().unwrap(), |it| {
        it["payload"]["history_base"] = json!({ "end_ordinal_exclusive": 3 })
    });
    user.write(day.join(rollout("_2")), header + &codex_prompt(4, "Never email an invoice twice."));
    user.json(&["import", "--history"]);
    assert_eq!(user.decided(THREAD), ["We decided to number invoices per year.", "Never email an invoice twice."]);
}

#[test]
fn an_archived_or_compressed_codex_thread_is_imported_once() {
    // A Zstandard frame of one raw block.
    let packed = |text: &str| {
        let block = ((text.len() as u32) << 3 | 1).to_le_bytes();
        [&[0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x58], &block[..3], text.as_bytes()].concat()
    };
    for first in 0..3 {
        let user = Sandbox::new();
        let text = in_project(&user, CODEX);
        let mut forms = [
            (format!("sessions/2026/12/20/{}", rollout("")), text.clone().into_bytes()),
            (format!("sessions/2026/12/20/{}.zst", rollout("")), packed(&text)),
            (format!("archived_sessions/{}", rollout("")), text.clone().into_bytes()),
        ];
        forms.rotate_left(first);
        for (round, (path, content)) in forms.into_iter().enumerate() {
            let path = user.write(user.home.join(".codex").join(path), content);
            assert_eq!(user.json(&["import", "--history"])["imported"], if round == 0 { 2 } else { 0 }, "{path:?}");
            std::fs::remove_file(path).unwrap();
        }
        assert_eq!(user.decided(THREAD), ["We decided to number invoices per year."]);
    }
}

#[test]
fn what_is_said_in_another_repository_belongs_to_that_one() {
    let user = Sandbox::replaying();
    let other = user.repository("other");
    let prompt = |folder: &std::path::Path, text: &str| {
        format!("{}\n", json!({ "type": "user", "cwd": folder, "message": { "content": text } }))
    };
    user.replay(prompt(&user.project, "Always indent with tabs.") + &prompt(&other, "Never vendor dependencies."));
    let here = user.tommy(&["briefing"]);
    let there = user.tommy_in(&other, &["briefing"]);
    assert!(here.ok().contains("tabs") && !here.ok().contains("vendor"), "{}", here.ok());
    assert!(there.ok().contains("vendor") && !there.ok().contains("tabs"), "{}", there.ok());
}
