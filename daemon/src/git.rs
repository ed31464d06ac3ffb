//! Runs the user's git in the user's environment.

use std::{ffi::OsStr, path::Path, process::Stdio};

use tokio::process::Command;
use tommy_proto::{Code, Env, Error, Process, Result};

/// A caller inside a git hook has these set, and they would point every command at that repository.
const REDIRECTS: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

/// `git ARGS` in `dir`, ready for more set-up and then `output` or `text`.
pub fn command<S: AsRef<OsStr>>(env: &Env, dir: &Path, args: impl IntoIterator<Item = S>) -> Command {
    let mut git = Command::new("git");
    git.env_clear().envs(env.iter()).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
    for name in REDIRECTS {
        git.env_remove(name);
    }
    git.arg("-C").arg(dir).args(args).stdin(Stdio::null()).kill_on_drop(true);
    git
}

/// For a command that writes in the user's checkout, where the daemon's own umask would make each file private.
pub fn with_umask_of<'a>(git: &'a mut Command, user: &Process) -> &'a mut Command {
    let umask_only = Process { umask: user.umask, ..Process::default() };
    // SAFETY: `adopt_limits` is safe between fork and exec.
    unsafe {
        git.pre_exec(move || {
            umask_only.adopt_limits();
            Ok(())
        })
    }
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
    let complaint = String::from_utf8_lossy(if done.stderr.is_empty() { &done.stdout } else { &done.stderr });
    Err(Error::new(Code::Io, format!("git {} failed: {}", args.join(" "), complaint.trim())))
}

/// Standard output without its last newline.
pub async fn text(git: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(git).await?).trim_end().to_owned())
}
