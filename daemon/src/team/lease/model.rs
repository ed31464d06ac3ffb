//! A lease, who shares it, and who may take it. No I/O.

use serde::{Deserialize, Serialize};
use tommy_proto::{
    Error, SessionId,
    ops::lease::{self as shown, LeaseState},
};

use super::{
    holder::{Holding, unique_id},
    remote::Terms,
    ticket,
};
use crate::{
    base::{platform::ProcessId, store::timestamp},
    team::memnos::Credential,
};

/// Times are wall-clock milliseconds, which go on while a laptop sleeps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Lease {
    /// Also its `holder_id` in memnos.
    pub id: String,
    pub namespace: String,
    pub ticket: String,
    pub person: String,
    pub members: Vec<Member>,
    /// None without memnos.
    pub server: Option<Credential>,
    pub standing: Standing,
    /// It was taken with `--local-lease`, so it counts even while memnos has not confirmed it.
    pub is_local_enough: bool,
    pub ttl_millis: i64,
    pub acquired_at: i64,
    /// When the last request that memnos granted was sent.
    pub renewed_at: i64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub(super) enum Standing {
    /// memnos is being asked for the first time.
    Claiming,
    Held,
    Unconfirmed {
        reason: String,
    },
    Lost {
        to: Holding,
    },
    /// Everyone has left, and memnos has yet to hear of it.
    Releasing {
        since: i64,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Member {
    pub who: Who,
    pub joined_at: i64,
    /// It was launched for this ticket, and so cannot let go of it.
    pub is_bound: bool,
    pub knows_of_loss: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Who {
    /// A session or a swarm.
    Session { id: SessionId },
    /// An MCP server outside any session, for as long as it runs.
    Editor { process: ProcessId },
    /// `tommy lease acquire` outside any session, for one TTL.
    Person,
}

pub(super) enum Decision {
    Joined(Box<Lease>),
    /// memnos has to be asked next, if there is one.
    Created(Box<Lease>),
    Refused(Box<Lease>),
    /// Another claim on the ticket is under way, and its outcome decides.
    Wait,
}

/// Who wants which ticket, and on what conditions.
pub(super) struct Request {
    pub ticket: String,
    pub member: Member,
    /// Those whose leases the claimant may join: its parent, and the editor that started it.
    pub shares_with: Vec<Who>,
    pub is_local_enough: bool,
    /// Nobody asked for the ticket: it was found in the task or the branch name. So it may join any of our leases.
    pub is_inferred: bool,
    /// Someone is waiting at a terminal, and the launch may go ahead with an unconfirmed lease.
    pub must_be_quick: bool,
}

/// `wanted` is the lease to create if none is in the way.
pub(super) fn decide(leases: &mut Vec<Lease>, wanted: &Lease, request: &Request) -> Decision {
    let claimant = &request.member;
    let may_share = |lease: &Lease| {
        // Two people at two terminals look the same, so a second `lease acquire` is refused.
        (claimant.who != Who::Person && lease.has(&claimant.who))
            || request.shares_with.iter().any(|who| lease.has(who))
    };
    let stands_in_the_way = |lease: &&mut Lease| {
        let is_live = lease.is_ours() || lease.standing == Standing::Claiming;
        is_live && lease.ticket == wanted.ticket && (lease.namespace == wanted.namespace || may_share(lease))
    };
    let Some(lease) = leases.iter_mut().find(stands_in_the_way) else {
        leases.push(wanted.clone());
        return Decision::Created(Box::new(wanted.clone()));
    };
    if lease.standing == Standing::Claiming && !request.must_be_quick {
        return Decision::Wait;
    }
    if !request.is_inferred && !may_share(lease) {
        return Decision::Refused(Box::new(lease.clone()));
    }
    lease.join(claimant.clone());
    Decision::Joined(Box::new(lease.clone()))
}

/// Removes the members that `leaves` picks. Gives the leases that changed, as they were.
pub(super) fn remove_members(
    leases: &mut Vec<Lease>,
    now: i64,
    leaves: impl Fn(&Lease, &Member) -> bool,
) -> Vec<Lease> {
    let mut left = Vec::new();
    leases.retain_mut(|lease| {
        let staying: Vec<Member> = lease.members.iter().filter(|member| !leaves(lease, member)).cloned().collect();
        if staying.len() == lease.members.len() {
            return true;
        }
        left.push(lease.clone());
        lease.members = staying;
        let may_be_in_memnos = lease.server.is_some() && !lease.is_lost();
        if lease.members.is_empty() {
            lease.standing = Standing::Releasing { since: now };
        }
        may_be_in_memnos || !lease.members.is_empty()
    });
    left
}

impl Lease {
    pub(super) fn has(&self, who: &Who) -> bool {
        self.members.iter().any(|member| &member.who == who)
    }

    pub(super) fn join(&mut self, member: Member) {
        if !self.has(&member.who) {
            self.members.push(member);
        }
    }

    pub(super) fn is_lost(&self) -> bool {
        matches!(self.standing, Standing::Lost { .. })
    }

    /// Whether this daemon holds it, as far as it knows.
    pub(super) fn is_ours(&self) -> bool {
        matches!(self.standing, Standing::Held | Standing::Unconfirmed { .. })
    }

    /// A lease that only a person holds is left to lapse.
    pub(super) fn needs_renewal(&self) -> bool {
        self.server.is_some() && self.members.iter().any(|member| member.who != Who::Person)
    }

    pub(super) fn state(&self, now: i64) -> LeaseState {
        match self.standing {
            Standing::Held if self.server.is_none() || now < self.renewed_at + self.ttl_millis => LeaseState::Held,
            Standing::Lost { .. } => LeaseState::Lost,
            _ => LeaseState::Unconfirmed,
        }
    }

    pub(super) fn sessions(&self) -> Vec<SessionId> {
        self.members.iter().filter_map(|member| member.who.as_session().cloned()).collect()
    }

    pub(super) fn terms(&self) -> Terms {
        Terms {
            namespace: self.namespace.clone(),
            key: ticket::key(&self.ticket),
            holder_id: self.id.clone(),
            ttl_seconds: self.ttl_millis / 1000,
        }
    }

    /// What another claimant on this machine is told. The lease is the user's own, so they can end it.
    pub(super) fn refusal(&self) -> Error {
        self.holding().refusal(&self.ticket).next(match self.sessions().first() {
            Some(id) => {
                format!("that session is yours: `tommy stop {id}` ends it, and `tommy lease list` shows all leases")
            }
            None => format!("that lease is yours: `tommy lease release {}` gives it back", self.ticket),
        })
    }

    /// Names a session that still shares it, which need not be the one that took it.
    fn holding(&self) -> Holding {
        let lapses = self.server.is_some() || self.members.iter().all(|member| member.who == Who::Person);
        Holding {
            key: ticket::key(&self.ticket),
            holder_id: Some(unique_id(&self.person, self.sessions().first())),
            acquired_at: Some(timestamp(self.acquired_at)),
            expires_at: lapses.then(|| timestamp(self.renewed_at + self.ttl_millis)),
        }
    }

    pub(super) fn shown(&self, now: i64) -> shown::Lease {
        let Holding { key, acquired_at, expires_at, .. } = self.holding();
        let reason = match &self.standing {
            Standing::Unconfirmed { reason } => Some(reason.clone()),
            Standing::Lost { to } => Some(format!("taken by {}", to.name())),
            _ => None,
        };
        shown::Lease {
            ticket: self.ticket.clone(),
            key,
            namespace: self.namespace.clone(),
            holder: self.person.clone(),
            sessions: self.sessions(),
            state: self.state(now),
            reason,
            is_ours: true,
            is_shared: self.server.is_some(),
            acquired_at,
            expires_at,
        }
    }
}

impl Member {
    pub(super) fn new(who: Who, is_bound: bool, joined_at: i64) -> Self {
        Self { who, joined_at, is_bound, knows_of_loss: false }
    }
}

impl Who {
    pub(super) fn session(id: &SessionId) -> Self {
        Self::Session { id: id.clone() }
    }

    pub(super) fn as_session(&self) -> Option<&SessionId> {
        match self {
            Self::Session { id } => Some(id),
            _ => None,
        }
    }
}
