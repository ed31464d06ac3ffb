use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::{
    WAITING,
    server::{Reply, Server, as_empty_memnos},
    text, token,
};
use crate::support::{Ran, Sandbox, assert_has, assert_lacks};

#[test]
fn notes_arrive_in_order_after_an_outage_a_killed_daemon_and_lost_replies() {
    let server = Server::closed();
    let user = server.user();
    let notes: Vec<String> = (0..5).map(|number| format!("note number {number}")).collect();
    for note in &notes {
        user.json(&["remember", note]);
    }
    user.kill_daemon();
    let loses_this_one = AtomicBool::new(true);
    server.script(
        move |request| if loses_this_one.fetch_not(SeqCst) { Reply::Dropped } else { as_empty_memnos(request) },
    );
    server.open();
    user.await_outbox(0, 0);
    let mut arrived = server.remembered();
    assert_eq!(arrived.len(), 10);
    arrived.dedup();
    assert_eq!(arrived, notes);
}

#[test]
fn a_long_note_is_sent_in_pieces_that_fit_and_add_up() {
    let server = Server::start();
    let (user, note) = (server.user(), "Größe \"zählt\" 🙂\n".repeat(20_000) + "end");
    Ran::with_input(&mut user.command(&["remember", "-"]), note.clone()).ok();
    user.await_outbox(0, 0);
    assert!(server.remembered().concat() == note);
    assert!(server.requests("/remember").iter().all(|sent| text(&sent.body["text"]).chars().count() <= 20_000));
}

#[test]
fn a_session_is_framed_by_its_facts_and_followed_by_consolidation() {
    let server = Server::start();
    let user = server.user().conf("TOMMY_NS=user:dana").harness("quick", "echo the index is rebuilt");
    user.tommy(&["run", "rebuild the index", "--harness", "quick"]).ok();
    user.await_outbox(0, 0);
    let mut sent = server.requests("");
    sent.retain(|request| request.body["namespace"] == "user:dana" && request.route != "/memory/search");
    let [first, journal @ .., last, consolidation] = &sent[..] else { panic!("{sent:#?}") };
    assert_has(&text(&first.body["text"]), "session started");
    assert_has(&format!("{journal:?}"), "the index is rebuilt");
    assert_has(&text(&last.body["text"]), "session ended");
    assert_eq!(consolidation.route, "/consolidate");
}

#[test]
fn a_refused_write_is_parked_and_shown_and_does_not_block_the_rest() {
    let server = Server::start();
    server.script(|request| match request.body["text"].as_str().unwrap_or_default() {
        text if text.starts_with("malformed") => Reply::error(400, "bad field"),
        text if text.starts_with("poisonous") => Reply::error(500, "internal error"),
        _ => as_empty_memnos(request),
    });
    let user = server.user();
    for note in ["malformed note", "poisonous note", "good note"] {
        user.json(&["remember", note]);
    }
    user.await_outbox(0, 2);
    assert_eq!(server.remembered().last().unwrap(), "good note");
    assert_has(&user.tommy(&["remember", "later note"]).stderr, "2 writes are parked");
    let parked = user.json(&["memnos", "parked"]);
    assert_has(&text(&parked[0]["reason"]), "400: bad field");
    assert_eq!(parked[1]["text"], "poisonous note");

    assert_has(user.tommy(&["memnos", "discard", "999"]).fails(1), "no parked write 999");
    user.json(&["memnos", "discard", &parked[1]["id"].to_string()]);
    user.await_outbox(0, 1);
    server.script(as_empty_memnos);
    assert_eq!(user.json(&["memnos", "retry", "--namespace", "team:other"])["retried"], 1);
    user.await_outbox(0, 0);
    assert_eq!(server.requests("/remember").last().unwrap().body["namespace"], "team:other");
    assert_eq!(user.recalled("poisonous"), ["poisonous note"]);
}

#[test]
fn writes_parked_for_a_bad_token_go_on_when_the_file_holds_a_good_one() {
    let server = Server::start();
    server.script(
        |request| if request.token == token() { Reply::error(401, "unauthorized") } else { as_empty_memnos(request) },
    );
    let user = server.user();
    user.json(&["remember", "kept through a token change"]);
    user.await_outbox(0, 1);
    user.conf("MEMNOS_TOKEN=another-token").await_outbox(0, 0);
    assert_eq!(server.requests("/remember").last().unwrap().token, "another-token");
}

#[test]
fn the_token_for_a_new_server_is_never_sent_to_the_old_one() {
    let (old, new) = (Server::closed(), Server::start());
    let user = old.user();
    user.json(&["remember", "written before the move"]);
    user.tommy(&["daemon", "stop"]).ok();
    let user = user.conf(&format!("MEMNOS_URL={}\nMEMNOS_TOKEN=the-new-token", new.url));
    old.open();
    user.await_outbox(0, 1);
    let advice = user.tommy(&["doctor"]).stdout;
    assert_has(&advice, "1 write for another server");
    assert_has(&advice, "`tommy memnos retry --to-this-server`");
    user.json(&["memnos", "retry", "--to-this-server"]);
    user.await_outbox(0, 0);
    assert_lacks(&user.tommy(&["doctor"]).stdout, "--to-this-server");
    assert_eq!(new.remembered(), ["written before the move"]);
    assert!(old.requests("").is_empty());
}

#[test]
fn a_token_from_the_environment_is_not_stored_and_its_writes_wait_for_it() {
    let server = Server::closed();
    let mut user = Sandbox::new().var("MEMNOS_URL", &server.url).var("MEMNOS_TOKEN", token());
    user.json(&["remember", "sent when the token is back"]);
    user.kill_daemon();
    user.assert_not_on_disk(&token());
    user.env.remove("MEMNOS_TOKEN");
    server.open();
    user.await_outbox(0, 1);
    assert_has(&text(&user.json(&["memnos", "parked"])[0]["reason"]), "no token");
    user.var("MEMNOS_TOKEN", token()).await_outbox(0, 0);
    assert_eq!(server.remembered(), ["sent when the token is back"]);
}

#[test]
fn a_live_session_gives_its_token_back_to_a_new_daemon() {
    let server = Server::closed();
    let mut user =
        Sandbox::new().var("MEMNOS_URL", &server.url).var("MEMNOS_TOKEN", token()).harness("waiting", WAITING);
    // With a namespace of its own, a project's harness is given the token too.
    user = user.var("TOMMY_CFG_NAMESPACE", "org:app");
    user.run_detached("waiting", "work");
    user.json(&["remember", "sent with the session's token"]);
    user.env.remove("MEMNOS_TOKEN");
    user.kill_daemon();
    server.open();
    user.await_outbox(0, 0);
    assert!(server.remembered().contains(&"sent with the session's token".to_owned()));
    user.assert_not_on_disk(&token());
}

#[test]
fn forgetting_a_note_that_still_waits_cancels_it() {
    let server = Server::closed();
    let user = server.user();
    user.json(&["remember", "first in line"]);
    let id = text(&user.json(&["remember", "regretted at once"])["id"]);
    let forgotten = user.tommy(&["forget", &id]);
    assert_lacks(&format!("{}{}", forgotten.ok(), forgotten.stderr), "memnos");
    server.open();
    user.await_outbox(0, 0);
    assert_eq!(server.remembered(), ["first in line"]);
}

#[test]
fn an_edit_replaces_a_note_that_waits_and_retires_a_constraint_that_was_sent() {
    let server = Server::closed();
    let user = server.user();
    let id = text(&user.json(&["remember", "--kind", "constraint", "Use Node 18"])["id"]);
    user.json(&["memory", "edit", &id, "Use Node 20"]);
    server.open();
    user.await_outbox(0, 0);
    assert_has(&user.tommy(&["memory", "edit", &id, "Use Node 22"]).stderr, "earlier wording");
    user.await_outbox(0, 0);
    assert_eq!(server.remembered(), ["Use Node 20", "Use Node 22"]);
    let sent = server.requests("/remember");
    assert!(sent[0].body["constraint_subject"].is_string());
    assert_eq!(sent[0].body["constraint_subject"], sent[1].body["constraint_subject"]);
}

#[test]
fn forgetting_a_session_cancels_what_it_has_not_sent() {
    let server = Server::closed();
    let user = server.user().harness("agent", "echo The pelican is blue; \"$TOMMY\" remember Pelicans are blue");
    let id = user.run_detached("agent", "paint");
    user.wait(&id);
    assert_has(user.tommy(&["forget", "--session", &id]).ok(), "memnos keeps whatever it has received");
    server.open();
    user.await_outbox(0, 0);
    assert_lacks(&server.remembered().concat(), "blue");
}

#[test]
fn no_session_runs_unless_it_is_recorded_where_its_journal_goes() {
    let server = Server::start();
    let user = server.user().harness("agent", "touch $SANDBOX/ran");
    user.json(&["remember", "a note"]);
    let refusal = "CREATE TRIGGER refuse BEFORE INSERT ON memnos_sessions BEGIN SELECT RAISE(ABORT, 'refused'); END; \
                   UPDATE projects SET created_at = 1";
    crate::routing::alter(&user, refusal);
    user.tommy(&["run", "work", "--harness", "agent"]).fails(1);
    assert_eq!((user.json(&["ps", "--all"]), user.root.join("ran").exists()), (serde_json::json!([]), false));
}
