//! Values that may be anything, but are probably a slip for one that means something.

use serde_json::json;

use crate::support::{Sandbox, assert_has, assert_lacks};

#[test]
fn a_near_miss_of_a_kind_is_saved_with_a_warning() {
    let user = Sandbox::new();
    for (typed, meant) in [("constrant", "constraint"), ("Constraints", "constraint"), ("desicion", "decision")] {
        let ran = user.tommy(&["remember", "--kind", typed, "Use Node 22"]);
        assert_has(ran.ok(), "Remembered as");
        assert_has(&ran.stderr, &format!("did you mean {meant:?}?"));
    }
    for kind in ["constraint", "Decision.", "learning", "incident", "warning", "contract", "todo", "faq"] {
        assert_eq!(user.tommy(&["remember", "--kind", kind, "Use Node 24"]).stderr, "", "{kind}");
    }
    let saved = user.mcp().call_raw("tommy_remember", json!({ "content": "Use tabs", "kind": "contraint" }));
    assert_has(&saved.to_string(), r#"did you mean \"constraint\"?"#);

    let line = |text: &str| format!("{}\n", json!({ "text": text, "kind": "constrain" }));
    user.write("notes.jsonl", line("Keep it small") + &line("Keep it quick"));
    assert_eq!(user.tommy(&["import", "notes.jsonl"]).stderr.matches("did you mean").count(), 1);
}

#[test]
fn a_near_miss_of_the_projects_namespace_gets_a_warning() {
    let user = Sandbox::new().conf("DEFAULT_NS=org:platform");
    let warnings =
        |command: &str, namespace: &str| user.tommy(&[command, "the queue", "--namespace", namespace]).stderr;
    for command in ["recall", "remember"] {
        assert_has(&warnings(command, "org:platfrom"), "did you mean \"org:platform\"?");
        assert_lacks(&(warnings(command, "org:platform") + &warnings(command, "org:sales")), "warning");
    }
    assert_eq!(warnings("recall", "org:platfrom"), "", "a namespace that is in use is no slip");
}
