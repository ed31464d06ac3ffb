//! A database that Tommy cannot use is named, and never written to.

use std::{fs, os::unix::fs::FileExt, path::PathBuf};

use crate::{
    routing::alter,
    support::{Sandbox, assert_has, eventually, is_alive},
};

const PAGE: usize = 4096;
const RESTORE: &str = "restore it from a backup";

fn user_with_notes() -> Sandbox {
    let user = Sandbox::new();
    let notes: String = (0..200).map(|at| format!("{{\"text\": \"note {at} about zebras\"}}\n")).collect();
    user.json(&["import", user.write("notes.jsonl", notes).to_str().unwrap()]);
    user.tommy(&["daemon", "stop"]).ok();
    user
}

fn log_of(user: &Sandbox) -> PathBuf {
    user.paths().database().with_extension("db-wal")
}

fn contents(user: &Sandbox) -> [Vec<u8>; 2] {
    [user.paths().database(), log_of(user)].map(|path| fs::read(path).unwrap_or_default())
}

/// In place, as a failing disk would.
fn overwrite(user: &Sandbox, at: usize, bytes: &[u8]) {
    fs::File::options().write(true).open(user.paths().database()).unwrap().write_all_at(bytes, at as u64).unwrap();
}

fn truncate(user: &Sandbox, length: usize) {
    fs::File::options().write(true).open(user.paths().database()).unwrap().set_len(length as u64).unwrap();
}

fn ruin_the_notes(user: &Sandbox) {
    let [database, _] = contents(user);
    let holds_notes = |page: &[u8]| String::from_utf8_lossy(page).contains("about zebras");
    for (number, _) in database.chunks(PAGE).enumerate().filter(|(_, page)| holds_notes(page)) {
        overwrite(user, number * PAGE, &[0xa5; PAGE]);
    }
}

#[track_caller]
fn assert_refused_and_untouched(user: &Sandbox, advice: &str) {
    let before = contents(user);
    for command in [&["remember", "one more"][..], &["daemon", "restart"]] {
        let ran = user.tommy(command);
        assert_has(ran.fails(1), user.paths().database().to_str().unwrap());
        assert_has(&ran.stderr, advice);
        assert!(contents(user) == before, "{command:?} changed the database");
    }
}

#[test]
fn a_damaged_database_is_named_and_left_alone() {
    let harms: [fn(&Sandbox); 7] = [
        |user| overwrite(user, 0, b"this was never a database"),
        |user| truncate(user, contents(user)[0].len() / PAGE / 2 * PAGE),
        |user| truncate(user, contents(user)[0].len() - 1000),
        |user| truncate(user, 1),
        |user| truncate(user, 0),
        ruin_the_notes,
        |user| alter(user, "DELETE FROM _sqlx_migrations; DROP TABLE _sqlx_migrations"),
    ];
    for harm in harms {
        let user = user_with_notes();
        harm(&user);
        assert_refused_and_untouched(&user, RESTORE);
    }
}

#[test]
fn after_a_crash_the_log_of_a_damaged_database_is_left_alone_too() {
    for harm in [ruin_the_notes, |user: &Sandbox| truncate(user, 0)] {
        let user = user_with_notes();
        user.json(&["lease", "acquire", "APP-1"]);
        user.kill_daemon();
        assert!(!contents(&user)[1].is_empty());
        harm(&user);
        assert_refused_and_untouched(&user, RESTORE);
    }
}

#[test]
fn a_daemon_that_meets_damage_stops_without_writing() {
    let user = user_with_notes();
    user.json(&["lease", "acquire", "APP-1"]);
    ruin_the_notes(&user);
    let (daemon, before) = (user.daemon_pid(), contents(&user));
    assert_has(user.tommy(&["export"]).fails(1), RESTORE);
    eventually("the daemon to stop", || (!is_alive(daemon)).then_some(()));
    assert!(contents(&user) == before);
    assert_refused_and_untouched(&user, RESTORE);
}

#[test]
fn a_newer_releases_database_is_left_alone_whether_or_not_it_was_closed() {
    let upgrade =
        "INSERT INTO _sqlx_migrations SELECT 9999, 'later', installed_on, 1, checksum, 0 FROM _sqlx_migrations LIMIT 1";
    let closed = user_with_notes();
    alter(&closed, upgrade);
    assert_refused_and_untouched(&closed, "upgrade Tommy");

    let crashed = user_with_notes();
    crashed.daemon_pid();
    alter(&crashed, upgrade);
    crashed.kill_daemon();
    assert!(!contents(&crashed)[1].is_empty());
    assert_refused_and_untouched(&crashed, "upgrade Tommy");
}

#[test]
fn following_the_advice_gets_tommy_going_again() {
    let user = user_with_notes();
    let [backup, _] = contents(&user);
    ruin_the_notes(&user);
    assert_refused_and_untouched(&user, "start empty");
    fs::remove_file(user.paths().database()).unwrap();
    assert_eq!(user.tommy(&["export"]).ok(), "");
    user.tommy(&["daemon", "stop"]).ok();
    user.write(user.paths().database(), backup);
    assert_eq!(user.tommy(&["export"]).ok().lines().count(), 200);
}

#[test]
fn after_a_crash_a_large_database_is_inspected_in_use_and_its_damage_still_stops_the_daemon() {
    let user = user_with_notes();
    alter(&user, "CREATE TABLE padding (bytes); INSERT INTO padding VALUES (zeroblob(40 << 20))");
    user.json(&["lease", "acquire", "APP-1"]);
    user.kill_daemon();
    assert_eq!(user.tommy(&["export"]).ok().lines().count(), 200);

    user.kill_daemon();
    ruin_the_notes(&user);
    // Nothing asks for a note, so only the inspection can find the damage.
    let mut daemon = user.outside(env!("CARGO_BIN_EXE_tommyd")).spawn().unwrap();
    assert!(eventually("the daemon to stop", || daemon.try_wait().unwrap()).success(), "it was never ready");
    assert_refused_and_untouched(&user, RESTORE);
}
