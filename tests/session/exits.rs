//! What the command after an interactive session's exit sees.

use sqlx::ConnectOptions;

use super::{ending, only_session};
use crate::support::{Sandbox, Terminal, eventually};

/// Holds the database's write lock, which keeps the daemon from recording anything, as a slow disk would.
fn while_nothing_can_be_saved(user: &Sandbox, work: impl FnOnce()) {
    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(user.paths().database());
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut database = options.busy_timeout(crate::support::PATIENCE).connect().await.unwrap();
        sqlx::query("BEGIN IMMEDIATE").execute(&mut database).await.unwrap();
        work();
        sqlx::Connection::close(database).await.unwrap();
    });
}

#[test]
fn ps_shows_an_exit_that_the_daemon_has_not_recorded_yet() {
    let user = Sandbox::new().harness("agent", "echo ready; read line; exit 7").conf("HARNESS=agent");
    let mut terminal = Terminal::open(&mut user.command(&[]));
    terminal.expect("ready");
    let id = only_session(&user);
    eventually("the start to be recorded", || user.json(&["ps"])[0]["started_at"].is_string().then_some(()));
    while_nothing_can_be_saved(&user, || {
        terminal.send("bye\r");
        assert_eq!(terminal.exit_code(), 7);
        assert_eq!(ending(&user.json(&["ps", "--all"])[0]), ("failed", Some(7)));
        assert_eq!(user.json(&["ps"]), serde_json::json!([]));
    });
    assert_eq!(ending(&user.wait(&id)), ("failed", Some(7)));
}

#[test]
fn every_exit_is_seen_by_the_very_next_command() {
    let user = Sandbox::new().harness("agent", "exit 7").conf("HARNESS=agent");
    for round in 0..20 {
        assert_eq!(Terminal::open(&mut user.command(&[])).exit_code(), 7);
        assert_eq!(ending(&user.json(&["ps", "--all"])[round]), ("failed", Some(7)));
    }
}
