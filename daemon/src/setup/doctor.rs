//! `tommy doctor`: the store, the settings, the harnesses and the hosts' registrations.

use std::path::Path;

use futures_util::future::join_all;
use tommy_proto::{
    Code, Error, Result,
    ops::setup::{Examine, Finding},
};

use super::{
    apply,
    hosts::{self, Host},
    registration, version,
};
use crate::{
    base::service::{Context, Core},
    harness::Registry,
    state::config::Scope,
};

const LOW_DISK_BYTES: u64 = 200 << 20;

pub(super) async fn handle_examine(cx: Context, _: Examine) -> Result<Vec<Finding>> {
    let restore = "run `tommy daemon stop`, then restore the database from a backup, or move it aside to start empty";
    let mut findings = vec![store(&cx.core).await.unwrap_or_else(|error| Finding::fail("store", error, restore))];
    let scope = match Scope::of(&cx).await {
        Ok(scope) => scope,
        Err(error) => {
            findings.push(Finding::fail("config", error, "correct that setting; the other checks need it"));
            return Ok(findings);
        }
    };
    findings.extend(config(&scope));
    findings.extend(cx.unless_cancelled(harnesses(&scope)).await??);
    findings.extend(tokio::task::spawn_blocking(move || registrations(&scope)).await?);
    Ok(findings)
}

async fn store(core: &Core) -> Result<Finding> {
    let path = core.paths.database();
    core.store.check_integrity().await?;
    let disk = nix::sys::statvfs::statvfs(&path)?;
    let free = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
    let detail = format!("{} is intact, {:.1} MB", path.display(), std::fs::metadata(&path)?.len() as f64 / 1e6);
    Ok(match free < u128::from(LOW_DISK_BYTES) {
        true => Finding::warn("store", format!("{detail}, but its disk has {} MB left", free >> 20), "free some space"),
        false => Finding::ok("store", detail),
    })
}

fn config(scope: &Scope) -> Vec<Finding> {
    let config = &scope.config;
    let errors = scope.check_launchable(false).and_then(|()| scope.check_trust_holds()).err();
    let mut findings = Vec::from_iter(errors.map(|error| Finding::fail("config", error, "correct that setting")));
    if findings.is_empty() {
        let fix = "`tommy config show` gives each setting's source, and what `tommy trust` would change";
        let warnings = config.warnings().into_iter().chain(config.remarks().iter().cloned());
        findings.extend(warnings.map(|warning| Finding::warn("config", warning, fix)));
    }
    if findings.is_empty() {
        let files =
            [scope.core.paths.conf(), scope.core.paths.config_yaml()].into_iter().chain(config.yaml_path.clone());
        let read: Vec<String> = files.filter(|file| file.exists()).map(|file| file.display().to_string()).collect();
        findings.push(Finding::ok("config", if read.is_empty() { "all defaults".into() } else { read.join(", ") }));
    }
    findings
}

async fn harnesses(scope: &Scope) -> Result<Vec<Finding>> {
    let registry = Registry::load(&scope.core.paths)?;
    let env = &scope.caller.process.env;
    let missing = registry.pick(&scope.config.harness, env).err();
    let mut findings =
        Vec::from_iter(missing.map(|error| Finding::fail("harness", error, "set HARNESS in tommy.conf")));
    findings
        .extend(registry.warnings().iter().map(|warning| Finding::warn("harness", warning, "correct that drop-in")));
    let installed = registry.profiles().filter(|profile| profile.is_launchable(env));
    findings.extend(join_all(installed.map(|profile| version::check(profile, env))).await);
    Ok(findings)
}

fn registrations(scope: &Scope) -> Vec<Finding> {
    let env = &scope.caller.process.env;
    let check = |host: &Host| {
        registration(scope, host).unwrap_or_else(|error| Finding::fail("editor", error, "correct the file"))
    };
    hosts::all(scope.core.paths.user_home(), env).iter().filter(|host| host.is_found(env)).map(check).collect()
}

fn registration(scope: &Scope, host: &Host) -> Result<Finding> {
    let name = host.name;
    let fix = format!("run `tommy setup {name}`");
    let entry = apply::entry(host)?;
    let Some(program) = registration::program(&entry) else {
        let usage = if host.has_skills { "needs no set-up when Tommy starts it" } else { "does not use Tommy" };
        return Ok(Finding::ok("editor", format!("{name} {usage}")));
    };
    if which::which_in(Path::new(program), scope.caller.process.env.get_os("PATH"), "/").is_err() {
        let error = Error::new(Code::NotFound, format!("{name} starts {program}, which is gone"));
        return Ok(Finding::fail("editor", error, &fix));
    }
    let groups = apply::tool_groups(scope, host, &entry, None)?;
    let drafts = apply::drafts(scope, host, Some(groups))?;
    // The guard's hook is the likelier cause when both files differ, and it comes last.
    Ok(match drafts.iter().rfind(|draft| draft.is_changed()) {
        Some(stale) => Finding::warn("editor", format!("{name}: {} is out of date", stale.path.display()), fix),
        None => Finding::ok("editor", format!("{name} is set up, with the tools of {groups}")),
    })
}
