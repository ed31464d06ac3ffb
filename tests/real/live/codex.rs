//! What is particular to Codex, whose interface reaches its server through Tommy.

use super::{Live, gated_command, said_by_user, set_up};
use crate::{
    real::support::{Harness, Step},
    support::{assert_has, assert_lacks},
};

#[test]
#[ignore = "needs Codex"]
fn a_file_that_the_users_profile_denies_stays_denied_in_a_new_conversation() {
    let (user, model) = set_up(Harness::Codex);
    let secret = user.write("secret.txt", "the-denied-words");
    let config = user.home.join(".codex/config.toml");
    let profile = format!(
        "default_permissions = \"mine\"\npermissions.mine = {{ extends = \":workspace\", filesystem = {{ {secret:?} = \"deny\" }} }}\n"
    );
    user.write(&config, profile + &user.read(&config));
    let mut live = Live::open(&user, Harness::Codex);
    for answer in ["It is closed.", "It is still closed."] {
        model.script([Harness::Codex.confined_shell("cat secret.txt"), Step::say(answer)]);
        live.send("Read it");
        live.await_answer(answer);
        live.window.submit("/new");
        live.await_row("a new conversation", |row| row["last_answer"].is_null());
    }
    assert_eq!(model.requests().len(), 4);
    assert_lacks(&model.requests().concat(), "the-denied-words");
}

#[test]
#[ignore = "needs Codex"]
fn without_a_server_it_is_followed_and_woken_but_answered_only_in_its_terminal() {
    let (user, model) = set_up(Harness::Codex);
    model.script([gated_command(Harness::Codex), Step::say("Shall I go on?"), Step::say("Going on.")]);
    let mut live = Live::starting(&user, Harness::Codex, &["codex", "--add-dir", user.home.to_str().unwrap()]);
    live.window.submit("Run it");
    live.await_question("touch started");
    assert_has(user.tommy(&["steer", &live.id, "answer", "yes"]).fails(1), "--add-dir");
    live.press_in_dialog("\r");
    live.await_field("activity", "working");
    user.open_gate();
    live.await_answer("Shall I go on?");

    live.window.submit("Wait for me");
    live.await_answer("Going on.");
    live.send("yes, go ahead");
    live.await_answer("ok");
    assert_eq!(said_by_user(&model.requests()[3]), ["yes, go ahead"]);
}

#[test]
#[ignore = "needs Codex"]
fn a_folder_in_a_worktree_of_a_trusted_repository_is_trusted_and_a_cut_turn_is_not_said_to_go_on() {
    let (user, model) = set_up(Harness::Codex);
    user.write("src/main.rs", "");
    user.commit_all();
    user.git(&["worktree", "add", "-q", "../other"]);
    model.script([Step::say("Never heard.").held()]);
    let mut live = Live::of(&user, Harness::Codex, &["codex", "--cd", user.root.join("other/src").to_str().unwrap()]);
    live.send("Paint the walls");
    model.await_held();
    live.window.submit("/quit");
    assert_eq!(live.window.terminal.exit_code(), 0);
    let last_words = live.window.terminal.screen().contents();
    assert_has(&last_words, "codex resume");
    assert_lacks(&last_words, "work continues");
}
