//! Hook commands and TOML overrides, when Tommy's programs and its home have spaces and quotes in their paths.

use std::{fs, path::PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Ran, Sandbox, assert_has};

const ODD: &str = r#"it's "odd" $(x) \ `y` {task}"#;

/// Gives the folder, and `tommy` in it. They are links, so they have to be on the build's own file system.
fn installed_in_an_odd_folder() -> (TempDir, PathBuf) {
    let folder = tempfile::Builder::new().prefix(ODD).tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    for program in [env!("CARGO_BIN_EXE_tommy"), env!("CARGO_BIN_EXE_tommyd"), env!("CARGO_BIN_EXE_tommy-mcp")] {
        fs::hard_link(program, folder.path().join(program.rsplit('/').next().unwrap())).unwrap();
    }
    let tommy = folder.path().canonicalize().unwrap().join("tommy");
    (folder, tommy)
}

/// The words that a shell makes of a command.
fn words(user: &Sandbox, command: &str) -> Vec<String> {
    Ran::of(user.outside("sh").args(["-c", &format!("printf '%s\\n' {command}")]))
        .ok()
        .lines()
        .map(String::from)
        .collect()
}

#[test]
fn paths_arrive_whole_in_every_hook_command_and_override() {
    let (_folder, tommy) = installed_in_an_odd_folder();
    let user = Sandbox::with_home(ODD);
    let user = {
        let home = user.paths().home().to_owned();
        user.var("TOMMY_HOME", home)
    };
    let run = |args: &[&str]| Ran::of(user.outside(&tommy).args(args)).ok().to_owned();
    let (program, home) = (tommy.to_str().unwrap(), user.paths().home().display().to_string());
    let command = |hooks: &Value, event: &str, at: usize| {
        words(&user, hooks["hooks"][event][at]["hooks"][0]["command"].as_str().unwrap())
    };

    user.program("claude", r#"for arg; do [ "$last" = --settings ] && cat "$arg"; last=$arg; done; true"#);
    assert_eq!(command(&serde_json::from_str(&run(&[])).unwrap(), "Stop", 0), [program, "hook", "Stop"]);

    user.program("codex", r#"for arg; do [ "$last" = -c ] && printf '%s\n' "$arg"; last=$arg; done; true"#);
    let overrides = serde_json::to_value(run(&["--harness", "codex"]).parse::<toml::Table>().unwrap()).unwrap();
    assert_eq!(overrides["mcp_servers"]["tommy"]["command"], format!("{program}-mcp"));
    assert_eq!(overrides["mcp_servers"]["tommy"]["env"]["TOMMY_HOME"], home);
    assert_eq!(command(&overrides, "Stop", 0), [program, "hook", "Stop"]);
    let [_cat, instructions] = &command(&overrides, "SessionStart", 1)[..] else { panic!("{overrides}") };
    assert!(instructions.starts_with(&home), "{instructions}");

    user.write(user.paths().config_yaml(), "routing_policy: {mode: guarded}");
    run(&["setup", "claude"]);
    let settings = user.home.join(".claude/settings.json");
    let guard = command(&serde_json::from_str(&user.read(&settings)).unwrap(), "PreToolUse", 0);
    assert_eq!(guard, [&format!("TOMMY_HOME={home}"), program, "hook", "PreToolUse"]);
    assert_has(&run(&["setup", "claude"]), "Nothing was changed");
    run(&["setup", "claude", "--remove"]);
    assert!(!settings.exists());
}
