//! Runs a check or set-up command in the caller's environment.

use std::{io, process::Stdio, time::Duration};

use nix::sys::signal::Signal;
use tommy_proto::ops::keeper::{Exec, Executed};

use super::{Keeper, recorder::keep_tail, streams::Stream};
use crate::base::{platform, redact};

/// A failing test run ends with what failed, and this much still fits a prompt.
/// Limit (checks): Bytes kept of a check's output. Its start is dropped.
const OUTPUT_TAIL: usize = 256 << 10;

/// The command is ended early if `cancelled` completes.
pub(super) async fn run(keeper: &Keeper, exec: &Exec, cancelled: impl Future<Output = ()>) -> Executed {
    try_run(keeper, exec, cancelled).await.unwrap_or_else(|error| {
        let program = exec.argv.first().map(|program| program.0.display().to_string()).unwrap_or_default();
        let output = format!("cannot run {program} in {}: {error}", exec.dir.display());
        Executed { exit_code: 127, timed_out: false, output }
    })
}

async fn try_run(keeper: &Keeper, exec: &Exec, cancelled: impl Future<Output = ()>) -> io::Result<Executed> {
    let (program, args) = exec.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let (stream, write_end) = Stream::from_child()?;
    let mut command = keeper.command(program);
    command.args(args).current_dir(&exec.dir).env("PWD", &exec.dir);
    command.stdin(Stdio::null()).stderr(write_end.try_clone()?).stdout(write_end);
    let child = keeper.spawn(command)?;
    let has_exited = || keeper.children.exit(child).is_some();

    let gather = async {
        let (mut redacting, mut output) = (redact::Stream::new(keeper.redactor.clone()), String::new());
        while let Some(bytes) = stream.read(keeper, has_exited).await {
            keep_tail(&mut output, &redacting.push(&bytes), OUTPUT_TAIL);
        }
        output + redacting.finish().as_str()
    };
    let supervise = async {
        let timed_out = tokio::select! {
            () = keeper.until(|| has_exited() || keeper.is_interrupted()) => false,
            () = cancelled => false,
            () = tokio::time::sleep(Duration::from_secs(exec.timeout_seconds)) => true,
        };
        if !has_exited() {
            let pid = child.0.as_raw();
            let tree = || platform::ProcessId::of(pid).into_iter().chain(platform::descendants(pid)).collect();
            platform::end_all(Duration::from_secs(1), tree).await;
            keeper.until(has_exited).await;
        }
        child.signal_group(Signal::SIGKILL);
        timed_out
    };
    let (output, timed_out) = tokio::join!(gather, supervise);
    let exit_code = keeper.children.exit(child).map_or(1, |exit| exit.code);
    keeper.children.forget(child);
    Ok(Executed { exit_code, timed_out, output })
}
