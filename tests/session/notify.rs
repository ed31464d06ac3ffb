//! Notifications.

use serde_json::{Value, json};

use super::{HANG, only_session};
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks, eventually};

/// Words that a shell, a desktop or a terminal would each act on.
const WORDS: &str = "-u $(touch $HOME/run) `touch $HOME/run` <b>'x' \"y\" \\n \x1b]0;title\x07 end";
const ASKS: &str = r#"exec bash -c 'exec 3<>/dev/tcp/127.0.0.1/$TOMMY_CTRL_PORT
    cat $SANDBOX/question >&3; read -r answer <&3; cat $SANDBOX/question >&3; read -r answer <&3'"#;
/// It takes one turn each time that the gate opens.
const TAKES_TURNS: &str = r#"echo ready; for turn in 1 2 3; do read go < $GATE
    echo '{"prompt": "Paint the shed"}' | $TOMMY hook UserPromptSubmit
    read go < $GATE; echo "{\"last_assistant_message\": \"Coat $turn is on.\"}" | $TOMMY hook Stop; done; read end"#;

fn with_command() -> Sandbox {
    Sandbox::new().conf("NOTIFY=cat >> $SANDBOX/told")
}

fn asking(user: Sandbox) -> Sandbox {
    user.write(user.root.join("question"), format!("{}\n", json!({ "type": "question", "text": WORDS })));
    user.harness("asks", ASKS)
}

/// Waits for this many notifications, and fails if there are more.
#[track_caller]
fn told(user: &Sandbox, count: usize) -> Vec<Value> {
    let all: Vec<Value> = eventually("a notification", || {
        let text = std::fs::read_to_string(user.root.join("told")).ok()?;
        let all = text.lines().map(serde_json::from_str).collect::<Result<Vec<_>, _>>().ok()?;
        (all.len() >= count).then_some(all)
    });
    assert_eq!(all.len(), count, "{all:?}");
    all
}

fn take_turn(user: &Sandbox, id: &str) {
    for activity in ["working", "idle"] {
        user.open_gate();
        user.await_session(id, "activity", activity);
    }
}

#[test]
fn each_question_is_told_once_and_as_text_even_across_a_crash() {
    let user = asking(with_command());
    let id = user.run_detached("asks", "Paint the shed");
    let first = told(&user, 1).remove(0);
    assert_eq!([&first["id"], &first["title"], &first["event"]], [&id, "Paint the shed", "asking"]);
    assert_has(first["text"].as_str().unwrap(), "$(touch $HOME/run) `touch $HOME/run` <b>'x' \"y\"");
    user.kill_daemon();
    user.json(&["steer", &id, "answer", "blue"]);
    told(&user, 2);
    user.json(&["steer", &id, "answer", "red"]);
    user.wait(&id);
    told(&user, 2);
    assert!(!user.home.join("run").exists());
}

#[test]
fn a_turn_is_told_only_if_nobody_is_looking() {
    let user = with_command().conf("NOTIFY_AFTER=0s").harness("painter", TAKES_TURNS);
    let mut window = Terminal::open(&mut user.command(&["--harness", "painter"]));
    window.expect("ready");
    let id = only_session(&user);
    let (in_background, in_front) = ("\x1b[Oback", "\x1b[Ifront");
    window.send(in_background);
    window.expect("back");
    take_turn(&user, &id);
    assert_eq!(told(&user, 1)[0]["text"], "Coat 1 is on.");

    window.send(in_front);
    window.expect("front");
    take_turn(&user, &id);
    // Notices are given in order, so this one shows that the turn's has been dealt with.
    let user = user.harness("quick", "true");
    user.json(&["run", "Sweep up", "--harness", "quick"]);
    user.run_detached("quick", "Lock up");
    assert!(told(&user, 3)[1..].iter().all(|notification| notification["id"] != id));
}

#[test]
fn a_turn_that_meets_a_usage_limit_is_told() {
    let script = r#"echo {} | $TOMMY hook UserPromptSubmit
        echo '{"error": "rate_limit"}' | $TOMMY hook StopFailure; read end"#;
    let user = with_command().harness("limited", script);
    let session = user.json(&["--harness", "limited", "--detach"]);
    let only = told(&user, 1).remove(0);
    assert_eq!([&only["id"], &only["event"]], [&session["id"], &json!("limit")]);
}

#[test]
fn a_short_run_is_told_only_if_it_fails_its_check() {
    let user = with_command().harness("quick", "echo paint > shed").harness("idle", HANG);
    user.wait(&user.run_detached("quick", "Paint the shed"));
    user.json(&["stop", &user.run_detached("idle", "Wait")]);
    user.json(&["run", "Paint the door", "--harness", "quick", "--verify", "test -e door", "--detach"]);
    let only = told(&user, 1).remove(0);
    assert_eq!([&only["title"], &only["event"]], ["Paint the door", "check_failed"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_desktop_is_given_no_option_or_markup_of_the_models() {
    let user = asking(Sandbox::new());
    user.program("notify-send", r#"printf '%s\n' "$@" > $SANDBOX/part; mv $SANDBOX/part $SANDBOX/shown"#);
    user.run_detached("asks", "Paint the shed");
    let shown = user.await_file("shown");
    assert_has(&shown, "--\n\"Paint the shed\" needs an answer\n-u $(touch");
    assert_has(&shown, r#"&lt;b&gt;'x' "y" \\n"#);
    assert_lacks(&shown, "\x1b");
}

#[test]
#[cfg(target_os = "linux")]
fn true_turns_notifications_on_and_is_not_taken_for_a_command() {
    let user = asking(Sandbox::new().conf("NOTIFY=true"));
    user.program("notify-send", r#"echo "$@" > $SANDBOX/part; mv $SANDBOX/part $SANDBOX/shown"#);
    user.run_detached("asks", "Paint the shed");
    assert_has(&user.await_file("shown"), "needs an answer");
}

#[test]
fn over_ssh_the_terminal_is_told_and_the_model_cannot_drive_it() {
    let user = asking(Sandbox::new()).var("SSH_CONNECTION", "127.0.0.1 50000 127.0.0.1 22");
    let mut board = Terminal::open(&mut user.command(&["watch"]));
    board.expect("None yet");
    user.run_detached("asks", "Paint the shed");
    board.until("the notification", |board| board.raw_text().contains("end\x07"));
    assert_has(&board.raw_text(), "\x1b]9;Tommy: \"Paint the shed\" needs an answer: -u $(touch");
    assert_lacks(&board.raw_text(), "\x1b]0;");
}
