//! Which checks make up the gate: the plan's own, the configured ones, or those that the project's files imply.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tommy_proto::{Code, Error, Result, text::one_line};

use crate::config::Scope;

/// The first run in a new worktree builds everything from nothing.
const DEFAULT_TIMEOUT_SECONDS: u64 = 1800;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub command: String,
    /// Otherwise its failures only warn.
    pub required: bool,
    pub timeout_seconds: u64,
    /// Nobody asked for it by name, so it is no error if its program is missing.
    pub detected: bool,
}

impl Check {
    fn new(name: &str, command: &str) -> Self {
        let (name, command) = (name.to_owned(), command.to_owned());
        Self { name, command, required: true, timeout_seconds: DEFAULT_TIMEOUT_SECONDS, detected: false }
    }
}

/// `wanted` is the plan's `verify`.
pub fn choose(scope: &Scope, wanted: &[String]) -> Result<Vec<Check>> {
    let own = of_project(scope);
    if wanted.is_empty() {
        return Ok(if scope.config.swarm.gate_enabled { own } else { Vec::new() });
    }
    let check = |(at, entry): (usize, &String)| match own.iter().find(|check| check.name == *entry) {
        Some(named) => Ok(Check { required: true, ..named.clone() }),
        None if scope.caller.is_mcp() => {
            let names: Vec<&str> = own.iter().map(|check| check.name.as_str()).collect();
            let known = if names.is_empty() { "there are none".to_owned() } else { names.join(", ") };
            let message =
                format!("verify must name a check from trusted config ({known}), not {:?}", one_line(entry, 80));
            Err(Error::new(Code::Refused, message).next("the user can add it under tommy.verify in tommy.yaml"))
        }
        None if wanted.len() == 1 => Ok(Check::new("verify", entry)),
        None => Ok(Check::new(&format!("verify-{}", at + 1), entry)),
    };
    wanted.iter().enumerate().map(check).collect()
}

/// What to tell a user whose swarm has no checks, unless they turned the gate off.
pub fn why_none(scope: &Scope) -> Option<&'static str> {
    let would_have_some = !scope.config.trusted && !detect(&scope.project.root).is_empty();
    scope.config.swarm.gate_enabled.then_some(match would_have_some {
        true => "nothing verifies the work: the project's own checks run only after `tommy trust`",
        false => "nothing verifies the work: add `verify` to the plan, or tommy.verify to tommy.yaml",
    })
}

fn of_project(scope: &Scope) -> Vec<Check> {
    let config = &scope.config;
    let mut checks: Vec<Check> = config.checks.iter().map(|(name, command)| Check::new(name, command)).collect();
    let is_projects_own = !checks.is_empty();
    if !is_projects_own && config.trusted {
        checks = detect(&scope.project.root);
    }
    for (name, signal) in &config.swarm.signals {
        let is_it = |check: &Check| check.name.split(' ').next() == Some(name);
        if let Some(command) = signal.command.as_deref().filter(|command| !is_projects_own && *command != "auto") {
            checks.retain(|check| !is_it(check));
            checks
                .extend((!command.is_empty()).then(|| Check { required: name != "lint", ..Check::new(name, command) }));
        }
        for check in checks.iter_mut().filter(|check| is_it(check)) {
            check.required = signal.required.unwrap_or(check.required);
            check.timeout_seconds = signal.timeout_seconds.unwrap_or(check.timeout_seconds);
        }
    }
    checks
}

/// The commands for lint, types and tests.
type Commands = [Option<String>; 3];
type Stack = (&'static str, fn(&Path) -> Option<Commands>);
const STACKS: [Stack; 4] = [("rust", rust), ("go", go), ("python", python), ("node", node)];

/// A stack that is not at the top is looked for one folder down, as in `backend/` and `frontend/`.
fn detect(root: &Path) -> Vec<Check> {
    let entries = ignore::WalkBuilder::new(root).max_depth(Some(1)).sort_by_file_name(Ord::cmp).build().flatten();
    let folders: Vec<String> = entries
        .filter(|entry| entry.depth() == 1 && entry.file_type().is_some_and(|kind| kind.is_dir()))
        .filter_map(|entry| entry.file_name().to_str().map(str::to_owned))
        .collect();
    let mut parts = Vec::new();
    for (stack, commands_in) in STACKS {
        let below = folders.iter().filter_map(|folder| {
            let enter = format!("cd ./{} && ", shlex::try_quote(folder).ok()?);
            Some((format!("{stack} in {folder}"), enter, commands_in(&root.join(folder))?))
        });
        match commands_in(root) {
            Some(commands) => parts.push((stack.to_owned(), String::new(), commands)),
            None => parts.extend(below),
        }
    }
    let mut checks = Vec::new();
    for (label, enter, commands) in &parts {
        for (kind, command) in ["lint", "types", "tests"].into_iter().zip(commands) {
            let name = if parts.len() == 1 { kind.to_owned() } else { format!("{kind} ({label})") };
            let check = |command| Check {
                required: kind != "lint",
                detected: true,
                ..Check::new(&name, &format!("{enter}{command}"))
            };
            checks.extend(command.as_ref().map(check));
        }
    }
    checks
}

fn rust(dir: &Path) -> Option<Commands> {
    let verbs = ["clippy --all-targets --quiet", "check --all-targets --quiet", "test --no-fail-fast"];
    dir.join("Cargo.toml").is_file().then(|| verbs.map(|verb| Some(format!("cargo {verb} --workspace"))))
}

fn go(dir: &Path) -> Option<Commands> {
    dir.join("go.mod")
        .is_file()
        .then(|| ["vet", "build -o /dev/null", "test"].map(|verb| Some(format!("go {verb} ./..."))))
}

fn python(dir: &Path) -> Option<Commands> {
    let manifests = ["pyproject.toml", "setup.cfg", "setup.py", "requirements.txt", "pytest.ini", "tox.ini"];
    let settings =
        manifests.iter().filter_map(|name| fs::read_to_string(dir.join(name)).ok()).reduce(|all, more| all + &more)?;
    let has = |names: &[&str]| names.iter().any(|name| dir.join(name).exists());
    let run = if has(&["uv.lock"]) {
        "uv run "
    } else if has(&["poetry.lock"]) {
        "poetry run "
    } else {
        ""
    };
    let folder = ["tests", "test"].into_iter().find(|folder| has(&[folder]));
    let is_test = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with("test_");
    let has_tests = folder.is_some() || settings.contains("pytest") || fs::read_dir(dir).ok()?.flatten().any(is_test);
    let unittest = format!("{run}python3 -m unittest discover -s {}", folder.unwrap_or("."));
    let pytest = format!("{run}python3 -m pytest -q");
    Some([
        (settings.contains("[tool.ruff") || has(&["ruff.toml", ".ruff.toml"]))
            .then(|| format!("{run}ruff check --output-format concise .")),
        (settings.contains("[tool.mypy") || settings.contains("[mypy") || has(&["mypy.ini"]))
            .then(|| format!("{run}mypy .")),
        has_tests
            .then(|| format!("if {run}python3 -c 'import pytest' 2>/dev/null; then {pytest}; else {unittest}; fi")),
    ])
}

fn node(dir: &Path) -> Option<Commands> {
    let package: Value = serde_json::from_slice(&fs::read(dir.join("package.json")).ok()?).ok()?;
    let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];
    let manager = locks.into_iter().find(|(lock, _)| dir.join(lock).exists()).map_or("npm", |(_, manager)| manager);
    // `npm init` writes a test script that only fails.
    let is_real =
        |name: &&&str| package["scripts"][**name].as_str().is_some_and(|script| !script.contains("no test specified"));
    let script = |names: &[&str]| names.iter().find(is_real).map(|name| format!("{manager} run {name}"));
    let compiler = dir.join("tsconfig.json").exists().then(|| "node_modules/.bin/tsc --noEmit".to_owned());
    Some([script(&["lint"]), script(&["typecheck", "type-check", "types"]).or(compiler), script(&["test"])])
}
