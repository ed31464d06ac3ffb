//! The slash commands and skills that are installed into a host's own folder.

use tommy_proto::{
    Result,
    ops::{config::Installed, setup::InstallCommands},
};

use super::hosts::{self, CLAUDE, Host};
use crate::{
    config::install::{Asset, Kind},
    service::Context,
};

macro_rules! bundled {
    ($folder:literal: $($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../prompts/", $folder, "/", $name, ".md")))),*]
    };
}

const COMMANDS: [(&str, &str); 8] = bundled!(
    "commands": "memnos", "memnos-save", "memnos-constraint", "memnos-pin", "memnos-recall", "sketch", "drift", "verdict"
);
const SKILLS: [(&str, &str); 6] = bundled!("skills": "plan", "routing", "task", "swarm", "fullstack", "subtasks");

pub fn of(host: &Host) -> Vec<Asset> {
    let skills = SKILLS.into_iter().filter(|_| host.has_skills).map(|(name, text)| Asset {
        path: host.dir.join(format!("skills/tommy-{name}/SKILL.md")),
        text,
        kind: Kind::Markdown,
    });
    commands(host).chain(skills).collect()
}

pub async fn handle_install_commands(cx: Context, op: InstallCommands) -> Result<Installed> {
    let install = move || {
        let hosts = hosts::all(cx.core.paths.user_home(), &cx.caller.process.env);
        let files = hosts.iter().flat_map(commands).map(|asset| asset.install(op.force));
        Ok(Installed { files: files.collect::<Result<_>>()? })
    };
    tokio::task::spawn_blocking(install).await?
}

fn commands(host: &Host) -> impl Iterator<Item = Asset> {
    COMMANDS.into_iter().filter(|_| host.name == CLAUDE).map(|(name, text)| Asset {
        path: host.dir.join(format!("commands/{name}.md")),
        text,
        kind: Kind::Markdown,
    })
}
