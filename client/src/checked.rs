//! Sessions together with the state of their checks, as `--json` and the MCP tools show them.

use std::collections::HashMap;

use serde::Serialize;
use tommy_proto::{
    Code, Extended, Result, SessionId,
    ops::{
        check::{CheckResult, GetChecks},
        session::{Mode, Session},
    },
};

use crate::connection::{Client, retry_across_restarts};

pub(crate) type CheckedSession = Extended<Session, WithCheck>;

#[derive(Serialize)]
pub(crate) struct WithCheck {
    pub check: Option<CheckResult>,
}

type Checks = HashMap<SessionId, CheckResult>;

pub(crate) fn all(
    sessions: Vec<Session>,
    call: impl FnOnce(&GetChecks) -> Result<Checks>,
) -> Result<Vec<CheckedSession>> {
    let headless = sessions.iter().filter(|session| session.mode == Mode::Headless);
    let ids: Vec<SessionId> = headless.map(|session| session.id.clone()).collect();
    let reply = if ids.is_empty() { Ok(Checks::new()) } else { call(&GetChecks { ids }) };
    let mut checks = match reply {
        // A daemon of an earlier release does not have the operation, and records no checks.
        Err(error) if error.code == Code::Protocol => Checks::new(),
        reply => reply?,
    };
    let extend =
        |session: Session| Extended { added: WithCheck { check: checks.remove(&session.id) }, released: session };
    Ok(sessions.into_iter().map(extend).collect())
}

/// The session is already running or over, so a restart of the daemon just now must not fail the command.
pub(crate) fn one(
    client: &Client,
    session: Session,
    call: impl Fn(&GetChecks) -> Result<Checks>,
) -> Result<CheckedSession> {
    let id = session.id.clone();
    Ok(all(vec![session], |op| retry_across_restarts(client, &id, || call(op)))?.remove(0))
}
