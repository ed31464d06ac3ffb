//! Commands that name no session, and going back to a conversation that is still running.

use super::only_session;
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks};

const CONVERSATION: &str = "0199a213-81c0-7800-8aa1-bbab2a035a53";

#[test]
fn logs_and_resume_take_the_projects_latest_session() {
    let user = Sandbox::new().harness("agent", r#"cat "$TOMMY_TASK_FILE""#).conf("HARNESS=agent");
    assert_has(user.tommy(&["logs"]).fails(1), "this project has no session yet");
    user.tommy(&["run", "first task"]).ok();
    let latest = user.json(&["run", "second task"])["id"].take();
    user.tommy_in(&user.repository("other"), &["run", "task elsewhere"]).ok();
    assert_eq!(user.tommy(&["logs"]).ok().trim(), "second task");
    assert_eq!(user.json(&["resume"])["resumed_from"], latest);
    assert_eq!(user.tommy(&["resume", "now add tests"]).ok().trim(), "now add tests");
    assert_eq!(user.tommy(&["resume", "--last", "again"]).ok().trim(), "again");
    assert_has(user.tommy(&["resume", "3fa1c2dx"]).fails(1), "there is no session");
    assert_has(user.tommy(&["attach"]).fails(1), "no interactive session is running");
}

/// A user with a detached conversation, whose screen says `conversation 1`.
fn with_detached(harness: &str) -> (Sandbox, String) {
    let user = Sandbox::new().conf(&format!("HARNESS={harness}\nDETACH_KEY=ctrl-q"));
    user.program(
        harness,
        &format!(
            r#"case " $* " in *" app-server "*) exit ;; esac
            echo >> $SANDBOX/starts; count=$(wc -l < $SANDBOX/starts)
            [ $count = 1 ] || exec echo "another conversation"
            echo '{{"session_id": "{CONVERSATION}"}}' | "$TOMMY" hook SessionStart > /dev/null
            echo "conversation $count"; read line"#
        ),
    );
    let mut first = Terminal::open(&mut user.command(&[harness]));
    first.expect("conversation 1");
    let id = only_session(&user);
    user.await_session(&id, "native_id", CONVERSATION);
    detach(&user, &id, first);
    (user, id)
}

fn detach(user: &Sandbox, id: &str, mut terminal: Terminal) {
    terminal.send("\x11");
    assert_eq!(terminal.exit_code(), 0);
    user.await_session(id, "attached", false);
}

#[test]
fn attach_takes_the_latest_that_can_be_attached_to() {
    let (user, id) = with_detached("claude");
    let user = user.harness("agent", "true");
    user.tommy(&["run", "a later task", "--harness", "agent"]).ok();
    let mut terminal = Terminal::open(&mut user.command(&["attach"]));
    terminal.expect("conversation 1");
    detach(&user, &id, terminal);
}

#[test]
fn continuing_a_detached_conversation_offers_to_attach() {
    let claude = ["resume", "-c", "claude --continue", "claude --model opus -r ID", "claude --resume=ID"];
    for (harness, lines) in [("claude", &claude[..]), ("codex", &["codex resume --last", "codex resume ID"])] {
        let (user, id) = with_detached(harness);
        for line in lines {
            let line = line.replace("ID", CONVERSATION);
            let mut terminal = Terminal::open(&mut user.command(&line.split(' ').collect::<Vec<_>>()));
            terminal.expect("Attach to it? [Y/n]");
            terminal.send("\r");
            terminal.expect("conversation 1");
            detach(&user, &id, terminal);
        }
        assert_eq!(user.read(user.root.join("starts")), "\n");
    }
}

#[test]
fn declining_starts_the_harness_and_other_command_lines_ask_nothing() {
    let (user, _) = with_detached("claude");
    let mut declined = Terminal::open(&mut user.command(&["claude", "-c"]));
    declined.expect("[Y/n]");
    declined.send("n\r");
    declined.expect("another conversation");
    user.program("codex", "echo another conversation");
    for line in ["claude", "claude -c --fork-session", "claude -c -p hello", "claude -r other", "codex resume --last"] {
        let mut terminal = Terminal::open(&mut user.command(&line.split(' ').collect::<Vec<_>>()));
        terminal.expect("another conversation");
        assert_lacks(&terminal.raw_text(), "[Y/n]");
    }
}
