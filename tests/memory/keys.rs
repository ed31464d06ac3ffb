//! Threnody's key/value tools, and the import of its database.

use serde_json::{Value, json};
use sqlx::{
    ConnectOptions,
    sqlite::{SqliteConnectOptions, SqliteJournalMode},
};

use super::invented_token;
use crate::support::{Mcp, Sandbox, assert_has};

fn with(mut place: Value, more: Value) -> Value {
    place.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    place
}

fn found_keys(editor: &mut Mcp, search: Value) -> Vec<Value> {
    editor.call("memory_search", search)["hits"].as_array().unwrap().iter().map(|hit| hit["key"].clone()).collect()
}

#[test]
fn each_scope_has_its_own_keys_and_every_host_sees_them() {
    let user = Sandbox::new();
    let (mut writer, mut reader) = (user.mcp(), user.mcp());
    let places = [
        (json!({ "scope": "global" }), json!(null), "null"),
        (json!({ "scope": "project", "project_id": "." }), json!("3"), "string"),
        (json!({ "scope": "task", "project_id": ".", "task_id": "t" }), json!({ "a": [1.5] }), "object"),
    ];
    for (place, value, _) in &places {
        writer.call("memory_set", with(place.clone(), json!({ "key": "k", "value": "overwritten" })));
        writer.call("memory_set", with(place.clone(), json!({ "key": "k", "value": value })));
    }
    for (place, value, value_type) in places {
        let key = with(place.clone(), json!({ "key": "k" }));
        let got = reader.call("memory_get", key.clone());
        assert_eq!((&got["value"], &got["value_type"]), (&value, &json!(value_type)));
        assert_eq!(reader.call("memory_list", place.clone())[0]["value_size"], value.to_string().len());
        assert_eq!(reader.call("memory_delete", key.clone()), json!({ "deleted": true }));
        assert_eq!(writer.call("memory_list", place), json!([]));
        for tool in ["memory_get", "memory_delete"] {
            assert_eq!(writer.refused(tool, key.clone())["error"], "not_found");
        }
    }
}

#[test]
fn every_spelling_of_a_project_is_one_and_another_project_is_refused() {
    let user = Sandbox::new();
    user.write("src/lib.rs", "");
    let mut editor = user.mcp();
    editor.call("memory_set", json!({ "scope": "project", "project_id": "src", "key": "k", "value": 1 }));
    let root = user.project.to_str().unwrap();
    for spelling in [".", "src/..", root, "app"] {
        let got = editor.call("memory_get", json!({ "scope": "project", "project_id": spelling, "key": "k" }));
        assert_eq!(got["project_id"], root);
    }
    let other = user.repository("other");
    for request in [
        json!({ "scope": "project", "project_id": other }),
        json!({ "scope": "project", "project_id": "../absent" }),
        json!({ "scope": "project" }),
        json!({ "scope": "global", "project_id": "." }),
        json!({ "scope": "task", "task_id": "t" }),
        json!({ "scope": "team" }),
        json!({ "scope": "global", "key": "k".repeat(257) }),
        json!({ "scope": "global", "value": "v".repeat(65_535) }),
    ] {
        let refusal = editor.refused("memory_set", with(json!({ "key": "k", "value": 1 }), request));
        assert_eq!(refusal["error"], "invalid_request", "{refusal}");
    }
}

#[test]
fn search_reads_keys_and_questions_and_stays_in_the_project() {
    let user = Sandbox::new();
    let mut editor = user.mcp();
    let project = json!({ "scope": "project", "project_id": "." });
    editor.call("memory_set", with(project.clone(), json!({ "key": "deploy_target", "value": "fly.io" })));
    editor.call("memory_set", with(project, json!({ "key": "auth", "value": { "how": "we\nrotate signing keys" } })));
    editor.call("memory_set", json!({ "scope": "global", "key": "style", "value": "signing commits" }));
    assert_eq!(found_keys(&mut editor, json!({ "query": "where do we deploy the app?" })), ["deploy_target"]);
    assert_eq!(found_keys(&mut editor, json!({ "query": "rotating \"signed", "project_id": "." })), ["auth"]);
    assert_eq!(found_keys(&mut editor, json!({ "query": "signing", "scope": "project" })), ["auth"]);
    let mut elsewhere = Mcp::connect(user.mcp_command(&[]).current_dir(user.repository("other")), "host", json!({}));
    assert_eq!(found_keys(&mut elsewhere, json!({ "query": "signing" })), ["style"]);
}

#[test]
fn any_text_is_a_valid_search() {
    let user = Sandbox::new();
    let mut editor = user.mcp();
    let key = "'; DROP TABLE key_values; --";
    editor.call("memory_set", json!({ "scope": "global", "key": key, "value": "lantern" }));
    for syntax in ["\"", "NOT", "NEAR(", "terms:", "{terms}:^", "*", "-", "\0", "' OR 1=1 --", "＂ OR ＂"] {
        assert_eq!(
            found_keys(&mut editor, json!({ "query": format!("{syntax} lantern {syntax}") })),
            [key],
            "{syntax}"
        );
    }
}

#[test]
fn the_deepest_value_can_be_exported_and_a_deeper_one_costs_no_other_line() {
    let user = Sandbox::new();
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let set = |depth| json!({ "scope": "project", "project_id": ".", "key": "deep", "value": nested(depth) });
    user.mcp().call("memory_set", set(120));
    assert_has(&user.mcp().refused("memory_set", set(121)).to_string(), "nested more than 120 deep");
    let lines = format!("{}\n{}", json!({ "text": "deep", "more": nested(126) }), user.tommy(&["export"]).ok());
    let other = Sandbox::new();
    other.write("keys.jsonl", lines);
    let report = other.tommy(&["import", "keys.jsonl", "--json"]).json();
    assert_eq!([&report["imported"], &report["failed"]], [1, 1], "{report}");
}

#[test]
fn secrets_are_not_stored_in_values() {
    let (user, token) = (Sandbox::new(), invented_token());
    user.mcp().call("memory_set", json!({ "scope": "global", "key": "ci", "value": { "uses": [token] } }));
    user.assert_not_on_disk(&token);
}

#[test]
fn a_running_threnodys_database_is_imported_from_a_copy() {
    let user = Sandbox::new();
    let (path, later) = (user.root.join("cache.db"), user.root.join("cloned-later"));
    user.write("src/lib.rs", "");
    let subfolder = user.project.join("src");
    let rows = json!([
        ["global", "", "", "editor", "\"helix\""],
        ["task", subfolder, "t1", "steps", "[1,2]"],
        ["project", later, "", "port", "8080"],
        ["global", "", "", "torn", "{"],
        ["global", "", "", "learning_stats", "{}"],
        ["project", subfolder, "", "swarm_state:1", "{}"],
    ]);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    // While this stays open, the rows are only in the write-ahead log.
    let _threnody = runtime.block_on(async {
        let options = SqliteConnectOptions::new().filename(&path).journal_mode(SqliteJournalMode::Wal);
        let mut db = options.create_if_missing(true).connect().await.unwrap();
        let create = "CREATE TABLE memory AS SELECT value->>0 AS scope, value->>1 AS project_id, value->>2 AS task_id, \
                      value->>3 AS key, value->>4 AS value_json, 1700000000.5 AS updated_at FROM json_each(?)";
        sqlx::query(create).bind(rows.to_string()).execute(&mut db).await.unwrap();
        db
    });
    let ran = user.tommy(&["import", path.to_str().unwrap(), "--json"]);
    assert_has(&ran.stderr, "\"torn\" was skipped");
    assert_eq!([&ran.json()["imported"], &ran.json()["skipped"]], [3, 1]);
    assert!(user.root.join("cache.db-wal").metadata().unwrap().len() > 0);

    let mut editor = user.mcp();
    assert_eq!(editor.call("memory_list", json!({ "scope": "global" })).as_array().unwrap().len(), 1);
    let steps =
        editor.call("memory_get", json!({ "scope": "task", "project_id": ".", "task_id": "t1", "key": "steps" }));
    assert_eq!([&steps["value"], &steps["updated_at"]], [&json!([1, 2]), &json!(1_700_000_000.5)]);
    editor.call("memory_set", json!({ "scope": "global", "key": "editor", "value": "newer" }));
    assert_eq!(user.json(&["import", path.to_str().unwrap()])["imported"], 0);

    let mut there = Mcp::connect(user.mcp_command(&[]).current_dir(user.repository("cloned-later")), "host", json!({}));
    assert_eq!(
        there.call("memory_get", json!({ "scope": "project", "project_id": ".", "key": "port" }))["value"],
        8080
    );
}
