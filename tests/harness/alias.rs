//! `tommy HARNESS ARGS…`, as `alias claude='tommy claude'` runs it.

use std::{fs, os::unix::process::ExitStatusExt, process::Stdio};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use sqlx::ConnectOptions;

use crate::{
    support::{Mcp, Ran, Sandbox, Terminal, assert_has, assert_lacks, eventually, files_under, signal},
    team::server::{Reply, Server, as_empty_memnos},
};

const RULE: &str = "Invoices are stored in whole cents";
/// Prints its arguments, and then the prompt that Claude Code would be given.
const SHOW: &str =
    r#"printf '[%s]' "$@"; for arg; do [ "$last" = --append-system-prompt-file ] && cat "$arg"; last=$arg; done; true"#;

fn with_programs(names: &[&str]) -> Sandbox {
    let user = Sandbox::new();
    for name in names {
        user.program(name, SHOW);
    }
    user
}

fn remember_rule(user: &Sandbox) {
    user.json(&["remember", RULE, "--kind", "constraint"]);
}

/// What a command that succeeds shows on a terminal.
#[track_caller]
fn on_terminal(user: &Sandbox, args: &[&str]) -> String {
    let mut terminal = Terminal::open(&mut user.command(args));
    assert_eq!(terminal.exit_code(), 0, "{}", terminal.raw_text());
    terminal.raw_text()
}

fn sessions(user: &Sandbox) -> Vec<Value> {
    user.json(&["ps", "--all"]).as_array().unwrap().clone()
}

#[test]
fn everything_after_the_name_is_the_harnesss_and_only_the_memory_is_added() {
    let user = with_programs(&["claude"]).conf("SKIP_PERMISSIONS=on");
    remember_rule(&user);
    let theirs = ["--json", "--ticket", "run", "-c", "", "two words", "--", "--help"];
    let shown = on_terminal(&user, &[&["--about", "fix a typo", "claude"], &theirs[..]].concat());
    assert_has(&shown, "[--json][--ticket][run][-c][][two words][--][--help]<tommy-memory>");
    assert_has(&shown, RULE);
    for unwanted in ["--name", "--model", "skip-permissions", "snapshot", "tommy_dispatch", "Runtime configuration"] {
        assert_lacks(&shown, unwanted);
    }

    let first = &sessions(&user)[0];
    assert_eq!((&first["harness"], &first["ticket"]), (&json!("claude"), &Value::Null));
    user.wait(first["id"].as_str().unwrap());
    assert_lacks(&on_terminal(&user, &["resume", first["id"].as_str().unwrap()]), "Runtime configuration");
    assert_has(user.tommy(&["--harness", "codex", "claude"]).fails(2), "leave out --harness");
}

#[test]
fn every_built_in_harness_runs_by_its_name_and_its_own_commands_get_nothing_added() {
    let user = with_programs(&["kiro-cli"]);
    let listed = user.json(&["--list-harnesses"]);
    for harness in listed["harnesses"].as_array().unwrap().iter().filter(|harness| harness["detect_only"] != true) {
        let name = harness["name"].as_str().unwrap();
        user.program(name, SHOW);
        assert_eq!(user.tommy(&[name, "--version"]).ok(), "[--version]", "{name}");
    }
    remember_rule(&user);
    for line in [
        "claude mcp add -s user x -- npx -p y",
        "claude --model opus doctor",
        "claude --bare -p hello",
        "claude -p --settings /dev/fd/63 hello",
        "codex -c a=1 login --with-api-key",
        "codex exec --help",
        "goose configure",
        "goose session list",
        "kiro-cli whoami",
    ] {
        let words: Vec<&str> = line.split(' ').collect();
        assert_eq!(on_terminal(&user, &words), format!("[{}]", words[1..].join("][")));
    }
    assert!(sessions(&user).is_empty());

    assert_has(&on_terminal(&user, &["claude", "--resume", "doctor"]), RULE);
    let goose = on_terminal(&user, &["goose", "s", "--resume"]);
    assert!(goose.starts_with("[session][--system]") && goose.ends_with("--tools lean][--resume]"), "{goose}");
}

#[test]
fn a_profile_of_the_users_own_runs_by_its_name_with_its_variables() {
    let profiles = "[gateway]\nextends = 'claude'\nenv.BASE_URL = 'local'\n[broken]\ncost_rank = 'low'";
    let user = Sandbox::new().harness("mine", r#"cat "$1"; shift; printf '[%s]' "$@""#).drop_in("a.toml", profiles);
    user.program("claude", "echo $BASE_URL");
    assert_eq!(user.tommy(&["mine", "-p", "--json"]).ok(), "[-p][--json]");
    remember_rule(&user);
    assert_has(user.tommy(&["mine"]).ok(), RULE);
    for args in [&["gateway", "-p", "hello"][..], &["gateway", "--bare"]] {
        assert_eq!(user.tommy(args).ok(), "local\n");
    }
    assert_has(user.tommy(&["broken"]).fails(1), "a.toml");
}

#[test]
fn a_one_shot_call_is_briefed_but_leaves_nothing_unless_it_is_recorded() {
    let user = with_programs(&["claude", "codex"]);
    remember_rule(&user);
    assert_has(&on_terminal(&user, &["claude", "-cp", "Write a commit message"]), RULE);
    assert_has(user.tommy(&["claude", "With no terminal it answers once"]).ok(), RULE);
    assert_has(user.tommy(&["codex", "-m", "big", "exec", "--json", "-"]).ok(), "[-m][big][exec][--json][-]");
    assert_eq!(user.tommy(&["--no-memory", "claude", "-p", "hello"]).ok(), "[-p][hello]");
    assert!(sessions(&user).is_empty());
    eventually("the calls' files to go", || files_under(&user.paths().sessions()).is_empty().then_some(()));

    assert_has(user.tommy(&["--record", "claude", "-p", "hello"]).ok(), RULE);
    assert_eq!(sessions(&user).len(), 1);
}

#[test]
fn a_one_shot_call_leaves_no_record_of_the_team_constraints_that_it_was_told() {
    let server = Server::start();
    let pinned = json!({ "memories": [{ "content": RULE, "kind": "turn", "type": "constraint", "pinned": true }] });
    server.script(move |_| Reply::ok(&pinned));
    let user = server.user().harness("slow", "read go < $GATE");
    user.program("claude", SHOW);
    let session = user.run_detached("slow", "invoices");
    assert_has(user.tommy(&["claude", "-p", "invoices"]).ok(), RULE);

    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(user.paths().database());
    let told: Vec<String> =
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let mut database = options.connect().await.unwrap();
            sqlx::query_scalar("SELECT DISTINCT session_id FROM memnos_told").fetch_all(&mut database).await.unwrap()
        });
    assert_eq!(told, [session]);
    user.open_gate();
}

#[test]
fn a_one_shot_call_is_the_harnesss_own_process() {
    let user = Sandbox::new().conf("NO_SUCH_SETTING=1");
    user.program("claude", "cat; echo complaint >&2; exit 7");
    let ran = Ran::with_input(&mut user.command(&["claude", "-p"]), "a diff");
    assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (7, "a diff", "complaint\n"));

    user.program("codex", "echo $$ > $SANDBOX/pid; exec sleep 600");
    let mut call = user.command(&["codex", "exec", "wait"]).stdout(Stdio::null()).spawn().unwrap();
    assert_eq!(user.await_file("pid"), call.id().to_string());
    signal(call.id() as i32, Signal::SIGHUP);
    assert_eq!(call.wait().unwrap().signal(), Some(Signal::SIGHUP as i32));
}

#[test]
fn when_tommy_fails_the_harness_starts_bare_unless_a_guard_may_be_missed() {
    let user = with_programs(&["claude"]);
    assert_has(&on_terminal(&user, &["claude", "--settings", "missing.json"]), "[--settings][missing.json]");

    let blocked = user.write(user.root.join("a-file"), "").join("home");
    let mut broken = with_programs(&["claude"]).var("TOMMY_HOME", blocked);
    let piped = broken.tommy(&["claude", "-p", "hello"]);
    assert_eq!((piped.ok(), piped.stderr.as_str()), ("[-p][hello]", ""));
    let shown = on_terminal(&broken, &["claude", "-c"]);
    assert!(shown.starts_with("tommy: starting claude without memory") && shown.ends_with("\n[-c]"), "{shown}");
    assert_eq!(broken.tommy(&["--ticket", "APP-1", "claude"]).stdout, "");
    broken.write("tommy.yaml", "tommy:\n  version: 1\n  sensitive: true\n");
    assert_has(broken.tommy(&["claude", "-p", "hello"]).fails(1), "`command claude` runs it");

    broken.env.remove("TOMMY_HOME");
    assert_has(broken.tommy(&["claude", "-p", "hello"]).fails(1), "claude is not declared local");
    assert_eq!(broken.tommy(&["claude", "mcp", "list"]).ok(), "[mcp][list]");
    broken.write("tommy.yaml", "tommy:\n  sensitive: [true\n");
    assert_has(broken.tommy(&["claude", "-p", "hello"]).fails(1), "tommy.yaml");
}

#[test]
fn the_alias_works_inside_a_session_at_any_depth() {
    let nest = r#"shift; [ "$1" = 0 ] && exec "$TOMMY" claude -p hello; exec "$TOMMY" nest $(($1 - 1))"#;
    let user = with_programs(&["claude"]).harness("nest", nest);
    remember_rule(&user);
    assert_has(user.tommy(&["nest", "2"]).ok(), RULE);
    assert_eq!(sessions(&user).len(), 3);
}

#[test]
fn a_session_belongs_to_the_folder_that_the_harness_is_told_to_work_in() {
    let user = Sandbox::new();
    user.program("codex", r#"pwd; cat "$TOMMY_PROMPT_FILE""#);
    let other = user.repository("other");
    user.tommy_in(&other, &["remember", RULE, "--kind", "constraint"]).ok();
    let shown = on_terminal(&user, &["codex", "-C", "../other"]);
    assert!(shown.starts_with(user.project.to_str().unwrap()), "{shown}");
    assert_has(&shown, RULE);
    assert_eq!(sessions(&user)[0]["workspace"], json!(other));
}

#[test]
fn no_memory_takes_any_session_off_the_record_and_its_resumption_too() {
    let agent = r#"grep -c cents "$1"
        echo '{"prompt": "How are invoices stored in cents?"}' | "$TOMMY" hook UserPromptSubmit
        "$TOMMY" remember "The launch date is Friday" 2>&1
        echo "We decided to move the launch."
    "#;
    let user = Sandbox::new().harness("agent", agent).conf("HARNESS=agent");
    remember_rule(&user);
    let before = user.tommy(&["export"]).ok().to_owned();
    let check = |args: &[&str]| {
        let ran = user.tommy(args);
        assert!(ran.ok().starts_with("0\nerror: this session is off the record"), "{args:?}: {ran:?}");
        let id = sessions(&user).last().unwrap()["id"].as_str().unwrap().to_owned();
        user.wait(&id);
        assert_eq!(user.tommy(&["export"]).ok(), before, "{args:?}");
        id
    };
    check(&["--no-memory"]);
    let id = check(&["--no-memory", "agent"]);
    user.assert_not_on_disk("move the launch");
    check(&["resume", &id]);
    check(&["run", "Plan the launch", "--no-memory"]);
}

#[test]
fn a_detached_session_goes_unmentioned() {
    let user = with_programs(&["claude"]).harness("slow", "exec sleep 600");
    user.json(&["--detach", "slow"]);
    assert_lacks(&on_terminal(&user, &["claude"]), "still running");
    assert_has(&on_terminal(&user, &["--harness", "claude"]), "still running");
}

#[test]
fn a_teammates_ticket_in_the_branch_name_is_mentioned_and_costs_no_memory() {
    let server = Server::start();
    server.script(|request| match request.route.contains("acquire") {
        true => Reply::ok(&json!({ "granted": false, "holder_id": "eli" })),
        false => as_empty_memnos(request),
    });
    let user = server.user();
    user.program("claude", SHOW);
    user.write("tommy.yaml", "tommy:\n  version: 1\nproject:\n  key: APP\n");
    user.git(&["checkout", "-q", "-b", "APP-12-login"]);
    remember_rule(&user);
    let shown = on_terminal(&user, &["claude"]);
    assert_has(&shown, "APP-12 is held by");
    assert_has(&shown, RULE);
    user.tommy(&["--ticket", "APP-12", "claude"]).fails(75);
}

#[test]
fn the_lean_server_lists_three_short_tools_that_work() {
    let user = Sandbox::new();
    let mut server = Mcp::connect(&mut user.mcp_command(&["--tools", "lean"]), "test-editor", json!({}));
    let tools = server.tools();
    let names: Vec<_> = tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["tommy_recall", "tommy_remember", "tommy_forget"]);
    assert!(json!(tools).to_string().len() < 1100);
    server.text("tommy_remember", json!({ "content": RULE, "kind": "constraint", "subject": "money" }));
    assert_has(&server.text("tommy_recall", json!({ "query": "invoices" })), RULE);
}

#[test]
fn the_files_of_a_session_that_went_to_the_background_stay() {
    let user = Sandbox::new();
    let go_to_background = r#"for arg; do [ "$last" = --settings ] && settings=$arg; last=$arg; done
        echo "$settings" > $SANDBOX/settings
        [ "$last" = stay ] && exit; mkdir -p ~/.claude/jobs/1
        echo "{\"respawnFlags\": [\"--settings\", \"$settings\"]}" > ~/.claude/jobs/1/state.json"#;
    user.program("claude", go_to_background);
    for (word, is_kept) in [("go", true), ("stay", false)] {
        on_terminal(&user, &["claude", word]);
        user.wait(sessions(&user).last().unwrap()["id"].as_str().unwrap());
        assert_eq!(fs::exists(user.await_file("settings")).unwrap(), is_kept, "{word}");
    }
}
