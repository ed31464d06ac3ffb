use std::fs;

use super::{Agent, NOTHING, POEM, files, kill_daemon_during, project};
use crate::support::{Ran, assert_has};

#[test]
fn an_undo_restores_every_kind_of_change_tells_the_agent_and_can_be_undone() {
    let user = project();
    user.write(".gitattributes", "* text=auto\n");
    user.write("dos.txt", "one\r\ntwo\r\n");
    user.write("was-file", "file\n");
    user.write("was-folder/inner", "inner\n");
    user.commit_all();
    user.write("untracked -*.txt", "the user's\n");
    user.write("private.txt", "private\n");
    Ran::of(user.outside("chmod").args(["600", "private.txt"])).ok();
    let before = files(&user, ".");
    let agent = Agent::start(&user, &[]);
    agent.turn(
        r"printf 'three\r\n' >> dos.txt; chmod +x poem.txt; echo more >> private.txt; rm untracked*; mv src moved
          rm -r was-file was-folder; mkdir -p was-file/deep; echo x > was-file/deep/x; ln -s poem.txt was-folder",
    );
    let after = files(&user, ".");
    assert_eq!(agent.undo(&[]).len(), 10);
    assert_eq!(files(&user, "."), before);
    assert_eq!(agent.diff(&[]), NOTHING);
    agent.does("hook UserPromptSubmit");
    assert_has(&user.read(user.root.join(format!("heard-{}", agent.id))), "The user undid your turn 1");
    agent.undo(&[]);
    assert_eq!(files(&user, "."), after);
}

#[test]
fn later_edits_stay_and_an_overlap_refuses_the_whole_undo() {
    let user = project();
    let agent = Agent::start(&user, &[]);
    agent.does("sed s/two/TWO/ poem.txt > new; mv new poem.txt; echo new > new.txt; hook Stop");
    agent.does("echo later > later.txt; hook Stop");
    user.write("poem.txt", POEM.replace("two", "2"));
    assert_has(&agent.refused_undo(&["--turn", "1"]), "later edits overlap its changes to poem.txt");
    user.write("poem.txt", POEM.replace("two", "TWO").replace("seven", "SEVEN"));
    assert_eq!(agent.undo(&["--turn", "1"]), ["new.txt", "poem.txt"]);
    assert_eq!(user.read("poem.txt"), POEM.replace("seven", "SEVEN"));
    assert_has(&agent.refused_undo(&["--turn", "1"]), "already gone");
    user.write("later.txt", "later, and edited\n");
    assert_has(&agent.refused_undo(&["--turn", "2"]), "later.txt");
    assert_has(&agent.does("$TOMMY undo $TOMMY_SESSION"), "only a person may undo");
}

#[test]
fn an_ignored_file_is_never_deleted_or_overwritten() {
    let user = project();
    user.write(".env", "KEY=1\n");
    user.write("notes.log", "notes\n");
    let agent = Agent::start(&user, &[]);
    agent.turn(r"printf 'build/\n*.log\n' > .gitignore; touch .env");
    assert_eq!(agent.undo(&[]), [".gitignore"]);
    assert_eq!([user.read(".env"), user.read("notes.log")], ["KEY=1\n", "notes\n"]);

    agent.turn("rm notes.log");
    user.write(".git/info/exclude", "*.log\n");
    user.write("notes.log", "newer notes\n");
    assert_has(&agent.refused_undo(&[]), "in the way of notes.log");
}

#[test]
fn a_resumed_agent_hears_of_an_undo_that_came_after_its_session() {
    let user = project();
    let first = Agent::run(&user, &[], "echo wrong > wrong.txt");
    first.undo(&[]);
    user.json(&["resume", &first.id, "cp $TOMMY_PROMPT_FILE $SANDBOX/prompt"]);
    assert_has(&user.read(user.root.join("prompt")), "The user undid your turn 1");
}

#[test]
fn a_daemon_killed_during_an_undo_leaves_the_files_before_or_after() {
    const FILES: usize = 3000;
    let user = project();
    let agent = Agent::run(&user, &[], &format!("mkdir many; cd many; seq {FILES} | xargs touch"));
    let count = || fs::read_dir(user.project.join("many")).map_or(0, Iterator::count);
    kill_daemon_during(&user, &["undo", &agent.id], || !user.project.join("many/1").exists());
    user.json(&["ps"]);
    assert_eq!((count(), user.git(&["status", "--porcelain", "--ignored"]).as_str()), (0, ""));
    assert_eq!(agent.undo(&[]).len(), FILES);
    assert_eq!(count(), FILES);
}

#[test]
fn work_that_the_user_puts_back_by_hand_is_no_part_of_the_next_turn() {
    let user = project();
    let agent = Agent::start(&user, &[]);
    agent.turn("echo nine >> poem.txt");
    agent.undo(&[]);
    user.write("poem.txt", format!("{POEM}nine\n"));
    agent.turn("echo new > new.txt");
    assert_eq!(agent.diff(&["--turn", "3"]), ["new.txt +1 -0"]);
}

#[test]
fn the_way_back_from_an_undo_by_title_can_be_pasted() {
    let user = project();
    user.json(&["run", "echo nine >> poem.txt", "--timeout", "5m"]);
    assert_has(user.tommy(&["undo", "echo nine"]).ok(), "`tommy undo 'echo nine' --turn 2`");
}

#[test]
fn an_undo_by_a_resumed_sessions_id_points_to_the_earlier_one() {
    let user = project();
    let first = Agent::run(&user, &[], "echo wrong > wrong.txt");
    let second = Agent::of(&user, &user.json(&["resume", &first.id, "true"]));
    assert_has(second.tommy("undo", &[]).fails(1), &format!("`tommy undo {}`", first.id));
}
