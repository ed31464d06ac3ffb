//! From a turn to a landed change: checks of turns, trial merges, and `tommy land`.

mod checks;
mod clashes;
mod crashes;
mod landing;
mod outcomes;
mod pull_requests;

use std::{cell::Cell, fs, path::PathBuf};

use serde_json::Value;

use crate::support::{Sandbox, eventually};

/// Takes each script that a test hands it as one turn, and notes what its hooks tell it. Given a task, it runs
/// `$SANDBOX/on-task` and ends.
const AGENT: &str = r#"
if [ -e "$SANDBOX/on-task" ]; then . "$SANDBOX/on-task"; exit; fi
hook() { echo '{"prompt":"Go on"}' | "$TOMMY" hook "$1" >> "$SANDBOX/heard-$TOMMY_SESSION"; }
hook SessionStart
number=1
while [ -d "$SANDBOX" ]; do
    turn=$SANDBOX/turn-$TOMMY_SESSION-$number
    [ -e "$turn" ] || { sleep 0.05; continue; }
    hook UserPromptSubmit
    . "$turn"
    hook Stop
    echo > "$turn.done"
    number=$((number + 1))
done"#;

/// Runs each test with the library loaded. While the tree has a file named `slow`, it waits for `$SANDBOX/go`.
const CHECK: &str = r#"
echo $$ >> "$SANDBOX/checks"
while [ -e slow ] && [ ! -e "$SANDBOX/go" ] && [ -d "$SANDBOX" ]; do sleep 0.05; done
for test in tests/*.sh; do (. ./lib.sh; . "./$test") 2>/dev/null || { echo "FAILED $test"; exit 1; }; done
"#;
const LIBRARY: &str = "greet() { echo hello; }\n\n\n\n\nlimit=1\n";
const RENAME: &str = "for file in lib.sh tests/greet.sh; do sed s/greet/welcome/ $file > new; mv new $file; done";
const CALL_OLD_NAME: &str = "echo greet > tests/again.sh";
const BREAK: &str = "echo 'greet() { echo bye; }' >> lib.sh";

/// A project with no tommy.yaml.
fn unchecked_project() -> Sandbox {
    let user = Sandbox::new().harness("agent", AGENT).conf("HARNESS=agent");
    user.write("lib.sh", LIBRARY);
    user.write("tests/greet.sh", "[ \"$(greet)\" = hello ]\n");
    user.write("check.sh", CHECK);
    user.write(".gitignore", "build\n");
    user.commit_all();
    user
}

/// A trusted project whose check is `CHECK`.
fn project() -> Sandbox {
    project_with("verify: sh check.sh")
}

fn project_with(settings: &str) -> Sandbox {
    let user = unchecked_project();
    user.write("tommy.yaml", format!("tommy:\n  version: 1\n  {settings}\n"));
    user.commit_all();
    user.tommy(&["trust"]).ok();
    user
}

/// An interactive session of `AGENT`.
struct Agent<'a> {
    user: &'a Sandbox,
    id: String,
    turns: Cell<u32>,
}

impl<'a> Agent<'a> {
    #[track_caller]
    fn start(user: &'a Sandbox, flags: &[&str]) -> Self {
        let session = user.json(&[flags, &["--detach"]].concat());
        Self { user, id: session["id"].as_str().unwrap().to_owned(), turns: Cell::new(0) }
    }

    #[track_caller]
    fn isolated(user: &'a Sandbox) -> Self {
        Self::start(user, &["--isolate"])
    }

    /// An isolated session that has done this and ended.
    #[track_caller]
    fn finished(user: &'a Sandbox, script: &str) -> Self {
        let agent = Self::isolated(user);
        agent.turn(script);
        user.json(&["stop", &agent.id]);
        agent
    }

    /// Starts a turn, and gives the name of the file that marks its end.
    fn begin(&self, script: &str) -> String {
        self.turns.set(self.turns.get() + 1);
        let name = format!("turn-{}-{}", self.id, self.turns.get());
        let draft = self.user.write(self.user.root.join(format!("draft-{}", self.id)), script);
        fs::rename(draft, self.user.root.join(&name)).unwrap();
        format!("{name}.done")
    }

    #[track_caller]
    fn turn(&self, script: &str) {
        self.user.await_file(&self.begin(script));
    }

    fn row(&self) -> Value {
        let all = self.user.json(&["ps", "--all"]);
        all.as_array().unwrap().iter().find(|row| row["id"] == self.id).unwrap().clone()
    }

    #[track_caller]
    fn await_row(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || Some(self.row()).filter(&holds))
    }

    #[track_caller]
    fn await_check(&self, state: &str) -> Value {
        self.await_row(&format!("the check to be {state}"), |row| row["check"]["state"] == state)
    }

    fn workdir(&self) -> PathBuf {
        self.row()["workdir"].as_str().unwrap().into()
    }

    /// All that its hooks have told it, once a further turn has collected what was waiting.
    fn heard(&self) -> String {
        self.turn(":");
        self.user.read(self.user.root.join(format!("heard-{}", self.id)))
    }

    #[track_caller]
    fn land(&self) -> Value {
        let landed = self.user.json(&["land", &self.id]);
        assert_eq!(landed["landed"], true);
        landed
    }

    /// Expects a refusal that changes nothing, and gives its reason.
    #[track_caller]
    fn refusal(&self, flags: &[&str]) -> String {
        let state = || (self.user.git(&["rev-parse", "main"]), self.user.git(&["status", "--porcelain"]));
        let before = state();
        let ran = self.user.tommy(&[&["land", &self.id, "--json"], flags].concat());
        ran.fails(1);
        let reply = ran.json();
        assert_eq!((&reply["landed"], &reply["commit"]), (&false.into(), &Value::Null));
        assert_eq!(state(), before);
        reply["reason"].as_str().unwrap().to_owned()
    }
}

/// The process of each check that has started, oldest first.
fn checks_started(user: &Sandbox) -> Vec<i32> {
    let log = fs::read_to_string(user.root.join("checks")).unwrap_or_default();
    log.lines().map(|pid| pid.parse().unwrap()).collect()
}

#[track_caller]
fn await_checks_started(user: &Sandbox, count: usize) -> Vec<i32> {
    eventually("a check to start", || Some(checks_started(user)).filter(|started| started.len() >= count))
}

fn let_slow_checks_go(user: &Sandbox) {
    user.write(user.root.join("go"), "");
}

fn hook(user: &Sandbox, name: &str, script: &str) {
    fs::create_dir_all(user.project.join(".git/hooks")).unwrap();
    fs::rename(user.program("hook-draft", script), user.project.join(".git/hooks").join(name)).unwrap();
}
