//! What a prompt brings unasked, and when it brings nothing.

use serde_json::{Value, json};

use super::{
    import,
    sessions::{TYPIST, run},
};
use crate::support::{Sandbox, assert_has};

const MEMORIES: [&str; 5] = [
    "Webhook signatures are computed over the raw body, before any parsing",
    "APP-142 was a clock skew between two hosts",
    "Invoices are numbered per year and never reused",
    "Run the tests again after a merge, and commit the lock file",
    "The printer module formats error pages",
];

/// Prompts, and a word of the one memory that each should bring.
const ON_TOPIC: [(&str, &str); 3] = [
    ("webhook signatures", "raw body"),
    ("APP-142 is back on staging, can you look?", "clock skew"),
    ("Invoices get numbered twice when the year rolls over in the ledger", "never reused"),
];
const OFF_TOPIC: [&str; 6] = [
    "go on with step 3 and tidy up the comments",
    "run the tests again",
    "looks good, commit it and merge",
    "yes",
    "the office printer jams on thick paper and the toner leaks",
    "Kubernetes ingress drops the body of websocket upgrades behind nginx",
];

/// `shape` makes a record of a text and its number. Newer notes keep the memories out of the briefing.
fn check(filler: usize, shape: fn(usize, String) -> Value) {
    let user = Sandbox::new().harness("typist", TYPIST);
    let chores = (0..filler).map(|number| format!("Chore {number} tidied up one more corner of widget{number}"));
    import(&user, MEMORIES.map(String::from).into_iter().chain(chores).enumerate().map(|(at, text)| shape(at, text)));
    let prompts: Vec<&str> = OFF_TOPIC.into_iter().chain(ON_TOPIC.map(|(prompt, _)| prompt)).collect();
    user.write(user.root.join("prompts"), prompts.join("\n"));
    run(&user, "typist", "chat");
    let mut answers = (1..).map(|number| user.read(user.root.join(format!("answer{number}"))));
    for (prompt, answer) in OFF_TOPIC.into_iter().zip(&mut answers) {
        assert!(!answer.contains("mem:"), "{prompt}: {answer}");
    }
    for ((prompt, brought), answer) in ON_TOPIC.into_iter().zip(answers) {
        assert_has(&answer, brought);
        assert_eq!(answer.matches("- [").count(), 1, "{prompt}: {answer}");
    }
}

#[test]
fn among_a_few_notes_a_prompt_brings_only_what_it_is_about() {
    check(8, |_, text| json!({ "text": text }));
}

#[test]
fn among_many_notes_a_prompt_brings_only_what_it_is_about() {
    check(1500, |_, text| json!({ "text": text }));
}

#[test]
fn among_turns_a_prompt_brings_only_what_it_is_about() {
    check(400, |number, text| json!({ "text": text, "session": format!("s{}", number % 40) }));
}
