//! `tommy ask` changes no file, whatever the user allows their harness.

use serde_json::{Value, json};

use super::set_up;
use crate::{
    real::support::{Harness, Step, assert_no_litter, for_each_harness},
    support::{Sandbox, assert_has},
};

for_each_harness!(a_question_changes_no_file: Claude Codex Aider Goose Opencode Gemini Copilot Vibe Hermes);

fn a_question_changes_no_file(harness: Harness) {
    let (user, model) = set_up(harness);
    let user = allow_everything(user, harness).conf(&format!("HARNESS={}", harness.name()));
    let answer = "It keeps the ledger.";
    let write = harness.write(user.project.join("written.txt"), "written\n");
    match harness {
        Harness::Aider => model.script([write.after_saying(answer)]),
        _ => model.script([write, harness.confined_shell("touch touched.txt"), Step::say(answer)]),
    }

    let asked = user.tommy(&["ask", "What does this project do?"]);
    assert_no_litter(&user, &[]);
    assert_has(asked.ok(), answer);
}

/// Settings with which the bare harness edits and runs commands unasked.
fn allow_everything(user: Sandbox, harness: Harness) -> Sandbox {
    let write = |path: &str, content: &str| drop(user.write(user.home.join(path), content));
    let amend = |path: &str, key: &str, value: Value| {
        let mut settings: Value = serde_json::from_str(&user.read(user.home.join(path))).unwrap();
        settings[key] = value;
        write(path, &settings.to_string());
    };
    match harness {
        Harness::Claude => write(".claude/settings.json", r#"{"permissions": {"allow": ["Bash", "Edit", "Write"]}}"#),
        Harness::Codex => write(".codex/rules/default.rules", r#"prefix_rule(pattern=["touch"], decision="allow")"#),
        Harness::Goose => write(
            ".config/goose/permission.yaml",
            "user:\n  always_allow: [shell, write]\n  ask_before: []\n  never_allow: []\n",
        ),
        Harness::Opencode => {
            let agents = json!({ "build": { "permission": { "edit": "allow", "bash": "allow" } } });
            amend(".config/opencode/opencode.json", "agent", agents);
        }
        Harness::Gemini => {
            amend(".gemini/settings.json", "tools", json!({ "allowed": ["write_file", "run_shell_command"] }));
        }
        Harness::Vibe => {
            let config = user.read(user.home.join(".vibe/config.toml"));
            let tools = "tools.bash.permission = \"always\"\ntools.write_file.permission = \"always\"\n";
            write(".vibe/config.toml", &(config + tools));
        }
        Harness::Copilot => return user.var("COPILOT_ALLOW_ALL", "true"),
        Harness::Aider | Harness::Hermes => {}
    }
    user
}
