//! Recognises the commands that a person has allowed in advance, with `--allow` or `--verify`.
//!
//! The harness decides when to ask, so the user's own deny rules come first.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use crate::run::keeper::protocol::AllowedCommands;

/// Models often shorten a command's output in this way, which needs no permission of its own.
static SHORTENING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"( +2>&1)?( *\| *(head|tail)( +-(n *)?[0-9]+)?)?$").expect("the pattern is valid"));
/// Words and quoted text in which a shell finds nothing to run, substitute or redirect.
static PLAIN_ARGUMENTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^( ([\w ./:=,+@%*-]|'[^']*'|"[^"$`\\!]*")*)?$"#).expect("the pattern is valid"));
const SHELL_FOLDERS: [&str; 5] = ["", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

pub(super) fn is_allowed(allowed: &AllowedCommands, command: &str) -> bool {
    let script = script_for_a_shell(command);
    let command = script.as_deref().unwrap_or(command).trim();
    [command, &SHORTENING.replace(command, "")].into_iter().any(|command| {
        let continues = |prefix: &String| command.strip_prefix(prefix).is_some_and(|it| PLAIN_ARGUMENTS.is_match(it));
        allowed.exact.iter().any(|exact| exact == command) || allowed.prefixes.iter().any(continues)
    })
}

/// Codex asks for `/bin/bash -lc 'SCRIPT'`.
fn script_for_a_shell(command: &str) -> Option<String> {
    let [shell, flag, script] = <[String; 3]>::try_from(shlex::split(command)?).ok()?;
    let shell = Path::new(&shell);
    let is_system_shell = matches!(shell.file_name()?.to_str()?, "sh" | "bash" | "zsh")
        && SHELL_FOLDERS.contains(&shell.parent()?.to_str()?);
    (is_system_shell && matches!(flag.as_str(), "-c" | "-lc")).then_some(script)
}
