//! Asks a harness for its version, and compares that with the lowest that is known to work.

use std::{process::Stdio, sync::LazyLock, time::Duration};

use regex::Regex;
use tokio::{process::Command, time::timeout};
use tommy_proto::{Env, ops::setup::Finding, text::one_line};

use crate::{base::redact, harness::Profile};

/// Harnesses written in Python take many seconds from a cold disk.
/// Limit (harnesses): Time for a harness to give `tommy doctor` its version. There is a warning.
const DEADLINE: Duration = Duration::from_secs(45);
static VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]+(\.[0-9]+)+").expect("the pattern is valid"));

pub(super) async fn check(profile: &Profile, env: &Env) -> Finding {
    let binary = profile.binary();
    // A user's own script may take `--version` for a task, so only built-in profiles, which have `install`, are asked.
    let (Some(install), Ok(program)) = (&profile.install, which::which_in(binary, env.get_os("PATH"), "/")) else {
        return Finding::ok("harness", format!("{} is installed", profile.name));
    };
    let mut command = Command::new(program);
    command.arg("--version").env_clear().envs(env.iter()).current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    let problem = match timeout(DEADLINE, command.output()).await {
        Ok(Ok(done)) if done.status.success() => return compare(profile, &first_line(&done.stdout), install),
        Ok(Ok(done)) => format!("failed: {}", first_line(&done.stderr)),
        Ok(Err(error)) => format!("could not start: {error}"),
        Err(_) => "did not answer in time".into(),
    };
    Finding::warn("harness", format!("`{binary} --version` {problem}"), format!("install it again: {install}"))
}

fn compare(profile: &Profile, reported: &str, install: &str) -> Finding {
    let detail = format!("{}: {reported}", profile.name);
    let Some(lowest) = &profile.min_version else { return Finding::ok("harness", detail) };
    match numbers(reported) {
        None => Finding::ok("harness", format!("{detail} (cannot tell whether that is {lowest} or later)")),
        found if found < numbers(lowest) => Finding::warn(
            "harness",
            format!("{detail} is older than {lowest}, the lowest version that Tommy is known to work with"),
            format!("upgrade it: {install}"),
        ),
        _ => Finding::ok("harness", detail),
    }
}

/// The parts of the first version in the text. Zeros at the end go, so that 1.25 and 1.25.0 are equal.
fn numbers(text: &str) -> Option<Vec<u64>> {
    let version = VERSION.find(text)?.as_str().trim_end_matches(".0");
    version.split('.').map(|part| part.parse().ok()).collect()
}

fn first_line(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    one_line(&redact::text(text.trim().lines().next().unwrap_or_default()), 160)
}
