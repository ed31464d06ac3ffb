//! Machine checks: how a document writes one, and what it takes to run one.

use globset::{GlobSet, GlobSetBuilder};
use regex::Regex;
use tommy_proto::{ops::corpus::Check, text::one_line};

use crate::state::config;

const SYNTAX: &str = "a check is forbid `REGEX`, require `REGEX` or run NAME, and then perhaps `in` and globs";

/// The check in an HTML comment such as ``tommy: forbid `\.unwrap\(\)` in src/*.rs``. Other comments give `None`.
pub(crate) fn from_comment(comment: &str) -> Option<Check> {
    let (label, text) = comment.trim().split_once(':')?;
    // These are the markers of `tommy generate`.
    if !label.eq_ignore_ascii_case("tommy") || matches!(text, "BEGIN" | "END") {
        return None;
    }
    let check = parse(text.trim()).ok_or_else(|| SYNTAX.to_owned());
    let usable = check.and_then(|check| Compiled::new(&check).map(|_| check));
    Some(usable.unwrap_or_else(|problem| Check::Invalid { problem }))
}

fn parse(text: &str) -> Option<Check> {
    let (verb, rest) = text.split_once(char::is_whitespace)?;
    let rest = rest.trim_start();
    let (argument, rest) = match &rest[..rest.len() - rest.trim_start_matches('`').len()] {
        "" if verb == "run" => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        "" => return None,
        ticks => rest[ticks.len()..].split_once(ticks)?,
    };
    let mut words = rest.split_whitespace().map(|word| word.trim_end_matches(',').trim_matches('`').to_owned());
    let paths: Vec<String> = match words.next() {
        None => Vec::new(),
        Some(word) if word == "in" => Some(words.collect()).filter(|paths: &Vec<_>| !paths.is_empty())?,
        Some(_) => return None,
    };
    match verb {
        "forbid" => Some(Check::Forbid { pattern: argument.to_owned(), paths }),
        "require" => Some(Check::Require { pattern: argument.to_owned(), paths }),
        "run" => Some(Check::Run { name: argument.to_owned(), paths }),
        _ => None,
    }
}

/// A check that is ready to run.
pub(crate) struct Compiled {
    pub paths: Paths,
    pub test: Test,
}

pub(crate) enum Test {
    Pattern { regex: Regex, is_required: bool },
    Run(String),
}

impl Compiled {
    pub(crate) fn new(check: &Check) -> Result<Self, String> {
        let (test, paths) = match check {
            Check::Forbid { pattern, paths } => (Test::Pattern { regex: regex(pattern)?, is_required: false }, paths),
            Check::Require { pattern, paths } => (Test::Pattern { regex: regex(pattern)?, is_required: true }, paths),
            Check::Run { name, paths } => (Test::Run(name.clone()), paths),
            Check::Invalid { problem } => return Err(problem.clone()),
        };
        Ok(Self { test, paths: Paths::new(paths)? })
    }
}

fn regex(pattern: &str) -> Result<Regex, String> {
    if pattern.is_empty() {
        return Err("the pattern is empty".into());
    }
    Regex::new(pattern).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("`{}` is not a regular expression: {cause}", one_line(pattern, 200))
    })
}

/// Globs from the top of the project. `*` crosses `/`, a folder stands for all that is in it, and `!` excludes.
pub(crate) struct Paths {
    included: GlobSet,
    excluded: GlobSet,
}

impl Paths {
    pub(crate) fn new(globs: &[String]) -> Result<Self, String> {
        let mut included = GlobSetBuilder::new();
        let mut excluded = GlobSetBuilder::new();
        for written in globs {
            let (set, glob) =
                written.strip_prefix('!').map_or((&mut included, &**written), |glob| (&mut excluded, glob));
            let glob = match glob.trim_start_matches("./").trim_matches('/') {
                "" | "." => "**",
                glob => glob,
            };
            for glob in [glob, &format!("{glob}/**")] {
                let glob = config::glob(glob, true);
                set.add(glob.map_err(|why| format!("`{}` is not a glob: {why}", one_line(written, 200)))?);
            }
        }
        let build = |set: GlobSetBuilder| set.build().map_err(|error| error.to_string());
        Ok(Self { included: build(included)?, excluded: build(excluded)? })
    }

    /// With no globs but exclusions, every other path is covered.
    pub(crate) fn cover(&self, path: &str) -> bool {
        (self.included.is_empty() || self.included.is_match(path)) && !self.excluded.is_match(path)
    }
}
