use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use serde_json::json;

use super::{
    WAITING, at_once,
    server::{Reply, Server, as_empty_memnos},
    started, token,
};
use crate::support::{Sandbox, assert_has, assert_lacks, eventually};

#[test]
fn without_memnos_nothing_mentions_it() {
    let user = Sandbox::new().harness("quick", "true");
    for args in
        [&["remember", "a fact"][..], &["recall", "fact"], &["run", "x", "--harness", "quick", "--ticket", "A-1"]]
    {
        let ran = user.tommy(args);
        assert_lacks(&format!("{}{}", ran.ok(), ran.stderr), "memnos");
    }
    assert_eq!(user.json(&["memnos", "status"])["configured"], false);
}

#[test]
fn the_server_is_found_in_memnos_own_config_and_its_admin_token_goes_nowhere_else() {
    let (own, other, user) = (Server::start(), Server::start(), Sandbox::new());
    let port: u16 = own.url.rsplit(':').next().unwrap().parse().unwrap();
    user.write(user.home.join(".memnos/config.json"), json!({ "port": port, "admin_token": token() }).to_string());
    user.json(&["remember", "found through config.json"]);
    user.await_outbox(0, 0);
    assert_eq!(own.requests("/remember")[0].token, token());

    let user = user.var("MEMNOS_URL", &other.url);
    assert_has(&user.tommy(&["memnos", "status"]).stdout, "there is no token");
    user.json(&["recall", "anything"]);
    assert!(other.requests("").is_empty());
}

#[test]
fn a_reply_that_is_not_json_is_named_and_the_write_keeps_waiting() {
    let server = Server::start();
    server.script(|_| Reply::Http(200, "<html>Sign in to the network</html>".into()));
    let user = server.user();
    user.json(&["remember", "written behind a captive portal"]);
    assert_has(&user.tommy(&["recall", "portal"]).stderr, "not JSON (200: <html>Sign in");
    assert_has(user.tommy(&["lease", "acquire", "A-1"]).fails(1), "not JSON");
    assert_eq!(user.tommy(&["memnos", "status"]).code, 1);
    user.await_outbox(1, 0);
    server.script(as_empty_memnos);
    user.await_outbox(0, 0);
}

#[test]
fn no_more_than_four_requests_are_in_flight() {
    let (server, flying, most) = (Server::start(), Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let seen = Arc::clone(&most);
    server.script(move |request| {
        most.fetch_max(flying.fetch_add(1, SeqCst) + 1, SeqCst);
        // A server that takes its time is what makes requests overlap.
        std::thread::sleep(std::time::Duration::from_millis(40));
        flying.fetch_sub(1, SeqCst);
        as_empty_memnos(request)
    });
    let user = server.user();
    at_once(&[(); 12], |()| user.json(&["recall", "anything"]));
    assert!((1..=4).contains(&seen.load(SeqCst)), "{seen:?} at once");
}

#[test]
fn an_interactive_launch_does_not_wait_for_a_server_that_never_answers() {
    let server = Server::start();
    server.script(|_| Reply::Never);
    let user = server.user().harness("waiting", WAITING);
    user.write("tommy.yaml", "tommy:\n  version: 1\nproject:\n  key: APP\n");
    let launch = user.tommy(&["--harness", "waiting", "--about", "APP-7", "--detach", "--json"]);
    let id = started(&launch);
    // The client's own deadline, which is seconds away, would have been named instead.
    assert_has(&launch.stderr, "APP-7 is unconfirmed");
    assert_lacks(&launch.stderr, "within");
    assert_has(&user.read(user.paths().run_files(&id.parse().unwrap()).join("prompt.md")), "did not answer in time");
}

#[test]
fn an_installed_memnos_is_started_unless_the_check_is_off() {
    let server = Server::closed();
    let user = server.user().harness("quick", "true");
    user.program("memnos", r#"echo "$*" >> "$SANDBOX/started""#);
    let unchecked = user.tommy(&["--no-memnos-check", "run", "x", "--harness", "quick"]);
    assert_lacks(&format!("{}{}", unchecked.ok(), unchecked.stderr), "memnos");
    user.await_outbox(0, 0);

    user.tommy(&["run", "x", "--harness", "quick"]).ok();
    assert_eq!(user.await_file("started"), format!("start --port {}", server.url.rsplit(':').next().unwrap()));
}

#[test]
fn notes_follow_the_yaml_then_bindings_while_leases_never_follow_a_binding() {
    let server = Server::start();
    let user = server.user().conf("DEFAULT_NS=org:all");
    let names = || user.json(&["memnos", "status"])["namespaces"].take();
    assert_eq!(names()["notes"], "org:all");

    user.git(&["remote", "add", "origin", "git@Example.com:acme/app.git"]);
    let binding =
        json!({ "key_type": "repo", "key": "example.com/acme/app", "namespace": "proj:mine", "host_id": null });
    user.write(user.home.join(".memnos/bindings_cache.json"), json!({ "bindings": [binding] }).to_string());
    assert_eq!([&names()["notes"], &names()["team"]], ["proj:mine", "org:all"]);

    user.write("tommy.yaml", "tommy:\n  version: 1\nmemnos:\n  namespace: org:app\n");
    assert_has(user.tommy(&["lease", "acquire", "A-1"]).fails(1), "tommy trust");
    user.tommy(&["trust"]).ok();
    assert_eq!([&names()["notes"], &names()["team"]], ["org:app", "org:app"]);
    assert_eq!(names()["searched"], json!(["org:app", "proj:mine", "org:all", "user:tommy"]));
}

#[test]
fn bad_settings_are_named_and_a_password_in_the_address_is_not_repeated() {
    let user = Sandbox::new().conf(&format!("MEMNOS_URL=http://dana:hunter2@127.0.0.1:1\nMEMNOS_TOKEN={}", token()));
    let ran = user.tommy(&["lease", "acquire", "A-1"]);
    assert_has(ran.fails(1), "MEMNOS_URL");
    assert_lacks(&ran.stderr, "hunter2");
    assert_has(Sandbox::new().conf("LEASE_TTL=0").tommy(&["lease", "acquire", "A-1"]).fails(1), "LEASE_TTL");
}

#[test]
fn the_constraints_last_seen_still_apply_while_memnos_is_down() {
    let server = Server::start();
    let pinned = json!({ "memories": [{ "content": "Never log card numbers", "kind": "turn", "type": "constraint", "pinned": true }] });
    server.script(move |_| Reply::ok(&pinned));
    let user = server.user().harness("showing", r#"cat "$TOMMY_PROMPT_FILE""#);
    assert_eq!(user.recalled("cards"), ["Never log card numbers"]);
    server.script(|_| Reply::error(503, "database unreachable"));
    user.kill_daemon();
    let prompt = user.tommy(&["run", "anything", "--harness", "showing"]);
    assert_has(prompt.ok(), "Never log card numbers");
    assert_has(prompt.ok(), "memnos was left out");
}

#[test]
fn a_prompt_goes_on_without_a_slow_memnos_and_a_later_hook_has_its_news() {
    let server = Server::start();
    let user = server.user().harness("waiting", WAITING);
    let id = user.run_detached("waiting", "work");
    let (answer, may_answer) = std::sync::mpsc::channel::<()>();
    let may_answer = std::sync::Mutex::new(may_answer);
    let pinned = json!({ "memories": [{ "content": "Freeze the schema", "kind": "turn", "type": "constraint", "pinned": true }] });
    server.script(move |_| {
        let _ = may_answer.lock().unwrap().recv();
        Reply::ok(&pinned)
    });
    let prompt = || user.hook_in(&id, "UserPromptSubmit", &json!({ "prompt": "go on" }));
    assert_eq!(prompt(), "");
    drop(answer);
    eventually("a hook to tell", || prompt().contains("Freeze the schema").then_some(()));
    assert_eq!(prompt(), "");
}
