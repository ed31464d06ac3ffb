//! Rules on a real memnos.

use serde_json::json;

use super::team::Memnos;
use crate::{
    corpus::{contents, gated_project, places, task, verdict},
    support::assert_has,
};

#[test]
#[ignore = "needs memnos"]
fn rules_reach_a_teammate_and_are_removed_for_them_too() {
    let memnos = Memnos::get();
    let namespace = memnos.namespace();
    let (author, teammate) = (memnos.user(&namespace), memnos.user(&namespace));
    author.write("adr.md", "Never log\nsession tokens.\n\nAlways compress backups.\n");
    author.tommy(&["corpus", "add", "adr.md"]).ok();
    author.tommy(&["sketch", "login", "--mermaid-text", "sequenceDiagram\nBrowser->>Server: credentials"]).ok();

    let matches = |text: &str| contents(&teammate.json(&["corpus", "check", text])["constraints"]);
    assert_eq!(matches("print the token"), ["Never log session tokens."]);
    assert_eq!(matches("nightly backup"), ["Always compress backups."]);
    assert_eq!(matches("credentials"), ["Browser SHALL send \"credentials\" to Server."]);
    assert_has(teammate.tommy(&["corpus", "list"]).ok(), "adr.md: 2 rules, on memnos");
    assert_eq!(author.json(&["corpus", "check", "backup"])["constraints"].as_array().unwrap().len(), 1);

    author.tommy(&["corpus", "remove", "adr.md"]).ok();
    assert!(matches("print the token").is_empty());
}

#[test]
#[ignore = "needs memnos"]
fn a_large_change_is_judged_by_inherited_rules_and_words_satisfy_none() {
    let memnos = Memnos::get();
    let parent = memnos.namespace();
    let rules = "You must never commit plaintext passwords.\nWorkers MUST NOT truncate tables.";
    let ids = &memnos.post("/corpus/ingest", json!({ "namespace": parent, "name": "org", "text": rules }))["ids"];
    let waiver = json!({ "namespace": parent, "constraint_id": ids[1], "rationale": "legacy", "approved_by": "ann" });
    memnos.post("/corpus/deviation", waiver);
    let user = gated_project(memnos.user(&format!("{parent}:app")));
    // More bytes than memnos takes in a request, and more words than it reads of one.
    let word = |n: u32| (0..4).map(|digit| char::from(b'b' + (n / 10u32.pow(digit) % 10) as u8)).collect::<String>();
    let filler: String = (0..1000).map(|n| format!("{} {}\n", word(n), "0".repeat(400))).collect();
    user.write("../large", filler + "plaintext_passwords = []\ntruncate(tables)\n");

    let judged = verdict(&user, &task(&user, "cp ../large data.py"));
    assert_eq!(
        json!([judged["ok"], judged["merge_blocked_reason"], judged["satisfied"]]),
        json!([true, "violations", []])
    );
    assert_eq!((places(&judged), &judged["violated"][0]["namespace"]), (vec!["data.py:1001".into()], &json!(parent)));
    assert_eq!(contents(&judged["deviated"]), ["Workers MUST NOT truncate tables."]);
}

#[test]
#[ignore = "needs memnos"]
fn while_memnos_refuses_nothing_is_lost_and_nothing_passes() {
    let memnos = Memnos::get();
    let namespace = memnos.namespace();
    let user = gated_project(memnos.user(&namespace));
    let id = task(&user, "echo 'fine();' > src/new.rs");
    let user = user.var("MEMNOS_TOKEN", "not-a-token");
    assert_has(
        &user.tommy(&["corpus", "add", "Backups MUST be encrypted."]).stderr,
        "memnos does not have the change yet",
    );
    assert_eq!(verdict(&user, &id)["merge_blocked_reason"], "unverified");

    let user = user.var("MEMNOS_TOKEN", &memnos.token);
    assert_eq!(verdict(&user, &id)["merge_blocked_reason"], "clean");
    let found = memnos.post("/corpus/check", json!({ "namespace": namespace, "snippet": "backups" }));
    assert_eq!(contents(&found["constraints"]), ["Backups MUST be encrypted."]);
}
