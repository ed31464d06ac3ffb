//! Grants the permission requests that a person has answered in advance, with `--allow` or `--verify`.
//!
//! The harness decides when to ask, so the user's own deny rules come first.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::{Keeper, protocol::AllowedCommands};
use crate::base::agent::{Answer, Question};

/// Models often shorten a command's output in this way, which does nothing more.
static SHORTENING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"( +2>&1)?( *\| *(head|tail)( +-(n *)?[0-9]+)?)?$").expect("the pattern is valid"));
/// Words and quoted text in which a shell finds nothing to run, substitute or redirect.
static PLAIN_ARGUMENTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^( ([\w ./:=,+@%*-]|'[^']*'|"[^"$`\\!]*")*)?$"#).expect("the pattern is valid"));
const SHELL_FOLDERS: [&str; 5] = ["", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

impl Keeper {
    /// Returns whether it answered the question.
    pub(super) fn grant_if_allowed(&self, question: &Question) -> bool {
        let command = self.drive(|driver, _| driver.requested_command(&question.id)).flatten();
        let is_allowed = command.is_some_and(|command| is_allowed(&self.work.allowed, &command));
        if is_allowed {
            self.record_line(&format!("[allowed] {}", question.text));
            self.drive(|driver, actions| driver.answer(&question.id, Answer::Allow, actions));
        }
        is_allowed
    }
}

fn is_allowed(allowed: &AllowedCommands, command: &str) -> bool {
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
