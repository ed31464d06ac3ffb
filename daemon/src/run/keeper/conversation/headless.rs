//! Starts a headless harness on pipes, and gives each line of its output to its driver.

use std::{io, process::Command};

use tokio::{
    sync::mpsc,
    task::{JoinSet, spawn_local},
};

use super::{Channels, Conversation};
use crate::{
    base::agent::Driver,
    run::keeper::{
        process::{Child, Children, lines::Lines, stream::Stream},
        record::output::Channel,
    },
};

/// Limit (sessions): Bytes in a message from a headless harness. It is skipped, with a line in the output.
const LONGEST_PROTOCOL_LINE: usize = 32 << 20;

/// Adds the driver and the harness's input to `channels`, and the tasks that read its output to `readers`.
pub(crate) fn spawn(
    conversation: &'static Conversation,
    children: &Children,
    mut command: Command,
    driver: Box<dyn Driver>,
    channels: &mut Channels,
    readers: &mut JoinSet<()>,
) -> io::Result<Child> {
    let Conversation { state, output, .. } = conversation;
    let is_protocol = driver.stdout_is_protocol();
    let (stdin, their_stdin) = Stream::to_child()?;
    let (stdout, their_stdout) = Stream::from_child()?;
    // Plain output shares one pipe, which keeps its lines in order.
    let (stderr, their_stderr) = match is_protocol {
        true => Stream::from_child().map(|(ours, theirs)| (Some(ours), theirs))?,
        false => (None, their_stdout.try_clone()?),
    };
    command.stdin(their_stdin).stdout(their_stdout).stderr(their_stderr);
    let child = children.spawn(command)?;

    let (input, queue) = mpsc::unbounded_channel();
    channels.driver = Some(driver);
    channels.stdin = Some(input);
    spawn_local(async move { stdin.write_from(queue, drop).await });
    if let Some(stderr) = stderr {
        readers.spawn_local(async move {
            while let Some(bytes) = stderr.read(|| state.is_harness_gone.get()).await {
                output.record(Channel::Errors, &bytes);
            }
        });
    }
    readers.spawn_local(async move {
        let mut lines = Lines::new(if is_protocol { LONGEST_PROTOCOL_LINE } else { 64 << 10 });
        let on_line = |line: Option<&str>| match line {
            Some(line) => conversation.with_driver(|driver, actions| driver.on_line(line, actions)).unwrap_or(()),
            None if is_protocol => output.record_line("[tommy] skipped a message of over 32 MiB"),
            None => {}
        };
        while let Some(bytes) = stdout.read(|| state.is_harness_gone.get()).await {
            state.note_activity();
            if !is_protocol {
                output.record(Channel::Errors, &bytes);
            }
            lines.push(&bytes, on_line);
        }
        lines.finish(on_line);
    });
    Ok(child)
}
