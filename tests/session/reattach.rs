//! What a detach takes out of a terminal, and what the next terminal gets.

use std::{io::Write, os::unix::net::UnixListener, path::PathBuf};

use super::only_session;
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks, eventually};

const DETACH: &str = "\x1d";
const CLOSE_LINK: &str = "\x1b]8;;\x1b\\";

fn with_agent(script: &str) -> Sandbox {
    Sandbox::new().harness("agent", &format!("{script}\necho ready; exec cat")).conf("HARNESS=agent")
}

/// Runs `tommy ARGS` until the harness is ready, and detaches.
fn visit(user: &Sandbox, args: &[&str]) -> Terminal {
    let mut terminal = Terminal::open(&mut user.command(args));
    terminal.expect("ready");
    terminal.send(DETACH);
    assert_eq!(terminal.exit_code(), 0);
    terminal
}

/// Each link's address and text, in the order in which they were drawn.
fn links(terminal: &Terminal) -> Vec<(String, String)> {
    let link = |piece: &str| {
        let (target, drawn) = piece.split_once("\x1b\\").unwrap();
        let text: String = vt100::capture::basic_formatted_to_plain(drawn).collect();
        // A line break draws nothing, so it may be on either side of a link's end.
        (target.split_once(';').unwrap().1.to_owned(), text.trim_end().to_owned())
    };
    terminal.raw_text().split("\x1b]8;").skip(1).map(link).filter(|(address, _)| !address.is_empty()).collect()
}

#[test]
fn links_come_back_on_their_own_text_wherever_it_has_moved() {
    let long = format!("https://example.com/{};a;b", "x".repeat(1500));
    let user = with_agent(&format!(
        r#"link() {{ printf '\033]8;;%s\033\\%b\033]8;;\007' "$1" "$2"; }}
          link https://example.com/scrolled here; echo ' and here'; seq 100
          link https://example.com/overwritten gone; printf '\rkept\n'
          printf '\033[32m'; link '{long}' 'green\033[31mred'; printf 'plain\033[m\n'
          printf '\n\n\033[2A'; link https://example.com/moved here; printf '\r\033[L\n\n'"#
    ));
    visit(&user, &[]);
    let id = only_session(&user);
    let terminal = visit(&user, &["attach", &id]);

    let expected = [
        ("https://example.com/scrolled", "here"),
        (&long, "green"),
        (&long, "red"),
        ("https://example.com/moved", "here"),
    ];
    assert_eq!(links(&terminal), expected.map(|(address, text)| (address.to_owned(), text.to_owned())));
    let screen = terminal.screen();
    let row = screen.rows(0, 80).position(|row| row == "greenredplain").unwrap() as u16;
    let colours = [0, 5, 8].map(|column| screen.cell(row, column).unwrap().fgcolor());
    assert_eq!(colours, [2, 1, 1].map(vt100::Color::Idx));
    assert_has(&user.logs(&id), "here and here\n1\n");
}

#[test]
fn a_detach_closes_a_link_that_is_being_drawn() {
    let user = with_agent(r"printf '\033]8;;https://example.com\007'");
    assert_has(&visit(&user, &[]).raw_text(), CLOSE_LINK);
}

#[test]
fn a_detach_clears_the_progress_bar_and_an_attach_brings_it_back_while_it_lasts() {
    let user = with_agent(
        r"printf '\033]9;4;1;40\007\033]9;4;4\033\\'; echo ready; read go < $GATE; printf '\033]9;4;0;\007over'",
    );
    assert_has(&visit(&user, &[]).raw_text(), "\x1b]9;4;0\x07");
    let id = only_session(&user);
    assert_has(&visit(&user, &["attach", &id]).raw_text(), "\x1b]9;4;4;40\x07");
    user.open_gate();
    super::await_log(&user, &id, "over");
    assert_lacks(&visit(&user, &["attach", &id]).raw_text(), "\x1b]9;4");
}

#[test]
fn the_detach_key_works_on_layouts_that_are_not_latin() {
    let user = with_agent("stty raw -echo; echo ready; exec cat > $SANDBOX/typed");
    let id = user.json(&["--detach"])["id"].as_str().unwrap().to_owned();
    // A plain ъ, Ctrl-с, and the German + and Turkish ü that lie where a US keyboard has its ].
    let others = "\x1b[1098::93u\x1b[1089::99;5u\x1b[43::93;5u\x1b[252::93;5u";
    // Russian and Armenian with the US key given, and then Russian and Arabic without.
    let keys = ["\x1b[1098::93;5u", "\x1b[1403::93;5u", "\x1b[1098;5u", "\x1b[27;5;1583~"];
    for key in keys {
        let mut terminal = Terminal::open(&mut user.command(&["attach", &id]));
        terminal.expect("ready");
        terminal.send(format!("{others}{key}"));
        assert_eq!(terminal.exit_code(), 0);
    }
    let typed = || std::fs::read_to_string(user.root.join("typed")).ok();
    eventually("the other keys", || typed().filter(|typed| *typed == others.repeat(keys.len())));
}

/// Stands in for an SSH agent: it gives its name to whoever connects.
fn agent(user: &Sandbox, name: &'static str) -> PathBuf {
    let socket = user.root.join(name);
    let listener = UnixListener::bind(&socket).unwrap();
    std::thread::spawn(move || {
        listener.incoming().flatten().try_for_each(|mut stream| stream.write_all(name.as_bytes()))
    });
    socket
}

#[test]
fn the_session_reaches_the_ssh_agent_of_the_terminal_that_attached_last() {
    for home in ["home".to_owned(), "long".repeat(30)] {
        let script = r#"echo "$SSH_AUTH_SOCK" > $SANDBOX/given; echo ready; exec cat"#;
        let user = Sandbox::with_home(&home).harness("agent", script).conf("HARNESS=agent");
        let first = agent(&user, "first");
        let second = agent(&user, "second");
        let mut user = user.var("SSH_AUTH_SOCK", first);
        visit(&user, &[]);
        let id = only_session(&user);
        let given = user.await_file("given");
        let reached = || std::io::read_to_string(std::os::unix::net::UnixStream::connect(&given).unwrap()).unwrap();
        assert_eq!(reached(), "first");
        // A new login, one from inside the session itself, and one with no agent.
        for socket in [second, given.clone().into(), PathBuf::new()] {
            user = user.var("SSH_AUTH_SOCK", socket);
            visit(&user, &["attach", &id]);
            assert_eq!(reached(), "second");
        }
    }
}
