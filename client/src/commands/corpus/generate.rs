use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::corpus::{Generate, Generated, Target, TargetAction},
};

use crate::{
    cli::{Cli, success_if, table},
    commands::config::Place,
    output,
};

/// Write the project's settings into CLAUDE.md and the rule files of Cursor, Windsurf and Copilot
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy generate --dry-run")]
pub struct Args {
    #[command(flatten)]
    place: Place,
    /// Write all four files, even for agents that the project shows no sign of
    #[arg(long)]
    create_missing: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(cli: &Cli, Args { place, create_missing, dry_run }: Args) -> Result<ExitCode> {
    let generated =
        cli.call(&Generate { root: place.root()?, tommy_yaml: place.tommy_yaml()?, create_missing, dry_run })?;
    let has_no_target = generated.targets.iter().all(|target| target.action == TargetAction::Skipped);
    if has_no_target {
        output::remark(format!(
            "{} has none of the agents' files; --create-missing writes them. This is the block:",
            generated.root
        ));
    }
    cli.print(&generated, |generated| if has_no_target { generated.block.clone() } else { describe(generated) })?;
    Ok(success_if(generated.targets.iter().all(|target| target.action != TargetAction::Failed)))
}

fn describe(generated: &Generated) -> String {
    let row = |target: &Target| {
        let action = match (target.action, generated.dry_run) {
            (TargetAction::Created, false) => "created",
            (TargetAction::Created, true) => "would be created",
            (TargetAction::Updated, false) => "updated",
            (TargetAction::Updated, true) => "would be updated",
            (TargetAction::UpToDate, _) => "up to date",
            (TargetAction::Skipped, _) => "skipped",
            (TargetAction::Failed, _) => "failed",
        };
        let reason = target.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        [target.name.clone(), target.path.clone(), format!("{action}{reason}")]
    };
    table(generated.targets.iter().map(row))
}
