use std::{fs, path::PathBuf, process::ExitCode};

use serde::Serialize;
use tommy_proto::{
    IoContext, Paths, Result,
    manager::Manager,
    ops::setup::{CheckUninstall, RemoveCheckWorktrees, Setup, SetupReport},
};

use super::{hosts, service};
use crate::{
    cli::{Cli, can_ask, confirm},
    commands::daemon,
};

/// Take Tommy out of your editors, shells and service manager, and stop the daemon
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy uninstall\n  tommy uninstall --purge-data")]
pub(crate) struct Args {
    /// Also delete the memories, logs, settings and prompts in TOMMY_HOME
    #[arg(long)]
    purge_data: bool,
    /// Delete worktrees too, with any work that is only there
    #[arg(long, requires = "purge_data")]
    force: bool,
    /// Do not ask, even on a terminal
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize)]
struct Uninstalled {
    #[serde(flatten)]
    setup: SetupReport,
    deleted: Vec<PathBuf>,
}

pub(crate) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let paths = &cli.client.paths;
    let home = paths.home().display();
    let mut check = CheckUninstall::default();
    check.must_have_no_worktree = args.purge_data && !args.force;
    cli.call(&check)?;
    let must_ask = args.purge_data && can_ask() && !args.yes;
    if must_ask && !confirm(&format!("Delete the memories of every project, and the settings, in {home}?"))? {
        return Ok(ExitCode::FAILURE);
    }
    let setup = cli.call(&Setup { hosts: Vec::new(), remove: true, dry_run: false, force: false })?;
    // An editor that still calls Tommy would only start it again.
    if let Some(error) = setup.hosts.iter().find_map(|host| host.error.clone()) {
        return Err(error);
    }
    cli.call(&RemoveCheckWorktrees::default())?;
    if let Some(manager) = Manager::in_charge(paths) {
        service::uninstall(cli, manager)?;
    }
    daemon::stop(cli)?;
    let deleted = if args.purge_data { purge(paths)? } else { Vec::new() };
    cli.print(&Uninstalled { setup, deleted }, |done| {
        let mut lines: Vec<String> = done.setup.hosts.iter().map(hosts::describe_host).collect();
        lines.extend(done.deleted.iter().map(|path| format!("deleted {}", path.display())));
        if !args.purge_data {
            lines.push(format!("Your data stays in {home}. --purge-data deletes it."));
        }
        lines.push("Now remove the programs: `cargo uninstall tommy-orchestrator`, or the same with apt.".to_owned());
        lines.join("\n")
    })
}

/// `TOMMY_HOME` may be a folder with other things in it, so only what is Tommy's goes. No link is followed.
fn purge(paths: &Paths) -> Result<Vec<PathBuf>> {
    let mut deleted = Vec::new();
    let sockets = paths.socket_dir().to_owned();
    for path in [paths.state(), sockets, paths.conf(), paths.config_yaml(), paths.prices(), paths.prompts()] {
        let Ok(found) = fs::symlink_metadata(&path) else { continue };
        let removed = if found.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        removed.doing("delete", &path)?;
        deleted.push(path);
    }
    let _ = fs::remove_dir(paths.home());
    Ok(deleted)
}
