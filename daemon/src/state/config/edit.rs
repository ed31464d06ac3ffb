//! Changes one setting in a tommy.conf, and leaves every other byte as it is.

use std::{fs, io::ErrorKind, path::Path, sync::Mutex};

use serde_json::Value;
use tommy_proto::{
    Caller, Code, Error, IoContext, Paths, Result,
    ops::config::{Field, Source},
    text::{near_miss, one_line},
};

use super::{
    Config,
    conf::{self, Line},
    replace_file,
    resolve::UserFiles,
};
use crate::base::service::lock;

/// Two edits at once would each write the file as it was before the other.
static EDITING: Mutex<()> = Mutex::new(());

/// A key of tommy.conf, with a value that it can take.
pub(crate) struct Setting {
    pub key: String,
    pub text: String,
    /// As `config show` gives it.
    pub shown: Value,
}

impl Setting {
    /// The value is read on its own, so that a fault elsewhere in the file does not stop this one from being mended.
    pub(crate) fn parse(paths: &Paths, key: &str, text: &str) -> Result<Self> {
        let key = conf_key(paths, key)?;
        let text = text.trim().to_owned();
        if text.contains(char::is_control) {
            return Err(Error::new(Code::Usage, format!("the value of {key} must be one line of text")));
        }
        let line = Line { key: key.clone(), value: Some(text.clone()), path: paths.conf().into(), number: 0 };
        let place = line.problem("").message;
        let refusal = |problem: &str| Error::new(Code::Usage, problem.strip_prefix(&place).unwrap_or(problem));
        let config = resolve_alone(paths, vec![line]).map_err(|error| refusal(&error.message))?;
        if let Some(error) = &config.secrets_error {
            return Err(Error { next: error.next.clone(), ..refusal(&error.message) });
        }
        // The file's reader makes do with a bad switch or entry. Here the user can still correct it.
        if let Some(warning) = config.notes.warnings.first() {
            let problem = warning.split("; it counts as").next().unwrap_or_default();
            return Err(refusal(problem.trim_end_matches(", and was left out")));
        }
        let shown = config.field(&key).map(|field| field.value.clone()).unwrap_or_default();
        Ok(Self { key, text, shown })
    }

    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        let _editing = lock(&EDITING);
        let before = read_for_editing(path)?;
        let lines = conf::parse(path, &before)?;
        // The parser has no escapes, so the quoting to use is whichever it reads back.
        let spellings = ["", "\"", "'"].map(|quote| format!("{quote}{}{quote}", self.text));
        let mut drafts = spellings.iter().map(|spelling| self.put(&before, &lines, spelling));
        let after = drafts.find(|draft| conf::parse(path, draft).is_ok_and(|now| self.is_only_change(&lines, &now)));
        let after = after.ok_or_else(|| {
            Error::new(Code::Usage, format!("this value of {} cannot be written safely", self.key))
                .next(format!("edit {} by hand", path.display()))
        })?;
        replace_file(path, after.as_bytes(), 0o600)
    }

    /// Replaces the value of the key's last line, which is the one in force, or adds a line.
    fn put(&self, text: &str, lines: &[Line], spelling: &str) -> String {
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let Some(at) = lines.iter().rposition(|line| line.key == self.key) else {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { line_end };
            return format!("{text}{gap}{}={spelling}{line_end}", self.key);
        };
        let old = &lines[at];
        let next_number = lines.get(at + 1).map_or(usize::MAX, |next| next.number);
        let mut edited = String::new();
        for (row, number) in text.split_inclusive('\n').zip(1..) {
            let content = row.trim_end_matches(['\r', '\n']);
            let is_comment = content.trim().is_empty() || content.trim_start().starts_with(['#', ';']);
            if number == old.number {
                let name = match content.split_once('=') {
                    Some((name, _)) if old.value.is_some() => name,
                    _ => &self.key,
                };
                edited += &format!("{name}={spelling}{}{}", comment_of(content, old), &row[content.len()..]);
            } else if is_comment || !(old.number..next_number).contains(&number) {
                edited += row;
            }
        }
        edited
    }

    fn is_only_change(&self, before: &[Line], after: &[Line]) -> bool {
        let others = |lines: &[Line]| -> Vec<(String, Option<String>)> {
            let others = lines.iter().filter(|line| line.key != self.key);
            others.map(|line| (line.key.clone(), line.value.clone())).collect()
        };
        let in_force = after.iter().rfind(|line| line.key == self.key).and_then(|line| line.value.as_ref());
        in_force == Some(&self.text) && others(before) == others(after)
    }
}

impl Config {
    /// What sets this key of tommy.conf over the file's own value.
    pub(crate) fn overrider_of(&self, key: &str) -> Option<&'static str> {
        match self.field(key)?.source {
            Source::TommyYaml => Some("tommy.yaml"),
            Source::Env => Some("the environment"),
            _ => None,
        }
    }

    fn field(&self, key: &str) -> Option<&Field> {
        self.notes.fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, field)| field)
    }
}

fn resolve_alone(paths: &Paths, conf: Vec<Line>) -> Result<Config> {
    let mut caller = Caller::default();
    caller.process.env.set("HOME", paths.user_home());
    UserFiles { paths, caller: &caller, conf, config_yaml: None }.resolve(None, false)
}

/// The key as tommy.conf spells it.
fn conf_key(paths: &Paths, given: &str) -> Result<String> {
    let key = conf::canonical(given.trim());
    let defaults = resolve_alone(paths, Vec::new())?;
    let names = || defaults.notes.fields.iter().map(|(name, _)| name.as_str());
    let keys = || names().filter(|name| !name.contains(char::is_lowercase)).chain(conf::SHOWN_IN_LOWER_CASE);
    if keys().any(|known| known == key) {
        return Ok(key);
    }
    let (problem, next) = match names().find(|name| name.eq_ignore_ascii_case(&key)) {
        Some(name) if name.contains('.') && !name.starts_with("tommy.") => {
            (format!("{name} is not kept in tommy.conf"), format!("set it in {}", paths.config_yaml().display()))
        }
        Some(name) => (format!("{name} belongs to a project"), "set it in the project's tommy.yaml".to_owned()),
        None => {
            let hint = near_miss(&key, keys()).map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
            let problem = format!("there is no setting {:?}{hint}", one_line(given, 60));
            (problem, "`tommy config show` lists them".to_owned())
        }
    };
    Err(Error::new(Code::Usage, problem).next(next))
}

fn read_for_editing(path: &Path) -> Result<String> {
    let by_hand = |problem: &str| {
        Error::new(Code::Config, format!("{} was left alone: {problem}", path.display())).next("edit it by hand")
    };
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(String::new()),
        Ok(found) if !found.is_file() => Err(by_hand("it is not a regular file")),
        Ok(found) if found.permissions().readonly() => Err(by_hand("it is read-only")),
        _ => String::from_utf8(fs::read(path).doing("read", path)?).map_err(|_| by_hand("it is not UTF-8 text")),
    }
}

/// The end of the row from the space before its comment. A comment starts where a cut leaves the value the same.
fn comment_of<'a>(row: &'a str, line: &Line) -> &'a str {
    let is_whole = |start: &str| {
        conf::parse(&line.path, start).is_ok_and(|read| read.first().is_some_and(|first| first.value == line.value))
    };
    let mut starts = row.match_indices('#').map(|(at, _)| &row[..at]).filter(|start| start.ends_with([' ', '\t']));
    starts.find(|start| is_whole(start)).map_or("", |start| &row[start.trim_end().len()..])
}
