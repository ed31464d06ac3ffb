//! Readings of the daemon's state.

use std::collections::HashMap;

use serde::Serialize;
use tommy_proto::{
    Caller, Result, SessionId,
    ops::{
        board::{ListRecent, ListUnmanaged, Row},
        delegate::HeldWrites,
        learning::Summary,
        lease::{Lease, ListLeases},
        memnos::{GetOutbox, Outbox},
        quota::{ListQuota, Quota},
        session::Mode,
        spend::InspectSpend,
        swarm::{ListSwarms, Swarm},
    },
};

use super::wording;
use crate::connection::Connection;

/// Limit (command line): Finished sessions in `tommy watch`. Older ones are in `tommy ps --all`.
pub(super) const RECENT_SESSIONS: u32 = 8;
/// Enough to cover every attempt of what is shown.
const RECEIPTS: usize = 1000;

/// What `tommy watch --json` prints.
#[derive(Serialize)]
pub(super) struct Overview {
    pub waiting: Vec<Waiting>,
    /// The unfinished ones, and then the latest finished ones.
    pub sessions: Vec<Row>,
    #[serde(flatten)]
    pub others: Others,
}

/// All but the sessions. It takes longer to read than they do, so the board never makes them wait for it.
#[derive(Default, Serialize)]
pub(super) struct Others {
    #[serde(skip)]
    pub waiting: Vec<Waiting>,
    #[serde(skip)]
    pub costs: Costs,
    pub swarms: Vec<Swarm>,
    pub leases: Vec<Lease>,
    pub outbox: Outbox,
    pub quota: Vec<Quota>,
}

/// Something that waits for the user.
#[derive(Serialize)]
pub(super) struct Waiting {
    pub what: String,
    /// The command that deals with it.
    pub next: String,
    pub session: Option<SessionId>,
}

/// What Tommy's own sessions have cost, by id.
#[derive(Default)]
pub(crate) struct Costs(HashMap<String, f64>);

impl Overview {
    pub(super) fn read(daemon: &mut Connection, caller: &Caller) -> Result<Self> {
        let mut sessions = recent_sessions(daemon, caller)?;
        sessions.extend(daemon.call(caller, &ListUnmanaged::default())?);
        sessions.sort_by_key(|row| row.session.state.is_final());
        let mut others = Others::read(daemon, caller)?;
        others.costs.fill_in(&mut sessions);
        let mut waiting: Vec<Waiting> = sessions.iter().filter_map(|row| waiting_session(row, &sessions)).collect();
        waiting.append(&mut others.waiting);
        Ok(Self { waiting, sessions, others })
    }
}

pub(super) fn recent_sessions(daemon: &mut Connection, caller: &Caller) -> Result<Vec<Row>> {
    daemon.call(caller, &ListRecent { finished: RECENT_SESSIONS })
}

impl Others {
    pub(super) fn read(daemon: &mut Connection, caller: &Caller) -> Result<Self> {
        let outbox = daemon.call(caller, &GetOutbox {})?;
        let mut waiting = Vec::new();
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
        Ok(Self {
            waiting,
            costs: Costs::read(daemon, caller)?,
            swarms: daemon.call(caller, &ListSwarms { all: false })?,
            leases: daemon.call(caller, &ListLeases { team: false })?,
            outbox,
            quota: daemon.call(caller, &ListQuota {})?,
        })
    }
}

impl Costs {
    pub(crate) fn read(daemon: &mut Connection, caller: &Caller) -> Result<Self> {
        let mut costs = HashMap::new();
        for receipt in daemon.call(caller, &InspectSpend { since: None, receipts: Some(RECEIPTS) })?.receipts {
            if let Some(cost) = receipt.cost_usd {
                *costs.entry(receipt.id).or_default() += cost;
            }
        }
        Ok(Self(costs))
    }

    pub(crate) fn fill_in(&self, rows: &mut [Row]) {
        for row in rows {
            row.cost_usd = self.0.get(row.session.id.as_str()).copied().or(row.cost_usd);
        }
    }
}

fn waiting_session(row: &Row, all: &[Row]) -> Option<Waiting> {
    if !wording::needs_you(row) {
        return None;
    }
    let id = &row.session.id;
    let next = match row.session.mode {
        _ if !row.details.managed => "in its own terminal".to_owned(),
        _ if wording::answerable(row).is_some() => format!("tommy steer {id} answer"),
        Mode::Interactive => format!("tommy attach {id}"),
        Mode::Headless => format!("tommy logs {id}"),
    };
    Some(Waiting { what: format!("{id} {}", wording::note(row, all)), next, session: Some(id.clone()) })
}
