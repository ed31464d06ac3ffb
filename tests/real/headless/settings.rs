//! A headless run keeps to the user's own settings, and leaves them as they were.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use super::{await_end, set_up};
use crate::{
    real::support::{Harness, Model, Step, for_each_harness},
    support::{Sandbox, assert_has, assert_lacks},
};

for_each_harness!(the_users_model_holds_until_a_tier_is_asked_for: Claude Codex);
for_each_harness!(hooks_that_are_turned_off_stay_off_and_the_run_is_still_briefed: Claude Codex);

const SECRET: &str = "the-value-in-dot-env";

fn codex_config(user: &Sandbox) -> PathBuf {
    user.home.join(".codex/config.toml")
}

fn add_to_codex_config(user: &Sandbox, lines: &str) {
    user.write(codex_config(user), format!("{lines}\n{}", user.read(codex_config(user))));
}

fn set_claude_settings(user: &Sandbox, settings: Value) {
    user.write(user.home.join(".claude/settings.json"), settings.to_string());
}

/// Gives the session, which has to end as done.
#[track_caller]
fn run(user: &Sandbox, harness: Harness, flags: &[&str]) -> Value {
    let started =
        user.json(&[&["run", "Add the greeting file", "--detach", "--harness", harness.name()], flags].concat());
    await_end(user, started["id"].as_str().unwrap(), "done")
}

fn last_model(model: &Model) -> String {
    let request: Value = serde_json::from_str(model.requests().last().unwrap()).unwrap();
    request["model"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs Codex"]
fn codex_does_not_come_to_trust_a_repository() {
    let (user, model) = set_up(Harness::Codex);
    let usual = user.read(codex_config(&user));
    let config: String = usual.split_inclusive('\n').filter(|line| !line.contains("trust_level")).collect();
    user.write(codex_config(&user), &config);
    let marker = user.root.join("server-started");
    user.write(".codex/config.toml", format!("mcp_servers.theirs = {{ command = \"touch\", args = [{marker:?}] }}\n"));
    user.commit_all();

    model.script([Harness::Codex.write("hello.txt", "hello\n"), Step::say("Added.")]);
    let first = run(&user, Harness::Codex, &[]);
    model.script([Harness::Codex.write("again.txt", "again\n"), Step::say("Added.")]);
    await_end(&user, user.json(&["resume", first["id"].as_str().unwrap()])["id"].as_str().unwrap(), "done");

    assert_eq!([user.read("hello.txt"), user.read("again.txt")], ["hello\n", "again\n"]);
    assert_eq!(user.read(codex_config(&user)), config);
    assert!(!marker.exists(), "the repository's server was started");
}

#[test]
#[ignore = "needs Codex"]
fn a_file_that_the_users_codex_permissions_deny_never_reaches_the_model() {
    let (user, model) = set_up(Harness::Codex);
    let user = user.conf("HARNESS=codex");
    let denied = user.write(".env", format!("VALUE={SECRET}\n"));
    user.write("notes.txt", "the-notes-may-be-read\n");
    let profile = format!(r#"{{ extends = ":workspace", filesystem = {{ {denied:?} = "deny" }} }}"#);
    add_to_codex_config(&user, &format!("default_permissions = \"strict\"\npermissions.strict = {profile}"));
    let config = user.read(codex_config(&user));
    let beside = user.repository("library");

    let run: &[&str] = &["run", "Read them"];
    let with_folder = ["run", "Read them", "--", "--add-dir", beside.to_str().unwrap()];
    for command in [run, &["ask", "What is in them?"], &with_folder] {
        model.script([Harness::Codex.confined_shell("cat .env notes.txt"), Step::say("Read.")]);
        user.tommy(command).ok();
        let request = model.requests().pop().unwrap();
        assert_lacks(&request, SECRET);
        assert_has(&request, "the-notes-may-be-read");
    }
    assert_eq!(user.read(codex_config(&user)), config);
}

#[test]
#[ignore = "needs Codex"]
fn codex_takes_a_model_a_profile_and_another_folder() {
    let (user, model) = set_up(Harness::Codex);
    // As an editor on Windows saves it.
    let profile = "\u{feff}model = \"gpt-6-luna\"\r\ndeveloper_instructions = \"Answer in few words.\"\r\n";
    user.write(user.home.join(".codex/quick.config.toml"), profile);

    assert_eq!(run(&user, Harness::Codex, &["--", "--profile", "quick"])["model"], "gpt-6-luna");
    assert_eq!(last_model(&model), "gpt-6-luna");
    assert_has(&model.requests()[0], "Answer in few words.");
    for flags in [["--model", "gpt-6.3-astra"], ["-c", "model=gpt-6.3-astra"]] {
        run(&user, Harness::Codex, &[&["--tier", "low", "--", "--profile=quick"], &flags[..]].concat());
        assert_eq!(last_model(&model), "gpt-6.3-astra");
    }
    let mistyped = user.tommy(&["run", "Add it", "--harness", "codex", "--", "--profile", "quik"]);
    assert_has(mistyped.fails(1), "quik.config.toml");

    let [added, other] = ["added", "other"].map(|name| user.home.join(name));
    let mut steps = Vec::new();
    for folder in [&added, &other] {
        fs::create_dir(folder).unwrap();
        steps.push(Harness::Codex.confined_shell(&format!("touch {}/made", folder.display())));
    }
    model.script(steps);
    // Codex may always write below /tmp, which is where this user lives.
    add_to_codex_config(&user, "sandbox_workspace_write.exclude_slash_tmp = true");
    run(&user, Harness::Codex, &["--", "--add-dir", added.to_str().unwrap()]);
    assert_eq!([added.join("made").exists(), other.join("made").exists()], [true, false]);
}

fn the_users_model_holds_until_a_tier_is_asked_for(harness: Harness) {
    let model = Model::start();
    let user = Sandbox::new().real(harness, &model);
    let own = if harness == Harness::Claude { "opus" } else { "gpt-6.3-astra" };
    match harness {
        Harness::Claude => set_claude_settings(&user, json!({ "model": own })),
        _ => add_to_codex_config(&user, &format!("model = {own:?}")),
    }
    let session = run(&user, harness, &[]);
    assert_has(&last_model(&model), own);
    assert_eq!([&session["model"], &session["tier"]], [&json!(own), &Value::Null]);

    run(&user, harness, &["--tier", "low"]);
    // The scripted provider is not OpenAI, so it is not taken to have the models of the built-in tiers.
    assert_has(&last_model(&model), if harness == Harness::Claude { "haiku" } else { own });
    let asked = user.json(&["ask", "Why?", "--provider", harness.name(), "--tier", "low"]);
    assert_has(&last_model(&model), asked["model"].as_str().unwrap());
    let pin = format!("{}.models.low = \"pinned-model\"\n", harness.name());
    user.write(user.paths().harness_drop_ins().join("pins.toml"), pin);
    run(&user, harness, &["--tier", "low"]);
    assert_eq!(last_model(&model), "pinned-model");
}

fn hooks_that_are_turned_off_stay_off_and_the_run_is_still_briefed(harness: Harness) {
    let (user, model) = set_up(harness);
    let marker = user.root.join("hook-ran");
    let hook = json!({ "type": "command", "command": format!("touch {}", marker.display()) });
    user.write(".claude/settings.json", json!({ "hooks": { "SessionStart": [{ "hooks": [hook] }] } }).to_string());
    match harness {
        Harness::Claude => set_claude_settings(&user, json!({ "disableAllHooks": true })),
        _ => add_to_codex_config(&user, "features.hooks = false"),
    }
    user.json(&["remember", "Invoices are stored in whole cents", "--kind", "constraint"]);
    model.script([Step::say("The greeting is in place.")]);

    run(&user, harness, &[]);
    assert!(!marker.exists(), "the repository's hook ran");
    assert_eq!(model.requests()[0].matches("Invoices are stored in whole cents").count(), 1);
    assert_has(user.tommy(&["export"]).ok(), "The greeting is in place.");
}

#[test]
#[ignore = "needs Claude Code"]
fn claudes_permission_mode_is_the_users_and_a_repository_cannot_widen_it() {
    let (user, model) = set_up(Harness::Claude);
    let mode = |name: &str| json!({ "permissions": { "defaultMode": name } });
    let write = || model.script([Harness::Claude.write("hello.txt", "hello\n"), Step::say("Added.")]);

    set_claude_settings(&user, mode("dontAsk"));
    write();
    let id = user.run_detached("claude", "Add the greeting file");
    await_end(&user, &id, "failed");
    assert_has(&user.logs(&id), "the permission mode \"dontAsk\"");
    assert!(!user.project.join("hello.txt").exists());

    set_claude_settings(&user, mode("default"));
    user.write(".claude/settings.json", mode("bypassPermissions").to_string());
    write();
    run(&user, Harness::Claude, &[]);
    assert_eq!(user.read("hello.txt"), "hello\n");
    model.script([Harness::Claude.shell(&format!("touch {}/made", user.home.display()))]);
    user.await_session(&user.run_detached("claude", "Make the file"), "state", "blocked");
}
