use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::{
        config::{Install, InstallAction, InstalledFile},
        setup::InstallCommands,
    },
};

use crate::cli::{Cli, table};

pub fn install(cli: &Cli, force: bool) -> Result<ExitCode> {
    let mut installed = cli.call(&Install { force })?;
    installed.files.extend(cli.call(&InstallCommands { force })?.files);
    cli.print(&installed, |installed| table(installed.files.iter().map(row)))
}

fn row(file: &InstalledFile) -> [String; 3] {
    let (action, note) = match (file.action, &file.backup) {
        (_, Some(backup)) => ("replaced", format!("(yours is now {backup})")),
        (InstallAction::Created, _) => ("created", String::new()),
        (InstallAction::Updated, _) => ("updated", String::new()),
        (InstallAction::UpToDate, _) => ("up to date", String::new()),
        (InstallAction::Kept, _) => ("kept", "(it is your own; --force replaces it)".into()),
    };
    [action.into(), file.path.clone(), note]
}
