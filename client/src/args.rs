//! Tells Tommy's own arguments from those meant for the harness.

use std::ffi::OsString;

use tommy_proto::{Code, Error, Result};

#[derive(Debug, Default, PartialEq)]
pub struct Split {
    /// For clap, with any command first.
    pub own: Vec<OsString>,
    pub forwarded: Vec<OsString>,
}

pub fn split(definition: &clap::Command, args: Vec<OsString>) -> Result<Split> {
    // These two are Tommy's only beside the flag that they qualify. Claude Code has a `--tools` too.
    let has = |mode: &str| args.iter().any(|arg| arg == mode);
    let left_to_harness =
        [("tools", has("--mcp")), ("models", has("--list-harnesses"))].map(|(id, is_ours)| (!is_ours).then_some(id));
    let flags = || definition.get_arguments().filter(|flag| !left_to_harness.contains(&Some(flag.get_id().as_str())));
    let mut split = Split::default();
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        let text = arg.to_string_lossy().into_owned();
        if text == "--" {
            split.forwarded.extend(args.by_ref());
        } else if let Some(long) = text.strip_prefix("--") {
            let (name, has_value) = long.split_once('=').map_or((long, false), |(name, _)| (name, true));
            match flags().find(|flag| flag.get_long() == Some(name)) {
                Some(flag) if flag.get_action().takes_values() && !has_value => {
                    split.own.extend([arg].into_iter().chain(args.next()));
                }
                Some(_) => split.own.push(arg),
                None => split.forwarded.push(arg),
            }
        } else if let Some(cluster) = text.strip_prefix('-').filter(|letters| is_cluster(letters)) {
            let mut foreign = String::new();
            for (at, letter) in cluster.char_indices() {
                match flags().find(|flag| flag.get_short() == Some(letter)) {
                    Some(flag) if flag.get_action().takes_values() => {
                        let value = if at + 1 == cluster.len() { args.next() } else { None };
                        split.own.extend([format!("-{}", &cluster[at..]).into()].into_iter().chain(value));
                        break;
                    }
                    Some(_) => split.own.push(format!("-{letter}").into()),
                    None => foreign.push(letter),
                }
            }
            split.forwarded.extend((!foreign.is_empty()).then(|| format!("-{foreign}").into()));
        } else if !split.forwarded.is_empty() {
            split.forwarded.push(arg);
        } else if text == "help" || definition.find_subcommand(&text).is_some() {
            split.own.insert(0, arg);
            split.own.extend(args.by_ref());
        } else {
            refuse_near_miss(definition, &text)?;
            split.forwarded.push(arg);
        }
    }
    Ok(split)
}

fn is_cluster(letters: &str) -> bool {
    letters.starts_with(|first: char| first.is_ascii_alphabetic()) && !letters.contains(char::is_whitespace)
}

/// A mistyped command would otherwise become a paid prompt.
fn refuse_near_miss(definition: &clap::Command, word: &str) -> Result<()> {
    let mut names = definition.get_subcommands().map(clap::Command::get_name).chain(["help"]);
    let is_near = |name: &&str| strsim::damerau_levenshtein(name, &word.to_lowercase()) <= 1;
    match names.find(is_near).filter(|_| !word.contains(char::is_whitespace)) {
        Some(name) => {
            Err(Error::new(Code::Usage, format!("there is no command {word:?}; did you mean `tommy {name}`?"))
                .next(format!("to pass the word to the harness, use `tommy -- {word}`")))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(line: &str, own: &str, forwarded: &str) {
        let words = |text: &str| shlex::split(text).unwrap().into_iter().map(OsString::from).collect::<Vec<_>>();
        let split = split(&crate::commands::definition(), words(line)).unwrap();
        assert_eq!(split, Split { own: words(own), forwarded: words(forwarded) }, "{line}");
    }

    #[test]
    fn own_flags_are_found_anywhere_and_the_rest_keeps_its_order() {
        check("--resume x --conf c -c", "--conf c", "--resume x -c");
        check("-cp api hello", "-p api", "-c hello");
        check("-papi --project=web", "-papi --project=web", "");
        check("-p api -- -p --force ps", "-p api", "-p --force ps");
        check("--json -p api daemon status", "daemon --json -p api status", "");
        check("--model daemon", "", "--model daemon");
        check("--tools Bash", "", "--tools Bash");
        check("--mcp --tools all", "--mcp --tools all", "");
        check("'- fix the help page'", "", "'- fix the help page'");
    }
}
