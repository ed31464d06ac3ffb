//! `tommy doctor`: the store, the settings, the harnesses and the hosts' registrations.

use std::{path::Path, process::Stdio, time::Duration};

use futures_util::future::join_all;
use tokio::{process::Command, time::timeout};
use tommy_proto::{
    Code, Env, Error, Result,
    ops::setup::{Examine, Finding},
    text::one_line,
};

use super::{
    apply::{self, Draft},
    hosts::{self, Host},
    registration,
};
use crate::{
    config::Scope,
    harness::{Profile, Registry},
    redact,
    service::{Context, Core},
};

/// Harnesses written in Python take many seconds from a cold disk.
const VERSION_DEADLINE: Duration = Duration::from_secs(45);
const LOW_DISK_BYTES: u64 = 200 << 20;

pub async fn handle_examine(cx: Context, _: Examine) -> Result<Vec<Finding>> {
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
    let verdict: String = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(core.store.writer()).await?;
    if verdict != "ok" {
        return Err(Error::new(Code::Io, format!("{} is damaged: {}", path.display(), one_line(&verdict, 200))));
    }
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
    let errors = config.yaml_error.clone().or_else(|| scope.check_launchable(false).err());
    let mut findings = Vec::from_iter(errors.map(|error| Finding::fail("config", error, "correct that setting")));
    if findings.is_empty() {
        let fix = "`tommy config show` gives each setting's source, and what `tommy trust` would change";
        findings.extend(config.warnings().into_iter().map(|warning| Finding::warn("config", warning, fix)));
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
    let (registry, env) = (Registry::load(&scope.core.paths)?, &scope.caller.process.env);
    let missing = registry.pick(&scope.config.harness, env).err();
    let mut findings =
        Vec::from_iter(missing.map(|error| Finding::fail("harness", error, "set HARNESS in tommy.conf")));
    findings
        .extend(registry.warnings().iter().map(|warning| Finding::warn("harness", warning, "correct that drop-in")));
    let installed = registry.profiles().filter(|profile| profile.is_launchable(env));
    findings.extend(join_all(installed.map(|profile| version(profile, env))).await);
    Ok(findings)
}

async fn version(profile: &Profile, env: &Env) -> Finding {
    let (name, binary) = (&profile.name, profile.binary());
    // A user's own script may not know `--version`, and take it for a task. Built-in profiles say how to install.
    let (Some(install), Ok(program)) = (&profile.install, which::which_in(binary, env.get_os("PATH"), "/")) else {
        return Finding::ok("harness", format!("{name} is installed"));
    };
    let mut command = Command::new(program);
    command.arg("--version").env_clear().envs(env.iter()).current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    let first_line = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes);
        one_line(&redact::text(text.trim().lines().next().unwrap_or_default()), 160)
    };
    let problem = match timeout(VERSION_DEADLINE, command.output()).await {
        Ok(Ok(done)) if done.status.success() => {
            return Finding::ok("harness", format!("{name}: {}", first_line(&done.stdout)));
        }
        Ok(Ok(done)) => format!("failed: {}", first_line(&done.stderr)),
        Ok(Err(error)) => format!("could not start: {error}"),
        Err(_) => "did not answer in time".into(),
    };
    Finding::warn("harness", format!("`{binary} --version` {problem}"), format!("install it again: {install}"))
}

fn registrations(scope: &Scope) -> Vec<Finding> {
    let env = &scope.caller.process.env;
    let check = |host: &Host| {
        let drafts = apply::drafts(scope, host, false).map(|drafts| registration(host, &drafts, env));
        drafts.unwrap_or_else(|error| Finding::fail("editor", error, "correct the file"))
    };
    hosts::all(scope.core.paths.user_home(), env).iter().filter(|host| host.is_found(env)).map(check).collect()
}

fn registration(host: &Host, drafts: &[Draft], env: &Env) -> Finding {
    let (name, fix) = (host.name, format!("run `tommy setup {}`", host.name));
    let entry = registration::entry(host, drafts[0].before.as_deref().unwrap_or_default()).unwrap_or_default();
    let Some(program) = registration::program(&entry) else {
        return Finding::warn("editor", format!("{name} has Tommy's tools only when Tommy starts it"), fix);
    };
    if which::which_in(Path::new(program), env.get_os("PATH"), "/").is_err() {
        return Finding::fail(
            "editor",
            Error::new(Code::NotFound, format!("{name} starts {program}, which is gone")),
            &fix,
        );
    }
    match drafts.iter().find(|draft| draft.is_changed()) {
        Some(stale) => Finding::warn("editor", format!("{name}: {} is out of date", stale.path.display()), fix),
        None => Finding::ok("editor", format!("{name} is set up")),
    }
}
