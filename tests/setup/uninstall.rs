use crate::support::{Sandbox, assert_has, assert_lacks, eventually};

#[test]
fn uninstalling_keeps_the_data_unless_told_and_never_takes_what_is_not_tommys() {
    let user = super::aliases::user_of("bash").conf("WAVE_LIMIT=2");
    let home = user.paths().home().to_owned();
    user.write(user.home.join(".bashrc"), "export A=1\n");
    user.tommy(&["setup", "--alias"]).ok();
    user.tommy(&["setup", "zed"]).ok();
    user.tommy(&["remember", "Walruses sleep afloat."]).ok();
    assert_has(user.tommy(&["uninstall"]).ok(), "Your data stays");
    assert_eq!(user.read(user.home.join(".bashrc")), "export A=1\n");
    assert_eq!(user.tommy(&["daemon", "status"]).code, 1);
    assert_lacks(user.tommy(&["setup", "--remove"]).ok(), "  remove ");
    assert_has(user.tommy(&["recall", "walruses"]).ok(), "sleep afloat");

    user.write(home.join("notes.txt"), "mine");
    let shared = user.write(user.home.join("shared/core.md"), "ours");
    std::os::unix::fs::symlink(shared.parent().unwrap(), user.paths().prompts()).unwrap();
    user.json(&["uninstall", "--purge-data"]);
    let left: Vec<_> = home.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!((left, user.read(shared)), (vec!["notes.txt".into()], "ours".to_owned()));
}

#[test]
fn nothing_is_purged_by_an_agent_or_under_one_or_over_unmerged_work() {
    let script = format!(
        r#"{} uninstall --purge-data 2> "$SANDBOX/said"; echo > "$SANDBOX/tried"; read go < "$GATE""#,
        env!("CARGO_BIN_EXE_tommy")
    );
    let user = Sandbox::new().harness("agent", &script);
    let id = user.run_detached("agent", "anything");
    user.await_file("tried");
    assert_has(&user.read(user.root.join("said")), "only a person may uninstall");
    assert_has(user.tommy(&["uninstall", "--purge-data", "--force"]).fails(1), "still running");
    user.open_gate();
    user.wait(&id);
    user.write(user.paths().worktrees().join("3fa1c2d9/kept/draft"), "work");
    let refusal = || Some(user.tommy(&["uninstall", "--purge-data"])).filter(|it| !it.stderr.contains("still running"));
    assert_has(eventually("the keeper to go", refusal).fails(1), "may hold work");
    user.json(&["uninstall", "--purge-data", "--force"]);
    assert!(!user.paths().state().exists());
}

#[test]
fn uninstalling_takes_the_worktree_for_checks_out_of_the_repository() {
    let user = Sandbox::new().harness("agent", "echo new > new.txt");
    user.write("package.json", r#"{"scripts": {"test": "true"}}"#);
    user.program("npm", "true");
    user.commit_all();
    user.tommy(&["trust"]).ok();
    let id = user.run_detached("agent", "Add a file");
    eventually("the check", || (user.wait(&id)["check"]["state"] == "passed").then_some(()));
    let in_repository = || {
        let names = user.project.join(".git").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        names.filter(|name| name.to_string_lossy().starts_with("tommy-checks-")).count()
    };
    assert_eq!(in_repository(), 1);
    eventually("the keeper to go", || (user.tommy(&["uninstall"]).code == 0).then_some(()));
    assert_eq!(in_repository(), 0);
}
