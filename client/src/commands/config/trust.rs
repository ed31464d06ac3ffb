use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::config::{GetTrust, RevokeTrust, Trust, TrustState},
};

use super::plain;
use crate::{
    cli::{Cli, can_ask, confirm},
    output,
};

/// Let this project's tommy.yaml, as it is now, run commands, use secrets and loosen settings
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy trust --show\n  tommy trust")]
pub struct Args {
    /// Only show what depends on trust
    #[arg(long, conflicts_with = "revoke")]
    show: bool,
    /// Withdraw trust from this project
    #[arg(long)]
    revoke: bool,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let state = match args {
        Args { show: true, .. } => cli.call(&GetTrust {}),
        Args { revoke: true, .. } => cli.call(&RevokeTrust {}),
        _ => cli.call(&Trust::default()),
    };
    cli.print(&state?, describe)
}

/// Before a launch on a terminal: shows what an untrusted tommy.yaml would change, and asks.
pub fn offer_trust(cli: &Cli) -> Result<()> {
    let caller = &cli.client.caller;
    let may_have_yaml =
        || caller.project.is_some() || caller.cwd.as_path().ancestors().any(|dir| dir.join("tommy.yaml").exists());
    if !can_ask() || caller.session().is_some() || !may_have_yaml() {
        return Ok(());
    }
    // The launch itself reports a file that cannot be read.
    let state = cli.client.call_quietly(&GetTrust {})?;
    if state.trusted || state.changes.is_empty() {
        return Ok(());
    }
    output::remark(describe(&state));
    if confirm("Trust it?")? {
        cli.call(&Trust { digest: Some(state.digest) })?;
    }
    Ok(())
}

fn describe(state: &TrustState) -> String {
    let subject = state.tommy_yaml_path.as_ref().unwrap_or(&state.project_root);
    let standing = match (state.trusted, state.changes.is_empty()) {
        (true, true) => "is trusted. Tommy may run the checks that it detects in this project.",
        (true, false) => "is trusted until it changes. It sets:",
        (false, true) => "is not trusted. No setting depends on that, but Tommy runs no checks that it detects here.",
        (false, false) => "is not trusted. It would set:",
    };
    // As JSON and uncut, so that neither a line break nor length can hide part of a command.
    let changes = state.changes.iter().map(|change| match plain(&change.from).as_str() {
        "-" | "[]" | "{}" => format!("\n  {}: {}", change.key, change.to),
        from => format!("\n  {}: {} (instead of {from})", change.key, change.to),
    });
    format!("{subject} {standing}{}", changes.collect::<String>())
}
