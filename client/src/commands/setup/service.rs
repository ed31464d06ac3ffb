use std::{
    fs,
    io::Write,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    process::ExitCode,
};

use serde::Serialize;
use tommy_proto::{
    Code, Error, IoContext, Result,
    manager::{self, LAUNCHD_LABEL, Manager, launchd_domain},
    sibling_binary,
};

use super::units;
use crate::{
    cli::{Cli, success_if},
    commands::daemon,
};

/// Let systemd or launchd run the daemon. Without this, any `tommy` command starts it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy service install")]
pub struct Args {
    action: Action,
    /// The default is this system's own
    #[arg(long, value_parser = ["systemd", "launchd"])]
    manager: Option<String>,
}

#[derive(Clone, clap::ValueEnum)]
enum Action {
    Install,
    Uninstall,
    /// Exits 1 if it is not installed
    Status,
}

#[derive(Serialize)]
pub(super) struct State {
    pub manager: Manager,
    pub installed: bool,
    /// Whether the files are what `install` would write now.
    pub current: bool,
    /// Whether the manager is ready to start the daemon.
    pub active: bool,
    pub pid: Option<i32>,
    files: Vec<PathBuf>,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let manager = match args.manager.as_deref() {
        Some("launchd") => Manager::Launchd,
        Some(_) => Manager::Systemd,
        None => Manager::in_charge(&cli.client.paths).unwrap_or(Manager::NATIVE),
    };
    match args.action {
        Action::Install => install(cli, manager)?,
        Action::Uninstall => uninstall(cli, manager)?,
        Action::Status => {}
    }
    let state = state(cli, manager)?;
    cli.print(&state, describe)?;
    Ok(success_if(state.installed || !matches!(args.action, Action::Status)))
}

pub(super) fn state(cli: &Cli, manager: Manager) -> Result<State> {
    let paths = &cli.client.paths;
    let files = units::files(manager, &cli.client);
    let found: Option<Vec<String>> = files.iter().map(|file| fs::read_to_string(file).ok()).collect();
    let installed = found.as_ref().is_some_and(|found| units::serves(manager, &found[0], paths));
    let is_active = || match manager {
        Manager::Systemd => manager.run(&["is-active", "tommyd.socket"]).is_ok(),
        Manager::Launchd => manager.run(&["print", &launchd_target()]).is_ok(),
    };
    Ok(State {
        manager,
        installed,
        current: installed && found == Some(units::texts(manager, paths, &sibling_binary("tommyd")?)?),
        active: installed && is_active(),
        pid: manager::daemon_pid(paths),
        files: if installed { files } else { Vec::new() },
    })
}

fn install(cli: &Cli, manager: Manager) -> Result<()> {
    let paths = &cli.client.paths;
    let files = own_unit_files(cli, manager)?;
    let texts = units::texts(manager, paths, &sibling_binary("tommyd")?)?;
    let probe = if manager == Manager::Systemd { ["show", "--property=Version"] } else { ["print", &launchd_domain()] };
    manager.run(&probe).map_err(|error| error.next("do without the service: any `tommy` command starts the daemon"))?;
    paths.create()?;
    for (file, text) in files.iter().zip(texts) {
        write_private(file, &text)?;
    }
    stop_daemon(cli, manager)?;
    let started = match manager {
        Manager::Systemd => {
            [&["daemon-reload"][..], &["enable", "--now", "tommyd.socket"], &["start", "tommyd.service"]]
                .into_iter()
                .try_for_each(|args| manager.run(args).map(drop))
        }
        Manager::Launchd => manager.run(&["bootstrap", &launchd_domain(), &files[0].to_string_lossy()]).map(drop),
    };
    if let Err(error) = started {
        // A socket that is listening with no daemon to answer would hang every client.
        uninstall(cli, manager)?;
        return Err(error.next("the service has been removed again, and Tommy works without it"));
    }
    write_private(&Manager::marker(paths), manager.name())
}

/// Ignores the umask, because a unit that others can write would run their commands as this user.
fn write_private(file: &Path, text: &str) -> Result<()> {
    let write = || {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(file.parent().unwrap_or(file))?;
        let mut opened = fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(file)?;
        opened.set_permissions(fs::Permissions::from_mode(0o600))?;
        opened.write_all(text.as_bytes())
    };
    write().doing("write", file)
}

pub(super) fn uninstall(cli: &Cli, manager: Manager) -> Result<()> {
    let files: Vec<PathBuf> = own_unit_files(cli, manager)?.into_iter().filter(|file| file.exists()).collect();
    if files.is_empty() && Manager::in_charge(&cli.client.paths).is_none() {
        return Ok(());
    }
    stop_daemon(cli, manager)?;
    files.iter().try_for_each(|file| fs::remove_file(file).doing("remove", file))?;
    if manager == Manager::Systemd {
        let _ = manager.run(&["daemon-reload"]);
    }
    Ok(())
}

/// Ends the daemon, whoever started it. Sessions go on.
fn stop_daemon(cli: &Cli, manager: Manager) -> Result<()> {
    let _ = fs::remove_file(Manager::marker(&cli.client.paths));
    // These fail if the service is not loaded, which is as good.
    let _ = match manager {
        Manager::Systemd => manager.run(&["disable", "--now", "tommyd.socket", "tommyd.service"]),
        Manager::Launchd => manager.run(&["bootout", &launchd_target()]),
    };
    daemon::stop(cli).map(drop)
}

/// Fails if the files belong to another `TOMMY_HOME`.
fn own_unit_files(cli: &Cli, manager: Manager) -> Result<Vec<PathBuf>> {
    let files = units::files(manager, &cli.client);
    if fs::read_to_string(&files[0]).is_ok_and(|unit| !units::serves(manager, &unit, &cli.client.paths)) {
        return Err(Error::new(Code::Conflict, format!("{} serves another TOMMY_HOME", files[0].display()))
            .next("run `tommy service uninstall` with that TOMMY_HOME first"));
    }
    Ok(files)
}

fn launchd_target() -> String {
    format!("{}/{LAUNCHD_LABEL}", launchd_domain())
}

fn describe(state: &State) -> String {
    let name = state.manager.name();
    let condition = match (state.installed, state.current, state.active) {
        (false, ..) => return format!("The {name} service is not installed. Any `tommy` command starts the daemon."),
        (true, false, _) => "is out of date: run `tommy service install`",
        (true, true, false) => "is installed, but not active: run `tommy service install`",
        (true, true, true) => "is installed and active",
    };
    let daemon =
        state.pid.map_or("tommyd starts when it is needed".into(), |pid| format!("tommyd is running, pid {pid}"));
    let files: String = state.files.iter().map(|file| format!("\n  {}", file.display())).collect();
    format!("The {name} service {condition}; {daemon}.{files}")
}
