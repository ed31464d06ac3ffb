use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use tommy_proto::{
    IoContext, Result, SessionId,
    frame::Kind,
    ops::{daemon::Notice, session::Logs},
};

use crate::{
    cli::Cli,
    connection::retry_across_restarts,
    output::{self, Decoder},
};

/// Starts the line in which the keeper logs an agent's question.
const QUESTION_PREFIX: &str = "[blocked] asks";

/// Print a session's output, without secrets
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy logs\n  tommy logs -f 3fa1c2d9")]
pub struct Args {
    /// The session's id, or the start of its id or title. The default is this project's latest
    id: Option<String>,
    /// Go on printing until the session ends
    #[arg(short, long)]
    follow: bool,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let id = super::named_or_latest(cli, args.id)?.id;
    if !cli.json {
        return read(cli, &id, args.follow, printer(false)).map(|()| ExitCode::SUCCESS);
    }
    let mut output = Vec::new();
    read(cli, &id, args.follow, |bytes| Ok(output.write_all(bytes)?))?;
    cli.print(&serde_json::json!({ "id": id, "output": String::from_utf8_lossy(&output) }), |_| String::new())
}

/// For a foreground run. That shows each question on stderr, so a terminal that has both streams needs no second copy.
pub(super) fn follow(cli: &Cli, id: &SessionId) -> Result<()> {
    read(cli, id, true, printer(io::stderr().is_terminal()))
}

fn read(cli: &Cli, id: &SessionId, follow: bool, mut sink: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut offset = 0;
    retry_across_restarts(&cli.client, id, || {
        cli.call_with(&Logs { id: id.to_string(), follow, offset }, |frame| {
            if frame.kind == Kind::Bytes {
                offset += frame.body.len() as u64;
                sink(&frame.body)?;
            } else if let Ok(Notice::Progress { done, .. }) = frame.parse() {
                offset = done;
            }
            Ok(())
        })
    })
    .map(drop)
}

/// A terminal gets text. A file or a pipe gets the harness's own bytes.
fn printer(hides_questions: bool) -> impl FnMut(&[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    let mut decoder = Decoder::default();
    move |bytes| match stdout.is_terminal() {
        true => {
            let is_hidden = |line: &str| hides_questions && line.starts_with(QUESTION_PREFIX) && line.ends_with('\n');
            output::data(&decoder.push(bytes).split_inclusive('\n').filter(|line| !is_hidden(line)).collect::<String>())
        }
        false => stdout.write_all(bytes).and_then(|()| stdout.flush()).doing("write to", "standard output"),
    }
}
