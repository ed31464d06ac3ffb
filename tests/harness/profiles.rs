use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, assert_has, assert_lacks};

const PRINT_ARGUMENTS: &str = r#"printf '[%s]' "$@""#;

/// A user whose `PATH` has only git, what `Sandbox` uses, and these programs, whatever this machine has installed.
fn with_only(programs: &[&str]) -> Sandbox {
    let user = Sandbox::new();
    let bin = user.root.join("bin");
    std::fs::create_dir_all(&bin).unwrap();
    for tool in ["git", "sh", "cat"] {
        let found = Ran::of(user.outside("sh").args(["-c", "command -v $0", tool]));
        symlink(found.ok().trim(), bin.join(tool)).unwrap();
    }
    for program in programs {
        user.program(program, PRINT_ARGUMENTS);
    }
    user.var("PATH", bin)
}

fn listed(user: &Sandbox, name: &str) -> Value {
    let all = user.json(&["--list-harnesses"]);
    all["harnesses"].as_array().unwrap().iter().find(|harness| harness["name"] == name).cloned().unwrap_or_default()
}

#[test]
fn with_no_harness_tommy_says_what_it_looked_for_and_how_to_get_one() {
    let user = with_only(&[]);
    for args in [&[][..], &["run", "anything"], &["--harness", "auto"]] {
        let ran = user.tommy(args);
        assert_has(ran.fails(1), "looked on PATH for claude, codex");
        assert_has(&ran.stderr, "npm install -g @anthropic-ai/claude-code");
        assert_has(&ran.stderr, "`tommy tour`");
    }
}

#[test]
fn a_harness_that_cannot_be_started_is_refused_with_the_choices() {
    let user = with_only(&["goose", "blackbox"]);
    assert_has(user.tommy(&["--harness", "kiro"]).fails(1), "`kiro-cli` is not on PATH");
    assert_has(user.tommy(&["--harness", "kiro"]).fails(1), "installed (goose)");
    assert_has(user.tommy(&["--harness", "nonesuch"]).fails(1), "unknown harness");
    assert_has(user.tommy(&["--harness", "blackbox"]).fails(1), "cannot start it");
}

#[test]
fn the_built_in_profiles_load_and_auto_picks_an_installed_one() {
    let user = with_only(&["goose", "blackbox"]).conf("HARNESS=auto");
    user.write(user.home.join(".codeium/windsurf/mcp_config.json"), "{}");
    let ran = user.tommy(&["--list-harnesses", "--json"]);
    assert_eq!(ran.stderr, "");
    let names = |field: &str| {
        let all = ran.json()["harnesses"].as_array().unwrap().clone();
        let chosen = all.iter().filter(|harness| harness[field] != false);
        chosen.map(|harness| harness["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let all = "claude codex cursor-agent hermes aider goose kiro opencode gemini copilot vibe junie \
               amazon-q blackbox gh-copilot windsurf";
    assert_eq!(names("name"), all);
    assert_eq!(names("available"), "goose blackbox windsurf");
    assert_eq!(names("active"), "goose");
    assert_has(user.tommy(&[]).ok(), "[session][--system]");
}

#[test]
fn a_repository_cannot_supply_the_harness_through_a_relative_path() {
    let user = with_only(&[]);
    std::fs::rename(user.program("claude", "echo from the repository"), user.project.join("claude")).unwrap();
    let path = format!(".::{}/bin", user.root.display());
    assert_has(user.var("PATH", path).tommy(&[]).fails(1), "no harness is installed");
}

#[test]
fn a_drop_in_with_only_the_original_keys_runs_its_template_both_ways() {
    let template = r#"launch_template = ["mine", "--system={prompt_file}", "{model} {task} {}"]"#;
    let user = Sandbox::new().drop_in("a.toml", format!("\u{feff}[claude]\r\nbinary = 'mine'\r\n{template}\r\n"));
    user.program("mine", r#"printf '%s|%s|%s|' "$#" "$2" "$3"; tail -n 1 "${1#--system=}""#);
    assert_has(user.tommy(&["--", "extra"]).ok(), "3|{model} {task} {}|extra|");
    assert_has(user.tommy(&["run", "Paint the shed", "--tier", "high"]).ok(), "2|{model} {task} {}||Paint the shed");
}

#[test]
fn a_drop_in_can_amend_or_extend_a_profile() {
    let pins = "[claude]\ncost_rank = 5\nmodels.high = 'fable'\n\
                [a-gateway]\nextends = 'claude'\nlocal = true\nenv.ANTHROPIC_BASE_URL = 'of {session}'\n";
    let user = with_only(&[]).drop_in("pins.toml", pins);
    user.program("claude", &format!("{PRINT_ARGUMENTS}; echo $ANTHROPIC_BASE_URL"));
    assert_eq!(listed(&user, "claude")["tiers"], json!({ "low": "haiku", "medium": "sonnet", "high": "fable" }));
    assert_eq!(listed(&user, "a-gateway")["cost_rank"], 5);
    let ran = user.tommy(&["--harness", "a-gateway"]);
    assert_has(ran.ok(), "[--append-system-prompt-file]");
    assert_has(ran.ok(), &format!("of {}", user.json(&["ps", "--all"])[0]["id"].as_str().unwrap()));
}

#[test]
fn a_faulty_drop_in_stops_only_its_own_harnesses() {
    let user = with_only(&["claude", "codex", "goose", "aider"])
        .drop_in("a.toml", "[claude]\ncost_rank = 1\nlocal = yes\n")
        .drop_in("b.toml", "[codex.headless]\ndriver = 'telepathy'\n[goose]\ncost_rnak = 1\n")
        .drop_in("c.toml", "[aider.files]\n'../escape' = 'x'\n");
    assert_has(user.tommy(&["--harness", "claude"]).fails(1), "a.toml:3");
    assert_has(user.tommy(&["--harness", "codex"]).fails(1), "telepathy");
    assert_has(user.tommy(&["--harness", "aider"]).fails(1), "not below the run's folder");
    assert_has(user.tommy(&["--harness", "goose"]).ok(), "[session]");
    assert_has(&user.tommy(&["--list-harnesses"]).stderr, "unknown key, cost_rnak");
}

#[test]
fn forwarded_flags_win_over_tommys_own() {
    let user = with_only(&["claude"]).conf("SKIP_PERMISSIONS=on\nDEFAULT_MODEL=some-model");
    let bare = user.tommy(&[]);
    assert_has(bare.ok(), "[--dangerously-skip-permissions]");
    assert_lacks(bare.ok(), "--name");
    assert_has(bare.ok(), "[Start on the work");
    assert_lacks(bare.ok(), "--model");
    assert_lacks(user.tommy(&["--ask-permissions"]).ok(), "skip-permissions");

    let forwarded = user.tommy(&["--resume", "abc", "--name=mine", "--permission-mode", "plan"]);
    assert!(forwarded.ok().ends_with("[off][--resume][abc][--name=mine][--permission-mode][plan]"), "{forwarded:?}");
    assert_lacks(forwarded.ok(), "skip-permissions");
    assert_lacks(forwarded.ok(), "--session-id");
}

#[test]
fn the_users_settings_are_merged_with_tommys() {
    let user = Sandbox::new();
    user.program("claude", r#"for arg; do [ "$last" = --settings ] && cat "$arg"; last=$arg; done; true"#);
    user.write("mine.json", "\u{feff}{\"model\": \"opus\", \"permissions\": {\"allow\": [\"Bash(ls)\"]}}");
    let settings = user.tommy(&["--settings", "mine.json"]).json();
    assert_eq!(settings["model"], "opus");
    assert_eq!(settings["permissions"]["allow"], json!(["Bash(ls)", "mcp__tommy"]));
    assert_has(settings["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap(), "tommy hook Stop");

    assert_has(user.tommy(&["--settings", "missing.json"]).fails(1), "missing.json does not exist");
    assert_has(user.tommy(&["--settings={\"a\": "]).fails(1), "cannot read --settings");
    user.write("deep.json", format!("{{\"a\": {}", "[".repeat(100_000)));
    assert_has(user.tommy(&["--settings", "deep.json"]).fails(1), "cannot read deep.json");
    assert_has(user.tommy(&["--settings"]).fails(2), "--settings needs a value");
}

#[test]
fn json_in_a_variable_is_merged_with_the_users() {
    let user = Sandbox::new().var("OPENCODE_CONFIG_CONTENT", r#"{"instructions": ["mine.md"], "model": "a/b"}"#);
    user.program("opencode", r#"printf %s "$OPENCODE_CONFIG_CONTENT""#);
    let config = user.tommy(&["--harness", "opencode"]).json();
    assert_eq!((&config["model"], &config["instructions"][0]), (&json!("a/b"), &json!("mine.md")));
    assert_has(config["instructions"][1].as_str().unwrap(), "instructions.md");
    assert_has(config["mcp"]["tommy"]["command"][0].as_str().unwrap(), "tommy-mcp");
}

#[test]
fn a_task_is_one_argument_unless_it_is_too_long_to_be() {
    let user = with_only(&["mine"]).drop_in("mine.toml", "[mine.headless]\nargs = [['--model', '{model}'], '{task}']");
    let task = "Keep {model} and '$HOME' as they are";
    assert_has(user.tommy(&["run", task, "--harness", "mine"]).ok(), &format!("[{task}]"));
    let long = Ran::with_input(&mut user.command(&["run", "-", "--harness", "mine"]), "word ".repeat(30_000));
    assert_has(long.fails(1), "over the system's limit");
}

#[test]
fn a_task_or_prompt_that_starts_with_a_dash_is_no_option() {
    let forms = "[mine.headless]\nargs = ['{task}', '--task={task}', '--', '{task}']";
    let user = with_only(&["mine", "goose"]).drop_in("mine.toml", forms);
    assert_has(
        user.tommy(&["run", "--yolo now", "--harness", "mine"]).ok(),
        "[ --yolo now][--task=--yolo now][--][--yolo now]",
    );
    user.write(user.paths().prompts().join("core.md"), "---\ntitle: Mine\n---\nBe brief.");
    assert_has(user.tommy(&["--harness", "goose"]).ok(), "[--system][ ---\ntitle: Mine");
}

#[test]
fn a_harness_is_asked_for_its_models_only_on_request() {
    let user = with_only(&[]);
    user.program("codex", r#"echo '{"models": [{"slug": "big"}, {"slug": "secret", "visibility": "hide"}]}'"#);
    user.program("opencode", "echo not signed in >&2; exit 1");
    assert_eq!(listed(&user, "codex")["models"], Value::Null);
    let ran = user.tommy(&["--list-harnesses", "--models", "--json"]);
    assert_eq!(ran.json()["harnesses"][1]["models"], json!(["big"]));
    assert_has(&ran.stderr, "opencode did not list its models: not signed in");
}
