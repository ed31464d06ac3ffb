use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::PathBuf};

use serde_json::{Value, json};

use crate::support::{Mcp, Sandbox, assert_has, assert_lacks, files_under};

const HOSTS: [&str; 11] = [
    "claude",
    "claude-desktop",
    "codex",
    "cursor",
    "continue",
    "zed",
    "vscode",
    "copilot",
    "gemini",
    "junie",
    "opencode",
];
const MCP: &str = env!("CARGO_BIN_EXE_tommy-mcp");
const GUARDED: &str = "routing_policy: {mode: guarded}";

/// Every file in the home but Tommy's own.
fn dotfiles(user: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let others = files_under(&user.home).into_iter().filter(|file| !file.starts_with(user.paths().home()));
    others.map(|file| (file.clone(), fs::read(file).unwrap())).collect()
}

fn put(user: &Sandbox, file: &str, text: &str) -> PathBuf {
    user.write(user.home.join(file), text)
}

fn get(user: &Sandbox, file: &str) -> String {
    user.read(user.home.join(file))
}

fn parsed(user: &Sandbox, file: &str) -> Value {
    match file.ends_with(".toml") {
        true => serde_json::to_value(get(user, file).parse::<toml::Table>().unwrap()).unwrap(),
        false => serde_json::from_str(&get(user, file)).unwrap(),
    }
}

#[test]
fn every_host_gets_an_entry_in_its_own_shape() {
    let user = Sandbox::new();
    let empty = dotfiles(&user);
    user.tommy(&[&["setup"], &HOSTS[..]].concat()).ok();
    let apps = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    for (file, pointer) in [
        (".claude.json", "/mcpServers/tommy/command"),
        (&format!("{apps}/Claude/claude_desktop_config.json"), "/mcpServers/tommy/command"),
        (".codex/config.toml", "/mcp_servers/tommy/command"),
        (".cursor/mcp.json", "/mcpServers/tommy/command"),
        (".config/zed/settings.json", "/context_servers/tommy/command"),
        (&format!("{apps}/Code/User/mcp.json"), "/servers/tommy/command"),
        (".copilot/mcp-config.json", "/mcpServers/tommy/command"),
        (".gemini/settings.json", "/mcpServers/tommy/command"),
        (".junie/mcp/mcp.json", "/mcpServers/tommy/command"),
        (".config/opencode/opencode.json", "/mcp/tommy/command/0"),
    ] {
        assert_eq!(parsed(&user, file).pointer(pointer), Some(&json!(MCP)), "{file}");
    }
    assert_has(&get(&user, ".continue/config.yaml"), "schema: v1\nmcpServers:\n  - {\"name\":\"tommy\"");
    assert!(!user.home.join(".claude/settings.json").exists(), "the guard is off");

    let once = dotfiles(&user);
    assert_has(user.tommy(&["setup"]).ok(), "Nothing was changed.");
    assert_eq!(dotfiles(&user), once);
    user.tommy(&["setup", "--remove"]).ok();
    assert_eq!(dotfiles(&user), empty);
}

#[test]
fn comments_and_other_entries_stay_and_removal_restores_each_byte() {
    let (user, secret) = (Sandbox::new(), format!("ghp_{}", "a1B2c3D4e".repeat(4)));
    let zed = format!(
        "\u{feff}// mine\r\n{{\r\n\t\"context_servers\": {{\r\n\t\t// why\r\n\t\t\"other\": {{ \"key\": \"{secret}\" }},\r\n\t}},\r\n}}\r\n"
    );
    put(&user, ".config/zed/settings.json", &zed);
    put(
        &user,
        ".cursor/mcp.json",
        &format!("{{\n  \"mcpServers\": {{\n    \"other\": {{ \"key\": \"{secret}\" }}\n  }}\n}}\n"),
    );
    put(
        &user,
        ".codex/config.toml",
        "# mine\nmodel = 'x' # why\n\n[mcp_servers.other]\ncommand = 'o'\n\n[tui]\na = 1\n",
    );
    put(
        &user,
        ".continue/config.yaml",
        "name: x # mine\nmcpServers:\n# why\n- name: other\n  args:\n  - a\nmodels: []\n",
    );
    let before = dotfiles(&user);

    let shown = user.tommy(&["setup", "--dry-run"]);
    assert_has(shown.ok(), "+[mcp_servers.tommy]");
    assert_lacks(shown.ok(), &secret);
    assert_eq!(dotfiles(&user), before);

    user.tommy(&["setup"]).ok();
    for file in [".config/zed/settings.json", ".codex/config.toml", ".continue/config.yaml"] {
        ["mine", "why", "other", MCP].iter().for_each(|kept| assert_has(&get(&user, file), kept));
    }
    user.tommy(&["setup", "--remove"]).ok();
    for (file, bytes) in before {
        assert_eq!(user.read(file), String::from_utf8(bytes).unwrap());
    }
}

#[test]
fn a_file_that_cannot_be_parsed_is_left_alone_and_stops_no_other_host() {
    let user = Sandbox::new();
    let broken = [
        (".claude.json", "{\"a\": 1 \"b\": 2}"),
        (".codex/config.toml", "a = 1\n[oops"),
        (".cursor/mcp.json", "{\"mcpServers\": []}"),
        (".gemini/settings.json", "[]"),
        (".continue/config.yaml", "mcpServers: [{name: other}]\n"),
    ];
    broken.iter().for_each(|(file, text)| drop(put(&user, file, text)));
    put(&user, ".junie/mcp/mcp.json", "");
    let ran = user.tommy(&["setup"]);
    for (file, text) in broken {
        assert_has(ran.fails(1), &format!("{file} was left alone"));
        assert_eq!(get(&user, file), text);
    }
    assert_has(&get(&user, ".junie/mcp/mcp.json"), MCP);
    assert_has(user.tommy(&["setup", "emacs"]).fails(2), "use one of claude,");
    assert_has(Sandbox::new().tommy(&["setup"]).fails(1), "name one");
    assert_has(user.var("TOMMY_SESSION", "0a1b2c3d").tommy(&["setup", "zed"]).fails(1), "only a person");
}

#[test]
fn an_earlier_entry_keeps_what_the_user_added_and_a_linked_file_stays_linked() {
    let user = Sandbox::new();
    let entry = json!({ "command": "uvx", "args": ["tommy", "--mcp", "--conf", "/a.conf"], "env": { "A": "1" } });
    let real = put(&user, "dotfiles/mcp.json", &json!({ "mcpServers": { "tommy": entry } }).to_string());
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(user.home.join(".cursor")).unwrap();
    std::os::unix::fs::symlink(&real, user.home.join(".cursor/mcp.json")).unwrap();
    let tommy_home = user.paths().home().to_owned();
    let user = user.var("TOMMY_HOME", &tommy_home);
    user.tommy(&["setup", "cursor"]).ok();
    let args = ["--conf", "/a.conf", "--tools", "core,routing,swarm,delegate"];
    let expected = json!({ "command": MCP, "args": args, "env": { "A": "1", "TOMMY_HOME": tommy_home } });
    assert_eq!(parsed(&user, "dotfiles/mcp.json")["mcpServers"]["tommy"], expected);
    assert_eq!(fs::metadata(real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn the_guard_hook_follows_the_policy_beside_the_users_own_hooks() {
    let user = Sandbox::new();
    let own =
        "{\n  \"hooks\": {\n    \"PreToolUse\": [\n      { \"hooks\": [{ \"command\": \"mine\" }] }\n    ]\n  }\n}\n";
    put(&user, ".claude/settings.json", own);
    user.write(user.paths().config_yaml(), GUARDED);
    user.tommy(&["setup", "claude", "codex"]).ok();
    assert_has(user.tommy(&["setup"]).ok(), "Nothing was changed.");
    let groups = parsed(&user, ".claude/settings.json")["hooks"]["PreToolUse"].take();
    assert_eq!(groups[1]["hooks"][0]["command"], format!("{} hook PreToolUse", env!("CARGO_BIN_EXE_tommy")));

    let trust = |at: u8| format!("{}/.codex/config.toml:pre_tool_use:{at}:0", user.home.display());
    let later =
        format!("\n[[hooks.PreToolUse]]\nmatcher = 'Bash'\n[hooks.state.'{}']\ntrusted_hash = 'mine'\n", trust(1));
    put(&user, ".codex/config.toml", &(get(&user, ".codex/config.toml") + &later));
    user.write(user.paths().config_yaml(), "");
    user.tommy(&["setup"]).ok();
    assert_eq!(get(&user, ".claude/settings.json"), own);
    let expected = json!({ "PreToolUse": [{ "matcher": "Bash" }], "state": { trust(0): { "trusted_hash": "mine" } } });
    assert_eq!(parsed(&user, ".codex/config.toml")["hooks"], expected);
}

#[test]
fn an_edited_command_is_the_users_own() {
    let user = Sandbox::new();
    put(&user, ".claude/commands/drift.md", "mine");
    assert_has(user.tommy(&["setup", "claude", "--full"]).ok(), "drift.md (it is your own)");
    assert_eq!(files_under(&user.home.join(".claude")).len(), 8 + 6);
    user.tommy(&["setup", "claude", "--remove"]).ok();
    assert_eq!(files_under(&user.home.join(".claude")), [user.home.join(".claude/commands/drift.md")]);
    user.tommy(&["setup", "claude", "--force"]).ok();
    assert_has(&get(&user, ".claude/commands/drift.md"), "tommy_drift_sweep");
    assert_eq!(get(&user, ".claude/commands/drift.md.bak"), "mine");
}

#[test]
fn the_registered_server_lists_every_tool_that_the_skills_and_commands_name() {
    for (flag, fewest) in [("--lean", 3), ("--full", 16)] {
        lists_the_named_tools(flag, fewest);
    }
}

fn lists_the_named_tools(flag: &str, fewest: usize) {
    let user = Sandbox::new();
    user.tommy(&["setup", "claude", flag]).ok();
    let args = parsed(&user, ".claude.json")["mcpServers"]["tommy"]["args"].take();
    let names = |args: &[&str]| {
        let tools = Mcp::connect(&mut user.mcp_command(args), "claude-code", json!({})).tools();
        tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let registered = names(&args.as_array().unwrap().iter().filter_map(Value::as_str).collect::<Vec<_>>());
    let prose: String = files_under(&user.home.join(".claude")).iter().map(|file| user.read(file)).collect();
    let named: Vec<String> =
        names(&["--tools", "all"]).into_iter().filter(|tool| prose.contains(&format!("`{tool}`"))).collect();
    assert!(named.len() >= fewest, "{named:?}");
    assert_eq!(named.iter().find(|tool| !registered.contains(tool)), None);
}

#[test]
fn a_new_host_gets_only_memory_and_one_that_has_more_keeps_it_until_told() {
    let user = Sandbox::new();
    let args = || parsed(&user, ".claude.json")["mcpServers"]["tommy"]["args"].take();
    user.tommy(&["setup", "claude"]).ok();
    assert_eq!(args(), json!(["--tools", "lean"]));
    assert!(!user.home.join(".claude/skills").exists() && user.home.join(".claude/commands/memnos.md").exists());
    let lean = dotfiles(&user);

    user.tommy(&["setup", "claude", "--full"]).ok();
    assert_eq!(args(), json!(["--tools", "core,routing,swarm,delegate"]));
    assert!(user.home.join(".claude/skills/tommy-plan/SKILL.md").exists());
    assert_has(user.tommy(&["setup"]).ok(), "Nothing was changed.");
    user.tommy(&["setup", "claude", "--lean"]).ok();
    assert_eq!(dotfiles(&user), lean);

    user.write(user.paths().config_yaml(), GUARDED);
    assert_has(user.tommy(&["setup", "claude", "--lean"]).fails(1), "needs the routing tools");
    user.tommy(&["setup", "claude"]).ok();
    assert_has(&args().to_string(), "routing");
}
