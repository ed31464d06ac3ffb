//! Rules that are checked by a command from a trusted `tommy.verify`.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tommy_proto::{
    Code, Error, Result,
    ops::{
        corpus::{Entry, Finding, Method, Rule},
        keeper::Exec,
    },
    text::{one_line, printable},
};

use super::{Case, Outcome, pattern::MOST_FINDINGS};
use crate::{
    knowledge::corpus::{review, tree::Capture},
    state::check,
};

/// Limit (rules): Lines kept of the output of a rule's command. Its start is dropped.
const LINES_KEPT: usize = 30;
/// The shell adds this to the number of the signal that killed a command.
const SIGNALLED: i32 = 128;

pub(super) struct Runner<'a> {
    case: &'a Case<'a>,
    place: Option<Result<Place>>,
    /// By the name of the check, so that one that several rules name runs only once.
    results: HashMap<String, Result<CommandResult>>,
}

struct Place {
    root: PathBuf,
    copy: Option<TempDir>,
}

#[derive(Clone)]
struct CommandResult {
    code: i32,
    output: String,
    findings: Vec<Finding>,
    /// How the work changed the check or its tests, if the check passed.
    notes: Vec<String>,
}

impl<'a> Runner<'a> {
    pub(super) fn new(case: &'a Case<'a>) -> Self {
        Self { case, place: None, results: HashMap::new() }
    }

    /// `None` if this case runs no commands.
    pub(super) async fn judge(&mut self, rule: Rule, name: &str, is_touched: bool) -> Option<(Outcome, Entry)> {
        let checkout = self.case.checkout?;
        let entry = Entry { rule, checked: true, method: Method::Command, ..Entry::default() };
        if !is_touched {
            let explanation = "no changed file is in its paths".into();
            return Some((Outcome::Untouched, Entry { explanation, ..entry }));
        }
        if !self.results.contains_key(name) {
            let ran = self.run_check(checkout, name).await;
            self.results.insert(name.to_owned(), ran);
        }
        let in_copy = matches!(self.place, Some(Ok(Place { copy: Some(_), .. })));
        let place = if in_copy { ", in a copy of the task's files, since the checkout has changed" } else { "" };
        Some(match self.results[name].clone() {
            Ok(CommandResult { code: 0, notes, .. }) => {
                let caveat = if notes.is_empty() { String::new() } else { format!(", but {}", notes.join("; ")) };
                (Outcome::Held, Entry { explanation: format!("{name} passed{place}{caveat}"), ..entry })
            }
            Ok(CommandResult { code, output, findings, .. }) => {
                let explanation = format!("{name} failed with exit code {code}{place}");
                (Outcome::Broken, Entry { explanation, findings, output: Some(output), ..entry })
            }
            Err(error) => {
                let explanation = format!("{name} could not run{place}: {}", error.message);
                (Outcome::Unknown, Entry { checked: false, explanation, ..entry })
            }
        })
    }

    async fn run_check(&mut self, checkout: &Path, name: &str) -> Result<CommandResult> {
        let Case { scope, repository, from, to, .. } = *self.case;
        let Some(check) = check::configured(scope).into_iter().find(|check| check.name == name) else {
            let problem = match scope.config.ignores("tommy.verify") {
                true => "tommy.yaml is not trusted (`tommy trust` allows its commands)",
                false => "tommy.verify in tommy.yaml has no check of that name",
            };
            return Err(Error::new(Code::Refused, problem));
        };
        let place = match &mut self.place {
            Some(place) => place,
            empty => empty.insert(prepare(self.case, checkout).await),
        };
        let root = &place.as_ref().map_err(Error::clone)?.root;
        let place = check::Place { checkout: scope.project.root.clone(), work: root.clone() };
        let mut ran = run(self.case, root, &check::exec(scope, &check, &place).await?).await?;
        if ran.code == 0 {
            let notes = async {
                // A look at a whole project, which starts from nothing, has no notes.
                if from.tree == repository.empty_tree().await? {
                    return Ok(Vec::new());
                }
                Ok(review::review(repository.clone(), root, &[check], [&from.tree, &to.tree]).await?.notes)
            };
            ran.notes = review::to_show(notes.await, &scope.redactor());
        }
        Ok(ran)
    }
}

/// The checkout has the ignored files that builds need, so it is used for as long as it holds what is being judged.
async fn prepare(case: &Case<'_>, checkout: &Path) -> Result<Place> {
    if let Ok(capture) = Capture::begin(case.repository, checkout) {
        let root = capture.root.clone();
        if capture.finish(Some(case.to)).await.is_ok_and(|now| now.tree == case.to.tree) {
            return Ok(Place { root, copy: None });
        }
    }
    let copy = case.repository.check_out(&case.to.tree).await?;
    if let Some(setup) = &case.scope.config.setup {
        let dir = check::below(copy.path(), &check::folder(case.scope));
        let exec = Exec::shell(setup, dir, case.scope.config.rule_timeout.as_secs());
        let CommandResult { code, output, .. } = run(case, copy.path(), &exec).await?;
        if code != 0 {
            let last_line = one_line(output.lines().last().unwrap_or("it printed nothing"), 200);
            return Err(Error::new(Code::Unavailable, format!("tommy.setup exited with {code}: {last_line}")));
        }
    }
    Ok(Place { root: copy.path().to_owned(), copy: Some(copy) })
}

async fn run(case: &Case<'_>, root: &Path, exec: &Exec) -> Result<CommandResult> {
    let limit = case.scope.config.rule_timeout;
    let done = check::run_under_daemon(case.scope, exec, limit).await?;
    let problem = match done.exit_code - SIGNALLED {
        _ if done.timed_out => Some(format!("it was stopped after {} s (RULE_TIMEOUT)", limit.as_secs_f64())),
        signal @ 1..32 => Some(format!("it was killed by signal {signal}")),
        _ => check::start::failure(&done),
    };
    if let Some(problem) = problem {
        return Err(Error::new(Code::Unavailable, problem));
    }
    let text = printable(&done.output);
    let lines: Vec<&str> = text.lines().collect();
    let kept = lines[lines.len().saturating_sub(LINES_KEPT)..].iter().map(|line| tommy_proto::text::clip(line, 300));
    let findings = lines.iter().filter_map(|line| finding(line, &exec.dir, root)).take(MOST_FINDINGS).collect();
    Ok(CommandResult { code: done.exit_code, output: kept.collect::<Vec<_>>().join("\n"), findings, notes: Vec::new() })
}

/// Compilers, linters and grep all write `path:line`.
fn finding(line: &str, dir: &Path, root: &Path) -> Option<Finding> {
    line.split_whitespace().take(8).find_map(|word| {
        let mut parts = word.trim_matches(['(', ')']).split(':');
        let path = dir.join(parts.next()?);
        let number = parts.next()?.parse().ok()?;
        if !path.is_file() {
            return None;
        }
        let file = path.strip_prefix(root).ok()?.display().to_string();
        Some(Finding { file, line: Some(number), text: one_line(line, 200) })
    })
}
