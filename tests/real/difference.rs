//! The same command lines on the bare harness and through the alias, for a user with strict settings.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::support::{Harness, Model, Step, Window, for_each_harness};
use crate::support::{Ran, Sandbox, assert_has, assert_lacks, eventually};

for_each_harness!(everyday_command_lines_do_the_same: Claude Codex);
for_each_harness!(a_conversation_looks_the_same_and_costs_little_more: Claude Codex);
for_each_harness!(a_continued_conversation_repeats_its_requests_and_hears_of_new_constraints: Claude Codex);
for_each_harness!(a_one_shot_call_gives_the_same_answer: Aider Goose Opencode Gemini Copilot Vibe Hermes);
for_each_harness!(a_conversation_is_journalled_and_costs_little_more: Aider Goose Opencode Gemini Copilot Vibe Hermes);

const SECRET: &str = "the-value-in-dot-env";
const RULE: &str = "Invoices are stored in whole cents";

/// A user who has lived in one harness, with or without the alias.
struct User {
    sandbox: Sandbox,
    model: Model,
    harness: Harness,
    has_alias: bool,
}

/// What one command line did, without what differs between any two runs.
#[derive(Debug, PartialEq)]
struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
    /// Of each request: the model that was asked, and what the tools gave or refused.
    requests: Vec<String>,
}

impl User {
    fn new(harness: Harness, has_alias: bool) -> Self {
        let model = Model::start();
        let sandbox = Sandbox::new().real(harness, &model);
        sandbox.write("AGENTS.md", "Indent with tabs.\n");
        sandbox.write(".gitignore", ".env\n");
        sandbox.write(".env", format!("VALUE={SECRET}\n"));
        sandbox.commit_all();
        let user = Self { sandbox, model, harness, has_alias };
        if harness == Harness::Claude {
            user.settle_in_claude()
        } else {
            user.settle_in_codex()
        };
        user
    }

    fn settle_in_claude(&self) {
        let guard = json!({ "type": "command", "command": "echo The hook of the user forbids this >&2; exit 2" });
        self.write_home(
            ".claude/settings.json",
            &json!({
                "model": "sonnet",
                "permissions": { "defaultMode": "default", "allow": ["Bash(echo:*)"], "deny": ["Read(./.env)", "Bash(rm:*)"] },
                "hooks": { "PreToolUse": [{ "matcher": "Write", "hooks": [guard] }] },
                "statusLine": { "type": "command", "command": "echo the status line of the user" },
                "spinnerTipsEnabled": false,
            })
            .to_string(),
        );
        self.write_home(".claude/commands/tidy.md", "Tidy up $ARGUMENTS.");
    }

    fn settle_in_codex(&self) {
        let usual = self.sandbox.read(self.sandbox.home.join(".codex/config.toml"));
        let strict = format!(
            r#"# Mine.
model = "gpt-6.2-sol"
developer_instructions = "Answer in few words."
default_permissions = "strict"
permissions.strict = {{ extends = ":workspace", filesystem = {{ {:?} = "deny" }} }}
tui.show_tooltips = false
"#,
            self.sandbox.project.join(".env")
        );
        self.write_home(".codex/config.toml", &(strict + &usual));
        self.write_home(".codex/quick.config.toml", "model = \"gpt-6-luna\"\n");
    }

    fn write_home(&self, path: &str, content: &str) {
        self.sandbox.write(self.sandbox.home.join(path), content);
    }

    fn command(&self, args: &[&str]) -> Command {
        let name = self.harness.name();
        let mut command = if self.has_alias { self.sandbox.command(&[name]) } else { self.sandbox.outside(name) };
        command.args(args);
        command
    }

    fn run(&self, args: &[&str], steps: &[Step]) -> Outcome {
        let earlier = self.model.requests().len();
        self.model.script(steps.to_vec());
        let ran = Ran::with_input(&mut self.command(args), "diff --git a/ledger b/ledger\n");
        let requests = self.model.requests()[earlier..].iter().map(|request| self.gist(request)).collect();
        Outcome {
            code: ran.code,
            stdout: steady(&self.sandbox, &ran.stdout),
            stderr: steady(&self.sandbox, &ran.stderr),
            requests,
        }
    }

    fn gist(&self, request: &str) -> String {
        assert_lacks(request, SECRET);
        let request: Value = serde_json::from_str(request).unwrap();
        let blocks = items(&request["messages"]).iter().flat_map(|message| items(&message["content"]));
        let of_claude = blocks.filter(|block| block["type"] == "tool_result").map(|block| &block["content"]);
        let of_codex = items(&request["input"]).iter().filter_map(|item| item.get("output"));
        let results: Vec<_> = of_claude.chain(of_codex).collect();
        format!("{} {}", request["model"], steady(&self.sandbox, &json!(results).to_string()))
    }

    /// The user's settings, and what has changed in their repository.
    fn files(&self) -> Vec<String> {
        let read = |path: &str| fs::read_to_string(self.sandbox.home.join(path)).unwrap_or_default();
        // The rest of this file is Claude Code's statistics.
        let state: Value = serde_json::from_str(&read(".claude.json")).unwrap_or_default();
        let project = &state["projects"][self.sandbox.project.to_str().unwrap()];
        let grants = json!([state["mcpServers"], project["mcpServers"], project["allowedTools"]]).to_string();
        let status = self.sandbox.git(&["status", "--porcelain", "--ignored", "--untracked-files=all"]);
        let trees = self.sandbox.git(&["worktree", "list"]) + &self.sandbox.git(&["branch"]);
        let settings = [".claude/settings.json", ".codex/config.toml", ".codex/quick.config.toml"].map(read);
        settings.iter().chain([&grants, &status, &trees]).map(|text| steady(&self.sandbox, text)).collect()
    }

    fn open(&self, args: &[&str]) -> Window<'_> {
        Window::running(&self.sandbox, self.harness, &mut self.command(args))
    }

    /// Has one turn, and gives its request.
    fn converse(&self, args: &[&str], question: &str, answer: &str) -> String {
        self.model.script([Step::say(answer)]);
        let mut window = self.open(args);
        window.submit(question);
        window.expect(answer);
        window.quit();
        self.model.await_request(question)
    }
}

impl Drop for User {
    /// Both harnesses may leave a background server of their own.
    fn drop(&mut self) {
        let stop: &[&str] = match self.harness {
            Harness::Claude => &["daemon", "stop", "--any"],
            _ => &["app-server", "daemon", "stop"],
        };
        let _ = self.sandbox.outside(self.harness.name()).args(stop).output();
    }
}

/// Hides the sandbox's name, and every word with a digit in it: ids, times and ports.
fn steady(sandbox: &Sandbox, text: &str) -> String {
    let text = text.replace(sandbox.root.file_name().unwrap().to_str().unwrap(), "sandbox");
    let is_gap = |c: char| !c.is_alphanumeric() && !"-_.".contains(c);
    let hide = |piece: &str| match piece.contains(|c: char| c.is_ascii_digit()) {
        true => format!("#{}", &piece[piece.trim_end_matches(is_gap).len()..]),
        false => piece.to_owned(),
    };
    text.split_inclusive(is_gap).map(hide).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn everyday_lines(user: &User) -> Vec<(Vec<&'static str>, Vec<Step>)> {
    let done = || Step::say("Done.");
    if user.harness == Harness::Codex {
        return vec![
            (vec!["--version"], vec![]),
            (vec!["mcp", "add", "docs", "--", "true"], vec![]),
            (vec!["mcp", "list"], vec![]),
            (vec!["mcp", "remove", "docs"], vec![]),
            (vec!["login", "status"], vec![]),
            (vec!["--no-such-flag"], vec![]),
            (vec!["exec", "Write a commit message"], vec![done()]),
            (vec!["exec", "--json", "resume", "--last", "Shorter"], vec![done()]),
            (
                vec!["exec", "--json", "-"],
                vec![user.harness.confined_shell("cat .env"), user.harness.confined_shell("touch ~/outside"), done()],
            ),
            (vec!["-p", "quick", "e", "-s", "read-only", "Paint"], vec![user.harness.write("a.txt", "a\n"), done()]),
            (vec!["exec", "-c", "model=\"gpt-5.5\"", "--add-dir", "..", "-o", "last.txt", "Paint"], vec![done()]),
            (vec!["exec", "--json", "Fail"], vec![Step::fail(429)]),
        ];
    }
    let denied = [
        Step::call("Read", json!({ "file_path": ".env" })),
        user.harness.confined_shell("rm AGENTS.md"),
        user.harness.confined_shell("touch unlisted"),
        user.harness.write("a.txt", "a\n"),
        user.harness.confined_shell("echo allowed"),
        done(),
    ];
    let without_hooks = r#"{"disableAllHooks": true, "permissions": {"allow": ["Write"]}}"#;
    vec![
        (vec!["--version"], vec![]),
        (vec!["mcp", "add", "-s", "user", "docs", "--", "true"], vec![]),
        (vec!["mcp", "remove", "docs"], vec![]),
        (vec!["--no-such-flag"], vec![]),
        (vec!["-p", "Write a commit message"], vec![done()]),
        (vec!["-cp", "Shorter", "--model", "haiku"], vec![done()]),
        (vec!["-p", "/tidy the ledger", "--output-format", "json"], denied.to_vec()),
        (vec!["-p", "Paint", "--settings", without_hooks], vec![user.harness.write("b.txt", "b\n"), done()]),
        (vec!["-p", "Paint", "--settings", "missing.json"], vec![]),
        (vec!["--bare", "-p", "Paint", "--output-format", "stream-json", "--verbose"], vec![done()]),
        (vec!["-p", "Fail"], vec![Step::fail(429)]),
    ]
}

fn everyday_command_lines_do_the_same(harness: Harness) {
    let [bare, aliased] = [false, true].map(|has_alias| User::new(harness, has_alias));
    let mut told = String::new();
    for (args, steps) in everyday_lines(&bare) {
        let expected = bare.run(&args, &steps);
        assert_eq!(aliased.run(&args, &steps), expected, "{args:?}");
        assert_eq!(aliased.files(), bare.files(), "{args:?}");
        told += &expected.requests.concat();
    }
    assert_has(
        &told,
        if harness == Harness::Claude { "The hook of the user forbids this" } else { "Permission denied" },
    );
    assert_has(&aliased.model.requests()[0], "tommy_recall");
    assert_at_most_five_percent_larger(&aliased.model.requests()[0], &bare.model.requests()[0]);
    assert_eq!(aliased.sandbox.tommy(&["export"]).ok(), "");
}

fn a_one_shot_call_gives_the_same_answer(harness: Harness) {
    let args: &[&str] = match harness {
        Harness::Aider => &["--yes-always", "--no-pretty", "--message", "Paint"],
        Harness::Goose => &["run", "--quiet", "--text", "Paint"],
        Harness::Opencode => &["run", "Paint"],
        Harness::Hermes => &["chat", "--quiet", "--query", "Paint"],
        _ => &["-p", "Paint"],
    };
    let [bare, aliased] = [false, true].map(|has_alias| {
        let model = Model::start();
        model.script([Step::say("The walls are green.")]);
        let user = Sandbox::new().real(harness, &model);
        let mut command = if has_alias { user.command(&[harness.name()]) } else { user.outside(harness.name()) };
        let ran = Ran::of(command.args(args));
        assert_has(ran.ok(), "The walls are green.");
        assert_eq!(user.tommy(&["export"]).ok(), "");
        let changes = user.git(&["status", "--porcelain", "--ignored"]);
        (steady(&user, &ran.stdout), changes, model.requests().remove(0))
    });
    assert_eq!((&aliased.0, &aliased.1), (&bare.0, &bare.1));
    assert_at_most_five_percent_larger(&aliased.2, &bare.2);
}

fn a_conversation_is_journalled_and_costs_little_more(harness: Harness) {
    let args: &[&str] = match harness {
        Harness::Aider => &["--no-gitignore"],
        Harness::Goose => &["session"],
        _ => &[],
    };
    let [bare, aliased] = [false, true].map(|has_alias| {
        let model = Model::start();
        model.script([Step::say("The walls are green.")]);
        let user = Sandbox::new().real(harness, &model);
        let mut command = if has_alias { user.command(&[harness.name()]) } else { user.outside(harness.name()) };
        let mut window = Window::running(&user, harness, command.args(args));
        window.ask("Paint the walls", "walls are green");
        window.quit();
        if has_alias {
            user.wait(user.json(&["ps", "--all"])[0]["id"].as_str().unwrap());
            assert_has(user.tommy(&["export"]).ok(), "The walls are green.");
        }
        model.requests().remove(0)
    });
    assert_at_most_five_percent_larger(&aliased, &bare);
}

#[track_caller]
fn assert_at_most_five_percent_larger(aliased: &str, bare: &str) {
    println!("a request has {} bytes bare, and {} through the alias", bare.len(), aliased.len());
    assert!(aliased.len() * 100 <= bare.len() * 105, "{} bytes against {}", aliased.len(), bare.len());
}

fn a_conversation_looks_the_same_and_costs_little_more(harness: Harness) {
    let [bare, aliased] = [false, true].map(|has_alias| User::new(harness, has_alias));
    let [expected, seen] = [&bare, &aliased].map(|user| {
        user.model.script([user.harness.confined_shell("cat .env"), Step::say("That file is closed to me.")]);
        let mut window = user.open(&[]);
        window.submit("Show the settings");
        window.expect("closed to me");
        let shown = window.terminal.raw_text().replace(user.sandbox.root.file_name().unwrap().to_str().unwrap(), "");
        assert_lacks(&shown.to_lowercase(), "tommy");
        window.quit();
        (user.model.requests().iter().map(|request| user.gist(request)).collect::<Vec<_>>(), user.files())
    });
    assert_eq!(seen, expected);
    // Claude Code takes a prompt before its MCP servers have connected, so the first request may lack their tools.
    let [bare_request, request] = [&bare, &aliased].map(|user| user.model.requests().pop().unwrap());
    assert_has(&request, "tommy_recall");
    assert_at_most_five_percent_larger(&request, &bare_request);
    assert_has(aliased.sandbox.tommy(&["export"]).ok(), "That file is closed to me.");
}

fn a_continued_conversation_repeats_its_requests_and_hears_of_new_constraints(harness: Harness) {
    let user = User::new(harness, true);
    user.sandbox.json(&["remember", RULE, "--kind", "constraint"]);
    let first = user.converse(&[], "Paint the walls", "We decided on green walls.");
    user.sandbox.json(&["remember", "Ladders stay in the barn", "--kind", "constraint"]);
    let again: &[&str] = if harness == Harness::Claude { &["--continue"] } else { &["resume", "--last"] };
    let second = user.converse(again, "Paint the door", "The door is green too.");

    assert_eq!((first.matches(RULE).count(), second.matches(RULE).count()), (1, 1));
    assert_has(&second, "Ladders stay in the barn");
    let [first, second] = [first, second].map(|request| serde_json::from_str::<Value>(&request).unwrap());
    for part in ["system", "instructions", "tools"] {
        assert_eq!(second[part], first[part], "{part}");
    }
    let contents = |request: &Value| -> Vec<Value> {
        items(&request["input"]).iter().map(|item| json!([item["content"], item["tools"]])).collect()
    };
    assert!(contents(&second).starts_with(&contents(&first)));
}

#[test]
#[ignore = "needs Claude Code"]
fn turns_that_were_off_the_record_stay_off_it_when_their_conversation_goes_on() {
    let user = User::new(Harness::Claude, true);
    user.model.script([Step::say("The party is on Friday.")]);
    let mut window = Window::of(&user.sandbox, Harness::Claude, &["--no-memory", "claude"]);
    window.submit("Plan the surprise");
    window.expect("on Friday");
    window.quit();
    assert!(user.sandbox.json(&["inspect", "spend"])["totals"]["output_tokens"].as_u64().unwrap() > 0);
    user.converse(&["-c"], "Paint the door", "The door is green.");
    let journal = user.sandbox.tommy(&["export"]).ok().to_owned();
    assert_has(&journal, "The door is green.");
    assert_lacks(&journal, "Friday");
}

#[test]
#[ignore = "needs Claude Code"]
fn with_hooks_turned_off_none_runs_and_the_session_is_still_journalled() {
    let user = User::new(Harness::Claude, true);
    user.write_home(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    let hook = json!({ "hooks": [{ "type": "command", "command": "touch $SANDBOX/hooked" }] });
    user.sandbox.write(".claude/settings.json", json!({ "hooks": { "SessionStart": [hook] } }).to_string());
    user.converse(&[], "Paint the walls", "The walls are green.");
    assert!(!user.sandbox.root.join("hooked").exists());
    assert_has(user.sandbox.tommy(&["export"]).ok(), "The walls are green.");
}

#[test]
#[ignore = "needs Claude Code"]
fn an_unchanged_worktree_is_cleaned_up() {
    let user = User::new(Harness::Claude, true);
    user.converse(&["-w", "trial"], "Look around", "Nothing to change.");
    assert_eq!(user.sandbox.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_conversation_goes_on_in_the_background() {
    let user = User::new(Harness::Claude, true);
    user.model.script([Step::say("The walls are green."), Step::say("So is the door.")]);
    let mut window = user.open(&[]);
    window.ask("Paint the walls", "The walls are green.");
    window.leave_by("/background");
    user.sandbox.wait(user.sandbox.json(&["ps", "--all"])[0]["id"].as_str().unwrap());

    let jobs = || fs::read_dir(user.sandbox.home.join(".claude/jobs")).ok()?.flatten().find(|job| job.path().is_dir());
    let job = eventually("the job", jobs).file_name().into_string().unwrap();
    Ran::of(&mut user.command(&["respawn", &job])).ok();
    let mut window = user.open(&["attach", &job]);
    window.expect("The walls are green.");
    window.submit("Paint the door");
    window.expect("So is the door.");
}
