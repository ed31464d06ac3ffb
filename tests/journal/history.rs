//! Importing the conversations that a user had before Tommy.

use serde_json::json;

use crate::support::{Sandbox, assert_has};

#[test]
fn history_is_imported_once_and_each_conversation_into_its_own_project() {
    let user = Sandbox::new();
    assert_has(user.tommy(&["import", "--history"]).fails(1), "there is no history in");
    let other = user.repository("other");
    let at = |sample: &str, folder: &std::path::Path| sample.replace("/home/dev/app", folder.to_str().unwrap());
    let (claude, codex) = (include_str!("samples/claude.jsonl"), include_str!("samples/codex.jsonl"));
    user.write(user.home.join(".claude/projects/app/here.jsonl"), at(claude, &user.project) + "torn");
    user.write(user.home.join(".claude/projects/gone/gone.jsonl"), at(claude, &user.root.join("gone")));
    user.write(user.home.join(".codex/sessions/2026/12/25/rollout-1.jsonl"), at(codex, &other));

    let first = user.json(&["import", "--history"]);
    assert_eq!(first, json!({ "sessions": 1, "imported": 10, "skipped": 1, "elsewhere": 2 }));
    assert_has(&user.session_record("here"), "Files: a.txt");
    assert_eq!(user.json(&["import", "--history"])["imported"], 0);

    assert_eq!(user.json(&["import", "--history", "--all-projects"])["imported"], 3);
    assert_has(user.tommy_in(&other, &["recall", "hello.txt"]).ok(), "Wrote hello.txt.");
    assert_eq!(user.json(&["recall", "hello"]), json!([]));
    assert_eq!(user.tokens_used(), [0; 3]);
}
