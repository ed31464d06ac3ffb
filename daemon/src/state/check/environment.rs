//! The one folder and environment that a check runs in.

use std::{
    env::{join_paths, split_paths},
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

use tommy_proto::{Env, IoContext, OsText, Result, ops::keeper::Exec};

use super::{Check, Place, below};
use crate::state::config::{Scope, replace_file};

const PYTHON_HOOK: &str = include_str!("sitecustomize.py");
/// These say where code is loaded from.
const SEARCH_PATHS: [&str; 9] =
    ["PATH", "PYTHONPATH", "MYPYPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "CLASSPATH", "GOWORK", "BUNDLE_GEMFILE"];
/// Cargo goes by the times of files, so in a folder that two trees share it takes one's build for the other's.
const BUILD_FOLDERS: [&str; 2] = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"];

/// The command line of a check. The variables are in it, since an older keeper knows of no other way to set them.
pub(crate) async fn exec(scope: &Scope, check: &Check, place: &Place) -> Result<Exec> {
    let mut exec = Exec::shell(&check.command, below(&place.work, &check.folder), check.timeout_seconds);
    let hook_dir = scope.core.paths.state().join("python");
    let caller = scope.caller.clone();
    let place = place.clone();
    let variables = tokio::task::spawn_blocking(move || {
        install_python_hook(&hook_dir).map(|()| variables(&caller.process.env, &place, hook_dir))
    });
    let variables = variables.await??;
    exec.argv.splice(..0, [OsText::from("/usr/bin/env")].into_iter().chain(variables));
    Ok(exec)
}

/// Adds a variable to what `exec` gave.
pub(crate) fn set_variable(exec: &mut Exec, name: &str, value: &Path) {
    exec.argv.insert(1, assignment(name, value));
}

fn variables(env: &Env, place: &Place, hook_dir: PathBuf) -> Vec<OsText> {
    // Test runners must not wait for changes, and Python's cache cannot tell two edits in one second apart.
    let mut variables = vec![
        assignment("CI", "true"),
        assignment("PYTHONDONTWRITEBYTECODE", "1"),
        assignment("TOMMY_CHECK_WORK", &place.work),
        assignment("TOMMY_CHECK_CHECKOUT", &place.checkout),
    ];
    for name in SEARCH_PATHS {
        let given: Vec<PathBuf> = env.get_os(name).into_iter().flat_map(split_paths).collect();
        let mut wanted: Vec<PathBuf> =
            given.iter().map(|path| place.counterpart(path).unwrap_or(path.clone())).collect();
        if name == "PYTHONPATH" {
            wanted.retain(|path| !path.as_os_str().is_empty() || given.len() > 1);
            wanted.insert(0, hook_dir.clone());
        }
        if wanted != given {
            variables.extend(join_paths(wanted).ok().map(|value| assignment(name, value)));
        }
    }
    if place.work != place.checkout {
        let shared = BUILD_FOLDERS.into_iter().filter(|name| env.get_os(name).is_some());
        variables.extend(shared.map(|name| assignment(name, place.work.join("target"))));
    }
    variables
}

fn assignment(name: &str, value: impl AsRef<OsStr>) -> OsText {
    let mut text = OsString::from(format!("{name}="));
    text.push(value);
    text.into()
}

fn install_python_hook(dir: &Path) -> Result<()> {
    let file = dir.join("sitecustomize.py");
    if fs::read(&file).is_ok_and(|content| content == PYTHON_HOOK.as_bytes()) {
        return Ok(());
    }
    fs::create_dir_all(dir).doing("create", dir)?;
    replace_file(&file, PYTHON_HOOK.as_bytes(), 0o600)
}
