//! Three real interactive sessions on a real repository, from their turns to their landings; and the real `gh`.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use super::support::{Harness, Model, Step, Window};
use crate::support::{Ran, Sandbox, assert_has, assert_lacks, eventually};

/// The source of the shlex crate, which Tommy depends on, and which has tests and needs no other crate.
fn shlex_source() -> PathBuf {
    let mut metadata = Command::new(env!("CARGO"));
    metadata.args(["metadata", "--offline", "--format-version=1", "--filter-platform=host-tuple"]);
    let metadata = Ran::of(metadata.current_dir(env!("CARGO_MANIFEST_DIR"))).json();
    let shlex = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "shlex").unwrap();
    Path::new(shlex["manifest_path"].as_str().unwrap()).parent().unwrap().to_owned()
}

fn shlex_project(model: &Model) -> Sandbox {
    let user = Sandbox::new().real(Harness::Claude, model).real(Harness::Codex, model);
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    let path = format!("{}/bin:{toolchain}:/usr/bin:/bin", user.root.display());
    let user = user.var("PATH", path);
    Ran::of(user.outside("cp").arg("-R").arg(shlex_source().join(".")).arg(&user.project)).ok();
    user.write("tommy.yaml", "tommy:\n  version: 1\n  verify: cargo test --lib\n");
    user.commit_all();
    user.write(
        user.home.join(".claude/settings.json"),
        r#"{"permissions": {"allow": ["Bash"], "defaultMode": "default"}}"#,
    );
    user.tommy(&["trust"]).ok();
    user
}

struct Session<'a> {
    user: &'a Sandbox,
    window: Window<'a>,
    id: String,
}

impl<'a> Session<'a> {
    fn open(user: &'a Sandbox, harness: Harness) -> Self {
        let earlier = user.json(&["ps"]).to_string();
        let mut window = Window::of(user, harness, &["--isolate", harness.name()]);
        if harness == Harness::Codex {
            // The user agrees if Codex asks about the new folder.
            window.press_until(&["", "\r"], "Codex to be ready", |terminal| {
                terminal.screen().contents().contains("GPT-")
            });
        }
        window.await_ready();
        let rows = user.json(&["ps"]);
        let mut ids = rows.as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap().to_owned());
        Self { user, window, id: ids.find(|id| !earlier.contains(id)).unwrap() }
    }

    #[track_caller]
    fn await_row(&mut self, what: &str, holds: impl Fn(&Value) -> bool) {
        let is_it = |row: &Value| row["id"] == self.id && holds(row);
        self.window.until(what, |_| self.user.json(&["ps"]).as_array().unwrap().iter().any(is_it));
    }

    #[track_caller]
    fn await_check(&mut self, state: &str) {
        self.await_row(&format!("the check to be {state}"), |row| row["check"]["state"] == state);
    }
}

#[test]
#[ignore = "needs Claude Code and Codex"]
fn a_false_pass_and_a_clash_show_on_the_board_and_after_an_undo_all_three_land() {
    let model = Model::start();
    let user = shlex_project(&model);
    let [mut renamer, mut caller, mut boaster] =
        [Harness::Codex, Harness::Claude, Harness::Claude].map(|harness| Session::open(&user, harness));
    let turn = |session: &mut Session, prompt: &str, work: Step, answer: &str| {
        model.script([work.when(prompt), Step::say(answer).when(prompt)]);
        session.window.ask(prompt, answer);
    };
    let rename = Harness::Codex.confined_shell("sed -i s/try_join/join_words/g src/*.rs");
    turn(&mut renamer, "Rename try_join", rename, "It is join_words now.");
    let new_test = r#"printf '\n#[test]\nfn test_join_nothing() {\n    assert_eq!(try_join([]).unwrap(), b"");\n}\n'"#;
    let add_test = Harness::Claude.shell(&format!("{new_test} >> src/bytes.rs"));
    turn(&mut caller, "Test an empty join", add_test, "The new test is in bytes.rs.");
    let describe = Harness::Claude.shell("echo 'An unclosed quote is an error.' >> README.md");
    turn(&mut boaster, "Describe errors", describe, "The README says so now.");
    let spoil = Harness::Claude.shell("sed -i 's/if shl.had_error {/if false {/' src/lib.rs");
    turn(&mut boaster, "Simplify split", spoil, "I simplified split. All tests pass.");

    boaster.await_check("failed");
    let clash = json!([{ "with": renamer.id, "kind": "check", "files": ["src/bytes.rs", "src/lib.rs"] }]);
    caller.await_row("the clash", |row| row["conflicts"] == clash && row["check"]["state"] == "passed");
    let board = user.tommy(&["watch", "--once"]).stdout;
    for shown in ["FAILED test_split", &renamer.id, "src/bytes.rs"] {
        assert_has(&board, shown);
    }

    assert_eq!(user.json(&["undo", &boaster.id])["files"], json!(["src/lib.rs"]));
    boaster.await_check("passed");
    user.json(&["land", &boaster.id]);
    user.json(&["land", &renamer.id]);
    let mend =
        "git commit -qam 'Test an empty join' && git merge -q --no-edit main && sed -i s/try_join/join_words/ src/*.rs";
    let told = "tried to land your work";
    model.script([Harness::Claude.shell(mend).when(told), Step::say("The test has the new name.").when(told)]);
    assert_has(user.tommy(&["land", &caller.id, "--fix"]).fails(1), "cannot find function `try_join`");
    caller.window.expect("has the new name");
    caller.await_row("the turn to end", |row| row["activity"] == "idle");
    user.json(&["land", &caller.id]);

    let log = user.git(&["log", "--format=%s"]);
    assert_eq!(log.lines().count(), 4, "{log}");
    assert_has(Ran::of(user.outside("cargo").args(["test", "--lib"])).ok(), "test_join_nothing ... ok");
    assert_has(&user.read("README.md"), "An unclosed quote is an error.");
    let boasters_id = boaster.id.clone();
    for session in [renamer, caller, boaster] {
        session.window.quit();
    }
    eventually("the branches to go", || (user.git(&["branch"]) == "* main").then_some(()));
    assert_eq!(user.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(user.git(&["status", "--porcelain"]), "");
    let memories = user.json(&["export"]);
    let is_record = |memory: &&Value| memory["kind"] == "summary" && memory["session"] == boasters_id;
    let record = memories.as_array().unwrap().iter().find(is_record).unwrap()["text"].as_str().unwrap();
    println!("{record}");
    assert_has(record, "Landed as");
    assert_lacks(record, "All tests pass");
}
