//! Catches a first word that was meant as a command. Passed on to the harness, it would become a paid prompt.

use tommy_proto::{Code, Error, Result};

use super::session::drop_in::BUILT_IN;

/// Words that start a command in similar tools, Threnody among them, each with what to use here.
const COMMANDS_ELSEWHERE: [(&[&str], &str); 4] = [
    (
        &["status"],
        "`tommy ps` lists the sessions, `tommy daemon status` shows the daemon, and `tommy doctor` checks all",
    ),
    (
        &["learning"],
        "`tommy inspect approvals` lists the drafted agents, and `tommy inspect status` shows what is learned",
    ),
    (&["db"], "`tommy doctor` checks the database, and `tommy export` copies the memories out of it"),
    (&["serve", "mcp"], "`tommy --mcp` serves MCP, and `tommy claude mcp` manages Claude Code's own servers"),
];

/// These also start many a task, so they are taken for a command only when nothing follows.
const COMMANDS_WHEN_ALONE: [(&[&str], &str); 9] = [
    (&["list", "ls", "sessions"], "`tommy ps --all` lists the sessions"),
    (&["version"], "`tommy --version` prints it"),
    (&["install", "init"], "Tommy needs no set-up; `tommy --install` writes its settings and prompts for you to edit"),
    (&["update", "upgrade"], "`tommy --upgrade` upgrades Tommy"),
    (&["settings"], "`tommy config show` lists the settings"),
    (&["login", "logout", "auth"], "Tommy has no account; sign in to the harness itself, as with `claude auth login`"),
    (&["start", "restart"], "`tommy` starts a session, and `tommy daemon restart` restarts the daemon"),
    (&["kill", "cancel", "exit", "quit"], "`tommy stop ID` ends a session"),
    (&["usage", "cost", "stats"], "`tommy spend` shows what was spent"),
];

/// A shorter word that is one edit from a harness's name, as `code` is, is more likely the start of a task.
const SHORTEST_MISTYPED_HARNESS: usize = 5;

pub(crate) fn refuse(definition: &clap::Command, word: &str, has_more: bool) -> Result<()> {
    if word.contains(char::is_whitespace) {
        return Ok(());
    }
    let lower = word.to_lowercase();
    let pass_on = format!("to pass the word to the harness, use `tommy -- {word}`");
    let when_alone: &[_] = if has_more { &[] } else { &COMMANDS_WHEN_ALONE };
    if let Some((_, advice)) = COMMANDS_ELSEWHERE.iter().chain(when_alone).find(|(words, _)| words.contains(&&*lower)) {
        return Err(Error::new(Code::Usage, format!("there is no command {word:?}: {advice}")).next(pass_on));
    }
    let mut names: Vec<&str> = definition.get_subcommands().map(clap::Command::get_name).chain(["help"]).collect();
    if word.len() >= SHORTEST_MISTYPED_HARNESS {
        names.extend(BUILT_IN.map(|(name, _)| name));
    }
    match names.into_iter().find(|name| strsim::damerau_levenshtein(name, &lower) <= 1) {
        Some(name) => {
            Err(Error::new(Code::Usage, format!("there is no command {word:?}; did you mean `tommy {name}`?"))
                .next(pass_on))
        }
        None => Ok(()),
    }
}
