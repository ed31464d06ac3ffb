//! What a keeper has of the user's terminal: its keys, and on macOS its privacy grants.

use nix::sys::signal::Signal;

use super::only_session;
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks, signal};

const TOMMY: &str = env!("CARGO_BIN_EXE_tommy");

fn with_echoing_agent() -> Sandbox {
    Sandbox::new().harness("agent", r#"echo ready; while read line; do echo "got $line"; done"#).conf("HARNESS=agent")
}

#[test]
fn keys_and_output_do_not_pass_through_the_client() {
    let user = with_echoing_agent();
    let mut terminal = Terminal::open(&mut user.command(&[]));
    terminal.expect("ready");
    signal(terminal.pid(), Signal::SIGSTOP);
    terminal.send("one\r");
    terminal.expect("got one");
    signal(terminal.pid(), Signal::SIGCONT);
    terminal.send("two\r\x1d");
    assert_eq!(terminal.exit_code(), 0);
    super::await_log(&user, &only_session(&user), "got two");
}

#[test]
fn keys_are_the_shells_while_the_client_is_stopped_from_outside() {
    let user = with_echoing_agent();
    let script = r#"sh -c 'echo $$ > $SANDBOX/client; exec "$0"' "$0"
        stty sane; echo stopped; read go < $GATE; read line; echo "shell read $line"; fg > /dev/null"#;
    let mut terminal = Terminal::open(user.outside("sh").args(["-mc", script, TOMMY]));
    terminal.expect("ready");
    signal(super::pid_in(&user, "client"), Signal::SIGSTOP);
    terminal.expect("stopped");
    terminal.send("secret\n");
    terminal.expect("secret");
    // The keeper answers this only after it has had the chance to take the line.
    assert_lacks(&user.logs(&only_session(&user)), "secret");
    user.open_gate();
    terminal.expect("shell read secret");
    terminal.send("later\n");
    terminal.expect("got later");
}

#[test]
fn a_terminal_that_the_keeper_cannot_name_is_reached_through_the_client() {
    let user = with_echoing_agent();
    let mut terminal = Terminal::open(user.outside("sh").args(["-c", r#"exec "$0" < /dev/tty > /dev/tty"#, TOMMY]));
    terminal.expect("ready");
    terminal.send("one\r");
    terminal.expect("got one");
    terminal.send("\x1d");
    assert_eq!(terminal.exit_code(), 0);
}

/// Like a privacy grant on macOS, a process's niceness comes down from whatever started it.
#[test]
fn a_keeper_that_the_client_starts_descends_from_the_terminal_and_outlives_it() {
    let agent = r#"echo "niceness $(ps -o nice= -p $$ | tr -d ' ')."; read line; echo "got $line""#;
    let user = Sandbox::new().harness("agent", agent).conf("HARNESS=agent");
    user.daemon_pid();
    let launch = |parent: &str| {
        let mut terminal =
            Terminal::open(user.outside("nice").args(["-n", "19", TOMMY]).env("TOMMY_KEEPER_PARENT", parent));
        terminal.expect("niceness");
        terminal.expect(".");
        terminal
    };
    let mut terminal = launch("daemon");
    assert_lacks(&terminal.raw_text(), "niceness 19.");
    terminal.send("\r");
    assert_eq!(terminal.exit_code(), 0);

    let terminal = launch("client");
    assert_has(&terminal.raw_text(), "niceness 19.");
    terminal.hang_up();
    user.kill_daemon();
    let mut terminal = Terminal::open(&mut user.command(&["attach", &only_session(&user)]));
    terminal.expect("niceness");
    terminal.send("more\r");
    terminal.expect("got more");
    assert_eq!(terminal.exit_code(), 0);
}
