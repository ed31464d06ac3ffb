//! Worktrees, the snapshots of turns, `tommy diff`, `tommy undo` and `tommy clean`.

mod clean;
mod isolate;
mod turns;
mod undo;

use std::{cell::Cell, fs, path::PathBuf, process::Stdio};

use serde_json::Value;

use crate::support::{Ran, Sandbox, eventually, is_alive, signal};

/// Runs each script that a test hands it, and notes what its hooks tell it. A headless run's script is its task.
const AGENT: &str = r#"
hook() { printf %s "${2:-"{}"}" | "$TOMMY" hook "$1" >> "$SANDBOX/heard-$TOMMY_SESSION"; }
edit() { hook PreToolUse "{\"tool_name\": \"Write\", \"tool_input\": {\"file_path\": \"$1\"}}"; echo "$2" >> "$1"; }
if [ -n "$TOMMY_TASK_FILE" ]; then . "$TOMMY_TASK_FILE"; exit; fi
number=1
while [ -d "$SANDBOX" ]; do
    step=$SANDBOX/step-$TOMMY_SESSION-$number
    [ -e "$step" ] || { sleep 0.02; continue; }
    . "$step" > "$step.out" 2>&1
    echo > "$step.done"
    number=$((number + 1))
done"#;
const POEM: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\n";

fn project() -> Sandbox {
    let user = Sandbox::new().harness("agent", AGENT).conf("HARNESS=agent");
    user.write("poem.txt", POEM);
    user.write("src/lib.txt", "library\n");
    user.write(".gitignore", "build/\n.env\n");
    user.commit_all();
    user
}

/// A trusted project with these lines in its tommy.yaml.
fn project_with(settings: &str) -> Sandbox {
    let user = project();
    user.write("tommy.yaml", format!("tommy:\n  version: 1\n  {}\n", settings.replace('\n', "\n  ")));
    user.commit_all();
    user.tommy(&["trust"]).ok();
    user
}

/// A session of `AGENT`.
struct Agent<'a> {
    user: &'a Sandbox,
    id: String,
    steps: Cell<u32>,
}

impl<'a> Agent<'a> {
    #[track_caller]
    fn start(user: &'a Sandbox, args: &[&str]) -> Self {
        let agent = Self::of(user, &user.json(&[&["--detach"], args].concat()));
        agent.does(":");
        agent
    }

    /// A headless run, once it has ended.
    #[track_caller]
    fn run(user: &'a Sandbox, flags: &[&str], script: &str) -> Self {
        Self::of(user, &user.json(&[&["run", script], flags].concat()))
    }

    fn of(user: &'a Sandbox, session: &Value) -> Self {
        Self { user, id: session["id"].as_str().unwrap().to_owned(), steps: Cell::new(0) }
    }

    /// Gives what the script printed.
    #[track_caller]
    fn does(&self, script: &str) -> String {
        self.steps.set(self.steps.get() + 1);
        let name = format!("step-{}-{}", self.id, self.steps.get());
        let draft = self.user.write(self.user.root.join(format!("draft-{}", self.id)), script);
        fs::rename(draft, self.user.root.join(&name)).unwrap();
        self.user.await_file(&format!("{name}.done"));
        self.user.read(self.user.root.join(format!("{name}.out"))).trim_end().to_owned()
    }

    /// As Claude Code and Codex report one.
    #[track_caller]
    fn turn(&self, script: &str) {
        self.does(&format!("hook UserPromptSubmit\n{script}\nhook Stop"));
    }

    #[track_caller]
    fn stop(&self) {
        self.user.json(&["stop", &self.id]);
    }

    fn row(&self) -> Value {
        let all = self.user.json(&["ps", "--all"]);
        all.as_array().unwrap().iter().find(|row| row["id"] == self.id).unwrap().clone()
    }

    fn workdir(&self) -> PathBuf {
        self.row()["workdir"].as_str().unwrap().into()
    }

    fn tommy(&self, command: &str, flags: &[&str]) -> Ran {
        self.user.tommy(&[&[command, &self.id], flags].concat())
    }

    /// Such as `poem.txt +1 -0`.
    #[track_caller]
    fn diff(&self, flags: &[&str]) -> Vec<String> {
        let changes = self.user.json(&[&["diff", &self.id], flags].concat());
        let describe =
            |file: &Value| format!("{} +{} -{}", file["path"].as_str().unwrap(), file["added"], file["removed"]);
        changes["files"].as_array().unwrap().iter().map(describe).collect()
    }

    #[track_caller]
    fn undo(&self, flags: &[&str]) -> Vec<String> {
        serde_json::from_value(self.user.json(&[&["undo", &self.id], flags].concat())["files"].clone()).unwrap()
    }

    /// Expects a refusal that changes no file, and gives its message.
    #[track_caller]
    fn refused_undo(&self, flags: &[&str]) -> String {
        let before = files(self.user, ".");
        let refusal = self.tommy("undo", flags).fails(1).to_owned();
        assert_eq!(files(self.user, "."), before);
        refusal
    }
}

const NOTHING: [&str; 0] = [];

/// The name, kind, mode and checksum of everything below a folder of the project, but for `.git`.
fn files(user: &Sandbox, folder: &str) -> String {
    let list = r#"cd "$0"; find . -name .git -prune -o -exec ls -ldn {} + | awk '{$2=$3=$4=$5=$6=$7=$8=""; print}' | sort
                  find . -name .git -prune -o -type f -exec cksum {} + | sort"#;
    Ran::of(user.outside("sh").args(["-c", list, folder])).ok().to_owned()
}

/// Runs a command, and kills the daemon as soon as that has begun to change files.
fn kill_daemon_during(user: &Sandbox, args: &[&str], has_begun: impl Fn() -> bool) {
    let daemon = user.daemon_pid();
    let mut command = user.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    // The changes take milliseconds, so a loop that sleeps would miss them.
    while !has_begun() && command.try_wait().unwrap().is_none() {}
    signal(daemon, nix::sys::signal::Signal::SIGKILL);
    command.wait().unwrap();
    eventually("the daemon to die", || (!is_alive(daemon)).then_some(()));
}
