//! A session is named by the start of its title as well as by its id.

use super::HANG;
use crate::support::{Sandbox, Terminal, assert_has};

#[test]
fn commands_take_the_start_of_a_title_in_any_letter_case() {
    let user = Sandbox::new().harness("idle", &format!("echo at work; {HANG}"));
    let login = user.run_detached("idle", "Fix the login test");
    let umlaut = user.run_detached("idle", "Überweisung 100% prüfen");
    super::await_log(&user, "fix the l", "at work");
    assert_eq!(user.json(&["stop", "überweisung 100%"])["id"], umlaut);
    assert_eq!(user.json(&["stop", "FIX"])["id"], login);
    assert_eq!(user.wait("Fix")["id"], login);
    for not_a_start in ["login", "%", "_ix", "", " "] {
        assert_has(user.tommy(&["logs", not_a_start]).fails(1), "there is no session");
    }
}

#[test]
fn a_start_that_two_titles_share_is_refused_and_both_are_named() {
    let user = Sandbox::new().harness("idle", HANG);
    let login = user.run_detached("idle", "Fix the login test");
    let logout = user.run_detached("idle", "Fix the logout test");
    let refused = user.tommy(&["stop", "Fix the log"]);
    for wanted in ["more than one session", &login, &logout] {
        assert_has(refused.fails(1), wanted);
    }
    assert_eq!(user.json(&["ps"]).as_array().unwrap().len(), 2);

    // Yesterday's sessions must not make today's titles ambiguous.
    user.json(&["stop", &login]);
    assert_eq!(user.json(&["stop", "Fix the log"])["id"], logout);
}

#[test]
fn an_id_comes_before_a_title_that_starts_with_it() {
    let user = Sandbox::new().harness("idle", HANG);
    let first = user.run_detached("idle", "Paint the shed");
    user.run_detached("idle", &format!("{first} needs a review"));
    assert_eq!(user.json(&["stop", &first[..4]])["id"], first);
}

#[test]
fn the_table_of_sessions_fits_its_terminal() {
    let user = Sandbox::new().harness("idle", HANG);
    let task = "修复登录测试 and then every other test of the whole application that fails on a Monday";
    let id = user.json(&["run", task, "--harness", "idle", "--ticket", "PLATFORM-12345", "--detach"])["id"].clone();
    let mut terminal = Terminal::open(&mut user.command(&["ps"]));
    assert_eq!(terminal.exit_code(), 0);
    let screen = terminal.screen();
    assert!((0..2).all(|row| !screen.row_wrapped(row)), "{}", screen.contents());
    for wanted in [id.as_str().unwrap(), "修复登录测试", "PLATFORM-12345"] {
        assert_has(&screen.contents(), wanted);
    }
}
