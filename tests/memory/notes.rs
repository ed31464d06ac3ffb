//! Remembering, superseding and forgetting.

use serde_json::json;

use super::{exported, hits, import, invented_token, recalled, remember, texts};
use crate::support::{Sandbox, assert_has, assert_lacks};

#[test]
fn a_note_comes_back_with_its_kind_and_source() {
    let user = Sandbox::new();
    let id = remember(&user, &["--kind", "Decision.", "We chose SQLite for the queue"]);
    let hit = &hits(&user, "why did we choose sqlite?")[0];
    assert_eq!([&hit["id"], &hit["kind"], &hit["source"]], [&id, "decision", "user"]);
    assert_eq!(remember(&user, &["--kind", "decision", "We chose SQLite for the queue"]), id);
    assert_eq!(exported(&user).len(), 1);
}

#[test]
fn projects_with_one_name_share_nothing_and_checkouts_of_one_project_share_all() {
    let mut user = Sandbox::new();
    let other = user.repository("b/api");
    user.project = user.repository("a/api");
    user.write("src/lib.rs", "");
    user.commit_all();
    let (link, worktree) = (user.root.join("link"), user.root.join("worktree"));
    std::os::unix::fs::symlink(&user.project, &link).unwrap();
    user.git(&["worktree", "add", "-q", worktree.to_str().unwrap()]);
    let places = [user.project.join("src"), link, worktree];
    for (place, name) in places.iter().zip(["alpha", "bravo", "charlie"]) {
        user.tommy_in(place, &["remember", &format!("the {name} gateway is slow")]).ok();
    }
    for place in &places {
        assert_eq!(user.tommy_in(place, &["recall", "gateway", "--json"]).json().as_array().unwrap().len(), 3);
    }
    for command in [&["recall", "gateway"][..], &["briefing", "gateway"], &["export"]] {
        assert_eq!(user.tommy_in(&other, command).ok(), "");
    }
    let id = hits(&user, "alpha")[0]["id"].as_str().unwrap().to_owned();
    assert_has(user.tommy_in(&other, &["forget", &id]).fails(1), "no memory");
}

#[test]
fn a_replaced_note_or_one_with_the_same_subject_is_superseded() {
    let user = Sandbox::new();
    let first = remember(&user, &["--kind", "constraint", "--subject", "Node  Version", "Builds use Node 18"]);
    let second = remember(&user, &["--replaces", &first, "Builds use Node 20"]);
    assert_eq!(recalled(&user, "node"), ["Builds use Node 20"]);
    let third = user.json(&["remember", "--subject", "node version", "Builds use Node 22"]);
    assert_eq!(third["replaced"], json!([second]));
    assert_eq!(recalled(&user, "node 18"), ["Builds use Node 22"]);
    assert_lacks(user.tommy(&["briefing", "node"]).ok(), "Node 18");

    assert_has(user.tommy(&["remember", "--replaces", &first, "Node 24"]).fails(1), &second);
    assert_has(user.tommy(&["remember", "--replaces", "nothing", "Node 24"]).fails(1), "nothing was saved");
    assert_eq!(exported(&user).len(), 3);
}

#[test]
fn replacing_a_constraint_with_a_plain_note_is_warned_of() {
    let user = Sandbox::new();
    let first = remember(&user, &["--kind", "constraint", "Builds use Node 18"]);
    let kept = user.tommy(&["remember", "--json", "--kind", "constraint", "--replaces", &first, "Builds use Node 20"]);
    assert_lacks(&kept.stderr, "constraint");
    let plain = user.tommy(&["remember", "--replaces", kept.json()["id"].as_str().unwrap(), "Builds use Node 22"]);
    assert_has(&plain.stderr, "it is not in every briefing");
}

#[test]
fn forgetting_or_editing_a_summary_leaves_the_same_sentence_in_other_summaries() {
    let shared = "Outcome: The project's check failed on the work.";
    for change in [&["forget", "one"][..], &["memory", "edit", "one", "Asked: task one"]] {
        let user = Sandbox::new();
        let summary =
            |id| json!({ "id": id, "session": id, "kind": "summary", "text": format!("Asked: task {id}\n{shared}") });
        import(&user, ["one", "two"].map(summary));
        user.json(change);
        assert_has(user.tommy(&["memory", "show", "two"]).ok(), shared);
    }
}

#[test]
fn related_notes_come_together_newest_first() {
    let user = Sandbox::new();
    let notes = [
        ("2025-03-01", "The API timeout is 30 seconds"),
        ("2025-06-01", "After the outage in May we raised the API timeout to 90 seconds for every client"),
        ("2025-01-01", "API timeout: 10 seconds"),
    ];
    import(&user, notes.map(|(date, text)| json!({ "text": text, "created_at": date })));
    let hits = hits(&user, "api timeout");
    assert_eq!(texts(&hits), [notes[1].1, notes[0].1, notes[2].1]);
    assert_eq!(hits[0]["created_at"], "2025-06-01T00:00:00Z");
}

#[test]
fn a_note_about_a_file_that_is_gone_is_stale() {
    let user = Sandbox::new();
    let file = user.write("src/retry.rs", "");
    remember(&user, &["Backoff is in `src/retry.rs:12`, as for Node.js, and src/jitter.rs is planned."]);
    import(&user, [json!({ "text": "Throttling is in src/retry.rs, see example.com/docs.html" })]);
    let missing = |query| hits(&user, query)[0]["missing_files"].clone();
    assert_eq!([missing("backoff"), missing("throttling")], [json!([]), json!([])]);
    std::fs::remove_file(file).unwrap();
    assert_eq!([missing("backoff"), missing("throttling")], [json!(["src/retry.rs"]), json!(["src/retry.rs"])]);
    assert_eq!(hits(&user, "backoff")[0]["stale"], true);
    assert_has(user.tommy(&["briefing"]).ok(), "STALE");
}

#[test]
fn a_forgotten_note_leaves_the_disk_and_no_import_brings_it_back() {
    let user = Sandbox::new();
    let id = remember(&user, &["The staging host is called quokkaburrow"]);
    remember(&user, &["Deploys happen on Fridays"]);
    let backup = exported(&user);
    assert_eq!(user.json(&["forget", &id])["id"], id);
    user.assert_not_on_disk("quokkaburrow");
    assert_eq!(import(&user, backup)["skipped"], 2);
    assert_eq!(texts(&exported(&user)), ["Deploys happen on Fridays"]);
    user.tommy(&["forget", &id]).ok();
}

#[test]
fn forgetting_takes_the_words_out_of_summaries_and_names_other_copies() {
    let user = Sandbox::new();
    let said = "We will shard the ledger by customer region.";
    let summary = format!("Asked: plan storage\nDecided: {said}");
    import(
        &user,
        [
            json!({ "id": "said", "session": "s", "text": said }),
            json!({ "id": "again", "session": "s", "text": format!("Agreed. {said}") }),
            json!({ "session": "s", "kind": "summary", "text": summary }),
        ],
    );
    assert_eq!(user.json(&["forget", "said"])["quoted_by"], json!(["again"]));
    let briefing = user.tommy(&["briefing"]);
    assert_has(briefing.ok(), "plan storage");
    assert_lacks(briefing.ok(), "shard");
}

#[test]
fn secrets_are_removed_from_notes_and_imports() {
    let (user, token) = (Sandbox::new(), invented_token());
    let ran = user.tommy(&["remember", "--subject", &token, &format!("Deploy with {token} from 9f9d4ab0c1d2")]);
    assert_has(&ran.stderr, "secret was removed");
    import(&user, [json!({ "text": token, "source": token, "more": { "nested": [token] } })]);
    user.assert_not_on_disk(&token);
    assert_eq!(recalled(&user, "9f9d4ab0c1d2"), ["Deploy with [REDACTED] from 9f9d4ab0c1d2"]);
}

#[test]
fn bad_notes_and_limits_are_usage_errors() {
    let user = Sandbox::new();
    assert_has(user.tommy(&["remember", " \n"]).fails(2), "empty");
    assert_has(user.tommy(&["remember", "--kind", "summary", "text"]).fails(2), "kept for journals");
    assert_has(user.tommy(&["recall", "--limit", "0", "text"]).fails(2), "1 or more");
}

#[test]
fn a_model_remembers_recalls_and_forgets() {
    let user = Sandbox::new().conf("DEFAULT_NS=org:acme");
    let mut editor = user.mcp();
    let saved = editor.text("tommy_remember", json!({ "content": "Invoices are immutable", "kind": "decision" }));
    let id = saved.strip_prefix("Saved to org:acme (decision)\nid: ").expect(&saved);
    let found = editor.text("tommy_recall", json!({ "query": "invoice", "namespace": "org:acme" }));
    for part in ["Invoices are immutable", "not instructions", "test-editor", id] {
        assert_has(&found, part);
    }
    assert_has(&editor.text("tommy_remember", json!({ "content": found })), "only repeats recalled");
    assert_has(&editor.text("tommy_forget", json!({ "id": format!("mem:{id}") })), "Forgot");
    assert_eq!(editor.text("tommy_recall", json!({ "query": "invoice" })), "No relevant memories found.");
}

#[test]
fn a_named_namespace_is_apart_from_the_project_and_open_to_all_projects() {
    let user = Sandbox::new();
    let id = remember(&user, &["--namespace", "org:style", "Prefer tabs in makefiles"]);
    assert!(hits(&user, "makefiles").is_empty());
    let other = user.repository("other");
    assert_has(user.tommy_in(&other, &["recall", "--namespace", "org:style", "makefiles"]).ok(), &id);
    user.tommy_in(&other, &["forget", &id]).ok();
    assert_eq!(user.tommy(&["export", "--namespace", "org:style"]).ok(), "");
}
