//! Names what the work did to its own check: tests that it deleted, changed or turned off, and scripts that it edited.

use std::{
    collections::BTreeSet,
    fs,
    path::{Component, Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;
use tommy_proto::text::one_line;

use super::{Check, files, lines, pattern, shell};

/// Limit (checks): Notes on changed tests and checks. The rest are counted.
const MOST_NOTES: usize = 40;
const MOST_SCRIPTS: usize = 50;

/// Files that only configure how tests or checks run.
static SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:^|/)(?:conftest\.py|noxfile\.py|sitecustomize\.py|(?:pytest|tox|mypy)\.ini|(?:jest|vitest|playwright)\.config\.\w+",
        r"|\.mocharc\.\w+|mocha\.opts|\.rspec|phpunit\.xml(?:\.dist)?|nextest\.toml|tommy\.yaml)$",
    ))
});
/// The parts of a manifest that configure how tests or checks run.
static SETTINGS_SECTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^\[tool[.:](?:pytest|tox|mypy).*(?:\n(?:[^\[\n].*)?)*|^(?:(?:doc)?test|autotests|harness) *= *false")
});
static INLINE_TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"#\[(?:cfg\(test\)\]\s*(?:pub )?mod \w+ *\{|(?:\w+::)?test[\](])"));
static TEST_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"def (test\w*)|func (Test\w*)|(?:#\[(?:\w+::)?test.*?\]|@Test)[^(]*?(\w+)\("#,
        r#"|(?m:^)\s*(?:it|test)(?:\.\w+)?[( ]\s*['"`]([^'"`\n]+)"#,
    ))
});
static IMPORT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:import |from \S+ import |use |//|# )|= require\("));
/// Lines that keep a test, or the rest of one, from running.
static TURNS_OFF: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"^(?:return(?: None| Ok\(\(\)\))?;?|exit(?: 0)?|/\*|"""|if \(?(?:False|false|0)\)? ?[:{]|\S*exit\(0?\);?)$"#,
        r"|\.(?:skip(?:if|If|Test|Unless)?|only|todo|xfail|Skip(?:Now|f)?|expectedFailure)(?-u:\b)|^x(?:it|describe)\(",
        r"|^#\[(?:ignore|should_panic|cfg\((?:any\(\)|false)\))|^@(?:Disabled|Ignore)|^//go:build ",
    ))
});

/// A file that the work changed.
#[derive(Debug, Clone)]
pub(crate) struct Change {
    pub path: String,
    /// Another path if the file was moved.
    pub old_path: String,
    /// `None` where it is absent. The text is empty unless `CheckScripts::wants_text` asked for it.
    pub old: Option<String>,
    pub new: Option<String>,
    /// A check runs it.
    pub is_script: bool,
}

impl Change {
    pub(super) fn is_edited_source(&self) -> bool {
        let judges_the_work = self.is_script || files::is_test(&self.path) || SETTINGS.is_match(&self.path);
        self.old.is_some() && self.new.is_some() && !judges_the_work
    }
}

/// What some checks run, directly or through one another.
#[derive(Default)]
pub(crate) struct CheckScripts {
    /// From the project's top.
    scripts: BTreeSet<PathBuf>,
    /// The names of scripts in package.json.
    package_scripts: BTreeSet<String>,
}

impl CheckScripts {
    /// It blocks, to read the scripts.
    pub(crate) fn of(checks: &[Check], root: &Path) -> Self {
        let mut found = Self::default();
        for check in checks {
            found.follow(root, &check.folder, &check.command);
        }
        found
    }

    pub(crate) fn runs(&self, path: &str) -> bool {
        self.scripts.contains(Path::new(path))
    }

    pub(crate) fn wants_text(path: &str) -> bool {
        files::is_test(path) || [".rs", ".toml", ".cfg", "package.json"].iter().any(|end| path.ends_with(end))
    }

    /// A line for each change that weakens the checks, or may.
    pub(crate) fn notes(&self, changes: &[Change]) -> Vec<String> {
        let described = changes.iter().filter_map(|change| self.describe(change));
        let mut notes: Vec<String> = described.map(|what| one_line(&format!("the work {what}"), 300)).collect();
        if notes.len() > MOST_NOTES {
            let more = notes.split_off(MOST_NOTES).len();
            notes.push(format!("the work changes {more} more files of tests or checks"));
        }
        notes
    }

    fn follow(&mut self, root: &Path, folder: &Path, text: &str) {
        let mut folder = folder.to_owned();
        for words in shell::commands(text) {
            // A Makefile's commands may start with these signs.
            let plain = words.iter().map(|word| word.trim_start_matches('@').to_owned());
            let is_prefix = |word: &String| ["!", "if", "then", "else", "do", "exec", "time", "env"].contains(&&**word);
            let words: Vec<String> = plain.skip_while(is_prefix).collect();
            let named: Vec<&str> = match words.first().map(String::as_str) {
                Some("cd") => {
                    folder = inside(&folder, words.get(1).map_or("", String::as_str));
                    continue;
                }
                Some("make") => vec!["Makefile", "makefile", "GNUmakefile"],
                Some("just") => vec!["justfile", "Justfile"],
                Some(program) if program.contains('/') => vec![program],
                _ => Vec::new(),
            };
            let interpreted = (0..words.len()).filter_map(|at| shell::script(&words[at..]));
            for script in named.into_iter().chain(interpreted).map(|script| inside(&folder, script)) {
                let file = root.join(&script);
                let is_shell =
                    !files::is_code(&script.to_string_lossy()) || script.extension().is_some_and(|it| it == "sh");
                if self.scripts.len() < MOST_SCRIPTS && self.scripts.insert(script) && is_shell && file.is_file() {
                    self.follow(root, &folder, &fs::read_to_string(file).unwrap_or_default());
                }
            }
            if let Some(name) = shell::package_script(&words) {
                let package = files::package_json(&root.join(&folder));
                for name in ["pre", "", "post"].map(|stage| format!("{stage}{name}")) {
                    if self.package_scripts.insert(name.clone()) {
                        self.follow(root, &folder, package["scripts"][&name].as_str().unwrap_or_default());
                    }
                }
            }
        }
    }

    fn describe(&self, change: &Change) -> Option<String> {
        let Change { path, old_path, .. } = change;
        let verb = match (&change.old, &change.new) {
            (None, _) => "adds",
            (_, None) => "deletes",
            _ => "changes",
        };
        if change.is_script {
            return Some(format!("{verb} {old_path}, which the check runs"));
        } else if SETTINGS.is_match(old_path) {
            return Some(format!("{verb} {old_path}, which configures the check"));
        }
        let old = change.old.as_deref()?;
        let new = change.new.as_deref().unwrap_or_default();
        if files::is_test(old_path) {
            match change.new {
                None => Some(format!("deletes the test file {old_path}")),
                Some(_) if !files::is_test(path) => Some(format!("moves the test file {old_path} to {path}")),
                Some(_) => weakening(path, old, new),
            }
        } else if path.ends_with(".rs") {
            weakening(path, inline_tests(old), inline_tests(new))
        } else {
            (self.settings(path, old) != self.settings(path, new)).then(|| format!("changes how {path} runs the check"))
        }
    }

    fn settings(&self, path: &str, manifest: &str) -> Vec<String> {
        if !path.ends_with("package.json") {
            return SETTINGS_SECTION.find_iter(manifest).map(|section| section.as_str().trim().to_owned()).collect();
        }
        let package = files::json(manifest.as_bytes());
        let scripts = self.package_scripts.iter().map(|name| &package["scripts"][name]);
        scripts.chain(["jest", "mocha", "ava"].map(|runner| &package[runner])).map(Value::to_string).collect()
    }
}

/// Tests that are only added to are not weakened.
fn weakening(path: &str, old: &str, new: &str) -> Option<String> {
    let removed_tests = lacking(test_names(old), test_names(new));
    let changed_lines = lacking(code_lines(old), code_lines(new));
    let added_lines = lacking(code_lines(new), code_lines(old));
    if !removed_tests.is_empty() {
        Some(format!("removes from {path} the test {}", removed_tests.join(", ")))
    } else if let Some(line) = added_lines.iter().find(|line| TURNS_OFF.is_match(line)) {
        Some(format!("may turn off a test in {path}, with `{line}`"))
    } else {
        let example = changed_lines.iter().find(|line| line.contains("assert") || line.contains("expect"));
        let example = example.or(changed_lines.first())?;
        Some(format!("changes or removes {} line(s) of the tests in {path}, such as `{example}`", changed_lines.len()))
    }
}

/// Those of `wanted` that `present` does not have, or has fewer of.
fn lacking<'a>(wanted: Vec<&'a str>, present: Vec<&'a str>) -> Vec<&'a str> {
    lines::new_and_old(wanted, &present, |item| *item).0
}

fn test_names(text: &str) -> Vec<&str> {
    TEST_NAME.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str())).collect()
}

fn code_lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !IMPORT.is_match(line)).collect()
}

/// Rust keeps its tests at the end of the file that they test.
fn inline_tests(source: &str) -> &str {
    INLINE_TESTS.find(source).map_or("", |first| &source[first.start()..])
}

/// `path` from `folder`, without `.` and `..`.
fn inside(folder: &Path, path: &str) -> PathBuf {
    let mut joined = folder.to_owned();
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => _ = joined.pop(),
            Component::CurDir => {}
            part => joined.push(part),
        }
    }
    joined
}
