//! Rules that are checked by a command from a trusted `tommy.verify`.

use std::{
    collections::HashMap,
    io::{Read, Seek, SeekFrom},
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tempfile::TempDir;
use tokio::process::Command;
use tommy_proto::{
    Code, Error, IoContext, Result,
    ops::corpus::{Entry, Finding, Method, Rule},
    text::{one_line, printable},
};

use super::{Case, Outcome, pattern::MOST_FINDINGS};
use crate::corpus::tree::Capture;

/// Runs `$0`, and kills its process group when standard input closes, as it does even if the daemon is killed.
const TETHERED: &str = r#"exec 3<&0 </dev/null; ( (read -r _ <&3; kill -s KILL 0) & ); exec /bin/sh -c "$0" 3<&-"#;
const OUTPUT_READ: u64 = 64 << 10;
const LINES_KEPT: usize = 30;

pub struct Runner<'a> {
    case: &'a Case<'a>,
    place: Option<Result<Place>>,
    /// Several rules may name one check.
    results: HashMap<String, Result<Ran>>,
}

struct Place {
    root: PathBuf,
    copy: Option<TempDir>,
}

#[derive(Clone)]
struct Ran {
    code: i32,
    output: String,
    findings: Vec<Finding>,
}

impl<'a> Runner<'a> {
    pub fn new(case: &'a Case<'a>) -> Self {
        Self { case, place: None, results: HashMap::new() }
    }

    /// `None` if this case runs no commands.
    pub async fn judge(&mut self, rule: Rule, name: &str, is_touched: bool) -> Option<(Outcome, Entry)> {
        let checkout = self.case.checkout?;
        let entry = Entry { rule, checked: true, method: Method::Command, ..Entry::default() };
        if !is_touched {
            return Some((
                Outcome::Untouched,
                Entry { explanation: "no changed file is in its paths".into(), ..entry },
            ));
        }
        if !self.results.contains_key(name) {
            let ran = self.run_check(checkout, name).await;
            self.results.insert(name.to_owned(), ran);
        }
        let in_copy = matches!(self.place, Some(Ok(Place { copy: Some(_), .. })));
        let place = if in_copy { ", in a copy of the task's files, since the checkout has changed" } else { "" };
        Some(match self.results[name].clone() {
            Ok(Ran { code: 0, .. }) => (Outcome::Held, Entry { explanation: format!("{name} passed{place}"), ..entry }),
            Ok(Ran { code, output, findings }) => {
                let explanation = format!("{name} failed with exit code {code}{place}");
                (Outcome::Broken, Entry { explanation, findings, output: Some(output), ..entry })
            }
            Err(error) => {
                let explanation = format!("{name} could not run{place}: {}", error.message);
                (Outcome::Unknown, Entry { checked: false, explanation, ..entry })
            }
        })
    }

    async fn run_check(&mut self, checkout: &Path, name: &str) -> Result<Ran> {
        let config = &self.case.scope.config;
        let Some((_, command)) = config.checks.iter().find(|(known, _)| known == name) else {
            let problem = match config.ignores("tommy.verify") {
                true => "tommy.yaml is not trusted (`tommy trust` allows its commands)",
                false => "tommy.verify in tommy.yaml has no check of that name",
            };
            return Err(Error::new(Code::Refused, problem));
        };
        let place = match &mut self.place {
            Some(place) => place,
            empty => empty.insert(prepare(self.case, checkout).await),
        };
        run(self.case, &place.as_ref().map_err(Error::clone)?.root, command).await
    }
}

/// The checkout has the ignored files that builds need, so it is used for as long as it holds what is being judged.
async fn prepare(case: &Case<'_>, checkout: &Path) -> Result<Place> {
    if let Ok(capture) = Capture::begin(case.repository, checkout) {
        let root = capture.root().to_owned();
        if capture.finish(Some(case.to)).await.is_ok_and(|now| now.tree == case.to.tree) {
            return Ok(Place { root, copy: None });
        }
    }
    let copy = case.repository.check_out(&case.to.tree).await?;
    if let Some(setup) = &case.scope.config.setup {
        let Ran { code, output, .. } = run(case, copy.path(), setup).await?;
        if code != 0 {
            return Err(Error::new(
                Code::Unavailable,
                format!("tommy.setup exited with {code}: {}", last_line(&output)),
            ));
        }
    }
    Ok(Place { root: copy.path().to_owned(), copy: Some(copy) })
}

async fn run(case: &Case<'_>, root: &Path, script: &str) -> Result<Ran> {
    let (scope, mut log) = (case.scope, tempfile::tempfile_in(&case.repository.store)?);
    let below_root =
        scope.config.yaml_path.as_ref().and_then(|yaml| yaml.parent()?.strip_prefix(&scope.project.root).ok());
    let (dir, process) = (root.join(below_root.unwrap_or(Path::new(""))), scope.caller.process.clone());
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", TETHERED, script])
        .current_dir(&dir)
        .env_clear()
        .envs(process.env.iter())
        .process_group(0)
        .kill_on_drop(true);
    // SAFETY: `adopt_limits` only makes system calls that are allowed between fork and exec.
    unsafe {
        command.pre_exec(move || {
            process.adopt_limits();
            Ok(())
        })
    };
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .spawn()
        .doing("run sh in", &dir)?;
    // `wait` would close it.
    let _tether = child.stdin.take();
    let _group = child.id().map(|pid| Group(Pid::from_raw(pid as i32)));
    let limit = scope.config.rule_timeout;
    let status = tokio::time::timeout(limit, child.wait()).await.map_err(|_| {
        Error::new(Code::Unavailable, format!("it was stopped after {} s (RULE_TIMEOUT)", limit.as_secs_f64()))
    })??;
    let (skipped, mut tail) = (log.metadata()?.len().saturating_sub(OUTPUT_READ), Vec::new());
    log.seek(SeekFrom::Start(skipped))?;
    log.take(OUTPUT_READ).read_to_end(&mut tail)?;
    let text = printable(&scope.redactor().redact(&String::from_utf8_lossy(&tail)));
    // The first line may have lost the start by which a secret is known.
    let lines: Vec<&str> = text.lines().skip(usize::from(skipped > 0)).collect();
    let kept = lines[lines.len().saturating_sub(LINES_KEPT)..].iter().map(|line| tommy_proto::text::clip(line, 300));
    let output = kept.collect::<Vec<_>>().join("\n");
    match status.code() {
        // These are the shell's codes for a program that is missing or cannot be run.
        Some(126 | 127) => Err(Error::new(Code::Unavailable, last_line(&output))),
        Some(code) => {
            let findings = lines.iter().filter_map(|line| finding(line, &dir, root)).take(MOST_FINDINGS).collect();
            Ok(Ran { code, output, findings })
        }
        None => Err(Error::new(Code::Unavailable, format!("it was killed by signal {}", status.signal().unwrap_or(0)))),
    }
}

/// Ends whatever a command left running, even if the call is dropped.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = killpg(self.0, Signal::SIGKILL);
    }
}

/// Compilers, linters and grep all write `path:line`.
fn finding(line: &str, dir: &Path, root: &Path) -> Option<Finding> {
    line.split_whitespace().take(8).find_map(|word| {
        let mut parts = word.trim_matches(['(', ')']).split(':');
        let (path, number) = (dir.join(parts.next()?), parts.next()?.parse().ok()?);
        let file = path.strip_prefix(root).ok().filter(|_| path.is_file())?.display().to_string();
        Some(Finding { file, line: Some(number), text: one_line(line, 200) })
    })
}

fn last_line(output: &str) -> String {
    one_line(output.lines().last().unwrap_or("it printed nothing"), 200)
}
