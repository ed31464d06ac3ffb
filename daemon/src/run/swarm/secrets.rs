//! Keeps a plan's secrets out of the store, and puts them back into what runs.
//!
//! A record has `[REDACTED][1]` in place of its first secret, and a short fingerprint by which to know that value again.
//! The values are only ever in memory: the daemon's, and the environment of the swarm's keeper.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex},
};

use regex::{Captures, Regex};
use sha2::{Digest, Sha256};
use tommy_proto::{Code, Env, Error, Result, ops::plan::Plan, text::one_line};

use super::record::Record;
use crate::{
    base::{
        redact::{MARK, Redactor},
        service::{Core, lock},
    },
    decide::plan,
    run::workspace::gate::GateReport,
    state::{check::Check, config::Scope},
    team::secret,
};

/// Enough to tell a value from the others at hand, and too few to tell what a strong one is.
const FINGERPRINT_BYTES: usize = 4;

/// A word or path with marks in it, numbered or not.
static MARKED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:[\w./-]*\[REDACTED\](?:\[\d+\])?)+[\w./-]*").expect("the pattern is valid"));

/// The secrets that this daemon has met, by fingerprint.
pub(super) type Remembered = Mutex<HashMap<String, String>>;

/// What it takes to turn a record's texts back into what was written.
pub(super) struct Secrets {
    /// The value for each of the record's fingerprints, if it was found.
    values: Vec<Option<String>>,
    /// The values in the caller's environment that are masked in all output.
    masked: Vec<String>,
    root: PathBuf,
}

/// Call it before a new record is saved. `file` is the plan's file, if it came from one.
pub(super) async fn redact_plan(scope: &Scope, record: &mut Record, file: Option<PathBuf>) {
    let redactor = secret::redactor(scope).await;
    let mut plan = record.plan.clone();
    for text in free_texts(&mut plan) {
        *text = redact(&scope.core, &redactor, record, text);
    }
    for entry in &mut plan.verify {
        let Some(at) = record.options.checks.iter().position(|check| check.command == *entry) else { continue };
        *entry = redact(&scope.core, &redactor, record, entry);
        record.options.checks[at].command.clone_from(entry);
    }
    record.plan = plan;
    if !record.options.secrets.is_empty() {
        // A name such as /dev/stdin means something else to the daemon.
        record.options.plan_file = file.filter(|path| !path.starts_with("/dev") && !path.starts_with("/proc"));
    }
}

/// Gives `text` as it may be stored, and adds its secrets to the record's.
pub(super) fn redact(core: &Core, redactor: &Redactor, record: &mut Record, text: &str) -> String {
    let mut redacted = String::new();
    for (plain, value) in split(redactor, text) {
        redacted += &plain;
        if value.is_empty() {
            continue;
        }
        let digest = remember(core, record, value);
        let digests = &mut record.options.secrets;
        let at = digests.iter().position(|known| *known == digest).unwrap_or(digests.len());
        if at == digests.len() {
            digests.push(digest);
        }
        redacted += &placeholder(at);
    }
    redacted
}

/// Puts the redacted commands in a report, which quotes them as they ran and is about to be stored.
pub(super) fn redact_commands(record: &Record, report: &mut GateReport) {
    for check in &record.options.checks {
        if let Some(signal) = report.signals.get_mut(&check.name) {
            signal.command.clone_from(&check.command);
        }
    }
}

/// Undoes `Secrets::add_to_env`, so that no agent inherits a secret that was meant for another.
pub(super) fn remove_from_env(core: &Core, record: &Record, env: &mut Env) {
    for name in (0..record.options.secrets.len()).map(variable) {
        if let Some(value) = env.get(&name) {
            remember(core, record, value);
        }
        env.remove(&name);
    }
}

impl Secrets {
    /// Looks in the daemon's memory, the caller's environment and the plan's file.
    pub(super) fn find(scope: &Scope, record: &Record) -> Self {
        let redactor = scope.redactor();
        let in_env: Vec<&str> = scope.caller.process.env.iter().filter_map(|(_, value)| value.to_str()).collect();
        let remembered = &scope.core.in_memory.swarm.secrets;
        let value = |digest: &String| {
            let known = lock(remembered).get(digest).cloned();
            let is_it = |value: &String| fingerprint(record, value) == *digest;
            known
                .or_else(|| in_env.iter().map(|value| (*value).to_owned()).find(is_it))
                .or_else(|| in_file(&redactor, record.options.plan_file.as_deref()?)?.into_iter().find(is_it))
        };
        let values = record.options.secrets.iter().map(value).collect();
        let masked = in_env.iter().filter(|value| redactor.redact(value) == MARK).map(|value| (*value).to_owned());
        Self { values, masked: masked.collect(), root: record.root.clone() }
    }

    /// Refuses a swarm that would have to run a text with a secret missing.
    pub(super) fn require(&self, record: &Record) -> Result<()> {
        let to_do = record.plan.subtasks.iter().zip(&record.tasks).filter(|(_, task)| !task.stage.has_succeeded());
        let mut texts =
            to_do.map(|(subtask, _)| &subtask.description).chain(&record.plan.verify).chain([&record.plan.goal]);
        let missing: Vec<String> =
            (0..self.values.len()).filter(|&at| self.values[at].is_none()).map(placeholder).collect();
        let Some(line) = texts.find_map(|text| text.lines().find(|line| missing.iter().any(|it| line.contains(it))))
        else {
            return Ok(());
        };
        let problem = format!("the plan had a secret, which is not stored and is now unknown: {}", one_line(line, 200));
        Err(Error::new(Code::Unavailable, problem).next("put its value in any environment variable, and try again"))
    }

    /// Adds the values to the environment of the swarm's keeper, which outlives the daemon.
    pub(super) fn add_to_env(&self, env: &mut Env) {
        for (at, value) in self.values.iter().enumerate() {
            if let Some(value) = value.as_deref().filter(|value| !value.contains('\0')) {
                env.set(variable(at), value);
            }
        }
    }

    /// Fills in the plan's secrets, and does what `restore_paths` does. The result must not be stored.
    pub(super) fn restore(&self, text: &str) -> String {
        let restore_word = |found: &Captures| {
            let mut word = found[0].to_owned();
            for (at, value) in self.values.iter().enumerate() {
                if let Some(value) = value {
                    word = word.replace(&placeholder(at), value);
                }
            }
            if word == found[0] { self.real_path(&word).unwrap_or(word) } else { word }
        };
        MARKED.replace_all(text, restore_word).into_owned()
    }

    /// Repairs redacted paths in output. With the password `postgres`, `src/postgres` has become `src/[REDACTED]`.
    pub(super) fn restore_paths(&self, text: &str) -> String {
        let restore_path = |found: &Captures| self.real_path(&found[0]).unwrap_or_else(|| found[0].to_owned());
        MARKED.replace_all(text, restore_path).into_owned()
    }

    pub(super) fn plan(&self, record: &Record) -> Plan {
        let mut plan = record.plan.clone();
        free_texts(&mut plan).for_each(|text| *text = self.restore(text));
        plan.verify.iter_mut().for_each(|text| *text = self.restore(text));
        plan
    }

    pub(super) fn checks(&self, record: &Record) -> Vec<Check> {
        let checks = record.options.checks.iter();
        checks.map(|check| Check { command: self.restore(&check.command), ..check.clone() }).collect()
    }

    /// The path with a masked value in place of its marks, if the project has a file or folder of that name.
    fn real_path(&self, marked: &str) -> Option<String> {
        let word = marked.trim_end_matches('.');
        if !word.contains(['/', '.']) || word.contains("][") {
            return None;
        }
        let last_mark = word.rfind(MARK)?;
        let known_part = &word[..word[last_mark..].find('/').map_or(word.len(), |slash| last_mark + slash)];
        let value = self.masked.iter().find(|value| self.root.join(known_part.replace(MARK, value)).exists())?;
        Some(marked.replace(MARK, value))
    }
}

fn free_texts(plan: &mut Plan) -> impl Iterator<Item = &mut String> {
    plan.subtasks.iter_mut().map(|subtask| &mut subtask.description).chain(&mut plan.notes).chain([&mut plan.goal])
}

/// Each stretch of `text` that may be stored, with the secret that follows it. The last has none.
fn split<'a>(redactor: &Redactor, text: &'a str) -> Vec<(String, &'a str)> {
    let clean = redactor.redact(text);
    if clean == text {
        return vec![(text.to_owned(), "")];
    }
    let stretches: Vec<&str> = clean.split(MARK).collect();
    let mut rest = text;
    let mut parts = Vec::new();
    for (at, stretch) in stretches.iter().enumerate() {
        rest = rest.strip_prefix(stretch).unwrap_or(rest);
        let end = match &stretches[at + 1..] {
            [] => None,
            [last] => rest.strip_suffix(last).map(str::len),
            [next, ..] => rest.find(next),
        };
        let (value, after) = rest.split_at(end.unwrap_or(rest.len()));
        parts.push(((*stretch).to_owned(), value));
        rest = after;
    }
    parts
}

fn in_file(redactor: &Redactor, path: &Path) -> Option<Vec<String>> {
    if !path.is_file() {
        return None;
    }
    let mut plan = plan::parse_file(&path.to_string_lossy(), &fs::read(path).ok()?).ok()?;
    let mut texts = plan.verify.clone();
    texts.extend(free_texts(&mut plan).map(std::mem::take));
    Some(texts.iter().flat_map(|text| split(redactor, text)).map(|(_, value)| value.to_owned()).collect())
}

/// Keeps the value in the daemon's memory, and gives its fingerprint.
fn remember(core: &Core, record: &Record, value: &str) -> String {
    let digest = fingerprint(record, value);
    lock(&core.in_memory.swarm.secrets).insert(digest.clone(), value.to_owned());
    digest
}

fn fingerprint(record: &Record, value: &str) -> String {
    hex::encode(&Sha256::new().chain_update(&record.project_id).chain_update(value).finalize()[..FINGERPRINT_BYTES])
}

fn placeholder(at: usize) -> String {
    format!("{MARK}[{}]", at + 1)
}

/// The variable that carries a secret to the keeper, which masks the value in checks' output because of this name.
fn variable(at: usize) -> String {
    format!("TOMMY_PLAN_{}_SECRET", at + 1)
}
