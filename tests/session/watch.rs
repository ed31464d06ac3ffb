use super::HANG;
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks, eventually};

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
    watch.expect("more below");
    watch.expect("asks: Which colour?");
    watch.send("jjjjjj");
    for text in ["chore 6", "more above", "1 needs you", "PLATFORM-12345 held"] {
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
    watch.expect("new session in app");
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

#[test]
fn one_key_does_not_answer_a_question_that_is_not_on_the_screen_whole() {
    let script = r#"exec bash -c 'exec 3<>/dev/tcp/127.0.0.1/$TOMMY_CTRL_PORT
        cat $SANDBOX/question >&3; read -r answer <&3; echo "$answer"'"#;
    let user = Sandbox::new().harness("asks", script);
    let text = format!("{}The last line", "A line\n".repeat(40));
    let question = serde_json::json!({ "type": "question", "text": text, "options": ["Red"] });
    user.write(user.root.join("question"), format!("{question}\n"));
    let id = user.run_detached("asks", "paint it");
    let mut watch = Terminal::open(&mut user.command(&["watch"]));
    watch.expect("a shows all of it");
    watch.send("1");
    watch.expect("Answer:");
    assert_eq!(user.json(&["ps"])[0]["activity"], "asking");
    watch.send("\x1b[6~\x1b[6~");
    watch.expect("The last line");
    watch.send("1\r");
    user.wait(&id);
    assert_has(&user.logs(&id), r#""text":"Red""#);
}

#[test]
fn a_diff_is_read_whole_and_by_turn_and_the_last_turn_is_undone() {
    let script = r#"for colour in red blue; do read go < $GATE; echo '{"prompt": "Paint"}' | $TOMMY hook UserPromptSubmit
        echo $colour > shed; echo "{\"last_assistant_message\": \"It is $colour.\"}" | $TOMMY hook Stop; done; read end"#;
    let user = Sandbox::new().harness("painter", script);
    user.write("shed", "bare\n");
    user.commit_all();
    let mut watch = Terminal::open(&mut user.command(&["watch"]));
    let id = user.json(&["--harness", "painter", "--detach"])["id"].as_str().unwrap().to_owned();
    for (turn, answer) in [("1", "It is red."), ("2", "It is blue.")] {
        user.open_gate();
        watch.expect(answer);
        eventually("the turn's snapshot", || (user.tommy(&["diff", &id, "--turn", turn]).code == 0).then_some(()));
    }
    let right = "\x1b[C";
    for (keys, removed, added) in [("d", "-bare", "+blue"), (right, "-bare", "+red"), (right, "-red", "+blue")] {
        watch.send(keys);
        watch.until(added, |watch| [removed, added].iter().all(|line| watch.screen().contents().contains(line)));
    }
    watch.send(" uy");
    watch.expect("undid");
    assert_eq!(user.read("shed"), "red\n");
}

#[test]
fn the_filter_narrows_the_list_and_pasted_text_is_never_taken_for_keys() {
    let user = Sandbox::new().harness("idle", HANG);
    user.run_detached("idle", "Paint the shed");
    let roof = user.run_detached("idle", "Tile the roof");
    let mut watch = Terminal::open(&mut user.command(&["watch"]));
    watch.expect("Paint the shed");
    watch.send("\x1b[200~sy\x1b[201~/ROOF\r");
    watch.until("the filter", |watch| !watch.screen().contents().contains("Paint the shed"));
    watch.send("sy");
    assert_eq!(user.wait(&roof)["state"], "stopped");
    assert_eq!(user.json(&["ps"])[0]["title"], "Paint the shed");
}
