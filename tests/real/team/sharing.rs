use serde_json::json;

use super::Memnos;
use crate::{
    support::{Sandbox, assert_has, assert_lacks, eventually},
    team::{WAITING, handoffs::offer, text},
};

const SHOWING: &str = r#"cp "$TOMMY_PROMPT_FILE" "$SANDBOX/prompt""#;

fn briefing(user: &Sandbox, task: &str) -> String {
    user.tommy(&["run", task, "--harness", "showing"]).ok();
    user.read(user.root.join("prompt"))
}

fn share(user: &Sandbox, note: &[&str]) -> String {
    let id = text(&user.json(&[&["remember"], note].concat())["id"]);
    user.await_outbox(0, 0);
    id
}

#[test]
#[ignore = "needs memnos"]
fn one_users_note_is_in_the_others_briefing() {
    let memnos = Memnos::get();
    let [dana, eli] = memnos.teammates(&memnos.namespace()).map(|user| user.harness("showing", SHOWING));
    share(&dana, &["Invoices are rounded half to even", "--kind", "decision"]);
    share(&dana, &["Never log card numbers", "--kind", "constraint"]);
    let prompt = briefing(&eli, "fix the rounding of invoices");
    assert_eq!(prompt.matches("Invoices are rounded half to even").count(), 1, "{prompt}");
    assert_has(&prompt, "Never log card numbers");
    assert_lacks(&prompt, "[tommy note");
    assert_eq!(briefing(&dana, "fix the rounding of invoices").matches("half to even").count(), 1);
}

#[test]
#[ignore = "needs memnos"]
fn recall_leaves_out_lease_events_handoff_records_and_retired_constraints() {
    let (memnos, namespace) = (Memnos::get(), Memnos::get().namespace());
    let [dana, eli] = memnos.teammates(&namespace);
    let rule =
        |text| json!({ "namespace": namespace, "text": text, "type": "constraint", "constraint_subject": "indent" });
    memnos.post("/remember", rule("Indent the ledger with tabs"));
    memnos.post("/episode/segment", json!({ "namespace": namespace }));
    memnos.post("/remember", rule("Indent the ledger with spaces"));
    memnos.post("/remember", json!({ "namespace": namespace, "text": "[learning] The ledger is append-only" }));
    dana.json(&["lease", "acquire", "LEDGER-1"]);
    offer(&dana, "ledger", "The ledger is half migrated");
    share(&dana, &["The ledger closes at midnight"]);
    share(&eli, &["The ledger closes at midnight"]);
    for user in [&dana, &eli] {
        let mut found = user.recalled("ledger");
        found.sort();
        assert_eq!(
            found,
            ["Indent the ledger with spaces", "The ledger closes at midnight", "The ledger is append-only"]
        );
    }
    assert_lacks(&eli.recalled("zebra").concat(), "midnight");
}

#[test]
#[ignore = "needs memnos"]
fn forget_says_that_memnos_keeps_its_copy_and_hides_it_from_this_user_only() {
    let memnos = Memnos::get();
    let [dana, eli] = memnos.teammates(&memnos.namespace());
    let id = share(&dana, &["Staging is wiped on Fridays"]);
    let forget = |user: &Sandbox, id: &str| {
        let ran = user.tommy(&["forget", id]);
        assert_has(&format!("{}{}", ran.ok(), ran.stderr), "memnos keeps its copy");
        assert_eq!(user.recalled("staging"), [""; 0]);
    };
    forget(&dana, &id);
    let found = eli.json(&["recall", "staging"]);
    assert_eq!(found[0]["text"], "Staging is wiped on Fridays");
    forget(&eli, &text(&found[0]["id"]));
}

#[test]
#[ignore = "needs memnos"]
fn a_teammates_new_constraint_reaches_a_running_session_once() {
    let memnos = Memnos::get();
    let [dana, eli] = memnos.teammates(&memnos.namespace()).map(|user| user.harness("waiting", WAITING));
    share(&dana, &["Known from the start", "--kind", "constraint"]);
    let id = eli.run_detached("waiting", "work");
    share(&dana, &["Freeze the billing schema", "--kind", "constraint"]);
    // On an overloaded machine memnos can be later than a hook waits, and then the one after it tells.
    let hook = || eli.hook_in(&id, "PostToolUse", &json!({ "tool_name": "Read" }));
    let told = eventually("a hook to tell", || Some(hook()).filter(|said| said.contains("Freeze the billing schema")));
    assert_lacks(&told, "Known from the start");
    let passage =
        text(&serde_json::from_str::<serde_json::Value>(&told).unwrap()["hookSpecificOutput"]["additionalContext"]);
    assert_has(eli.tommy(&["remember", "--", passage.lines().last().unwrap()]).fails(2), "only repeats recalled");
    eli.kill_daemon();
    eli.daemon_pid();
    assert_lacks(&hook(), "Freeze");
}

#[test]
#[ignore = "needs memnos"]
fn a_journal_follows_its_user_to_another_machine_but_not_to_another_project() {
    let memnos = Memnos::get();
    let (namespace, journal) = (memnos.namespace(), memnos.namespace());
    let [laptop, desktop, elsewhere] = ["acme/app", "acme/app", "acme/site"].map(|repository| {
        let user = memnos.user(&namespace).conf(&format!("TOMMY_NS={journal}"));
        user.git(&["remote", "add", "origin", &format!("https://example.invalid/{repository}")]);
        user
    });
    let laptop = laptop.harness("talking", "echo The quokka cache needed a longer expiry");
    laptop.tommy(&["run", "look into the cache", "--harness", "talking"]).ok();
    laptop.await_outbox(0, 0);
    assert_has(&desktop.recalled("quokka").concat(), "longer expiry");
    assert_eq!(elsewhere.recalled("quokka"), [""; 0]);
    assert_lacks(&desktop.recalled("session started").concat(), "run_id");
}

#[test]
#[ignore = "needs memnos"]
fn memories_in_default_ns_stay_reachable_from_a_project_with_its_own_namespace() {
    let memnos = Memnos::get();
    let (default, own) = (memnos.namespace(), memnos.namespace());
    memnos.post("/remember", json!({ "namespace": default, "text": "Releases are cut on Tuesdays" }));
    let user = memnos.user(&default);
    user.write("tommy.yaml", format!("tommy:\n  version: 1\nmemnos:\n  namespace: {own}\n"));
    user.tommy(&["trust"]).ok();
    share(&user, &["Releases need two approvals"]);
    assert_has(&memnos.turns(&own).concat(), "two approvals");
    assert_eq!(user.recalled("releases").len(), 2);
}

#[test]
#[ignore = "needs memnos"]
fn a_teammates_offer_is_in_the_receivers_briefing() {
    let memnos = Memnos::get();
    let [dana, eli] = memnos.teammates(&memnos.namespace()).map(|user| user.harness("showing", SHOWING));
    let id = text(&dana.json(&["handoff", "offer", "T-1", "showing", "The ledger is half migrated"])["handoff_id"]);
    assert_has(&briefing(&eli, "carry on"), &format!("[handoff {id} · T-1 · to showing · from dana@"));
}

#[test]
#[ignore = "needs memnos"]
fn a_tool_call_adds_at_most_one_row_to_the_audit_log_however_many_constraints_there_are() {
    let memnos = Memnos::get();
    let namespace = memnos.namespace();
    for number in 0..30 {
        let rule = format!("Rule {number} is never broken");
        memnos.post("/remember", json!({ "namespace": namespace, "text": rule, "type": "constraint" }));
    }
    let user = memnos.user(&namespace).harness("waiting", WAITING);
    let id = user.run_detached("waiting", "work");
    // The log is shared with the other tests, and lists the newest first.
    let rows = || {
        let mut count = 0;
        for offset in (0..).step_by(200) {
            let page = memnos.request("GET", &format!("/admin/api/audit?limit=200&offset={offset}"), json!(null));
            match &page["audit"].as_array().unwrap()[..] {
                [] => break,
                rows => count += rows.iter().filter(|row| row["namespace"] == *namespace).count(),
            }
        }
        count
    };
    let before = rows();
    for event in ["PreToolUse", "PostToolUse"].repeat(10) {
        user.hook_in(&id, event, &json!({ "tool_name": "Read" }));
    }
    let added = rows().saturating_sub(before);
    println!("ten tool calls added {added} rows");
    assert!((1..=10).contains(&added), "{added} rows");
}
