use super::HANG;
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks};

const ASKS: &str = r#"exec bash -c 'exec 3<>/dev/tcp/127.0.0.1/$TOMMY_CTRL_PORT
    echo "{\"type\": \"question\", \"text\": \"Which colour?\"}" >&3; read -r answer <&3; echo "$answer"'"#;

#[test]
fn one_reading_puts_what_waits_first() {
    let user = Sandbox::new().harness("asks", ASKS);
    let id =
        user.json(&["run", "paint \x1b[31mit", "--harness", "asks", "--ticket", "APP-7", "--detach"])["id"].clone();
    user.await_session(id.as_str().unwrap(), "state", "blocked");
    let overview = user.json(&["watch", "--once"]);
    assert_eq!([&overview["waiting"][0]["session"], &overview["sessions"][0]["id"]], [&id, &id]);
    assert_eq!(overview["leases"][0]["ticket"], "APP-7");
    let text = user.tommy(&["watch", "--once"]).ok().to_owned();
    assert!(text.starts_with("Waiting for you\n"), "{text}");
    assert_has(&text, "APP-7 held");
    assert_lacks(&text, "\x1b");
}

#[test]
fn a_small_screen_keeps_every_section_and_the_selection_in_view() {
    let user = Sandbox::new().harness("asks", ASKS).harness("idle", HANG);
    user.json(&["run", "paint it", "--harness", "asks", "--ticket", "PLATFORM-12345", "--detach"]);
    (1..=6).for_each(|number| drop(user.run_detached("idle", &format!("chore {number}"))));
    let mut watch = Terminal::sized(&mut user.command(&["watch"]), 17, 100);
    watch.expect("Sessions  +2 more");
    watch.expect("PLATFORM-12345  ");
    watch.send("jjjjjj");
    for text in ["chore 6", "asks: Which colour?", "PLATFORM-12345 held", "nothing is waiting to be sent"] {
        watch.expect(text);
    }
}

#[test]
fn the_screen_follows_events_and_its_keys_answer_show_logs_attach_and_stop() {
    let user = Sandbox::new().harness("asks", ASKS).harness("chat", &format!("echo at your service; {HANG}"));
    let mut watch = Terminal::open(&mut user.command(&["watch"]));
    watch.expect("Sessions");
    let asking = user.run_detached("asks", "paint it");
    watch.expect("asks: Which colour?");
    watch.send("ablux\x7fe\r");
    assert_eq!(user.wait(&asking)["state"], "done");
    watch.expect("done");
    watch.send("l");
    watch.expect(r#""text":"blue""#);
    watch.send(" ");

    let chat = user.json(&["--harness", "chat", "--detach"])["id"].as_str().unwrap().to_owned();
    watch.expect(&chat);
    watch.send("k\r");
    watch.expect("at your service");
    watch.send("\x1d");
    watch.expect("q quit");
    watch.send("sy");
    assert_eq!(user.wait(&chat)["state"], "stopped");
    watch.send("q");
    assert_eq!(watch.exit_code(), 0);
    assert!(!watch.screen().alternate_screen());
}
