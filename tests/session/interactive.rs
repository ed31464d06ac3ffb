use std::process::Stdio;

use nix::sys::{signal::Signal, termios::LocalFlags};

use super::{HANG, await_log, ending, only_session, pid_in};
use crate::support::{Ran, Sandbox, Terminal, assert_has, assert_lacks, eventually, is_alive, signal};

fn with_agent(script: &str) -> Sandbox {
    Sandbox::new().harness("agent", script).conf("HARNESS=agent")
}

#[test]
fn the_terminal_gets_exactly_the_harnesss_bytes_and_its_exit_code() {
    let user = with_agent(r#"printf '\033[31mred\033[m %s|%s\n' "$2" "$3"; read line; echo "got $line"; exit 7"#);
    let mut terminal = Terminal::open(&mut user.command(&["--resume", "two words"]));
    terminal.expect("red");
    terminal.send("héllo\r");
    assert_eq!(terminal.exit_code(), 7);
    assert_eq!(terminal.raw_text(), "\x1b[31mred\x1b[m --resume|two words\r\nhéllo\r\ngot héllo\r\n");
    assert!(terminal.settings().local_flags.contains(LocalFlags::ICANON | LocalFlags::ECHO));
    let session = &user.json(&["ps", "--all"])[0];
    assert_eq!(ending(session), ("failed", Some(7)));
    assert_eq!(user.logs(session["id"].as_str().unwrap()), "red --resume|two words\nhéllo\ngot héllo\n");
}

#[test]
fn a_resize_and_ctrl_c_reach_the_harness() {
    let user = with_agent("trap 'stty size' WINCH; stty size; while :; do sleep 0.05; done");
    let mut terminal = Terminal::sized(&mut user.command(&[]), 30, 100);
    terminal.expect("30 100");
    terminal.resize(41, 133);
    terminal.expect("41 133");
    terminal.send("\x03");
    assert_eq!(terminal.exit_code(), 130);
}

#[test]
fn ctrl_z_returns_to_the_shell_and_fg_continues() {
    let user = with_agent(r#"echo ready; read line; echo "got $line"; exit 3"#);
    let script = r#""$0"; echo "suspended"; read go; fg >/dev/null; echo "exit $?""#;
    let mut terminal = Terminal::open(user.outside("sh").args(["-mc", script, env!("CARGO_BIN_EXE_tommy")]));
    terminal.expect("ready");
    terminal.send("\x1a");
    terminal.expect("suspended");
    assert!(terminal.settings().local_flags.contains(LocalFlags::ICANON));
    terminal.send("go\r");
    terminal.until("raw mode", |terminal| !terminal.settings().local_flags.contains(LocalFlags::ICANON));
    terminal.send("more\r");
    terminal.expect("got more");
    terminal.expect("exit 3");
}

#[test]
fn a_large_paste_arrives_whole_even_with_the_detach_key_in_it() {
    let pasted = format!("\x1b[200~{}\x1d\x1b[201~", "pasted text\n".repeat(8000));
    let user = with_agent(&format!("stty raw -echo; echo ready; head -c {} > $SANDBOX/pasted", pasted.len()));
    let mut terminal = Terminal::open(&mut user.command(&[]));
    terminal.expect("ready");
    terminal.send(&pasted);
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(user.read(user.root.join("pasted")), pasted);
}

#[test]
fn detaching_clears_the_modes_and_attaching_at_another_size_restores_them() {
    let modes = r"\033[?1049h\033[?1002h\033[?1006h\033[?2004h\033[?1004h\033[>1u\033[?25l";
    let user = with_agent(&format!(r"printf '{modes}\033[3;5H\033[1mdrawn'; read line; stty size; read line"));
    let mut first = Terminal::open(&mut user.command(&[]));
    first.expect("drawn");
    first.send("\x1b[93;5u");
    assert_eq!(first.exit_code(), 0);
    let screen = first.screen();
    assert!(!screen.alternate_screen() && !screen.bracketed_paste() && !screen.hide_cursor());
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    assert_has(&first.raw_text(), "\x1b[?1004l\x1b[<u\x1b[?1049l");

    let id = only_session(&user);
    assert_has(&first.screen().contents(), &format!("tommy attach {id}"));
    let mut second = Terminal::sized(&mut user.command(&["attach", &id]), 40, 120);
    second.until("the modes", |terminal| terminal.screen().bracketed_paste());
    second.send("\r");
    second.expect("40 120");
    let screen = second.screen();
    assert!(screen.alternate_screen() && screen.hide_cursor() && screen.cell(2, 4).unwrap().bold());
    assert_eq!(screen.contents_between(2, 4, 2, 9), "drawn");
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::ButtonMotion);
    assert_has(&second.raw_text(), "\x1b[?1004h\x1b[?1049h\x1b[>1u");
    second.send("\r");
    assert_eq!(second.exit_code(), 0);
    assert!(!second.screen().alternate_screen(), "a harness that leaves its modes on is cleaned up after");
}

#[test]
fn closing_the_terminal_leaves_the_session_and_the_next_launch_mentions_it() {
    let user = with_agent("seq 100; read line; exit 4").harness("quick", "true").conf("DETACH_KEY=ctrl-q");
    let mut first = Terminal::open(&mut user.command(&[]));
    first.expect("100");
    let id = only_session(&user);
    first.hang_up();
    user.await_session(&id, "attached", false);
    assert_has(&user.tommy(&["--harness", "quick"]).stderr, &format!("`tommy attach {id}`"));
    assert_eq!(user.tommy_in(&user.repository("other"), &["--harness", "quick"]).stderr, "");

    let mut second = Terminal::open(&mut user.command(&["attach", &id]));
    second.expect("99\n100");
    assert_has(&second.raw_text(), "1\r\n2\r\n3\r\n");
    let mut third = Terminal::open(&mut user.command(&["attach", &id[..4]]));
    second.expect("another terminal attached");
    third.expect("100");
    third.send("\x11");
    third.expect("detached");
    let mut last = Terminal::open(&mut user.command(&["attach", &id]));
    last.expect("100");
    last.send("\r");
    assert_eq!(last.exit_code(), 4);
}

#[test]
fn a_session_left_idle_after_a_hang_up_is_stopped() {
    let user = with_agent(&format!("echo ready; {HANG}")).conf("DETACHED_IDLE=1");
    let mut terminal = Terminal::open(&mut user.command(&[]));
    terminal.expect("ready");
    let id = only_session(&user);
    terminal.hang_up();
    let session = user.wait(&id);
    assert_eq!(
        (&session["state"], &session["reason"]),
        (&"stopped".into(), &"left idle after its terminal closed".into())
    );
}

#[test]
fn terminating_tommy_stops_the_session() {
    let user = with_agent(&format!("echo $$ > $SANDBOX/pid; echo ready; {HANG}"));
    let mut terminal = Terminal::open(&mut user.command(&[]));
    terminal.expect("ready");
    signal(terminal.pid(), Signal::SIGTERM);
    assert_eq!(terminal.exit_code(), 143);
    assert!(!is_alive(pid_in(&user, "pid")));
    assert_eq!(user.json(&["ps", "--all"])[0]["state"], "stopped");
}

#[test]
fn an_interactive_exit_hangs_up_background_jobs_but_spares_nohup() {
    let user = with_agent(
        "sleep 600 & echo $! > $SANDBOX/job
         nohup sh -c 'echo $$ > $SANDBOX/server; exec sleep 600' >/dev/null 2>&1 &
         read go < $GATE",
    );
    let mut terminal = Terminal::open(&mut user.command(&[]));
    let (job, server) = (pid_in(&user, "job"), pid_in(&user, "server"));
    user.open_gate();
    assert_eq!(terminal.exit_code(), 0);
    eventually("the job to end", || (!is_alive(job)).then_some(()));
    assert!(is_alive(server));
    signal(server, Signal::SIGKILL);
}

#[test]
fn a_detached_harness_gets_answers_from_the_terminal_and_its_dialog_blocks() {
    let user = with_agent(
        r#"stty raw -echo; printf 'ab\033[6n'; head -c 6 | tr '\033' E > $SANDBOX/reply; echo >> $SANDBOX/reply
           printf 'Do you trust the files in this folder?'; head -c 1 > $SANDBOX/key; printf '\033[2J'; exec sleep 600"#,
    );
    let id = user.json(&["--detach"])["id"].as_str().unwrap().to_owned();
    assert_eq!(user.await_file("reply"), "E[1;3R");
    assert_eq!(user.await_session(&id, "state", "blocked")["reason"], "asks whether to trust this folder");
    assert_has(user.tommy(&["steer", &id, "answer", "yes"]).fails(1), "presses no key");
    assert_eq!(user.read(user.root.join("key")), "");
    let mut terminal = Terminal::open(&mut user.command(&["attach", &id]));
    terminal.expect("Do you trust");
    terminal.send("y");
    user.await_session(&id, "state", "running");
}

#[test]
fn a_flood_into_a_stalled_terminal_stalls_nothing_else() {
    let user = with_agent("echo $PPID > $SANDBOX/keeper; seq 400000; echo flooded | tee $SANDBOX/done; read line")
        .harness("silent", HANG)
        .harness("quick", "echo fine");
    let mut stalled = Terminal::open(&mut user.command(&[]));
    let keeper = pid_in(&user, "keeper");
    user.run_detached("silent", "never gets ready");
    assert_eq!(user.tommy(&["run", "--harness", "quick", "x"]).ok(), "fine\n");
    user.await_file("done");
    assert!(crate::support::private_kilobytes(keeper) < 20_000);
    stalled.expect("400000\nflooded");
    stalled.send("\r");
    assert_eq!(stalled.exit_code(), 0);
}

#[test]
fn without_a_terminal_the_streams_stay_apart_and_unchanged() {
    let user = with_agent("cat; echo complaint >&2; test -t 1 || exit 5");
    let input = "no newline at the end, ".repeat(100_000);
    let ran = Ran::with_input(&mut user.command(&[]), input.clone());
    assert_eq!((ran.code, ran.stderr.as_str()), (5, "complaint\n"));
    assert!(ran.stdout == input);
}

#[test]
fn a_closed_pipe_stops_the_session_quietly() {
    let user = with_agent("yes");
    let mut tommy = user.command(&[]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(tommy.stdout.take());
    assert_lacks(&Ran::finish(tommy).stderr, "panicked");
    assert_eq!(user.json(&["ps", "--all"])[0]["state"], "stopped");
}

#[test]
fn the_screen_of_a_running_session_is_in_its_logs() {
    let user = with_agent(&format!(r"printf 'working 10%%\rworking 99%%'; {HANG}"));
    let id = user.json(&["--detach"])["id"].as_str().unwrap().to_owned();
    await_log(&user, &id, "working 99%");
    assert_lacks(&user.logs(&id), "10%");
}

#[test]
fn a_mistyped_command_or_option_never_reaches_the_harness() {
    let user = with_agent(r#"shift; echo "prompted: $*""#);
    assert_has(user.tommy(&["recal", "x"]).fails(2), "did you mean `tommy recall`");
    assert_has(user.tommy(&["run", "--detatch"]).fails(2), "no such option");
    assert_has(user.tommy(&["-p", "fix the bug"]).fails(2), "unknown project");
    assert_eq!(user.tommy(&["--", "recal", "-p"]).ok(), "prompted: recal -p\n");
    assert_eq!(user.tommy(&["--version"]).ok(), format!("tommy, version {}\n", tommy_proto::RELEASE));
}
