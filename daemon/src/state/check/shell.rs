//! As much of a shell command as can be told without running it.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// Scripts of package.json may call each other in a circle.
pub(super) const DEEPEST_SCRIPT: u8 = 4;

static INTERPRETER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\.|source|(?:.*/)?(?:(?:ba|z|da)?sh|python[0-9.]*|node|ruby|perl|php|tsx|bats))$"));
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z_][A-Za-z0-9_]*="));

/// The words of each simple command, less leading assignments. One that an operator inside quotes has cut is empty.
pub(super) fn commands(text: &str) -> impl Iterator<Item = Vec<String>> {
    let parts = text.split([';', '|', '&', '\n', '(', ')']).map(str::trim);
    parts.filter(|part| !part.is_empty() && !part.starts_with('#')).map(|part| {
        let words = shlex::split(part).unwrap_or_default();
        words.into_iter().skip_while(|word| ASSIGNMENT.is_match(word)).collect()
    })
}

/// The file that an interpreter is given to run, if `words` start with one.
pub(super) fn script(words: &[String]) -> Option<&str> {
    match words {
        [program, file, ..] if INTERPRETER.is_match(program) && !file.starts_with(['-', '+']) => Some(file.as_str()),
        _ => None,
    }
}

/// The script of package.json that a package manager is asked to run.
pub(super) fn package_script(words: &[String]) -> Option<&str> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match words[..] {
        ["npm" | "pnpm" | "yarn" | "bun", "run" | "run-script", name, ..] => Some(name),
        ["npm" | "pnpm" | "yarn", "test" | "t", ..] => Some("test"),
        _ => None,
    }
}

/// Whether the shell would pass this word on as it is.
pub(super) fn is_literal(word: &str) -> bool {
    !word.contains(['$', '`', '~', '*', '?', '{', '<', '>']) && !word.starts_with('-')
}
