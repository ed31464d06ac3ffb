//! Runs the user's git in the user's environment.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Output, Stdio},
};

use tokio::process::Command;
use tommy_proto::{Code, Env, Error, ErrorKind, Process, Result};

use super::platform;

/// A caller inside a git hook has these set, and they would point every command at that repository.
pub(crate) const REDIRECTS: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

/// Each of these would run a program of the user's, start work in the background, or refuse a file for its line ends.
const UNATTENDED: [&str; 5] =
    ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.safecrlf=false", "gc.auto=0", "maintenance.auto=false"];

/// `command` sets the C locale, so git does not translate these.
const DISK_FULL_PHRASES: [&str; 3] = ["No space left on device", "quota exceeded", "Out of diskspace"];

/// `git ARGS` in `dir`, ready for more set-up and then `output` or `text`.
pub fn command<S: AsRef<OsStr>>(env: &Env, dir: &Path, args: impl IntoIterator<Item = S>) -> Command {
    // Given a bare name and another PATH, the standard library forks, and copying the daemon costs more than git does.
    let mut git = Command::new(platform::find_program("git", env, None).unwrap_or_else(|| "git".into()));
    git.env_clear().envs(env.iter()).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
    for name in REDIRECTS {
        git.env_remove(name);
    }
    git.arg("-C").arg(dir).args(args).stdin(Stdio::null()).kill_on_drop(true);
    git
}

/// `command` for Tommy's own work in a repository. It runs no hook, and takes `settings` as `key=value`.
pub(crate) fn unattended<S: AsRef<OsStr>>(
    env: &Env,
    dir: &Path,
    settings: &[&str],
    args: impl IntoIterator<Item = S>,
) -> Command {
    let mut git = command(env, dir, args);
    // The settings come after the caller's own, and go in the environment so that filters get them too.
    let mut count: usize = env.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    for (key, value) in UNATTENDED.iter().chain(settings).filter_map(|setting| setting.split_once('=')) {
        git.env(format!("GIT_CONFIG_KEY_{count}"), key).env(format!("GIT_CONFIG_VALUE_{count}"), value);
        count += 1;
    }
    git.env("GIT_CONFIG_COUNT", count.to_string()).env("GIT_OPTIONAL_LOCKS", "0");
    git
}

/// For a command that writes in the user's checkout, where the daemon's own umask would make each file private.
pub fn with_umask_of<'a>(git: &'a mut Command, user: &Process) -> &'a mut Command {
    platform::with_limits_of(git, Process { umask: user.umask, ..Process::default() })
}

/// Standard output, or git's own complaint as an error.
pub async fn output(git: &mut Command) -> Result<Vec<u8>> {
    let done = git.output().await.map_err(|error| {
        Error::new(Code::Unavailable, format!("cannot run git: {error}")).next("install git, and put it on PATH")
    })?;
    if done.status.success() {
        return Ok(done.stdout);
    }
    let args: Vec<_> = git.as_std().get_args().skip(2).take(3).map(OsStr::to_string_lossy).collect();
    Err(failure(&format!("git {} failed", args.join(" ")), &done))
}

/// The error for a git command that failed. Git's exit code does not give the cause, so its message has to.
pub(crate) fn failure(what: &str, done: &Output) -> Error {
    let complaint = String::from_utf8_lossy(if done.stderr.is_empty() { &done.stdout } else { &done.stderr });
    let error = Error::new(Code::Io, format!("{what}: {}", complaint.trim()));
    let is_disk_full = DISK_FULL_PHRASES.iter().any(|phrase| complaint.contains(phrase));
    if is_disk_full { error.with_kind(ErrorKind::DiskFull) } else { error }
}

/// The fields of `-z` output.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// A field that is a path, in whatever encoding.
pub(crate) fn path(field: &[u8]) -> PathBuf {
    OsStr::from_bytes(field).into()
}

/// Standard output without its last newline.
pub async fn text(git: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(git).await?).trim_end().to_owned())
}
