//! Import and export.

use serde_json::json;

use super::{exported, import, recalled, remember, texts};
use crate::support::{Ran, Sandbox, assert_has, eventually, query};

#[test]
fn an_export_imported_into_an_empty_home_loses_nothing() {
    let user = Sandbox::new();
    user.write("src/a.rs", "");
    remember(&user, &["--subject", "cache", "--kind", "decision", "Cache in src/a.rs"]);
    remember(&user, &["--subject", "cache", "No cache"]);
    let odd = " two\r\nlines\0 \"quoted\" 🦀 ";
    import(&user, [json!({ "text": odd, "session": "s", "speaker": "user", "accepted": true, "tags": ["x"] })]);
    import(&user, (0..2100).map(|_| json!({ "text": "ok", "session": "t" })));
    let key = json!({ "scope": "task", "project_id": ".", "task_id": "t1", "key": "plan", "value": { "steps": [1] } });
    user.mcp().call("memory_set", key);
    let before = exported(&user);
    assert_eq!((before.len(), &before[2]["text"], &before[2]["tags"]), (2104, &json!(odd), &json!(["x"])));

    let fresh = Sandbox::new();
    assert_eq!(import(&fresh, before.clone())["imported"], 2104);
    assert_eq!(exported(&fresh), before);
    assert_eq!(recalled(&fresh, "cache"), ["No cache"]);
    let array = fresh.write("array.json", user.tommy(&["export", "--json"]).ok());
    let again = fresh.json(&["import", array.to_str().unwrap()]);
    assert_eq!([&again["imported"], &again["skipped"]], [0, 2104]);
}

#[test]
fn a_bad_line_is_reported_by_number_and_the_rest_is_kept() {
    let user = Sandbox::new();
    let lines: [&[u8]; 9] = [
        br#"{"text": "first"}"#,
        b"",
        br#"{"text": "torn"#,
        br#"{"content": "no text"}"#,
        b"[1]",
        b"{\"text\": \"caf\xe9\"}",
        br#"{"text": "when", "created_at": "01/02/2024"}"#,
        br#"{"text": "x", "kind": "key_value", "key": "", "value": 1}"#,
        br#"{"text": "last"}"#,
    ];
    user.write("in.jsonl", lines.join(&b'\n'));
    let ran = user.tommy(&["import", "in.jsonl", "--json"]);
    assert_has(ran.fails(1), "in.jsonl: line 3: it is not JSON");
    let numbers: Vec<_> = ran.json()["errors"].as_array().unwrap().iter().map(|bad| bad["line"].clone()).collect();
    assert_eq!(numbers, [3, 4, 5, 6, 7, 8]);
    assert_eq!(texts(&exported(&user)), ["first", "last"]);
    assert_has(user.tommy(&["import", "absent.jsonl"]).fails(1), "absent.jsonl");
}

#[test]
fn files_as_people_save_them_read_as_clean_ones_do() {
    let clean = r#"{"id": "7", "text": "café", "created_at": "2025-03-14T09:30:00Z"}"#;
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}\r\n").encode_utf16().flat_map(unit).collect();
    let files: [Vec<u8>; 7] = [
        format!("\u{feff}{clean}\r\n\r\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!("[\n  {clean}\n]").into(),
        format!("\r\n\r\n[\n  {clean}\n]").into(),
        r#"{"ID": 7, "Text": "café", "kind": null, "created_at": 1741944600}"#.into(),
        r#"{"id": "7", "text": "café", "session": "", "created_at": "2025-03-14 10:30:00+01:00"}"#.into(),
    ];
    let user = Sandbox::new();
    let expected = json!([{ "id": "7", "text": "café", "kind": "fact", "source": "import", "created_at": "2025-03-14T09:30:00Z" }]);
    for (number, file) in files.into_iter().enumerate() {
        let namespace = format!("file{number}");
        Ran::with_input(&mut user.command(&["import", "-", "--namespace", &namespace]), file).ok();
        assert_eq!(user.json(&["export", "--namespace", &namespace]), expected, "file {number}");
    }
}

#[test]
fn damage_to_one_line_never_costs_another() {
    let (user, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let mut file = Vec::new();
    for number in 0..300 {
        file.extend(format!("{{\"text\": \"whole {number}\"}}\n").bytes());
        let mut damaged = br#"{"text": "hurt", "session": 3, "created_at": "2025-01-01", "files": ["a"]}"#.to_vec();
        let at = random.usize(..damaged.len());
        damaged[at] = random.u8(b' '..);
        damaged.truncate(if random.bool() { random.usize(2..damaged.len()) } else { damaged.len() });
        file.extend(damaged.into_iter().chain([b'\n']));
    }
    let report = Ran::with_input(&mut user.command(&["import", "-", "--json"]), file).json();
    assert_eq!(report["imported"].as_u64().unwrap() + report["failed"].as_u64().unwrap(), 600);
    assert_eq!(texts(&exported(&user)).iter().filter(|text| text.starts_with("whole")).count(), 300);
}

#[test]
fn the_index_is_one_segment_after_a_large_import_and_finds_what_it_did() {
    let user = Sandbox::new();
    for batch in 0..3 {
        import(&user, (0..700).map(|number| json!({ "text": format!("Crate c{batch}x{number} holds pears") })));
    }
    let segments = || query::<i64>(&user, "SELECT count(DISTINCT segid) FROM memory_index_idx").ok();
    eventually("the index to be merged", || segments().filter(|count| *count == [1]));
    assert_eq!(recalled(&user, "c0x17")[0], "Crate c0x17 holds pears");
}
