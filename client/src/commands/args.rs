//! Tells Tommy's own arguments from those meant for the harness.

use std::ffi::OsString;

use tommy_proto::Result;

use super::unknown_command;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Split {
    /// For clap, with any command first.
    pub own: Vec<OsString>,
    /// The name in `tommy claude ARGS`.
    pub harness: Option<String>,
    pub forwarded: Vec<OsString>,
}

pub(crate) fn split(definition: &clap::Command, args: &[OsString], is_harness: impl Fn(&str) -> bool) -> Result<Split> {
    // `--tools` and `--models` are Tommy's only beside the flag that they qualify. Claude Code has a `--tools` too.
    let has = |mode: &str| args.iter().any(|arg| arg == mode);
    let is_ours = |flag: &&clap::Arg| match flag.get_id().as_str() {
        "tools" => has("--mcp"),
        "models" => has("--list-harnesses"),
        _ => true,
    };
    let flags = || definition.get_arguments().filter(is_ours);
    let mut split = Split::default();
    let mut args = args.iter().cloned();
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
            if !foreign.is_empty() {
                split.forwarded.push(format!("-{foreign}").into());
            }
        } else if belongs_to_harness(&split.forwarded, definition.find_subcommand(&text), args.len() > 0) {
            split.forwarded.push(arg);
        } else if text == "help" || definition.find_subcommand(&text).is_some() {
            split.own.insert(0, arg);
            split.own.extend(args.by_ref());
            // Unknown options that came before the command go to it, so that clap accepts or refuses them.
            let end = split.own.iter().position(|arg| arg == "--").unwrap_or(split.own.len());
            split.own.splice(end..end, split.forwarded.drain(..));
        } else if is_harness(&text) {
            split.harness = Some(text);
            split.forwarded.extend(args.by_ref());
        } else {
            unknown_command::refuse(definition, &text, args.len() > 0)?;
            split.forwarded.push(arg);
        }
    }
    Ok(split)
}

fn is_cluster(letters: &str) -> bool {
    letters.starts_with(|first: char| first.is_ascii_alphabetic()) && !letters.contains(char::is_whitespace)
}

/// Whether a word that follows options which Tommy does not know is part of them, and so no command or harness.
fn belongs_to_harness(forwarded: &[OsString], command: Option<&clap::Command>, has_more: bool) -> bool {
    let is_option = |arg: &OsString| arg.as_encoded_bytes().starts_with(b"-");
    let may_take_value = |arg: &OsString| is_option(arg) && !arg.as_encoded_bytes().contains(&b'=');
    let has_prompt = forwarded.first().is_some_and(|first| !is_option(first))
        || forwarded.windows(2).any(|pair| !may_take_value(&pair[0]) && !is_option(&pair[1]));
    let Some(option) = forwarded.last().filter(|last| may_take_value(last)) else { return has_prompt };
    // As in `--permission-mode plan`, the word is the option's value, unless it is plainly meant as a command.
    let is_meant = command.is_some_and(|command| {
        let mut switches = command.get_arguments().filter(|flag| !flag.get_action().takes_values());
        let is_its_switch = switches.any(|flag| flag.get_long().is_some_and(|long| *option == *format!("--{long}")));
        is_its_switch || (command.get_name() == "run" && has_more)
    });
    has_prompt || !is_meant
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(line: &str, own: &str, forwarded: &str) {
        let words = |text: &str| shlex::split(text).unwrap().into_iter().map(OsString::from).collect::<Vec<_>>();
        let split = split(&crate::commands::definition(), &words(line), |_| false).unwrap();
        assert_eq!(split, Split { own: words(own), harness: None, forwarded: words(forwarded) }, "{line}");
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
