//! Reads just enough of a harness's own command line to know what the user is asking of it.

use std::path::PathBuf;

use serde::Deserialize;
use tommy_proto::OsText;

/// Every program answers these without starting a conversation.
const ALWAYS_AS_IS: [&str; 3] = ["--help", "-h", "--version"];
/// These copy a conversation, and leave the original alone.
const FORKS: [&str; 3] = ["--fork-session", "--fork", "fork"];
/// These name the caller's own descriptors, as `<(command)` does, which neither the daemon nor a keeper has.
const CALLERS_FILES: [&str; 3] = ["/dev/fd/", "/proc/self/fd/", "/dev/stdin"];

/// A profile's `command_line` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CommandLine {
    /// Options and subcommands with which the harness gets nothing added.
    as_is: Vec<String>,
    /// Options and subcommands that make it answer once and exit.
    one_shot: Vec<String>,
    /// Options whose value must not be taken for a subcommand.
    with_value: Vec<String>,
    /// Options that go on with the folder's latest conversation.
    continues: Vec<String>,
    /// Options that name another folder to work in.
    folder: Vec<String>,
    /// The spellings of the subcommand that the interactive form starts with. Any other subcommand runs as it is.
    session_command: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    AsIs,
    OneShot,
    Conversation,
}

#[derive(Default)]
pub(super) struct ParsedArgs {
    /// Each with its value, if it is known to take one.
    pub options: Vec<(String, Option<String>)>,
    /// The first word that is no option, with its place.
    command: Option<(usize, String)>,
}

impl CommandLine {
    pub(super) fn purpose(&self, args: &[OsText]) -> Purpose {
        let words = self.read(args);
        let names_callers_file = |arg: &OsText| {
            let arg = arg.0.to_string_lossy();
            let value = arg.split_once('=').map_or(&*arg, |(_, value)| value);
            CALLERS_FILES.iter().any(|start| value.starts_with(start))
        };
        let is_as_is = words.has_any(&self.as_is) || words.has_any(&ALWAYS_AS_IS);
        if is_as_is || self.is_other_command(&words, args) || args.iter().any(names_callers_file) {
            Purpose::AsIs
        } else if words.has_any(&self.one_shot) {
            Purpose::OneShot
        } else {
            Purpose::Conversation
        }
    }

    /// Whether the arguments name this conversation. An id is so unique that the option before it need not be known.
    pub(super) fn reopens(&self, args: &[OsText], native_id: Option<&str>) -> bool {
        let is_named = args.iter().any(|arg| arg.0.to_string_lossy().rsplit('=').next() == native_id);
        is_named && !self.read(args).has_any(&FORKS)
    }

    pub(super) fn reopens_latest(&self, args: &[OsText]) -> bool {
        let words = self.read(args);
        let means_latest = |(name, value): &(String, Option<String>)| {
            self.continues.contains(name) && matches!(value.as_deref(), None | Some("latest"))
        };
        words.options.iter().any(means_latest) && !words.has_any(&FORKS)
    }

    pub(super) fn folder(&self, args: &[OsText]) -> Option<PathBuf> {
        let (_, value) = self.read(args).options.into_iter().rfind(|(name, _)| self.folder.contains(name))?;
        value.map(PathBuf::from)
    }

    /// The arguments less the subcommand that the interactive form has already.
    pub(super) fn without_session_command(&self, args: &[OsText]) -> Vec<OsText> {
        let mut rest = args.to_vec();
        if let Some((at, command)) = self.read(args).command
            && self.session_command.contains(&command)
        {
            rest.remove(at);
        }
        rest
    }

    /// Such as `goose configure` or `goose session list`, where the form starts with `session`.
    fn is_other_command(&self, words: &ParsedArgs, args: &[OsText]) -> bool {
        let Some((at, command)) = &words.command else { return false };
        let has_second_word = args.get(at + 1).is_some_and(|next| !next.0.as_encoded_bytes().starts_with(b"-"));
        !self.session_command.is_empty() && (has_second_word || !self.session_command.contains(command))
    }

    pub(super) fn read(&self, args: &[OsText]) -> ParsedArgs {
        let takes_value = |name: &String| self.with_value.contains(name) || self.folder.contains(name);
        let texts = args.iter().map(|arg| arg.0.to_string_lossy().into_owned());
        let mut rest = texts.take_while(|arg| arg != "--").enumerate().peekable();
        let mut words = ParsedArgs::default();
        while let Some((at, arg)) = rest.next() {
            if let Some((name, value)) = arg.split_once('=').filter(|(name, _)| name.starts_with("--")) {
                words.options.push((name.to_owned(), Some(value.to_owned())));
            } else if arg.starts_with("--") {
                words.options.push((arg, None));
            } else if let Some(letters) = arg.strip_prefix('-').filter(|letters| !letters.contains(' ')) {
                for (offset, letter) in letters.char_indices() {
                    let name = format!("-{letter}");
                    let joined = &letters[offset + letter.len_utf8()..];
                    if takes_value(&name) && !joined.is_empty() {
                        words.options.push((name, Some(joined.to_owned())));
                        break;
                    }
                    words.options.push((name, None));
                }
            } else {
                words.command.get_or_insert((at, arg));
                continue;
            }
            if let Some((name, value @ None)) = words.options.last_mut()
                && takes_value(name)
            {
                *value = rest.next_if(|(_, next)| !next.starts_with('-')).map(|(_, next)| next);
            }
        }
        words
    }
}

impl ParsedArgs {
    pub(super) fn has_any(&self, wanted: &[impl AsRef<str>]) -> bool {
        let mut names = self.options.iter().map(|(name, _)| name).chain(self.command.iter().map(|(_, word)| word));
        names.any(|name| wanted.iter().any(|wanted| wanted.as_ref() == name))
    }
}
