use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use tommy_proto::{
    Result, SessionId,
    frame::Kind,
    ops::{
        daemon::Notice,
        session::{Get, Logs},
    },
    text,
};

use crate::{cli::Cli, connection::riding_restarts};

/// Print a session's output, without secrets
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy logs -f 3fa1c2d9")]
pub struct Args {
    /// The session's id, or its first four or more characters
    id: String,
    /// Go on printing until the session ends
    #[arg(short, long)]
    follow: bool,
}

pub fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let id = cli.call(&Get { id: args.id })?.id;
    if !cli.json {
        return read(cli, &id, args.follow, print).map(|()| ExitCode::SUCCESS);
    }
    let mut output = Vec::new();
    read(cli, &id, args.follow, |bytes| output.write_all(bytes))?;
    cli.print(&serde_json::json!({ "id": id, "output": String::from_utf8_lossy(&output) }), |_| String::new())
}

pub fn follow(cli: &Cli, id: &SessionId) -> Result<()> {
    read(cli, id, true, print)
}

fn read(cli: &Cli, id: &SessionId, follow: bool, mut sink: impl FnMut(&[u8]) -> io::Result<()>) -> Result<()> {
    let mut offset = 0;
    riding_restarts(&cli.client, id, || {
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

/// What a model wrote must not drive the user's terminal.
fn print(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.is_terminal() {
        true => stdout.write_all(text::printable(&String::from_utf8_lossy(bytes)).as_bytes())?,
        false => stdout.write_all(bytes)?,
    }
    stdout.flush()
}
