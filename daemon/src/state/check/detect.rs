//! The checks that a project's files imply.

use std::{fs, path::Path};

use super::{Check, files};

/// The commands for lint, types and tests.
type Commands = [Option<String>; 3];
type Stack = (&'static str, fn(&Path) -> Option<Commands>);
const STACKS: [Stack; 4] = [("rust", rust), ("go", go), ("python", python), ("node", node)];

/// A stack that is not at the top is looked for one folder down, as in `backend/` and `frontend/`.
pub(super) fn detect(root: &Path) -> Vec<Check> {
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
                may_be_missing: kind != "tests",
                ..Check::new(&name, &format!("{enter}{command}"))
            };
            checks.extend(command.as_ref().map(check));
        }
    }
    checks
}

fn rust(dir: &Path) -> Option<Commands> {
    // Not --all-targets, since many crates have benches that only the nightly compiler builds.
    let verbs = [
        "clippy --tests --quiet --message-format short",
        "check --tests --quiet --message-format short",
        "test --no-fail-fast",
    ];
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
    let package = files::package_json(dir);
    package.as_object()?;
    let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];
    let manager = locks.into_iter().find(|(lock, _)| dir.join(lock).exists()).map_or("npm", |(_, manager)| manager);
    // `npm init` writes a test script that only fails.
    let is_real =
        |name: &&&str| package["scripts"][**name].as_str().is_some_and(|script| !script.contains("no test specified"));
    let script = |names: &[&str]| names.iter().find(is_real).map(|name| format!("{manager} run {name}"));
    let compiler = dir.join("tsconfig.json").exists().then(|| "node_modules/.bin/tsc --noEmit".to_owned());
    Some([script(&["lint"]), script(&["typecheck", "type-check", "types"]).or(compiler), script(&["test"])])
}
