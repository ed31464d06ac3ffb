use std::process::ExitCode;

use serde_json::json;
use tommy_proto::{
    Code, Error, RELEASE, Result,
    manager::Manager,
    ops::{
        daemon,
        memnos::{CheckMemnosExtended, ExtendedHealth},
        setup::{Examine, Finding, Status},
    },
    sibling_binary,
};

use super::service;
use crate::cli::{Cli, counted, success_if};

const RESTART: &str = "run `tommy daemon restart`; sessions are not affected";

/// Check the daemon, settings, harnesses, memnos, store and editors, and say how to fix each problem
#[derive(clap::Args)]
#[command(after_help = "Exits 1 if a check fails. Warnings do not count.\n\nExample:\n  tommy doctor")]
pub struct Args {}

pub(super) fn run(cli: &Cli) -> Result<ExitCode> {
    let mut findings = Vec::from_iter(["tommyd", "tommy-mcp"].into_iter().filter_map(missing_program));
    findings.extend(service_finding(cli)?);
    match cli.call(&daemon::Status {}) {
        Ok(daemon::DaemonInfo { version, pid, .. }) => {
            findings.push(if version == RELEASE {
                Finding::ok("daemon", format!("tommyd {version} is running, pid {pid}"))
            } else {
                Finding::warn("daemon", format!("tommyd is {version}, but tommy is {RELEASE}"), RESTART)
            });
            findings.extend(from_daemon(cli));
        }
        Err(error) => findings.push(Finding::fail("daemon", error, RESTART)),
    }
    let ok = findings.iter().all(|finding| finding.status != Status::Fail);
    cli.print(&json!({ "ok": ok, "findings": findings }), |_| findings.iter().map(describe).collect())?;
    Ok(success_if(ok))
}

fn missing_program(name: &str) -> Option<Finding> {
    let path = sibling_binary(name).ok().filter(|path| !path.exists())?;
    let error = Error::new(Code::NotFound, format!("{} is missing", path.display()));
    Some(Finding::fail("install", error, "install Tommy again: its three programs belong in one folder"))
}

fn service_finding(cli: &Cli) -> Result<Option<Finding>> {
    let Some(manager) = Manager::in_charge(&cli.client.paths) else { return Ok(None) };
    let state = service::state(cli, manager)?;
    let name = manager.name();
    if state.current && state.active {
        return Ok(Some(Finding::ok("service", format!("{name} runs the daemon"))));
    }
    let detail = format!("the {name} service is inactive or out of date");
    Ok(Some(Finding::warn("service", detail, "run `tommy service install`")))
}

fn from_daemon(cli: &Cli) -> Vec<Finding> {
    let mut findings = cli.call(&Examine {}).unwrap_or_else(|error| vec![Finding::fail("daemon", error, RESTART)]);
    // This call's warnings are about the settings, and so are among the findings already.
    match cli.client.call_quietly(&CheckMemnosExtended {}) {
        Ok(health) => findings.extend(memnos(health)),
        Err(error) if findings.iter().any(|finding| finding.detail == error.message) => {}
        Err(error) => findings.push(Finding::fail("memnos", error, RESTART)),
    }
    findings
}

fn memnos(ExtendedHealth { released: health, added }: ExtendedHealth) -> Vec<Finding> {
    let mut findings = vec![match (health.problem, health.url) {
        (Some(error), _) => Finding::fail("memnos", error, "check MEMNOS_URL and the token, and that the server runs"),
        (None, Some(url)) => Finding::ok("memnos", url),
        (None, None) => Finding::ok("memnos", "not configured, so memory stays on this machine"),
    }];
    let outbox = health.outbox;
    if added.for_other_servers > 0 {
        let detail =
            format!("the outbox has {} for another server", counted(added.for_other_servers as usize, "write"));
        let fix = "if memnos has moved, `tommy memnos retry --to-this-server` sends them to this one";
        findings.push(Finding::warn("memnos", detail, fix));
    }
    if added.for_other_servers >= outbox.waiting + outbox.parked {
        return findings;
    }
    if let Some(cause) = outbox.stalled {
        let detail = format!("{} writes are waiting: {cause}", outbox.waiting);
        findings.push(Finding::warn("memnos", detail, "they are sent as soon as memnos accepts them"));
    }
    if outbox.parked > 0 {
        let detail = format!("memnos refused {} writes", outbox.parked);
        findings.push(Finding::warn("memnos", detail, "see `tommy memnos parked`, then retry or discard them"));
    }
    findings
}

fn describe(finding: &Finding) -> String {
    let status = match finding.status {
        Status::Ok => "ok",
        Status::Warn => "warn",
        Status::Fail => "FAIL",
    };
    let fix = finding.fix.as_ref().map(|fix| format!("{:15}fix: {fix}\n", "")).unwrap_or_default();
    format!("{status:6}{:9}{}\n{fix}", finding.check, finding.detail)
}
