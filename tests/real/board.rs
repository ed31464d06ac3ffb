//! Real Claude Code and Codex, worked from `tommy watch` in a terminal of 80 by 24.

use serde_json::{Value, json};

use super::support::{Harness, Model, Step, Window, for_each_harness};
use crate::support::{Sandbox, Terminal, assert_has, eventually};

for_each_harness!(a_session_from_outside_is_shown_and_then_resumed: Claude Codex);
for_each_harness!(a_session_from_outside_is_seen_to_ask: Claude Codex);

const DETACH: &str = "\x1d";

fn set_up() -> (Sandbox, Model) {
    let model = Model::start();
    let user = Sandbox::new().real(Harness::Claude, &model).real(Harness::Codex, &model);
    user.write(user.home.join(".claude/settings.json"), r#"{"permissions": {"defaultMode": "default"}}"#);
    (user.conf("NOTIFY=cat >> $SANDBOX/told\nNOTIFY_AFTER=0s"), model)
}

struct Board(Terminal);

impl Board {
    fn open(user: &Sandbox) -> Self {
        let mut terminal = Terminal::open(&mut user.command(&["watch"]));
        terminal.expect("q quit");
        Self(terminal)
    }

    /// Sends the keys, and waits for what they lead to.
    #[track_caller]
    fn press(&mut self, keys: &str, shown: &str) {
        self.0.send(keys);
        self.0.expect(shown);
    }

    /// Waits for a line that has all of these.
    #[track_caller]
    fn expect_line(&mut self, parts: &[&str]) {
        self.0.until(&parts.join(" … "), |terminal| {
            terminal.screen().rows(0, 80).any(|line| parts.iter().all(|part| line.contains(part)))
        });
    }

    /// Filters the board down to one session.
    #[track_caller]
    fn select(&mut self, words: &str) {
        self.press(&format!("/\x15{words}\r"), &format!("filter: {words}"));
    }
}

/// The events that the user has been told of so far.
fn told(user: &Sandbox, title: &str) -> Vec<String> {
    let lines = std::fs::read_to_string(user.root.join("told")).unwrap_or_default();
    let all = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    all.filter(|it| it["title"] == title).map(|it| it["event"].as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn both_are_started_answered_woken_attached_stopped_and_resumed_from_the_board() {
    let (user, model) = set_up();
    let sessions = [(Harness::Claude, "Paint the walls", "walls"), (Harness::Codex, "Tile the roof", "roof")];
    let mut board = Board::open(&user);
    for ((harness, task, part), tabs) in sessions.into_iter().zip(["", "\t"]) {
        model.script([harness.shell(&format!("touch {part}")).when(task)]);
        board.press(&format!("n{tabs}"), &format!("tab {}", harness.name()));
        board.0.send(format!("{task}\r"));
        board.expect_line(&["asking", task, harness.name()]);
        eventually("a notification", || (told(&user, task) == ["asking"]).then_some(()));
    }
    board.0.expect("2 need you");

    for (harness, task, part) in sessions {
        let answers = [format!("Finished with the {part}."), format!("Swept below the {part}.")];
        board.select(harness.name());
        board.0.expect(&format!("touch {part}"));
        model.script([Step::say(&answers[0]).when(task)]);
        board.press("y", &answers[0]);
        board.expect_line(&["idle", task]);
        assert!(user.project.join(part).exists());
        eventually("a notification", || (told(&user, task) == ["asking", "finished"]).then_some(()));

        let message = format!("Now sweep below the {part}");
        model.script([Step::say(&answers[1]).when(&message)]);
        board.press(&format!("m{message}\r"), &answers[1]);
        board.expect_line(&["idle", task]);
        assert_eq!(model.await_request(&message).matches(&message).count(), 1);

        board.0.send("\r");
        board.0.until("the session's own screen", |terminal| {
            let screen = terminal.screen().contents();
            screen.contains(&message) && !screen.contains("q quit")
        });
        board.press(DETACH, "q quit");
        board.press("sy", "r resume");
        board.press("r", "m message");
        board.expect_line(&["idle", task]);
        let message = format!("What is left of the {part}?");
        board.0.send(format!("m{message}\r"));
        assert_has(&model.await_request(&message), &answers[1]);
    }
    assert_eq!(user.json(&["stop", "tile the"])["harness"], "codex");
    board.0.send("q");
    assert_eq!(board.0.exit_code(), 0);
}

fn a_session_from_outside_is_shown_and_then_resumed(harness: Harness) {
    let (user, model) = set_up();
    model.script([Step::say("The walls are painted.").held(), Step::say("The door is too.")]);
    let mut board = Board::open(&user);
    let mut bare = user.outside(harness.name());
    // Codex's background server would keep the conversation open for a minute after its terminal has closed.
    bare.args((harness == Harness::Codex).then_some("--no-daemon"));
    let mut window = Window::running(&user, harness, &mut bare);
    window.submit("Paint the walls");
    window.until("the request", |_| !model.requests().is_empty());
    board.expect_line(&["working", "Paint the walls", "outside", harness.name()]);
    model.release();
    window.expect("The walls are painted.");
    board.expect_line(&["idle", "Paint the walls", "$0.00"]);
    board.0.expect("The walls are painted.");
    board.press("r", "it has not ended yet");
    let row = &user.json(&["ps", "--everything"])[0];
    assert_eq!([&row["managed"], &row["activity"]], [&json!(false), &json!("idle")]);
    assert!(row["cost_usd"].as_f64().unwrap() > 0.0, "{row}");

    window.quit();
    board.0.expect("r resume");
    board.press("r", "m message");
    board.press("mPaint the door\r", "The door is too.");
    assert_has(&model.await_request("Paint the door"), "The walls are painted.");
    let rows = user.json(&["ps", "--everything"]);
    assert_eq!(rows.as_array().unwrap().iter().map(|row| &row["managed"]).collect::<Vec<_>>(), [true], "{rows}");
}

fn a_session_from_outside_is_seen_to_ask(harness: Harness) {
    let (user, model) = set_up();
    model.script([harness.shell("touch started; read go < $GATE")]);
    let mut board = Board::open(&user);
    // Left to itself, Codex would first copy itself into the home, and start an updater that outlives the test.
    let _background_server = (harness == Harness::Codex).then(|| {
        let server = Terminal::open(user.outside("codex").args(["app-server", "--listen", "unix://"]));
        let socket = user.home.join(".codex/app-server-control/app-server-control.sock");
        eventually("Codex's server", || socket.exists().then_some(()));
        server
    });
    let mut window = Window::running(&user, harness, &mut user.outside(harness.name()));
    window.submit("Paint the walls");
    window.expect("Yes");
    board.expect_line(&["asking", "Paint the walls", "outside"]);
    if harness == Harness::Claude {
        board.0.expect("Bash touch started");
    }
    board.press("y", "Tommy did not start this session");

    // The approval is written to no transcript.
    window.press_until(&["", "\r", ""], "the command to start", |_| user.project.join("started").exists());
    board.expect_line(&["working", "Paint the walls"]);
    user.open_gate();
    board.expect_line(&["idle", "Paint the walls"]);
}
