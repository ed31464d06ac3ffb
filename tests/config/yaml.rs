//! What makes a tommy.yaml valid, and where it is looked for.

use serde_json::json;

use super::{setting, utf16, write_yaml};
use crate::support::{Sandbox, assert_has, assert_lacks};

#[test]
fn yaml_reads_as_version_1_1_in_any_encoding() {
    let user = Sandbox::new();
    let text = "tommy:\n  version: 1\n  later: kept\nproject: {name: Café, key: N}\nmerge_gate: yes\ncorpus:\n  Corpus_Gate: On\nagents:\n";
    for content in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), utf16(text)] {
        user.write("tommy.yaml", content);
        let fields = &user.json(&["config", "show"])["fields"];
        let values = ["project_name", "project_key", "merge_gate", "corpus_gate"].map(|name| &fields[name]["value"]);
        assert_eq!(json!(values), json!(["Café", "N", true, true]));
    }
    assert_has(&user.tommy(&["config", "show"]).stderr, "tommy.yaml:3: tommy.later is not a setting");
}

#[test]
fn an_invalid_yaml_is_reported_by_line_and_never_quoted() {
    let user = Sandbox::new();
    for (lines, problem) in [
        ("harness: codex", ":3: unknown top-level key `harness`"),
        ("verify: make", "move it under `tommy:`"),
        ("wave_limit: -1", ":3: wave_limit"),
        ("wave_limit: '4'", ":3: wave_limit"),
        ("handoff_hop_limit: 0", ":3: handoff_hop_limit must be 1 or more"),
        ("agents:\n  harness: x\n  smart_routing: maybe", ":5: agents.smart_routing"),
        ("corpus: true", ":3: corpus must hold"),
        ("design_docs: docs/*.md", ":3: design_docs"),
        ("merge_gate: true\nmerge_gate: false", ":4: "),
        ("  verify: [a, b]", ":3: tommy.verify"),
        ("env:\n  A: secret://a\n  B: hunter2", ":5: env.B must have the form"),
        ("env:\n  - B=hunter2", ":3: env must hold"),
        ("env:\n  B: \"hunter2\n", "invalid YAML"),
    ] {
        write_yaml(&user, lines);
        let ran = user.tommy(&["config", "show"]);
        assert_has(ran.fails(1), problem);
        assert_lacks(&ran.stderr, "hunter2");
    }
    for text in ["", "merge_gate: true", "tommy: {version: '1'}", "tommy: {version: 2}"] {
        user.write("tommy.yaml", text);
        assert_has(user.tommy(&["config", "show"]).fails(1), "tommy.version");
    }
}

#[test]
fn the_nearest_yaml_within_the_repository_applies() {
    let user = Sandbox::new();
    user.write("../tommy.yaml", "tommy: {version: 1}\nwave_limit: 1");
    assert_eq!(setting(&user, "wave_limit"), (json!(4), "default".into()));
    write_yaml(&user, "wave_limit: 2");
    user.write("api/tommy.yaml", "tommy: {version: 1}\nwave_limit: 3");
    for (file, limit) in [("web/src/a", 2), ("api/src/a", 3)] {
        let dir = user.write(file, "").with_file_name("");
        let shown = user.json(&["config", "show", "--root", dir.to_str().unwrap()]);
        assert_eq!(shown["fields"]["wave_limit"], json!({ "value": limit, "source": "tommy.yaml" }));
    }
}
