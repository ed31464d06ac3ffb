use nix::sys::signal::Signal;
use serde_json::json;

use super::{WAITING, at_once, only_winner, server::Server, started, text};
use crate::support::{Sandbox, assert_has, eventually, signal};

const YAML: &str = "tommy:\n  version: 1\nproject:\n  key: APP\n";

/// Twenty race and one wins; killing the winner frees the ticket; a quiet holder keeps it through a restart.
pub fn a_claim_does_not_outlive_its_holder(users: &[&Sandbox]) {
    let racers: Vec<&Sandbox> = users.iter().copied().cycle().take(20).collect();
    let launches = at_once(&racers, |user| user.run_on_ticket("holder", "app-1"));
    let first = only_winner(&launches, 75);
    let (winner, id) = (racers[first], started(&launches[first]));
    assert_has(&launches[(first + 1) % 20].stderr, &format!("(session {id}) since 2"));

    let keeper = winner.await_file(&format!("keeper-{id}")).parse().unwrap();
    signal(keeper, Signal::SIGKILL);
    assert_eq!(winner.wait(&id)["state"], "lost");
    let next = racers[(first + 1) % 20];
    let id = eventually("the ticket to be free", || {
        Some(next.run_on_ticket("holder", "APP-1")).filter(|ran| ran.code != 75)
    });
    let id = started(&id);

    next.kill_daemon();
    next.daemon_pid();
    for user in users {
        assert_has(user.run_on_ticket("holder", "APP-1").fails(75), &id);
    }
    next.open_gate();
    assert_eq!(next.wait(&id)["state"], "done");
    eventually("the lease to go", || winner.leases().is_empty().then_some(()));
}

/// Says who its keeper is, and waits at the gate.
pub const HOLDER: &str = r#"echo $PPID > "$SANDBOX/keeper-$TOMMY_SESSION"; read go < $GATE"#;

#[test]
fn on_the_embedded_store_a_claim_does_not_outlive_its_holder() {
    a_claim_does_not_outlive_its_holder(&[&Sandbox::new().harness("holder", HOLDER)]);
}

#[test]
fn a_holder_that_died_while_the_daemon_was_down_is_freed_by_the_next_one() {
    let user = Sandbox::new().harness("holder", HOLDER);
    let id = started(&user.run_on_ticket("holder", "APP-1"));
    let keeper = user.await_file(&format!("keeper-{id}")).parse().unwrap();
    user.tommy(&["daemon", "stop"]).ok();
    signal(keeper, Signal::SIGKILL);
    eventually("the lease to go", || user.leases().is_empty().then_some(()));
}

#[test]
fn a_lease_ends_with_its_session_however_that_ends() {
    let user = Sandbox::new().harness("waiting", WAITING).harness("failing", "exit 3");
    let run = |more: &[&str]| user.tommy(&[&["run", "x", "--ticket", "APP-1"], more].concat());
    assert_eq!(run(&["--harness", "failing"]).code, 3);
    assert_ne!(run(&["--harness", "waiting", "--timeout", "1"]).code, 75);
    assert_eq!(run(&["--harness", "missing"]).code, 1);
    let id = started(&user.run_on_ticket("waiting", "APP-1"));
    assert_has(user.tommy(&["lease", "release", "APP-1"]).fails(75), &format!("tommy stop {id}"));
    user.tommy(&["stop", &id]).ok();
    assert!(user.leases().is_empty());
}

#[test]
fn subtasks_share_their_parents_lease() {
    let parent = r#"
        "$TOMMY" run one --harness quick --ticket APP-1 && "$TOMMY" run two --harness waiting --detach --json > "$SANDBOX/child"
        read go < "$SANDBOX/never""#;
    let user = Sandbox::new().harness("parent", parent).harness("quick", "true").harness("waiting", WAITING);
    nix::unistd::mkfifo(&user.root.join("never"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let id = started(&user.run_on_ticket("parent", "APP-1"));
    let child: serde_json::Value = serde_json::from_str(&user.await_file("child")).unwrap();
    assert_eq!(child["ticket"], "APP-1");
    assert_eq!(user.leases()[0]["sessions"], json!([id, child["id"]]));
    user.tommy(&["stop", &text(&child["id"])]).ok();
    assert_eq!(user.leases()[0]["sessions"], json!([id]));
}

#[test]
fn a_key_in_the_task_or_branch_joins_the_users_own_lease() {
    let user = Sandbox::new().harness("waiting", WAITING);
    user.write("tommy.yaml", YAML);
    let from_task = user.run_detached("waiting", "Fix app-12, like OTHER-3");
    user.git(&["checkout", "-q", "-b", "feature/APP-12-login"]);
    let from_branch = user.run_detached("waiting", "carry on");
    assert_eq!(user.leases()[0]["sessions"], json!([from_task, from_branch]));
    user.tommy(&["stop", &from_task]).ok();
    assert_has(user.run_on_ticket("waiting", "APP-12").fails(75), &from_branch);
}

#[test]
fn with_memnos_unreachable_only_an_explicit_ticket_is_refused() {
    let server = Server::closed();
    let user = server.user().harness("waiting", WAITING);
    user.write("tommy.yaml", YAML);
    let refused = user.run_on_ticket("waiting", "APP-1");
    assert_has(refused.fails(1), "unreachable");
    assert_has(&refused.stderr, "--local-lease");
    assert_eq!(user.json(&["ps", "--all"]), json!([]));

    let local = ["run", "x", "--harness", "waiting", "--ticket", "APP-1", "--local-lease", "--detach"];
    user.tommy(&local).ok();
    user.tommy(&local).fails(75);
    let inferred = user.tommy(&["run", "fix APP-2", "--harness", "waiting", "--detach"]);
    inferred.ok();
    assert_has(&inferred.stderr, "APP-2 is unconfirmed");
    server.open();
    eventually("both to be confirmed", || {
        (user.leases().iter().filter(|it| it["state"] == "held").count() == 2).then_some(())
    });
}

#[test]
fn outside_a_session_a_lease_lasts_one_ttl() {
    let user = Sandbox::new();
    assert_eq!(user.json(&["lease", "acquire", "ticket:app-5"])["ticket"], "APP-5");
    user.tommy(&["lease", "acquire", "APP-5"]).fails(75);
    assert_eq!(user.json(&["lease", "release", "app-5"])["released"], true);
    assert_eq!(user.json(&["lease", "release", "app-5"])["released"], false);
    for bad in ["", " ", "a\u{1b}[2J", &"9".repeat(101)] {
        user.tommy(&["lease", "acquire", bad]).fails(2);
    }
    let user = user.conf("LEASE_TTL=1");
    user.json(&["lease", "acquire", "APP-6"]);
    eventually("the lease to lapse", || user.leases().is_empty().then_some(()));
}

#[test]
fn a_session_can_pick_up_work_but_not_drop_its_own_ticket() {
    let user = Sandbox::new().harness("waiting", WAITING);
    let id = started(&user.run_on_ticket("waiting", "APP-1"));
    let inside = |action, key| crate::support::Ran::of(user.command(&["lease", action, key]).env("TOMMY_SESSION", &id));
    for (action, key) in [("acquire", "APP-2"), ("acquire", "APP-2"), ("acquire", "APP-3"), ("release", "APP-3")] {
        inside(action, key).ok();
    }
    assert_has(inside("release", "APP-1").fails(1), "launched for APP-1");
    assert_eq!(user.leases().iter().map(|lease| text(&lease["ticket"])).collect::<Vec<_>>(), ["APP-1", "APP-2"]);
    user.tommy(&["stop", &id]).ok();
    assert!(user.leases().is_empty());
}

#[test]
fn an_editor_holds_a_lease_while_it_runs_and_its_dispatches_share_it() {
    let user = Sandbox::new().harness("quick", "true");
    let (mut first, mut second) = (user.mcp(), user.mcp());
    let acquire = json!({ "action": "acquire", "key": "APP-1" });
    assert_eq!(first.call("tommy_lease", acquire.clone())["ok"], true);
    let refused = second.call("tommy_lease", acquire.clone());
    assert_eq!([&refused["ok"], &refused["code"]], [&json!(false), &json!("ticket_held")]);
    let dispatch = json!({ "task": "x", "harness": "quick", "ticket": "APP-1", "async_run": false });
    assert_has(&text(&second.call("tommy_dispatch", dispatch.clone())["error"]), "APP-1 is held by");
    assert_eq!(first.call("tommy_dispatch", dispatch)["status"], "done");
    drop(first);
    assert_eq!(second.call("tommy_lease", acquire)["ok"], true);
}
