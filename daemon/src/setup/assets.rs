//! The slash commands and skills that are installed into a host's own folder.

use tommy_proto::{
    Result,
    ops::{config::Installed, setup::InstallCommands},
};

use super::hosts::{self, CLAUDE, Host};
use crate::{
    base::service::Context,
    state::config::install::{Asset, Kind},
};

macro_rules! bundled {
    ($folder:literal: $($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../prompts/", $folder, "/", $name, ".md")))),*]
    };
}

const MEMORY_COMMANDS: [(&str, &str); 5] =
    bundled!("commands": "memnos", "memnos-save", "memnos-constraint", "memnos-pin", "memnos-recall");
const RULE_COMMANDS: [(&str, &str); 3] = bundled!("commands": "sketch", "drift", "verdict");
const SKILLS: [(&str, &str); 6] = bundled!("skills": "plan", "routing", "task", "swarm", "fullstack", "subtasks");

/// The commands that need only the tools of a lean registration.
pub(super) fn for_memory(host: &Host) -> Vec<Asset> {
    commands(host, &MEMORY_COMMANDS)
}

pub(super) fn beyond_memory(host: &Host) -> Vec<Asset> {
    let skills = if host.has_skills { &SKILLS[..] } else { &[] };
    let skills = skills.iter().map(|&(name, text)| markdown(host, &format!("skills/tommy-{name}/SKILL.md"), text));
    commands(host, &RULE_COMMANDS).into_iter().chain(skills).collect()
}

pub(super) async fn handle_install_commands(cx: Context, op: InstallCommands) -> Result<Installed> {
    let install = move || {
        let hosts = hosts::all(cx.core.paths.user_home(), &cx.caller.process.env);
        let all = [&MEMORY_COMMANDS[..], &RULE_COMMANDS[..]].concat();
        let files = hosts.iter().flat_map(|host| commands(host, &all)).map(|asset| asset.install(op.force));
        Ok(Installed { files: files.collect::<Result<_>>()? })
    };
    tokio::task::spawn_blocking(install).await?
}

fn commands(host: &Host, bundled: &[(&str, &'static str)]) -> Vec<Asset> {
    if host.name != CLAUDE {
        return Vec::new();
    }
    bundled.iter().map(|&(name, text)| markdown(host, &format!("commands/{name}.md"), text)).collect()
}

fn markdown(host: &Host, path: &str, text: &'static str) -> Asset {
    Asset { path: host.dir.join(path), text, kind: Kind::Markdown }
}
