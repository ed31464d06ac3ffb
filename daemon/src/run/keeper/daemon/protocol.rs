//! What the daemon tells a keeper. After an upgrade a new daemon talks to old keepers, so their JSON only grows.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tommy_proto::{
    Caller, Empty, Extended, OsText, op,
    ops::{
        details::Details,
        keeper::Exec,
        session::{Mode, Terminal},
    },
};

use crate::harness::{Interface, Invocation};

/// Arrives on standard input, so that no environment or secret touches the disk or the process list.
#[derive(Serialize, Deserialize)]
pub struct Spec {
    pub caller: Caller,
    /// `None` for a swarm's keeper, which runs commands but no harness.
    pub work: Option<Work>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Work {
    pub mode: Mode,
    pub dir: PathBuf,
    pub terminal: Option<Terminal>,
    pub await_attach: bool,
    pub detach_key: Option<u8>,
    /// Variables for the harness alone, whose values are masked in everything that is stored.
    pub secrets: Vec<(String, String)>,
    pub limits: Limits,
    pub first: Option<Attempt>,
}

pub(crate) type ExtendedWork = Extended<Work, WorkAdditions>;

/// What has been added to `Work` since its release. In JSON, these fields stand beside those of the `Spec`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WorkAdditions {
    /// At a usage limit, wait for `Retry` or `GiveUp` even if no other failure would.
    pub waits_for_quota: bool,
    /// After a passed check too, wait for `Retry`, or for `GiveUp`, which then leaves the run done.
    pub has_review: bool,
    pub allowed: AllowedCommands,
    /// How many seconds the run waits for the commands that an agent leaves running.
    pub background_timeout: Option<u64>,
    pub interface: Interface,
    /// Of the session that this one resumes.
    pub earlier: Details,
    pub is_off_record: bool,
}

/// Shell commands that a person has allowed in advance.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AllowedCommands {
    pub exact: Vec<String>,
    /// These may be followed by any plain arguments.
    pub prefixes: Vec<String>,
}

/// In seconds.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Limits {
    pub wall_clock: Option<u64>,
    pub idle: Option<u64>,
    /// How long the session may stay idle after its terminal has closed.
    pub abandoned: Option<u64>,
    /// How long a headless run's question waits before it is denied.
    pub answer: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub number: u32,
    pub invocation: Invocation,
    pub env: Vec<(String, OsText)>,
    /// A line for the output that says why there is another attempt.
    pub announcement: Option<String>,
    pub check: Option<Exec>,
    /// On failure, wait for `Retry` or `GiveUp` instead of ending the session.
    pub may_retry: bool,
}

/// Every order can be repeated safely, since a restarted daemon cannot know which ones arrived.
#[derive(Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum Order {
    /// It is this session's turn.
    Start,
    Retry(Box<Attempt>),
    GiveUp,
    /// Everything is recorded, so the keeper may go.
    Release,
}
op!(Order, "keeper.order" => Empty);

/// Adds a line of Tommy's own to the session's output.
#[derive(Serialize, Deserialize)]
pub(crate) struct Announce {
    pub line: String,
}
op!(Announce, "keeper.announce" => Empty);

/// Sends an empty event whenever the event log grows. Losing this call is how each side learns of the other's death.
#[derive(Serialize, Deserialize)]
pub struct Follow {}
op!(Follow, "keeper.follow" => Empty);

/// The resolved secrets' values, which the journal has to mask.
#[derive(Serialize, Deserialize)]
pub struct SecretValues {}
op!(SecretValues, "keeper.secret_values" => Vec<String>);

#[derive(Serialize, Deserialize)]
pub(crate) struct GetAudience {}
op!(GetAudience, "keeper.audience" => Audience);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Audience {
    /// A terminal shows the session, and has not said that its window is in the background.
    pub is_looking: bool,
    /// The SSH login that last attached.
    pub ssh_terminal: Option<String>,
}
