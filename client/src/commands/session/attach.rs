use std::process::ExitCode;

use tommy_proto::{
    Code, Error, Result, SessionId,
    ops::{
        keeper::Parted,
        session::{Get, Mode},
    },
};

use crate::{cli::Cli, output};

/// Return to an interactive session. Ctrl-] detaches again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy attach 3fa1c2d9")]
pub struct Args {
    /// The session's id, or its first four or more characters
    id: String,
}

pub fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let session = cli.call(&Get { id: args.id })?;
    let id = &session.id;
    let (problem, next) = match session.mode {
        _ if session.state.is_final() => ("has ended", format!("`tommy resume {id}` continues it")),
        Mode::Headless => ("is headless", format!("`tommy logs -f {id}` follows its output")),
        _ if cli.client.caller.session().as_ref() == Some(id) => ("is this one", "use another terminal".to_owned()),
        Mode::Interactive => return join(cli, id),
    };
    Err(Error::new(Code::Conflict, format!("session {id} {problem}")).next(next))
}

pub fn join(cli: &Cli, id: &SessionId) -> Result<ExitCode> {
    match crate::attach::attach(&cli.client.paths, id)? {
        Parted::Exited { exit_code, note } => {
            note.inspect(|note| output::remark(format!("tommy: session {id}: {note}")));
            return Ok(ExitCode::from(exit_code as u8));
        }
        Parted::Detached => output::remark(format!("tommy: detached; `tommy attach {id}` returns to the session")),
        Parted::Displaced => output::remark(format!("tommy: another terminal attached to session {id}")),
    }
    Ok(ExitCode::SUCCESS)
}
