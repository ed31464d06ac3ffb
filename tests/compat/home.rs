use serde_json::{Value, json};
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use super::{assert_covers, expected_match, name, recordings};
use crate::{
    support::{assert_has, eventually},
    team::{self, text},
};

#[test]
fn a_released_home_opens_whole_and_takes_new_work() {
    for recording in recordings() {
        recording.unpack_home();
        for call in recording.calls() {
            assert_covers(&recording.repeat(&call), &call["answer"], expected_match(&call), &name(&call));
        }
        let user = &recording.user;
        // The calls leave a run going, whose journal could otherwise arrive between the list and the export.
        for session in user.json(&["ps", "--all"]).as_array().unwrap() {
            user.wait(&text(&session["id"]));
        }
        assert_has(user.tommy_in(&user.root.join("billing"), &["recall", "payment"]).ok(), "three times");
        assert!(user.recalled("whiteboard").is_empty());
        let listed = user.json(&["memory", "--all"]).to_string();
        let exported = user.json(&["export"]);
        let is_current = |memory: &&Value| memory["replaced_by"].is_null() && memory["kind"] != "key_value";
        let current: Vec<&Value> = exported.as_array().unwrap().iter().filter(is_current).collect();
        assert!(!current.is_empty());
        for memory in current {
            assert_has(&listed, &memory["id"].to_string());
        }
        // Only a project that is still trusted runs the check in its tommy.yaml.
        assert_has(&user.logs(&text(&user.json(&["run", "Choose again"])["id"])), "the check passed");
    }
}

#[test]
fn korean_that_a_release_indexed_is_found_whatever_its_particle() {
    const RELEASES: [&str; 3] = ["0.2.0", "0.2.0-0c1873e", "0.3.0"];
    // The terms are those that these releases made.
    const ROWS: &str = "
        INSERT INTO memories (key, shelf, id, kind, is_correction, created_at, source, digest, terms, text)
        SELECT (number << 40) + (9999 << 5), number, 'queue', 'fact', 0, 0, 'user', 0, '큐를 비운 운다', '큐를 비운다'
        FROM memory_shelves;
        INSERT INTO key_values (owner, task_id, key, value_type, updated_at, terms, value)
        VALUES ('', '', 'queue', 'string', 0, 'queue 큐에 넣는 는다', '\"큐에 넣는다\"');";
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for recording in recordings().filter(|it| RELEASES.iter().any(|name| it.folder.ends_with(name))) {
        recording.unpack_home();
        let user = &recording.user;
        runtime.block_on(async {
            let mut db = SqliteConnectOptions::new().filename(user.paths().database()).connect().await.unwrap();
            sqlx::raw_sql(ROWS).execute(&mut db).await.unwrap();
            db.close().await.unwrap();
        });
        eventually("new terms", || (user.recalled("큐는") == ["큐를 비운다"]).then_some(()));
        assert_eq!(user.mcp().call("memory_search", json!({ "query": "큐는" }))["hits"][0]["key"], "queue");
        user.json(&["forget", "queue"]);
        user.assert_not_on_disk("비운");
    }
}

#[test]
fn a_released_outbox_is_delivered() {
    for recording in recordings() {
        recording.unpack_home();
        let (user, memnos) = (recording.user, recording.memnos);
        memnos.open();
        let user = user.var("MEMNOS_URL", &memnos.url).var("MEMNOS_TOKEN", team::token());
        user.tommy(&["memnos", "status"]);
        user.await_outbox(0, 0);
        assert_has(&memnos.remembered().concat(), "Written while memnos was away");
    }
}
