//! What a launch may do, and with which limits. No I/O happens here.

use std::time::Duration;

use tommy_proto::{
    Caller, Code, Error, Result, Via,
    ops::session::{ExtendedLaunch, Launch, Mode, Session},
};

use crate::{
    run::keeper::protocol::{AllowedCommands, Limits},
    state::config::Config,
};

/// Limit (sessions): Depth of dispatches inside dispatches. A deeper one is refused.
const DEEPEST: u32 = 2;
/// The most that every supported harness takes as one prompt.
/// Limit (sessions): Bytes in a task. It is refused, with the advice to put the material in a file.
const LONGEST_TASK: usize = 1_000_000;

pub(super) fn validate(op: &ExtendedLaunch) -> Result<()> {
    let task = op.task.as_deref().unwrap_or_default();
    let problem = if op.mode == Mode::Headless && op.resume.is_none() && task.trim().is_empty() {
        "the task is empty"
    } else if task.contains('\0') {
        "the task holds a NUL byte, so it is not text"
    } else if op.budget_usd.is_some_and(|budget| !budget.is_finite() || budget < 0.0) {
        "the budget must be an amount in US dollars"
    } else if op.verify.as_ref().is_some_and(|check| check.trim().is_empty()) {
        "the check is empty"
    } else if op.verify.is_some() && op.mode == Mode::Interactive {
        "only a headless run can have a check"
    } else if !op.added.allow.is_empty() && op.mode == Mode::Interactive {
        "only a headless run can be allowed commands; an interactive harness asks on its own screen"
    } else if op.added.model.as_ref().is_some_and(|model| model.trim().is_empty() || model.starts_with('-')) {
        "the model must be a name that the harness knows"
    } else if task.len() > LONGEST_TASK {
        let problem = format!("the task has {} bytes, and the limit is {LONGEST_TASK}", task.len());
        let next = "put the material in a file, and name that file in the task";
        return Err(Error::new(Code::TooLarge, problem).next(next));
    } else {
        return Ok(());
    };
    Err(Error::new(Code::Usage, problem))
}

/// How many dispatches will lie between the user and the new session.
pub(super) fn depth(caller: &Caller, enclosing: Option<&Session>) -> Result<u32> {
    let depth = enclosing.map_or(u32::from(caller.is_mcp()), |session| session.depth + 1);
    if depth > DEEPEST {
        let problem = format!("dispatches can nest only {DEEPEST} deep, and this session is at that depth");
        return Err(Error::new(Code::Refused, problem).next("do the work in this session"));
    }
    Ok(depth)
}

pub(super) fn allow_dispatch(config: &Config) -> Result<()> {
    if config.dispatch {
        return Ok(());
    }
    Err(Error::new(Code::Refused, "dispatching is turned off by DISPATCH=off in tommy.conf")
        .next("do the work in this session, or ask the user to run `tommy run`"))
}

pub(super) fn exclude_from_failover(config: &mut Config, barred: &[String]) {
    config.routing.failover.retain(|name| !barred.iter().any(|barred| barred.eq_ignore_ascii_case(name)));
}

/// The sessions that share a `wave_limit`. Only dispatches over MCP queue.
pub(super) fn queue_group(caller: &Caller, enclosing: Option<&Session>) -> Option<String> {
    let Via::Mcp { connection, .. } = &caller.via else { return None };
    Some(enclosing.map_or(connection.clone(), |session| session.id.to_string()))
}

/// The run's check, each of the project's checks that it is made of, and what `--allow` names.
pub(super) fn allowed_commands(
    op: &ExtendedLaunch,
    check: Option<&str>,
    checks: &[(String, String)],
) -> Result<AllowedCommands> {
    let mut allowed = AllowedCommands::default();
    if let Some(check) = check {
        allowed.exact.push(check.trim().to_owned());
        if op.verify.is_none() {
            allowed.exact.extend(checks.iter().map(|(_, command)| command.trim().to_owned()));
        }
    }
    for pattern in op.added.allow.iter().map(|pattern| pattern.trim()) {
        if pattern.is_empty() || pattern == "*" {
            return Err(Error::new(Code::Usage, "--allow needs a command, such as \"cargo test\" or \"npm run *\"")
                .next("SKIP_PERMISSIONS=on in tommy.conf allows everything"));
        }
        match pattern.strip_suffix(" *") {
            Some(prefix) => allowed.prefixes.push(prefix.trim_end().to_owned()),
            None => allowed.exact.push(pattern.to_owned()),
        }
    }
    Ok(allowed)
}

pub(super) fn limits(op: &Launch, config: &Config) -> Limits {
    let settings = &config.session;
    let headless_default = |limit: Duration| if op.mode == Mode::Headless { limit.as_secs() } else { 0 };
    let unless_zero = |seconds: u64| if seconds == 0 { None } else { Some(seconds) };
    Limits {
        wall_clock: unless_zero(op.timeout_seconds.unwrap_or(headless_default(settings.run_timeout))),
        idle: unless_zero(op.idle_seconds.unwrap_or(headless_default(settings.run_idle))),
        abandoned: unless_zero(settings.detached_idle.as_secs()),
        answer: settings.answer_timeout.as_secs(),
    }
}
