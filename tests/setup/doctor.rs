use serde_json::Value;

use crate::support::{Sandbox, assert_has};

/// Each warning and failure, as `status check: detail; fix`.
fn problems(user: &Sandbox) -> String {
    let ran = user.tommy(&["doctor", "--json"]);
    let report = ran.json();
    assert_eq!(report["ok"], ran.code == 0);
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["status"] != "ok");
    let line = |finding: &Value| {
        let [status, check, detail, fix] =
            ["status", "check", "detail", "fix"].map(|key| finding[key].as_str().unwrap());
        format!("{status} {check}: {detail}; {fix}\n")
    };
    findings.map(line).collect()
}

#[test]
fn following_the_doctors_fixes_leaves_nothing_to_fix() {
    let user = Sandbox::new();
    assert_has(&problems(&user), "fail harness: no harness is installed");
    user.program("claude", "echo 'cannot find node' >&2; exit 1");
    assert_has(&problems(&user), "warn harness: `claude --version` failed: cannot find node; install it again: npm");
    user.program("claude", "echo '2.1.0 (Claude Code)'");
    assert_has(&problems(&user), "is older than 2.1.257, the lowest version that Tommy is known to work with; upgrade");
    user.program("claude", "echo '2.1.300 (Claude Code)'");
    assert_eq!(problems(&user), "", "a launch needs no set-up");
    user.tommy(&["setup", "claude"]).ok();
    assert_eq!(problems(&user), "");
    assert_has(user.tommy(&["doctor"]).ok(), "ok    harness  claude: 2.1.300 (Claude Code)");

    user.write(user.paths().config_yaml(), "routing_policy: {mode: guarded}");
    assert_has(&problems(&user), "settings.json is out of date");
    user.write(user.home.join(".claude.json"), r#"{"mcpServers": {"tommy": {"command": "/gone/tommy-mcp"}}}"#);
    assert_has(&problems(&user), "fail editor: claude starts /gone/tommy-mcp, which is gone");
    user.tommy(&["setup"]).ok();
    assert_eq!(problems(&user), "");
}

#[test]
fn broken_settings_memnos_and_store_are_each_named() {
    let user = Sandbox::new().harness("own", "touch \"$SANDBOX/ran\"").conf("HARNESS=own");
    assert_eq!(problems(&user), "");
    assert!(!user.root.join("ran").exists(), "a user's own script is never run");

    user.write("tommy.yaml", "tommy: [");
    assert_has(&problems(&user), "fail config: ");
    user.write("tommy.yaml", "tommy: {version: 1}");
    let user = user.conf("MEMNOS_URL=http://memnos.invalid");
    assert_has(&problems(&user), "fail memnos: MEMNOS_URL is set, but there is no token");
    let user = user.conf("ESCALATION_LADDER=up");
    assert_eq!(problems(&user).matches("ESCALATION_LADDER must be").count(), 1);

    user.tommy(&["daemon", "stop"]).ok();
    user.write(user.paths().database(), "this was never a database\n".repeat(200));
    assert_has(&problems(&user), "restore it from a backup");
}

#[test]
fn versions_are_compared_by_number_as_each_harness_prints_them() {
    let user = Sandbox::new().conf("HARNESS=auto");
    for (program, old, new) in [
        ("claude", "2.1.99 (Claude Code)", "2.1.257 (Claude Code)"),
        ("codex", "codex-cli 0.155.10", "codex-cli 0.1000.0-alpha.2"),
        ("copilot", "GitHub Copilot CLI 1.0.11.", "GitHub Copilot CLI 1.0.102."),
        ("hermes", "Hermes Agent v0.9.0 (2026.4.13)", "Hermes Agent v0.19.0 (2026.7.20)"),
        ("kiro-cli", "kiro-cli 1.24.1", "kiro-cli 1.25.0"),
        ("goose", " 1.5.0", "a build of my own"),
    ] {
        user.program(program, &format!("echo '{old}'"));
        assert_has(&problems(&user), &format!("{} is older than", old.trim()));
        user.program(program, &format!("echo '{new}'"));
        assert_eq!(problems(&user), "");
    }
}
