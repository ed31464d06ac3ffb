use std::process::ExitCode;

use tommy_proto::{
    Code, Error, Result, SessionId,
    ops::{
        keeper::Parted,
        session::{FindContinued, Get, Latest, Launch, Mode, Session},
    },
};

use crate::{
    attach::terminal,
    cli::{self, Cli},
    output,
};

/// Return to an interactive session. Ctrl-] detaches again
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy attach\n  tommy attach 3fa1c2d9")]
pub struct Args {
    /// The session's id, or the start of its id or title. The default is this project's latest
    id: Option<String>,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let session = match args.id {
        Some(id) => cli.call(&Get { id })?,
        None => cli.call(&Latest { attachable: true })?,
    };
    let id = &session.id;
    let (problem, next) = match session.mode {
        _ if session.state.is_final() => ("has ended", format!("`tommy resume {id}` continues it")),
        Mode::Headless => ("is headless", format!("`tommy logs -f {id}` follows its output")),
        _ if cli.client.caller.session().as_ref() == Some(id) => ("is this one", "use another terminal".to_owned()),
        Mode::Interactive => return join(cli, id),
    };
    Err(Error::new(Code::Conflict, format!("session {id} {problem}")).next(next))
}

/// The detached session that the user chooses to return to, where this launch would open its conversation again.
pub(super) fn instead_of(cli: &Cli, launch: &Launch) -> Result<Option<SessionId>> {
    if launch.args.is_empty() || !launch.await_attach || !can_offer(cli) {
        return Ok(None);
    }
    // The launch itself reports whatever makes this call fail.
    match cli.call(&FindContinued { harness: launch.harness.clone(), args: launch.args.clone() }) {
        Ok(Some(session)) if offer(cli, &session)? => Ok(Some(session.id)),
        _ => Ok(None),
    }
}

/// Asks whether to attach to a session that is still running, if that is possible from here.
pub(super) fn offer(cli: &Cli, session: &Session) -> Result<bool> {
    if !session.can_attach() || !can_offer(cli) {
        return Ok(false);
    }
    let place = if session.attached { "in another terminal" } else { "detached" };
    let question = format!("tommy: that conversation is still running, {place} ({}). Attach to it? [Y/n] ", session.id);
    Ok(cli::ask(&question)?.is_some_and(|answer| matches!(answer.as_str(), "" | "y" | "yes")))
}

fn can_offer(cli: &Cli) -> bool {
    cli::can_ask() && terminal::is_present() && !cli.json && cli.client.caller.session().is_none()
}

pub(super) fn join(cli: &Cli, id: &SessionId) -> Result<ExitCode> {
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
