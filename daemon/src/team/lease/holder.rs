//! Who holds a lease, as memnos records it and as a person is told.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tommy_proto::{
    Code, Error, SessionId,
    text::{age, one_line, span},
};

use crate::state::config::Scope;

/// Stands for the session in the id of a holder that has no session.
const NO_SESSION: &str = "~";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holding {
    pub key: String,
    /// Tommy's are `person/session/random`. Other programs' may be anything.
    pub holder_id: Option<String>,
    pub acquired_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
}

/// Such as `dana@laptop`.
pub fn person(scope: &Scope) -> String {
    let env = &scope.caller.process.env;
    let user = match scope.config.user.as_str() {
        // Everyone has this name by default, so the login name tells people apart better.
        default @ "developer" => env.get("USER").or(env.get("LOGNAME")).unwrap_or(default),
        configured => configured,
    };
    let host = nix::unistd::gethostname().unwrap_or_default();
    let host = host.to_string_lossy();
    one_line(&format!("{user}@{}", host.split('.').next().unwrap_or_default()), 100).replace('/', "_")
}

/// Differs for every acquisition, so that a late release of an earlier one cannot end it.
pub fn unique_id(person: &str, session: Option<&SessionId>) -> String {
    format!("{person}/{}/{:08x}", session.map_or(NO_SESSION, SessionId::as_str), fastrand::u32(..))
}

impl Holding {
    pub fn person_and_session(&self) -> (String, Option<SessionId>) {
        let id = self.holder_id.as_deref().unwrap_or("someone");
        match id.split('/').collect::<Vec<_>>()[..] {
            [person, session, _] if person.contains('@') => (one_line(person, 100), session.parse().ok()),
            _ => (one_line(id, 100), None),
        }
    }

    /// Such as `dana@laptop (session 3fa1c2d9)`.
    pub fn name(&self) -> String {
        match self.person_and_session() {
            (person, Some(session)) => format!("{person} (session {session})"),
            (person, None) => person,
        }
    }

    /// The error for someone else who wants the ticket.
    pub fn refusal(&self, ticket: &str) -> Error {
        let (person, session) = self.person_and_session();
        let since = self.acquired_at.map(|at| format!(" since {} UTC, for {}", at.strftime("%F %R"), age(at)));
        let free_in = |at: Timestamp| span(at.as_second() - Timestamp::now().as_second());
        let outlook =
            self.expires_at.map(|at| format!("; unless it is renewed, the ticket is free in {}", free_in(at)));
        Error::new(Code::TicketHeld, format!("{ticket} is held by {}{}", self.name(), since.unwrap_or_default()))
            .next(format!("`tommy lease list` shows all leases{}", outlook.unwrap_or_default()))
            .detail("ticket", ticket)
            .detail("holder", person)
            .detail("holder_session", session.map(|id| id.to_string()))
            .detail("since", self.acquired_at.map(|at| at.to_string()))
    }
}
