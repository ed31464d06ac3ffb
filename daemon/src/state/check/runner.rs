//! Runs a check: under a keeper if there is one, and otherwise under the daemon.

use std::{
    io::{Read, Seek, SeekFrom},
    os::unix::process::ExitStatusExt,
    process::Stdio,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tempfile::NamedTempFile;
use tokio::{process::Command, task::spawn_blocking};
use tokio_util::sync::CancellationToken;
use tommy_proto::{
    Code, Error, IoContext, OsText, Result,
    ops::keeper::{Exec, Executed},
};

use super::{Check, Outcome, Place, environment};
use crate::{
    base::platform,
    state::{
        config::Scope,
        session::{Link, ProjectCommand},
    },
};

/// Runs its arguments, and kills its process group when standard input closes, as it does even if the daemon is killed.
const KILL_ON_EOF: &str = r#"exec 3<&0 </dev/null; ( (read -r _ <&3; kill -s KILL 0) & ); exec "$@" 3<&-"#;
/// As much as a keeper keeps.
const OUTPUT_READ: u64 = 256 << 10;

/// Who runs checks and set-up commands.
#[derive(Clone)]
pub(crate) enum Runner {
    Keeper(Link),
    Daemon { scope: Box<Scope>, cancelled: CancellationToken, is_low_priority: bool },
}

impl Runner {
    /// Once `cancelled` is, the command in progress is killed and each `exec` fails.
    pub(crate) fn daemon(scope: &Scope, cancelled: CancellationToken) -> Self {
        Self::Daemon { scope: Box::new(scope.clone()), cancelled, is_low_priority: false }
    }

    /// `daemon`, for commands that nobody is waiting for.
    pub(crate) fn background(scope: &Scope, cancelled: CancellationToken) -> Self {
        Self::Daemon { scope: Box::new(scope.clone()), cancelled, is_low_priority: true }
    }

    pub(crate) async fn exec(&self, exec: &Exec) -> Result<Executed> {
        match self {
            Self::Keeper(link) => link.exec(exec).await,
            Self::Daemon { scope, cancelled, is_low_priority } => {
                let mut exec = exec.clone();
                if *is_low_priority {
                    exec.argv.insert(0, OsText::from("nice"));
                }
                let running = run_under_daemon(scope, &exec, Duration::from_secs(exec.timeout_seconds));
                let done = cancelled.run_until_cancelled(running).await;
                done.ok_or_else(|| Error::new(Code::Cancelled, "the command was cancelled"))?
            }
        }
    }
}

/// Runs a check, and reads what it reported.
pub(crate) async fn run(scope: &Scope, runner: &Runner, check: &Check, place: &Place) -> Result<Outcome> {
    let mut exec = environment::exec(scope, check, place).await?;
    let state = scope.core.paths.state();
    // The Python hook writes to this file. Its time is also the start, by the clock that dates the check's reports.
    let (mark, began) = spawn_blocking(move || -> Result<_> {
        let mark = NamedTempFile::new_in(&state).doing("write to", &state)?;
        let began = mark.as_file().metadata()?.modified()?;
        Ok((mark, began))
    })
    .await??;
    environment::set_variable(&mut exec, "TOMMY_CHECK_MARK", mark.path());
    let done = runner.exec(&exec).await?;
    let check = check.clone();
    let work = place.work.clone();
    let outcome = spawn_blocking(move || {
        let python_hook_ran = mark.as_file().metadata().is_ok_and(|file| file.len() > 0);
        Outcome { python_hook_ran, ..Outcome::read(&check, done, &work, began) }
    });
    Ok(outcome.await?)
}

/// Runs a command under the daemon, for a caller that has no keeper. Dropping the future ends it.
pub(crate) async fn run_under_daemon(scope: &Scope, exec: &Exec, limit: Duration) -> Result<Executed> {
    let state = scope.core.paths.state();
    let mut log = spawn_blocking(move || tempfile::tempfile_in(state)).await??;
    let process = scope.caller.process.clone();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", KILL_ON_EOF, "sh"]).args(&exec.argv).current_dir(&exec.dir);
    command.env_clear().envs(process.env.iter()).env("PWD", &exec.dir).process_group(0).kill_on_drop(true);
    platform::with_limits_of(&mut command, process);
    command.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut child = command.spawn().doing("run sh in", &exec.dir)?;
    // `wait` would close standard input, which kills the command.
    let _stdin = child.stdin.take();
    let _group = child.id().map(|pid| KillGroupOnDrop(Pid::from_raw(pid as i32)));
    let _no_person = child.id().map(|pid| ProjectCommand::note(&scope.core, pid as i32));
    let status = tokio::time::timeout(limit, child.wait()).await.ok().transpose()?;
    let tail = spawn_blocking(move || -> Result<Vec<u8>> {
        let skipped = log.metadata()?.len().saturating_sub(OUTPUT_READ);
        let mut tail = Vec::new();
        log.seek(SeekFrom::Start(skipped))?;
        log.take(OUTPUT_READ).read_to_end(&mut tail)?;
        if skipped > 0 {
            // The first line may have lost the start by which a secret is known.
            tail.drain(..memchr::memchr(b'\n', &tail).map_or(tail.len(), |end| end + 1));
        }
        Ok(tail)
    });
    let tail = tail.await??;
    let output = scope.redactor().redact(&String::from_utf8_lossy(&tail)).into_owned();
    let exit_code = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
    Ok(Executed { exit_code: exit_code.unwrap_or(1), timed_out: status.is_none(), output })
}

/// Ends whatever a command left running, even if the call is dropped.
struct KillGroupOnDrop(Pid);

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        let _ = killpg(self.0, Signal::SIGKILL);
    }
}
