//! `tommy memory` in a terminal.

use serde_json::json;

use super::{
    curate::{DECIDED, import_an_exchange, listed},
    exported, import, recalled, remember, texts,
};
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks};

fn browse(user: &Sandbox) -> Terminal {
    let mut terminal = Terminal::sized(&mut user.command(&["memory"]), 30, 100);
    terminal.expect("q quit");
    terminal
}

#[test]
fn one_key_confirms_or_drops_an_inferred_decision() {
    let user = Sandbox::new();
    import_an_exchange(&user);
    import(&user, [json!({ "id": "aside", "kind": "decision", "text": "Skip the slow tests", "inferred": true })]);
    remember(&user, &["Builds use Node 22"]);
    let mut terminal = browse(&user);
    terminal.expect("2 to confirm");
    terminal.send("id");
    terminal.expect("Forgot aside");
    terminal.expect("> turn-5  user: We talked it over.");
    terminal.send("c");
    terminal.expect("Confirmed guess");
    terminal.expect("Nothing matches");
    terminal.send("q");
    assert_eq!(terminal.exit_code(), 0);
    assert!(!terminal.screen().alternate_screen());
    let list = listed(&user, &[]);
    assert_eq!(texts(&list)[..2], ["Builds use Node 22", DECIDED]);
    assert_eq!(list[1]["inferred"], false);
}

#[test]
fn a_search_finds_half_a_word_or_a_turn_and_a_hit_can_be_pinned_and_edited() {
    let user = Sandbox::new();
    let editor = user.program("editor", r#"printf 'New text? '; read -r typed; echo "$typed" > "$1""#);
    let user = user.var("EDITOR", editor);
    let id = remember(&user, &["Refunds need two approvers"]);
    import_an_exchange(&user);
    let mut terminal = browse(&user);
    terminal.send("/talking");
    terminal.expect("turn-5  turn from");
    terminal.send("\x15refu\rp");
    terminal.expect("pinned fact");
    terminal.send("e");
    terminal.expect("New text?");
    terminal.send("Refunds need one approver\r");
    terminal.expect("pinned edited fact");
    let shown = &listed(&user, &["show", &id])[0];
    assert_eq!([&shown["text"], &shown["pinned"]], [&json!("Refunds need one approver"), &json!(true)]);
}

#[test]
fn a_note_or_a_session_is_forgotten_only_after_a_yes_and_never_by_a_paste() {
    let user = Sandbox::new();
    import_an_exchange(&user);
    remember(&user, &["Lunch is at noon"]);
    let mut terminal = browse(&user);
    terminal.send("\x1b[200~dy\x1b[201~dnD");
    terminal.expect("not from a session");
    assert_eq!(recalled(&user, "lunch").len(), 1);
    terminal.send("dyD");
    terminal.expect("Forget all of session 3fa1c2d9");
    terminal.send("y");
    terminal.expect("11 memories");
    assert_eq!(texts(&exported(&user)), ["Sessions expire after a day"]);
}

#[test]
fn any_text_fits_any_window_and_cannot_drive_it() {
    let user = Sandbox::new();
    let lines: Vec<String> = (0..100).map(|number| format!("数据库 line {number} \u{1b}]0;stolen\u{7}")).collect();
    import(&user, [json!({ "text": lines.join("\n"), "source": "\u{1b}]0;stolen\u{7}" })]);
    let mut terminal = browse(&user);
    terminal.send("\rG");
    terminal.expect("line 99");
    terminal.send("q");
    for (rows, columns) in [(1, 2), (3, 9), (24, 40)] {
        terminal.resize(rows, columns);
        terminal.send("jk/x\x7f\r");
    }
    terminal.send("?");
    terminal.expect("Any key goes back");
    assert_lacks(&terminal.raw_text(), "\u{1b}]0;");
    terminal.send("\x03");
    assert_eq!(terminal.exit_code(), 0);
    let mut plain = Terminal::open(&mut user.command(&["memory", "list"]));
    assert_eq!(plain.exit_code(), 0);
    assert_has(&plain.raw_text(), "BRIEFED");
}

#[test]
fn a_terminated_browser_gives_the_terminal_back() {
    let user = Sandbox::new();
    remember(&user, &["Builds use Node 22"]);
    let mut terminal = browse(&user);
    crate::support::signal(terminal.pid(), nix::sys::signal::Signal::SIGTERM);
    terminal.until("the main screen", |terminal| !terminal.screen().alternate_screen());
}
