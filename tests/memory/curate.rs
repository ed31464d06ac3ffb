//! What the owner of a memory can see and change.

use serde_json::{Value, json};

use super::{exported, import, invented_token, recalled, remember, sessions::run, texts};
use crate::support::{Sandbox, assert_has, assert_lacks};

pub(super) const DECIDED: &str = "Sessions expire after twelve hours.";

pub(super) fn listed(user: &Sandbox, args: &[&str]) -> Vec<Value> {
    user.json(&[&["memory"], args].concat()).as_array().unwrap().clone()
}

/// Nine turns, of which the fifth gave the decision `guess`, which superseded the note `older`.
pub(super) fn import_an_exchange(user: &Sandbox) {
    let turn = |number| {
        let text = if number == 5 { format!("We talked it over. {DECIDED}") } else { format!("Remark {number}") };
        json!({ "id": format!("turn-{number}"), "session": "3fa1c2d9", "speaker": "user", "text": text })
    };
    import(user, [json!({ "id": "older", "text": "Sessions expire after a day", "replaced_by": "guess" })]);
    import(user, (1..=9).map(turn));
    let summary = format!("Asked: plan the login\nDecided: {DECIDED}");
    import(
        user,
        [
            json!({ "id": "record", "session": "3fa1c2d9", "kind": "summary", "text": summary }),
            json!({ "id": "guess", "session": "3fa1c2d9", "kind": "decision", "source": "claude", "text": DECIDED,
                    "inferred": true, "turn": "turn-5" }),
        ],
    );
}

#[test]
fn the_list_has_beliefs_with_their_source_age_and_use() {
    let user = Sandbox::new().harness("agent", "true");
    assert_has(user.tommy(&["memory"]).ok(), "remembers nothing yet");
    remember(&user, &["--kind", "constraint", "Builds use Node 22"]);
    import_an_exchange(&user);
    let list = listed(&user, &[]);
    assert_eq!(texts(&list)[..2], ["Builds use Node 22", DECIDED]);
    assert_eq!((list.len(), &list[1]["source"], &list[1]["inferred"]), (3, &json!("claude"), &json!(true)));
    assert_eq!(listed(&user, &["--all"]).len(), 12);
    assert_has(&user.tommy(&["memory", "--limit", "2"]).stderr, "left out");

    user.tommy(&["briefing"]).ok();
    run(&user, "agent", "one");
    run(&user, "agent", "two");
    assert_eq!(listed(&user, &[])[0]["briefed"], 2, "a preview is no briefing");
    user.kill_daemon();
    let table = user.tommy(&["memory"]).ok().to_owned();
    let row: Vec<&str> = table.lines().nth(1).unwrap().split("  ").map(str::trim).filter(|it| !it.is_empty()).collect();
    assert_eq!([row[1], row[2], row[4], row[5]], ["constraint", "user", "2", "Builds use Node 22"]);
    assert_eq!(listed(&user, &["show", row[0]])[0]["text"], "Builds use Node 22");
}

#[test]
fn show_gives_the_turns_around_a_turn_or_a_decision() {
    let user = Sandbox::new();
    import_an_exchange(&user);
    let ids = |id| {
        listed(&user, &["show", id])
            .iter()
            .map(|it| it["id"].as_str().unwrap().replace("turn-", ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(ids("turn-2"), ["2", "1", "3", "4", "5"]);
    assert_eq!(ids("guess"), ["guess", "2", "3", "4", "5", "6", "7", "8"]);
    assert_has(user.tommy(&["memory", "show", "guess"]).ok(), "> turn-5  user: We talked it over.");
    assert_has(user.tommy(&["memory", "show", "older"]).ok(), "replaced by guess");
}

#[test]
fn an_id_may_be_cut_short_but_never_names_the_wrong_memory() {
    let user = Sandbox::new();
    import(&user, ["note-1", "note-10", "note-20", "note-21"].map(|id| json!({ "id": id, "text": id })));
    assert_has(user.tommy(&["forget", "note-2"]).fails(2), "note-20 or note-21");
    for nothing in ["", "%", "note-3"] {
        assert_has(user.tommy(&["forget", nothing]).fails(1), "no memory");
    }
    user.json(&["forget", "note-1"]);
    user.json(&["forget", "note-1"]);
    assert_eq!(listed(&user, &[]).len(), 3);

    let old = remember(&user, &["Use Node 20"]);
    assert_eq!(user.json(&["remember", "--replaces", &old[..8], "Use Node 22"])["replaced"], json!([old]));
    let new = remember(&user, &["Use Node 22"]);
    assert_has(user.tommy(&["memory", "pin", &old]).fails(1), &format!("replaced by {new}"));
    assert_has(user.tommy_in(&user.repository("other"), &["memory", "show", &new]).fails(1), "no memory");
    assert_eq!(user.json(&["forget", &new[..20].to_lowercase()])["id"], new);
}

#[test]
fn an_edit_keeps_the_id_and_leaves_no_trace_of_the_old_words() {
    let user = Sandbox::new();
    let id = remember(&user, &["The staging host is called quokkaburrow"]);
    let token = invented_token();
    let edited = listed(&user, &["edit", &id, &format!("Staging is wombatden, with the token {token}")]);
    assert_eq!([&edited[0]["id"], &edited[0]["edited"]], [&json!(id), &json!(true)]);
    assert_eq!((recalled(&user, "wombatden").len(), recalled(&user, "quokkaburrow").len()), (1, 0));
    user.assert_not_on_disk("quokkaburrow");
    user.assert_not_on_disk(&token);

    import_an_exchange(&user);
    assert_eq!(listed(&user, &["edit", "guess", "Sessions expire after an hour."])[0]["inferred"], false);
    let briefing = user.tommy(&["briefing"]);
    assert_has(briefing.ok(), "after an hour");
    assert_lacks(briefing.ok(), "twelve hours");
}

#[test]
fn a_note_whose_successor_was_forgotten_is_no_dead_end() {
    let user = Sandbox::new();
    let old = remember(&user, &["Staging listens on port 8080"]);
    let new = remember(&user, &["Staging listens on port 9090", "--replaces", &old]);
    user.tommy(&["forget", &new]).ok();
    assert_has(&user.tommy(&["memory", "edit", &old, "Port 7070"]).stderr, "that one is gone");
    remember(&user, &["Staging listens on port 7070", "--replaces", &old]);
    assert_eq!(recalled(&user, "staging port"), ["Staging listens on port 7070"]);
}

#[test]
fn an_editor_gets_the_text_and_may_save_it_in_its_own_way_or_give_up() {
    let mut user = Sandbox::new();
    let id = remember(&user, &["Use Node 22"]);
    assert_has(user.tommy(&["memory", "edit", &id]).fails(2), "$EDITOR");
    for (script, said, text) in [
        (r#"echo lost > "$2"; exit 1"#, "nothing was changed", "Use Node 22"),
        (r#": > "$2""#, "is empty", "Use Node 22"),
        ("true", "No change", "Use Node 22"),
        (r#"printf '\357\273\277%s\r\nand pnpm\r\n' "$(cat "$2")" > "$2""#, "Edited", "Use Node 22\nand pnpm"),
    ] {
        let editor = user.program("editor", script);
        user = user.var("EDITOR", format!("{} --wait", editor.display()));
        let ran = user.tommy(&["memory", "edit", &id]);
        assert_has(&format!("{}{}", ran.stdout, ran.stderr), said);
        assert_eq!(texts(&listed(&user, &[])), [text]);
    }
}

#[test]
fn a_pinned_memory_is_in_every_briefing_and_in_an_export() {
    let user = Sandbox::new();
    let id = remember(&user, &["Refunds need two approvers"]);
    import(&user, (0..50).map(|number| json!({ "text": format!("trivia {number}") })));
    assert_eq!(listed(&user, &["pin", &id])[0]["pinned"], true);
    assert_has(user.tommy(&["briefing", "--why"]).ok(), "two approvers\n  why: you pinned it");
    let copy = Sandbox::new();
    import(&copy, exported(&user));
    assert_has(copy.tommy(&["briefing"]).ok(), "two approvers");
    copy.json(&["memory", "unpin", &id]);
    assert_lacks(copy.tommy(&["briefing"]).ok(), "two approvers");
    assert_lacks(copy.tommy(&["export"]).ok(), "pinned");
}

#[test]
fn an_agent_can_list_but_not_speak_for_the_owner() {
    let script = r#""$TOMMY" memory; for verb in pin confirm; do "$TOMMY" memory $verb guess; done
"$TOMMY" memory edit guess Sessions never expire; true"#;
    let user = Sandbox::new().harness("agent", script);
    import_an_exchange(&user);
    let log = user.logs(&run(&user, "agent", "go"));
    assert_has(&log, "inferred decision");
    assert_eq!(log.matches("only a person may").count(), 3, "{log}");
}

#[test]
fn forgetting_a_turn_takes_the_guess_made_from_it_unless_that_was_confirmed() {
    let user = Sandbox::new();
    import_an_exchange(&user);
    user.json(&["forget", "turn-5"]);
    user.assert_not_on_disk("twelve hours");
    assert_eq!(recalled(&user, "sessions expire"), ["Sessions expire after a day"]);

    for confirmation in [&["memory", "confirm", "guess"][..], &["remember", "--kind", "decision", DECIDED]] {
        let user = Sandbox::new();
        import_an_exchange(&user);
        user.json(confirmation);
        assert_eq!(user.json(&["forget", "turn-5"])["quoted_by"], json!(["guess"]));
        assert_eq!(recalled(&user, "sessions expire"), [DECIDED]);
    }
}

#[test]
fn a_forgotten_session_is_gone_whole_and_stays_gone() {
    let user = Sandbox::new();
    import_an_exchange(&user);
    import(&user, [json!({ "session": "3fb00000", "text": "Another exchange" })]);
    let backup = exported(&user);
    assert_has(user.tommy(&["forget", "--session", "3f"]).fails(2), "more than one session");
    assert_has(user.tommy(&["forget", "--session", ""]).fails(1), "no session");
    assert_eq!(user.json(&["forget", "--session", "3fa"])["forgotten"], 11);
    user.assert_not_on_disk("twelve hours");
    import(&user, backup.into_iter().chain([json!({ "session": "3fa1c2d9", "text": "Said later" })]));
    assert_eq!(texts(&exported(&user)), ["Sessions expire after a day", "Another exchange"]);
    assert_eq!(import(&user, [json!({ "session": "new", "text": DECIDED })])["imported"], 1);
}

#[test]
fn a_session_that_is_forgotten_while_it_runs_leaves_nothing_at_its_end() {
    let user = Sandbox::new().harness("agent", "echo 'We decided to use pelicans.'; read go < $GATE; echo More");
    let id = user.run_detached("agent", "choose a bird");
    user.json(&["forget", "--session", &id]);
    user.kill_daemon();
    user.open_gate();
    assert_eq!(user.wait(&id)["state"], "done");
    assert_eq!(texts(&exported(&user)), [""; 0]);
}

#[test]
fn the_briefing_says_why_each_line_is_there() {
    let user = Sandbox::new();
    remember(&user, &["--kind", "constraint", "Never log bodies"]);
    remember(&user, &["A webhook is retried five times"]);
    remember(&user, &["--kind", "decision", "Prices are in cents"]);
    remember(&user, &["Lunch is at noon"]);
    let task = "Retrying webhooks fails";
    let explained = user.tommy(&["briefing", "--why", task]).ok().to_owned();
    for line in [
        "log bodies\n  why: it is a constraint",
        "five times\n  why: it shares these words with the task: Retrying, webhooks\n",
        "in cents\n  why: it is one of the latest decisions",
        "at noon\n  why: it is one of the latest notes",
    ] {
        assert_has(&explained, line);
    }
    let unexplained: Vec<&str> = explained.lines().filter(|line| !line.starts_with("  why: ")).collect();
    assert_eq!(unexplained, user.tommy(&["briefing", task]).ok().lines().collect::<Vec<_>>());
    assert_eq!(user.json(&["briefing", "--why", task])["reasons"].as_array().unwrap().len(), 4);
}
