//! Which checks apply: those that were asked for, the configured ones, or those that the project's files imply.

use std::path::PathBuf;

use tommy_proto::{Code, Error, Result, text::one_line};

use super::{Check, detect::detect};
use crate::state::config::Scope;

/// The folder of the tommy.yaml in force, from the project's top. Its checks and its set-up command run there.
pub(crate) fn folder(scope: &Scope) -> PathBuf {
    scope.yaml_folder().to_owned()
}

/// `tommy.verify`, if it is trusted.
pub(crate) fn configured(scope: &Scope) -> Vec<Check> {
    let checks = scope.config.checks.iter();
    checks.map(|(name, command)| Check { folder: folder(scope), ..Check::new(name, command) }).collect()
}

/// The check of a headless run. A command of the caller's own runs in the folder where they typed it.
pub(crate) fn for_run(scope: &Scope, wanted: Option<&str>) -> Result<Option<Check>> {
    let mut own = configured(scope);
    let Some(wanted) = wanted else {
        if own.len() <= 1 {
            return Ok(own.pop());
        }
        // A command may end in a comment, so the bracket needs a line of its own.
        let commands: Vec<String> = own.iter().map(|check| format!("({}\n)", check.command)).collect();
        return Ok(Some(Check { folder: folder(scope), ..Check::new("verify", &commands.join(" && ")) }));
    };
    if let Some(named) = own.iter().find(|check| check.name == wanted || check.command == wanted) {
        return Ok(Some(named.clone()));
    }
    refuse_a_models_command(scope, wanted, &own)?;
    let typed_in = scope.dir.strip_prefix(&scope.project.root).unwrap_or(&scope.dir);
    Ok(Some(Check { folder: typed_in.to_owned(), ..Check::new("verify", wanted) }))
}

/// `wanted` is the plan's `verify`. Without one, the project's checks apply unless the gate is off.
pub(crate) fn for_plan(scope: &Scope, wanted: &[String]) -> Result<Vec<Check>> {
    scope.check_trust_holds()?;
    let own = of_project(scope);
    if wanted.is_empty() {
        return Ok(if scope.config.swarm.gate_enabled { own } else { Vec::new() });
    }
    let mut checks = Vec::new();
    for (entry, number) in wanted.iter().zip(1..) {
        let check = match own.iter().find(|check| check.name == *entry) {
            Some(named) => named.clone(),
            None => {
                refuse_a_models_command(scope, entry, &own)?;
                let name = if wanted.len() == 1 { "verify".to_owned() } else { format!("verify-{number}") };
                Check { folder: folder(scope), ..Check::new(&name, entry) }
            }
        };
        checks.push(Check { required: true, must_pass: true, may_be_missing: false, ..check });
    }
    Ok(checks)
}

/// The checks of a session's turns.
pub(crate) fn for_turns(scope: &Scope) -> Result<Vec<Check>> {
    scope.check_trust_holds()?;
    Ok(if scope.config.trusted { of_project(scope) } else { Vec::new() })
}

/// The checks of a landing, which may not go without one that the project names.
pub(crate) fn for_landing(scope: &Scope) -> Result<Vec<Check>> {
    scope.config.check_readable()?;
    let checks = for_turns(scope)?;
    if scope.config.ignores("tommy.verify") {
        return Err(Error::new(Code::Refused, "tommy.yaml names a check, but is not trusted")
            .next("read it, then run `tommy trust` in that folder"));
    }
    Ok(checks)
}

/// The commands that have to pass, on one line.
pub(crate) fn summary(checks: &[Check]) -> String {
    checks.iter().filter(|check| check.required).map(Check::shown_from_top).collect::<Vec<_>>().join("; ")
}

/// Whether the project's files imply any checks, trusted or not.
pub(crate) fn has_detected(scope: &Scope) -> bool {
    !detect(&scope.project.root).is_empty()
}

fn refuse_a_models_command(scope: &Scope, command: &str, known: &[Check]) -> Result<()> {
    if !scope.caller.is_mcp() {
        return Ok(());
    }
    let names: Vec<&str> = known.iter().map(|check| check.name.as_str()).collect();
    let names = if names.is_empty() { "there are none".to_owned() } else { names.join(", ") };
    let message = format!("verify must name a check from trusted config ({names}), not {:?}", one_line(command, 80));
    Err(Error::new(Code::Refused, message).next("the user can add it under tommy.verify, and run `tommy trust`"))
}

fn of_project(scope: &Scope) -> Vec<Check> {
    let config = &scope.config;
    let mut checks = configured(scope);
    let is_projects_own = !checks.is_empty();
    if !is_projects_own && config.trusted {
        checks = detect(&scope.project.root);
    }
    for (name, signal) in &config.swarm.signals {
        let is_it = |check: &Check| check.name.split(' ').next() == Some(name);
        if let Some(command) = signal.command.as_deref().filter(|command| !is_projects_own && *command != "auto") {
            checks.retain(|check| !is_it(check));
            if !command.is_empty() {
                let may_be_missing = matches!(name.as_str(), "lint" | "types");
                checks.push(Check { required: name != "lint", may_be_missing, ..Check::new(name, command) });
            }
        }
        for check in checks.iter_mut().filter(|check| is_it(check)) {
            check.required = signal.required.unwrap_or(check.required);
            check.timeout_seconds = signal.timeout_seconds.unwrap_or(check.timeout_seconds);
        }
    }
    checks
}
