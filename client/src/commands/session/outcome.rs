//! Sums up a finished run on standard error.

use tommy_proto::{
    ops::{
        check::CheckState,
        details::Detailed,
        session::{Session, Summarise, Summary},
    },
    text::one_line,
};

use crate::{
    cli::{Cli, counted},
    commands::spend,
    output,
};

const FILES_NAMED: usize = 3;

/// What a reader should know before trusting the check.
pub(super) fn print_notes(session: &Detailed<Session>) {
    for note in session.added.check.iter().flat_map(|check| &check.notes) {
        output::remark(format!("tommy: note: {note}"));
    }
}

/// Such as `tommy: 3fa1c2d9 done; 1 file changed (a.rs); check passed; cost $0.12`.
pub(super) fn last_line(cli: &Cli, session: &Detailed<Session>) -> String {
    // The run is over, so a failure to sum it up must not change its exit code.
    let Summary { files, spend } = cli.call(&Summarise { id: session.id.to_string() }).unwrap_or_default();
    let check = match session.added.check.as_ref().map(|check| check.state) {
        None => "no check".into(),
        Some(CheckState::Running) => "check running (`tommy ps --all` will show its result)".into(),
        Some(state) => format!("check {}", state.as_str()),
    };
    let files = files.as_deref().map_or("changes unknown".into(), changed);
    format!("tommy: {} {}; {files}; {check}; cost {}", session.id, session.state.as_str(), spend::cost(&spend))
}

fn changed(files: &[String]) -> String {
    if files.is_empty() {
        return "no files changed".into();
    }
    let names: Vec<String> = files.iter().take(FILES_NAMED).map(|file| one_line(file, 60)).collect();
    let more = if files.len() > FILES_NAMED { ", …" } else { "" };
    format!("{} changed ({}{more})", counted(files.len(), "file"), names.join(", "))
}
