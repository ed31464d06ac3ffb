//! Sessions: on a terminal, on pipes and headless, through crashes, and under steering.

mod control;
mod crashes;
mod dispatch;
mod exits;
mod foreground;
mod headless;
mod hooks;
mod inheritance;
mod interactive;
mod latest;
mod live;
mod notify;
mod own_terminal;
mod reattach;
mod retention;
mod titles;
mod unmanaged;
mod watch;

use serde_json::Value;

use crate::support::{Sandbox, eventually};

/// Sleeps without a child process, which would outlive a killed script.
const HANG: &str = "exec sleep 600";

/// The id of the only unfinished session.
fn only_session(user: &Sandbox) -> String {
    eventually("a session", || Some(user.json(&["ps"]).get(0)?["id"].as_str()?.to_owned()))
}

fn pid_in(user: &Sandbox, file: &str) -> i32 {
    user.await_file(file).parse().unwrap()
}

fn await_log(user: &Sandbox, id: &str, text: &str) {
    eventually(text, || user.logs(id).contains(text).then_some(()));
}

fn ending(session: &Value) -> (&str, Option<i64>) {
    (session["state"].as_str().unwrap(), session["exit_code"].as_i64())
}
