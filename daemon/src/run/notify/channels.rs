//! The ways to reach the user. A model's words go on standard input or in an argument, and never into a script.

use std::{
    fs::File,
    io::{IsTerminal, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::Path,
    process::Stdio,
    time::Duration,
};

use nix::{
    libc,
    sys::signal::{Signal, killpg},
    unistd,
};
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};
use tommy_proto::{Caller, Code, Env, Error, IoContext, Result, ops::board::Notification, text::one_line};

use crate::{
    base::{platform, service::Core},
    run::keeper::protocol::Audience,
};

/// Limit (sessions): Time that a `NOTIFY` command may take. It is ended, and the log says so.
const DEADLINE: Duration = Duration::from_secs(30);
/// More than a desktop shows.
const DESKTOP_TEXT_BYTES: usize = 300;

pub(super) fn is_over_ssh(env: &Env) -> bool {
    ["SSH_CONNECTION", "SSH_TTY"].iter().any(|name| env.get_os(name).is_some())
}

/// Uses the first of these that there is: a board over SSH, the session's SSH terminal, the desktop, a local board.
pub(super) async fn show(core: &Core, env: &Env, audience: &Audience, notification: Notification) {
    let boards = &core.in_memory.notify;
    if boards.ssh_boards.send(notification.clone()).is_ok() {
        return;
    }
    let ssh_terminal = audience.ssh_terminal.as_deref().or(env.get("SSH_TTY"));
    if ssh_terminal.is_some_and(|path| write_to_terminal(path.as_ref(), &notification).is_some()) {
        return;
    }
    if !is_over_ssh(env) {
        let desktop =
            platform::desktop_notification(&notification.heading(), &one_line(&notification.text, DESKTOP_TEXT_BYTES));
        if run(desktop, env, Vec::new()).await.is_ok() {
            return;
        }
    }
    let _ = boards.local_boards.send(notification);
}

/// It runs in the home folder, so that a relative name never means a file of the repository.
pub(super) async fn run_command(core: &Core, caller: &Caller, script: &str, notification: &Notification) -> Result<()> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script]).current_dir(core.paths.user_home());
    platform::with_limits_of(&mut shell, caller.process.clone());
    run(shell, &caller.process.env, (serde_json::to_string(notification)? + "\n").into_bytes()).await
}

/// A login's terminal passes to someone else when the login ends, so only one that is still the user's own will do.
fn write_to_terminal(path: &Path, notification: &Notification) -> Option<()> {
    let mut terminal = File::options().write(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK).open(path).ok()?;
    if !terminal.is_terminal() || terminal.metadata().ok()?.uid() != unistd::geteuid().as_raw() {
        return None;
    }
    terminal.write_all(notification.terminal_codes().as_bytes()).ok()
}

async fn run(mut command: Command, env: &Env, input: Vec<u8>) -> Result<()> {
    command.env_clear().envs(env.iter()).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.process_group(0).spawn().doing("start", "the notifier")?;
    let finish = async {
        if let Some(mut stdin) = child.stdin.take() {
            // It need not read its input.
            let _ = stdin.write_all(&input).await;
        }
        child.wait().await
    };
    let problem = match timeout(DEADLINE, finish).await {
        Ok(Ok(status)) if status.success() => return Ok(()),
        Ok(ended) => format!("the notifier ended with {}", ended?),
        Err(_) => {
            if let Some(group) = child.id() {
                let _ = killpg(unistd::Pid::from_raw(group as i32), Signal::SIGKILL);
            }
            child.wait().await?;
            format!("the notifier was ended after {} s", DEADLINE.as_secs())
        }
    };
    Err(Error::new(Code::Io, problem))
}
