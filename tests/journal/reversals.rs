//! Decisions that a later session, note or commit takes back.

use serde_json::Value;

use super::{answered, asked};
use crate::support::{Sandbox, assert_has, assert_lacks};

const HEAP: &str = "We decided on a heap for the scheduler.";

fn with_heap() -> (Sandbox, String) {
    let user = Sandbox::replaying();
    let id = user.replay(asked(&format!("Speed up the scheduler. {HEAP}")) + &answered("The heap is in."));
    (user, id)
}

/// The ids and texts of the decisions that hold.
fn decisions(user: &Sandbox) -> Vec<(String, String)> {
    let is_held = |memory: &&Value| memory["kind"] == "decision" && memory["replaced_by"].is_null();
    let pair = |memory: &Value| (memory["id"].as_str().unwrap().into(), memory["text"].as_str().unwrap().into());
    user.json(&["export"]).as_array().unwrap().iter().filter(is_held).map(pair).collect()
}

#[test]
fn a_decision_is_briefed_once() {
    let user = Sandbox::replaying();
    user.replay(asked("Speed it up.") + &answered("How?") + &asked(HEAP) + &answered("Done."));
    for chore in 0..5 {
        for task in ["", "the scheduler"] {
            let briefing = user.briefed(task);
            assert_eq!(
                briefing.lines().filter(|line| line.starts_with("- ") && line.contains(HEAP)).count(),
                1,
                "{briefing}"
            );
        }
        user.replay(asked(&format!("Chore {chore}")) + &answered("Done."));
    }
}

#[test]
fn a_decision_that_is_reversed_the_next_day_is_never_briefed_alone() {
    for next_day in [
        asked("Reverted, it is a list again") + &answered("Noted."),
        asked("The scheduler got slower, so take that out.") + &answered("Reverted, it is a list again."),
        asked("Use a sorted list for the scheduler instead of the heap.") + &answered("Done."),
    ] {
        let (user, first) = with_heap();
        user.replay(&next_day);
        assert_eq!(user.decided(&first), [""; 0]);
        for task in ["", "scheduler heap"] {
            let briefing = user.briefed(task);
            assert_has(&briefing, "list");
            for entry in briefing.split("\n- ").filter(|entry| entry.contains("heap")) {
                assert_has(entry, "list");
            }
        }
    }
}

#[test]
fn a_pick_between_two_gives_way_only_when_the_picked_one_is_dropped() {
    let user = Sandbox::replaying();
    let question = "Should I use Redis or SQS for the queue?";
    let first =
        user.replay(asked("Add a queue.") + &answered(question) + &asked("SQS") + &answered("SQS is wired in."));
    user.replay(asked("Remove Redis.") + &answered("Done."));
    assert_eq!(user.decided(&first), [format!("{question} User: SQS")]);
    user.replay(asked("Drop SQS, it is too dear.") + &answered("Done."));
    assert_eq!(user.decided(&first), [""; 0]);
    let briefing = user.briefed("is SQS wired in");
    assert_has(&briefing, "is wired in");
    for entry in briefing.split("\n- ").filter(|entry| entry.contains("is wired in")) {
        assert_has(entry, "too dear");
    }
}

#[test]
fn reverting_something_else_leaves_a_decision_standing() {
    let (user, first) = with_heap();
    user.replay(asked("Revert the banner colour.") + &answered("Reverted, it is blue again."));
    user.replay(asked("Should we drop the heap?") + &answered("I could replace the heap with a list."));
    assert_eq!(user.decided(&first), [HEAP]);
}

#[test]
fn a_note_overturns_an_inferred_decision_and_a_guess_never_retires_a_note() {
    let (user, first) = with_heap();
    let note = "We decided on a timer wheel for the scheduler.";
    user.json(&["remember", "--kind", "decision", note]);
    assert_eq!(user.decided(&first), [""; 0]);
    user.replay(asked("Let's use a list for the scheduler.") + &answered("Done."));
    assert!(decisions(&user).iter().any(|(_, text)| text == note));
}

#[test]
fn a_forgotten_decision_leaves_its_record_and_stays_gone() {
    let user = Sandbox::new();
    let path = user.home.join(".claude/projects/app/talk.jsonl");
    let header = format!("{}\n", serde_json::json!({ "type": "system", "cwd": user.project }));
    let talk = header + &asked("Tidy up") + &answered("How?") + &asked("Let's use tabs.");
    user.write(&path, &talk);
    user.json(&["import", "--history"]);
    let [(id, _)] = &decisions(&user)[..] else { panic!("one decision is expected") };
    user.json(&["forget", id]);
    assert_lacks(&user.briefed(""), "tabs");
    user.write(&path, talk + &answered("Converted."));
    user.json(&["import", "--history"]);
    assert_eq!(decisions(&user), []);
    assert_lacks(&user.briefed(""), "tabs");
}

#[test]
fn forgetting_a_reversal_brings_the_decision_back() {
    let (user, first) = with_heap();
    let second = user.replay(asked("Reverted, it is a list again") + &answered("Noted."));
    user.json(&["forget", "--session", &second]);
    assert_eq!(user.decided(&first), [HEAP]);
}

#[test]
fn a_reversed_decision_is_not_briefed_alone_as_what_followed_another_turn() {
    let user = Sandbox::replaying();
    let finding = "Profiling blames the zebra module.";
    user.replay(asked("Speed it up.") + &answered(finding) + &asked(HEAP) + &answered("Done."));
    user.replay(asked("Use a sorted list for the scheduler instead of the heap.") + &answered("Done."));
    let briefing = user.briefed("profiling the zebra module");
    let entry = briefing.split("\n- ").find(|entry| entry.contains(finding)).expect(&briefing);
    assert_has(entry, HEAP);
    assert_has(entry, "sorted list");
}
