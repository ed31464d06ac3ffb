use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use nix::sys::signal::Signal;
use serde_json::json;

use super::Memnos;
use crate::{
    support::{Ran, Sandbox, assert_has, assert_lacks, eventually, signal},
    team::{
        WAITING, at_once,
        leases::{HOLDER, a_claim_does_not_outlive_its_holder},
        only_winner,
        server::{Reply, Server},
        started,
    },
};

#[test]
#[ignore = "needs memnos"]
fn two_daemons_race_for_a_ticket_a_hundred_times_and_exactly_one_wins_each() {
    let memnos = Memnos::get();
    let users = memnos.teammates(&memnos.namespace()).map(|user| user.harness("waiting", WAITING));
    for _ in 0..100 {
        let launches = at_once(&users, |user| user.run_on_ticket("waiting", "APP-1"));
        let winner = only_winner(&launches, 75);
        let id = started(&launches[winner]);
        assert_has(&launches[1 - winner].stderr, &format!("APP-1 is held by {}@", ["dana", "eli"][winner]));
        users[winner].tommy(&["stop", &id]).ok();
        eventually("the release", || users[1 - winner].leases().is_empty().then_some(()));
    }
}

#[test]
#[ignore = "needs memnos"]
fn across_machines_a_claim_does_not_outlive_its_holder() {
    let memnos = Memnos::get();
    let [dana, eli] = memnos.teammates(&memnos.namespace()).map(|user| user.harness("holder", HOLDER));
    a_claim_does_not_outlive_its_holder(&[&dana, &eli]);
}

#[test]
#[ignore = "needs memnos"]
fn a_new_daemon_goes_on_renewing_with_a_token_that_only_the_session_has() {
    let (memnos, namespace) = (Memnos::get(), Memnos::get().namespace());
    let user = Sandbox::new()
        .conf(&format!("MEMNOS_URL={}\nDEFAULT_NS={namespace}\nTOMMY_NS={namespace}:me\nLEASE_TTL=6", memnos.url));
    let mut user = user.var("MEMNOS_TOKEN", &memnos.token).harness("waiting", WAITING);
    started(&user.run_on_ticket("waiting", "APP-1"));
    user.env.remove("MEMNOS_TOKEN");
    let first =
        eventually("the lease", || Some(memnos.who_holds(&namespace, "APP-1")).filter(|held| held["held"] == true));
    // Nobody calls Tommy from here on: the keeper has to bring the daemon back.
    user.kill_daemon();
    let mut expiries = std::collections::HashSet::new();
    eventually("three renewals", || {
        let now = memnos.who_holds(&namespace, "APP-1");
        expiries.extend((now["holder_id"] == first["holder_id"]).then(|| now["expires_at"].to_string()));
        (expiries.len() > 3).then_some(())
    });
    user.assert_not_on_disk(&memnos.token);
}

#[test]
#[ignore = "needs memnos"]
fn when_a_whole_machine_dies_its_ticket_is_free_after_the_ttl() {
    let memnos = Memnos::get();
    let [dana, eli] =
        memnos.teammates(&memnos.namespace()).map(|user| user.conf("LEASE_TTL=3").harness("holder", HOLDER));
    let id = started(&dana.run_on_ticket("holder", "APP-1"));
    let keeper = dana.await_file(&format!("keeper-{id}")).parse().unwrap();
    signal(keeper, Signal::SIGSTOP);
    dana.kill_daemon();
    signal(keeper, Signal::SIGKILL);
    eventually("the ticket to lapse", || Some(eli.run_on_ticket("holder", "APP-1")).filter(|ran| ran.code != 75)).ok();
    assert_eq!(dana.wait(&id)["state"], "lost");
    assert_has(&eli.leases()[0]["holder"].to_string(), "eli@");
}

#[test]
#[ignore = "needs memnos"]
fn a_grant_whose_reply_is_lost_is_still_ours() {
    let (memnos, namespace) = (Memnos::get(), Memnos::get().namespace());
    let (relay, is_first) = (memnos.relay(), AtomicBool::new(true));
    relay.script(move |request| match memnos.relayed(request) {
        _ if request.route == "/lease/acquire" && is_first.swap(false, SeqCst) => Reply::Dropped,
        reply => reply,
    });
    let user = memnos.user(&namespace).conf(&format!("MEMNOS_URL={}", relay.url));
    assert_eq!(user.json(&["lease", "acquire", "APP-1"])["state"], "held");
    user.json(&["lease", "release", "APP-1"]);
    eventually("the release", || (memnos.who_holds(&namespace, "APP-1")["held"] == false).then_some(()));
}

/// dana reaches memnos through the relay, and has a session on APP-1 that memnos has stopped hearing about.
fn cut_off(launch: &[&str], script: &str) -> (Sandbox, Sandbox, Server, String) {
    let (memnos, namespace) = (Memnos::get(), Memnos::get().namespace());
    let (relay, [dana, eli]) = (memnos.relay(), memnos.teammates(&namespace));
    let dana = dana.conf(&format!("MEMNOS_URL={}\nLEASE_TTL=2", relay.url)).harness("agent", script);
    let id =
        started(&dana.tommy(&[launch, &["--harness", "agent", "--ticket", "APP-1", "--detach", "--json"]].concat()));
    relay.script(|_| Reply::Dropped);
    dana.await_lease_state("unconfirmed");
    eventually("the lease to lapse", || (memnos.who_holds(&namespace, "APP-1")["held"] == false).then_some(()));
    (dana, eli, relay, id)
}

fn take_over(eli: &Sandbox, relay: &Server) {
    eventually("eli to get it", || (eli.tommy(&["lease", "acquire", "APP-1"]).code == 0).then_some(()));
    relay.script(|request| Memnos::get().relayed(request));
}

#[test]
#[ignore = "needs memnos"]
fn work_goes_on_through_an_outage_and_a_lapsed_lease_is_taken_again() {
    let (dana, eli, relay, id) = cut_off(&["run", "work"], WAITING);
    relay.script(|request| Memnos::get().relayed(request));
    dana.await_lease_state("held");
    eventually("eli to see it", || eli.leases().iter().any(|lease| lease["sessions"] == json!([id])).then_some(()));
    dana.open_gate();
    assert_eq!(dana.wait(&id)["state"], "done");
}

#[test]
#[ignore = "needs memnos"]
fn a_headless_run_that_loses_its_ticket_is_wrapped_up() {
    let listening = r#"exec bash -c 'exec 3<> /dev/tcp/127.0.0.1/$TOMMY_CTRL_PORT; read -r order <&3; echo "$order"'"#;
    let (dana, eli, relay, id) = cut_off(&["run", "work"], listening);
    take_over(&eli, &relay);
    dana.wait(&id);
    assert_has(&dana.logs(&id), "wrap_up");
    assert_eq!(eli.leases()[0]["state"], "held");
    eli.tommy(&["lease", "acquire", "APP-1"]).fails(75);
    assert_has(dana.tommy(&["lease", "acquire", "APP-1"]).fails(75), "eli@");
}

#[test]
#[ignore = "needs memnos"]
fn an_interactive_session_that_loses_its_ticket_is_told_and_may_not_edit() {
    let (dana, eli, relay, id) = cut_off(&[], WAITING);
    let use_tool =
        |tool| dana.hook_in(&id, "PreToolUse", &json!({ "tool_name": tool, "tool_input": { "file_path": "a.rs" } }));
    let inside = |action| Ran::of(dana.command(&["lease", action, "APP-1"]).env("TOMMY_SESSION", &id));
    assert_lacks(&use_tool("Edit"), r#""deny""#);
    take_over(&eli, &relay);
    dana.await_lease_state("lost");
    assert_has(
        &dana.hook_in(&id, "UserPromptSubmit", &json!({ "prompt": "go on" })),
        "lost its lease on APP-1, which eli@",
    );
    inside("release").fails(1);
    inside("acquire").fails(75);
    dana.kill_daemon();
    dana.daemon_pid();
    eventually("the edit to be denied", || use_tool("Edit").contains(r#""deny""#).then_some(()));
    assert_lacks(&use_tool("Read"), r#""deny""#);

    eli.json(&["lease", "release", "APP-1"]);
    eventually("dana to get it back", || (inside("acquire").code == 0).then_some(()));
    assert_lacks(&use_tool("Edit"), r#""deny""#);
}
