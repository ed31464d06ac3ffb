//! One reading of the daemon's state.

use serde::Serialize;
use tommy_proto::{
    Caller, Result, SessionId,
    ops::{
        delegate::HeldWrites,
        learning::Summary,
        lease::{Lease, ListLeases},
        memnos::{GetOutbox, Outbox},
        session::{List, Mode, Session, State},
        spend::InspectSpend,
        swarm::{ListSwarms, Swarm},
    },
};

use crate::connection::Connection;

/// Limit (command line): Finished sessions in `tommy watch`. Older ones are in `tommy ps --all`.
const RECENT_SESSIONS: u32 = 8;
/// Enough to cover every attempt of what is shown.
const RECEIPTS: usize = 1000;

#[derive(Serialize)]
pub(super) struct Overview {
    pub waiting: Vec<Waiting>,
    /// The unfinished ones, and then the latest finished ones.
    pub sessions: Vec<PricedSession>,
    pub swarms: Vec<Swarm>,
    pub leases: Vec<Lease>,
    pub outbox: Outbox,
}

/// Something that waits for the user.
#[derive(Serialize)]
pub(super) struct Waiting {
    pub what: String,
    /// The command that deals with it.
    pub next: String,
    pub session: Option<SessionId>,
}

#[derive(Serialize)]
pub(super) struct PricedSession {
    #[serde(flatten)]
    pub session: Session,
    /// `None` while it is unknown.
    pub cost_usd: Option<f64>,
}

impl Overview {
    pub(super) fn read(mut daemon: Connection, caller: &Caller) -> Result<Self> {
        let mut sessions = daemon.call(caller, &List::default())?;
        let latest = daemon.call(caller, &List { all: true, limit: Some(sessions.len() as u32 + RECENT_SESSIONS) })?;
        let is_finished =
            |session: &Session| sessions.iter().all(|shown| shown.id != session.id) && session.state.is_final();
        let finished: Vec<Session> =
            latest.into_iter().rev().filter(is_finished).take(RECENT_SESSIONS as usize).collect();
        sessions.extend(finished);
        let receipts = daemon.call(caller, &InspectSpend { since: None, receipts: Some(RECEIPTS) })?.receipts;
        let outbox = daemon.call(caller, &GetOutbox {})?;

        let mut waiting: Vec<Waiting> =
            sessions.iter().filter(|session| session.state == State::Blocked).map(blocked).collect();
        let mut add = |what: String, next: &str| waiting.push(Waiting { what, next: next.into(), session: None });
        for write in daemon.call(caller, &HeldWrites::default())? {
            add(format!("a write to {} is held", write.path), "tommy inspect writes");
        }
        for draft in daemon.call(caller, &Summary::default())?.pending {
            add(format!("the learned agent {} awaits approval", draft.name), "tommy inspect approvals");
        }
        if outbox.parked > 0 {
            add(format!("memnos refused {} write(s)", outbox.parked), "tommy memnos parked");
        }

        let priced = |session: Session| {
            let attempts = receipts.iter().filter(|receipt| receipt.id == session.id.as_str());
            PricedSession {
                cost_usd: attempts.filter_map(|receipt| receipt.cost_usd).reduce(|sum, cost| sum + cost),
                session,
            }
        };
        Ok(Self {
            waiting,
            sessions: sessions.into_iter().map(priced).collect(),
            swarms: daemon.call(caller, &ListSwarms { all: false })?,
            leases: daemon.call(caller, &ListLeases { team: false })?,
            outbox,
        })
    }
}

fn blocked(session: &Session) -> Waiting {
    let id = &session.id;
    let next = match session.mode {
        Mode::Interactive => format!("tommy attach {id}"),
        Mode::Headless => format!("tommy steer {id} answer"),
    };
    Waiting {
        what: format!("{id} {}", session.reason.as_deref().unwrap_or("is blocked")),
        next,
        session: Some(id.clone()),
    }
}
