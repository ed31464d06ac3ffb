//! `tommy run` in the foreground: what it allows, what it asks, and its last line.

use std::{fs::File, process::Stdio};

use serde_json::{Value, json};

use super::only_session;
use crate::support::{Ran, Sandbox, Terminal, assert_has, assert_lacks, eventually};

/// A stand-in for Claude Code that asks to run each command in turn, and notes its arguments and the answers.
fn asking_for(commands: &[&str]) -> Sandbox {
    let user = Sandbox::new().conf("SMART_ROUTING=off");
    let request = |(id, command): (usize, &&str)| {
        let request = json!({ "subtype": "can_use_tool", "tool_name": "Bash", "input": { "command": command } });
        format!("{}\n", json!({ "type": "control_request", "request_id": id.to_string(), "request": request }))
    };
    user.write(user.root.join("requests"), commands.iter().enumerate().map(request).collect::<String>());
    let usage = json!({ "sonnet": { "inputTokens": 100, "outputTokens": 20, "costUSD": 0.25 } });
    let result = json!({ "type": "result", "subtype": "success", "result": "Finished", "modelUsage": usage });
    user.program(
        "claude",
        &format!(
            r#"echo "$*" >> $SANDBOX/arguments; : > $SANDBOX/answers
            while read -r line; do case $line in
              *'"type":"user"'*) break;;
              *'"type":"control_request"'*) printf '%s\n' "$line" |
                sed 's/.*"request_id":\("[^"]*"\).*/{{"type":"control_response","response":{{"subtype":"success","request_id":\1,"response":{{}}}}}}/';;
            esac; done
            while read -r request <&3; do
              printf '%s\n' "$request"; read -r answer; printf '%s\n' "$answer" >> $SANDBOX/answers
            done 3< $SANDBOX/requests
            echo $$ > "new file.txt"; echo '{result}'"#
        ),
    );
    user
}

fn allowed(user: &Sandbox) -> Vec<bool> {
    let is_allowed =
        |line: &str| serde_json::from_str::<Value>(line).unwrap()["response"]["response"]["behavior"] == "allow";
    user.read(user.root.join("answers")).lines().map(is_allowed).collect()
}

#[track_caller]
fn await_prompt(terminal: &mut Terminal, count: usize) {
    terminal.until("a prompt", |terminal| terminal.raw_text().matches("Allow it? [y/N]").count() == count);
}

#[test]
fn the_check_and_allowed_commands_run_unasked_and_nothing_more_does() {
    let cases = [
        ("test -f new*", true),
        ("test -f new* 2>&1 | tail -20", true),
        ("/bin/bash -lc 'test -f new*'", true),
        ("test -f new* --more", false),
        ("test -f new*; touch x", false),
        ("./bash -lc 'test -f new*'", false),
        ("make lint", true),
        ("make lint install", false),
        ("npm run", true),
        ("npm run test -- --grep 'a; b' \"größe\"", true),
        ("npm runner", false),
        ("npm run a && touch x", false),
        ("npm run a | sh", false),
        ("npm run $(touch x)", false),
        ("npm run \"`touch x`\"", false),
        ("npm run a\ntouch x", false),
        ("npm run a > notes.txt", false),
        ("npm run a | tail -1 notes.txt", false),
    ];
    let user = asking_for(&cases.map(|(command, _)| command));
    let run = ["run", "Paint", "--verify", "test -f new*", "--allow", "make lint", "--allow", "npm run *"];
    let mut terminal = Terminal::open(&mut user.command(&run));
    for count in 1..=cases.iter().filter(|(_, is_allowed)| !is_allowed).count() {
        await_prompt(&mut terminal, count);
        terminal.send("n\r");
    }
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(cases.map(|(command, _)| command).into_iter().zip(allowed(&user)).collect::<Vec<_>>(), cases);
    assert_has(&terminal.raw_text(), "[allowed] Bash make lint");
}

#[test]
fn an_agent_cannot_allow_commands_not_even_by_naming_a_check() {
    let user = asking_for(&["true"]).harness(
        "outer",
        r#"unset TOMMY_SESSION
        "$TOMMY" run Paint --harness claude --allow true
        "$TOMMY" run Paint --harness claude --verify true --detach > $SANDBOX/inner; read go < $GATE"#,
    );
    let outer = user.run_detached("outer", "Delegate");
    let inner = user.await_file("inner");
    assert_eq!(user.await_session(&inner, "state", "blocked")["reason"], "asks permission: Bash true");
    user.open_gate();
    user.wait(&outer);
    assert_has(&user.logs(&outer), "only a person may allow commands");

    let dispatched = user.mcp().call_raw("tommy_dispatch", json!({ "task": "Paint", "allow": ["true"] }));
    assert_has(&dispatched.to_string(), "unknown argument `allow`");
    assert_has(user.tommy(&["run", "Paint", "--allow", "*"]).fails(2), "--allow needs a command");
}

#[test]
fn a_run_asks_on_its_terminal_even_when_the_task_was_piped() {
    let user = asking_for(&["touch one", "touch two", "touch two"]);
    let mut terminal = Terminal::open(user.outside("sh").args(["-c", r#"echo Paint | "$TOMMY" run -"#]));
    for (count, answer) in [(1, "y\r"), (2, "\r"), (3, "Yes\r")] {
        await_prompt(&mut terminal, count);
        terminal.send(answer);
    }
    assert_eq!(terminal.exit_code(), 0);
    assert_has(&terminal.raw_text(), "asks permission: Bash touch one\r\nAllow it?");
    assert_eq!(terminal.raw_text().matches("asks permission: Bash touch one").count(), 1, "{}", terminal.raw_text());
    assert_has(user.tommy(&["logs"]).ok(), "[blocked] asks permission: Bash touch one");
    assert_eq!(allowed(&user), [true, false, true]);
}

#[test]
fn a_half_typed_yes_does_not_go_to_the_next_question() {
    let user = asking_for(&["touch one", "touch two"]);
    let mut terminal = Terminal::open(&mut user.command(&["run", "Paint"]));
    terminal.expect("touch one\nAllow it?");
    terminal.send("y");
    terminal.expect("[y/N] y");
    user.tommy(&["steer", &only_session(&user), "answer", "no"]).ok();
    terminal.expect("touch two\nAllow it?");
    assert_has(&terminal.raw_text(), "no longer open");
    terminal.send("\r");
    terminal.exit_code();
    assert_eq!(allowed(&user), [false, false]);
}

#[test]
fn with_no_terminal_a_run_says_how_to_answer_and_ends_with_one_line() {
    let user = asking_for(&["touch one"]);
    let mut run = user.command(&["run", "Paint", "--verify", "test -f new*"]);
    let run = run.stdout(Stdio::piped()).stderr(File::create(user.root.join("stderr")).unwrap()).spawn().unwrap();
    let id = only_session(&user);
    let hint = format!("`tommy steer {id} answer yes` allows it");
    eventually("the hint", || user.read(user.root.join("stderr")).contains(&hint).then_some(()));
    user.tommy(&["steer", &id, "answer", "yes"]).ok();
    assert_lacks(Ran::finish(run).ok(), "cost");
    let last = format!("tommy: {id} done; 1 file changed (new file.txt); check passed; cost $0.25");
    assert_eq!(user.read(user.root.join("stderr")).lines().last(), Some(last.as_str()));
}

#[test]
fn the_last_line_claims_nothing_that_is_not_known() {
    let user = Sandbox::new().harness("agent", "for n in 1 2 3 4; do echo $n > $n; done; exit 3");
    let last_line = |ran: Ran| ran.fails(3).lines().last().unwrap().split_once("failed; ").unwrap().1.to_owned();
    let run = ["run", "Count", "--harness", "agent"];
    assert_eq!(last_line(user.tommy(&run)), "4 files changed (1, 2, 3, …); no check; cost unknown");
    assert_eq!(last_line(user.tommy(&run)), "no files changed; no check; cost unknown");
    assert_eq!(last_line(user.tommy_in(&user.root.join("bin"), &run)), "changes unknown; no check; cost unknown");
}

#[test]
fn a_named_model_is_used_and_never_replaced() {
    let user = asking_for(&[]).conf("SMART_ROUTING=on");
    let ran = user.tommy(&["run", "Fix the typo", "--model", "my-model", "--verify", "false", "--json"]);
    assert_eq!([&ran.json()["state"], &ran.json()["model"]], ["failed", "my-model"]);
    assert_eq!(user.json(&["resume", "Go on"])["model"], "my-model");
    let arguments = user.read(user.root.join("arguments"));
    assert!(
        arguments.lines().count() > 1 && arguments.lines().all(|line| line.contains("--model my-model")),
        "{arguments}"
    );
}
