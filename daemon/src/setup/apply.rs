//! `tommy setup`: works out all of a host's changes, and only then makes them.

use std::{fs, path::Path};

use serde_json::Value;
use tommy_proto::{
    Code, Error, IoContext, Result,
    ops::setup::{ExtendedSetup, Extent, FileAction, FileChange, HostReport, SetupReport},
    sibling_binary,
};

use super::{
    aliases, assets,
    files::{Draft, unusable},
    guard_hook,
    hosts::{self, Host},
    registration::{self, FULL_GROUPS, LEAN_GROUPS, Programs},
};
use crate::{
    base::service::Context,
    decide::routing,
    state::{
        config::{Scope, install::Asset},
        session,
    },
};

pub(super) async fn handle_setup(cx: Context, op: ExtendedSetup) -> Result<SetupReport> {
    if !op.dry_run {
        session::refuse_inside_session(&cx, "change other programs' settings").await?;
    }
    let scope = Scope::of(&cx).await?;
    tokio::task::spawn_blocking(move || set_up(&scope, &op)).await?
}

fn set_up(scope: &Scope, op: &ExtendedSetup) -> Result<SetupReport> {
    let env = &scope.caller.process.env;
    let all = hosts::all(scope.core.paths.user_home(), env);
    let chosen: Vec<&Host> = match op.hosts.is_empty() {
        true => all.iter().filter(|host| host.is_found(env)).collect(),
        false => op.hosts.iter().map(|name| hosts::named(&all, name)).collect::<Result<_>>()?,
    };
    if chosen.is_empty() && !op.remove {
        return Err(Error::new(Code::NotFound, "no editor or agent that Tommy knows was found")
            .next(format!("name one to set it up all the same: {}", hosts::names(&all))));
    }
    let report = |host: &Host| {
        let mut files = Vec::new();
        let error = set_up_host(scope, host, op, &mut files).err();
        HostReport { host: host.name.into(), files, error }
    };
    let mut hosts: Vec<HostReport> = chosen.into_iter().map(report).collect();
    if op.remove && op.hosts.is_empty() {
        hosts.extend(aliases::remove(scope.core.paths.user_home(), env, &[], op.dry_run));
    }
    Ok(SetupReport { dry_run: op.dry_run, hosts })
}

fn set_up_host(scope: &Scope, host: &Host, op: &ExtendedSetup, done: &mut Vec<FileChange>) -> Result<()> {
    let redactor = scope.redactor();
    let entry = entry(host)?;
    let groups = if op.remove { None } else { Some(tool_groups(scope, host, &entry, op.added.extent)?) };
    for draft in drafts(scope, host, groups)? {
        let Some(action) = draft.action(op.remove) else { continue };
        if !op.dry_run {
            draft.write(action)?;
        }
        let diff = draft.is_changed().then(|| draft.diff(&redactor));
        done.push(FileChange { path: draft.path, action, diff });
    }
    for (asset, is_removal) in wanted_assets(host, op, groups) {
        let Some(action) = asset_action(&asset, is_removal, op.force)? else { continue };
        match action {
            _ if op.dry_run => {}
            FileAction::Created | FileAction::Updated => drop(asset.install(op.force)?),
            FileAction::Removed => remove(&asset.path, &host.dir)?,
            FileAction::UpToDate | FileAction::Kept => {}
        }
        done.push(FileChange { path: asset.path, action, diff: None });
    }
    Ok(())
}

/// Each command and skill, and whether it is to go.
fn wanted_assets(host: &Host, op: &ExtendedSetup, groups: Option<&str>) -> Vec<(Asset, bool)> {
    let mut beyond_memory = assets::beyond_memory(host);
    if groups == Some(LEAN_GROUPS) {
        // `tommy --install` writes some of these too, and only `--lean` takes them away.
        beyond_memory.retain(|asset| asset.path.exists());
    }
    let is_trimmed = op.remove || op.added.extent == Some(Extent::Lean);
    let for_memory = assets::for_memory(host).into_iter().map(|asset| (asset, op.remove));
    for_memory.chain(beyond_memory.into_iter().map(|asset| (asset, is_trimmed))).collect()
}

/// Tommy's entry in the host's list of servers, or null.
pub(super) fn entry(host: &Host) -> Result<Value> {
    let text = Draft::read(&host.file)?.after;
    registration::entry(host, &text).map_err(|problem| unusable(&host.file, &problem))
}

/// The `--tools` to register. Unless the user asks, no host loses a tool that it has.
pub(super) fn tool_groups<'a>(scope: &Scope, host: &Host, entry: &'a Value, asked: Option<Extent>) -> Result<&'a str> {
    let needs_routing = guard_hook::file(host).is_some() && is_guarded(scope, host);
    Ok(match (asked, registration::tool_groups(entry)) {
        (Some(Extent::Lean), _) if needs_routing => {
            return Err(Error::new(Code::Conflict, format!("{} is guarded, so it needs the routing tools", host.name))
                .next("leave --lean out, or change routing_policy in config.yaml"));
        }
        (Some(Extent::Lean), _) => LEAN_GROUPS,
        (Some(Extent::Full), _) => FULL_GROUPS,
        (None, Some(groups)) if groups != LEAN_GROUPS => groups,
        // tommy-orchestrator's entry names no groups, and has tools beyond memory.
        (None, None) if !entry.is_null() => FULL_GROUPS,
        (None, _) if needs_routing => FULL_GROUPS,
        (None, _) => LEAN_GROUPS,
    })
}

fn is_guarded(scope: &Scope, host: &Host) -> bool {
    routing::Host::named(host.name).is_some_and(|host| routing::guards_host(scope, host))
}

/// The files with these groups of tools registered, or for `None` without Tommy. The list of servers comes first.
pub(super) fn drafts(scope: &Scope, host: &Host, groups: Option<&str>) -> Result<Vec<Draft>> {
    let programs = programs(scope)?;
    let mut drafts = vec![Draft::read(&host.file)?];
    drafts[0].edit(|text| match groups {
        None => registration::unregister(host, text),
        Some(groups) => registration::register(host, text, &programs, groups),
    })?;
    if let Some(file) = guard_hook::file(host) {
        let hook = if groups.is_some() && is_guarded(scope, host) { Some(&programs) } else { None };
        if file != host.file {
            drafts.push(Draft::read(&file)?);
        }
        let last = drafts.len() - 1;
        // Codex records its trust in a hook under the real path of its folder.
        let real =
            host.dir.canonicalize().ok().zip(file.file_name()).map_or(file.clone(), |(dir, name)| dir.join(name));
        drafts[last].edit(|text| guard_hook::edit(host, &real, text, hook))?;
        if last > 0 && hook.is_none() && !drafts[last].is_changed() {
            drafts.pop();
        }
    }
    Ok(drafts)
}

fn programs(scope: &Scope) -> Result<Programs> {
    let is_moved = scope.caller.process.env.get_os("TOMMY_HOME").is_some();
    let tommy_home = is_moved.then(|| scope.core.paths.home().to_owned());
    Ok(Programs { tommy: sibling_binary("tommy")?, mcp: sibling_binary("tommy-mcp")?, tommy_home })
}

fn asset_action(asset: &Asset, is_removal: bool, force: bool) -> Result<Option<FileAction>> {
    if !asset.path.exists() {
        return Ok((!is_removal).then_some(FileAction::Created));
    }
    let is_current = || fs::read(&asset.path).is_ok_and(|installed| installed.starts_with(asset.text.as_bytes()));
    Ok(Some(match (asset.edited_text()?.is_some(), is_removal) {
        (true, false) if force => FileAction::Updated,
        (true, _) => FileAction::Kept,
        (false, true) => FileAction::Removed,
        (false, false) if is_current() => FileAction::UpToDate,
        (false, false) => FileAction::Updated,
    }))
}

/// Removes the file, and the folders below `top` that this leaves empty.
fn remove(file: &Path, top: &Path) -> Result<()> {
    fs::remove_file(file).doing("remove", file)?;
    let _ = file.ancestors().skip(1).take_while(|dir| *dir != top && dir.starts_with(top)).try_for_each(fs::remove_dir);
    Ok(())
}
