//! What reaches a terminal: no control character of anyone else's, and no colour under `NO_COLOR`.

use serde_json::json;

use super::commands::help_pages;
use crate::{
    support::{Sandbox, Terminal, assert_has, eventually},
    team::server::{Reply, Server, as_empty_memnos},
};

/// Sets the title, clears the screen in two ways, rubs out and reverses. Tommy itself writes none of these.
const HOSTILE: &str = "ev\x1b]0;title\x07il\x1b[3J\u{9b}3J\x7f\x08\u{202e}txt";
const MARKS: [&str; 7] = ["\x1b]", "\x07", "\x1b[3J", "\u{9b}", "\x7f", "\x08", "\u{202e}"];
const AGENT: &str = r#"cat "$SANDBOX/hostile"; echo "$TOMMY_SESSION" > "made-$TOMMY_SESSION"
grep -q asking "$TOMMY_TASK_FILE" || exit 0
exec bash -c 'exec 3<>/dev/tcp/127.0.0.1/$TOMMY_CTRL_PORT; cat "$SANDBOX/question" >&3; read -r answer <&3'"#;

/// A user who has hostile text from a person, a model, a repository and memnos, and the commands that show it.
fn surrounded(memnos: &Server) -> (Sandbox, Vec<Vec<String>>) {
    memnos.script(|request| match request.route.as_str() {
        "/remember" => Reply::error(400, HOSTILE),
        "/lease/list" => Reply::ok(&json!({ "leases": [{ "key": "ticket:APP-9", "holder_id": HOSTILE }] })),
        _ => as_empty_memnos(request),
    });
    // The question's notification may come while the board is open, and is made of two of the marks.
    let user = memnos.user().harness("agent", AGENT).conf("HARNESS=agent\nNOTIFY=off");
    user.write(user.root.join("hostile"), format!("{HOSTILE}\n"));
    user.write(user.root.join("question"), format!("{}\n", json!({ "type": "question", "text": HOSTILE })));
    let escaped = HOSTILE.chars().map(|c| format!("\\u{:04x}", u32::from(c))).collect::<String>();
    user.write(
        "tommy.yaml",
        format!("tommy:\n  version: 1\n  setup: \"{escaped}\"\nproject:\n  name: \"{escaped}\"\n"),
    );
    let file = user.write(format!("{HOSTILE}.jsonl"), "not JSON\n").display().to_string();
    let plan = json!({ "goal": HOSTILE, "subtasks": [{ "id": "one", "description": HOSTILE }] });
    let plan = user.write(user.root.join("plan.json"), plan.to_string()).display().to_string();
    user.commit_all();
    user.tommy(&["remember", &format!("lantern {HOSTILE}")]).ok();
    user.tommy(&["corpus", "add", &format!("Code must never say {HOSTILE}")]).ok();
    eventually("a parked write", || (user.outbox()["parked"].as_u64() > Some(0)).then_some(()));
    let handoff = user.json(&["--no-memnos-check", "handoff", "offer", "APP-1", "codex", HOSTILE])["handoff_id"]
        .as_str()
        .unwrap()
        .to_owned();
    let swarm = user.json(&["swarm", "run", &plan])["swarm_id"].as_str().unwrap().to_owned();
    let asking = user.run_detached("agent", &format!("asking {HOSTILE}"));
    user.await_session(&asking, "state", "blocked");
    let task = format!("say {HOSTILE}");
    let unknown = format!("no {HOSTILE}");
    let lines: [&[&str]; 24] = [
        &["ps"],
        &["logs", &asking],
        &["run", &task],
        &["watch", "--once"],
        &["recall", "lantern"],
        &["briefing"],
        &["export"],
        &["import", &file],
        &["lease", "list"],
        &["memnos", "parked"],
        &["--no-memnos-check", "handoff", "status", &handoff],
        &["corpus", "list"],
        &["config", "show"],
        &["trust", "--show"],
        &["generate", "--dry-run"],
        &["plan", &plan],
        &["swarm", "status", &swarm],
        &["swarm", "wait", &swarm],
        &["swarm", "list", "--all"],
        &["inspect", "task", &asking],
        &["stop", &unknown],
        &["--conf", HOSTILE, "recall", "lantern"],
        &["ps", "--limit", HOSTILE],
        &["doctor", "--conf", HOSTILE],
    ];
    let lines = lines.iter().map(|line| line.iter().map(|word| (*word).to_owned()).collect()).collect();
    (user, lines)
}

fn on_terminal(user: &Sandbox, args: &[&str]) -> String {
    let mut terminal = Terminal::sized(&mut user.command(args), 50, 200);
    // The answer to an offer of trust.
    terminal.send("n\n");
    terminal.exit_code();
    terminal.raw_text()
}

/// The overview, a session's output, and its question.
fn watched(user: &Sandbox) -> String {
    let mut watch = Terminal::sized(&mut user.command(&["watch"]), 50, 200);
    for (keys, shown) in [("", "Needs you"), ("l", "Log of"), (" a", "Answer:")] {
        watch.send(keys);
        watch.expect(shown);
        watch.expect("txt");
    }
    watch.send("\x03");
    watch.exit_code();
    watch.raw_text()
}

/// Whether any `CSI … m` sets a foreground or background colour.
fn has_colour(raw: &str) -> bool {
    let is_colour = |code: &str| matches!(code.parse(), Ok(30..=38 | 40..=48 | 90..=97 | 100..=107));
    raw.split("\x1b[").skip(1).any(|rest| {
        let end = rest.find(|c: char| !c.is_ascii_digit() && c != ';').unwrap_or(rest.len());
        rest[end..].starts_with('m') && rest[..end].split(';').any(is_colour)
    })
}

#[track_caller]
fn assert_harmless(raw: &str, what: &[&str]) {
    assert!(raw.contains("txt"), "{what:?} does not show the text: {raw:?}");
    assert!(!MARKS.iter().any(|mark| raw.contains(mark)), "{what:?} drives the terminal: {raw:?}");
    assert!(!has_colour(raw), "{what:?} has colour: {raw:?}");
}

#[test]
fn no_command_passes_on_a_control_character_or_has_colour_under_no_color() {
    let memnos = Server::start();
    let (user, lines) = surrounded(&memnos);
    assert!(has_colour(&watched(&user)) && has_colour(&on_terminal(&user, &["ps", "--wrong"])));
    let user = user.var("NO_COLOR", "1");
    assert_harmless(&watched(&user), &["watch"]);
    for line in &lines {
        let args: Vec<&str> = line.iter().map(String::as_str).collect();
        assert_harmless(&on_terminal(&user, &args), &args);
        assert_harmless(&on_terminal(&user, &[&["--json"], &args[..]].concat()), &args);
    }
    assert_has(user.json(&["recall", "lantern"])[0]["text"].as_str().unwrap(), HOSTILE);
}

#[test]
fn no_help_or_usage_error_has_colour_under_no_color() {
    let user = Sandbox::new().var("NO_COLOR", "1");
    for (command, _) in help_pages(&user, &[]) {
        let words: Vec<&str> = command.split(' ').skip(1).collect();
        for flag in ["--help", "--json=wrong"] {
            let raw = on_terminal(&user, &[&words[..], &[flag]].concat());
            assert!(raw.contains("--help") && !raw.contains('\x1b'), "{command} {flag}: {raw:?}");
        }
    }
}

#[test]
fn a_control_message_cannot_drive_the_terminal_of_a_session_on_pipes() {
    let user = Sandbox::new().harness(
        "agent",
        r#"exec bash -c 'exec 3<>/dev/tcp/127.0.0.1/$TOMMY_CTRL_PORT
        cat "$SANDBOX/message" >&3; until "$TOMMY" logs $TOMMY_SESSION | grep -q txt; do sleep 0.1; done'"#,
    );
    user.write(user.root.join("message"), format!("{}\n", json!({ "type": "progress", "detail": HOSTILE })));
    assert_harmless(&user.tommy(&["--harness", "agent"]).stderr, &["tommy"]);
}
