//! The turns of a session that changed files, and how far its present turn has come.

use std::{collections::BTreeSet, path::PathBuf};

use serde::{Deserialize, Serialize};
use tommy_proto::{Code, Error, Paths, Result, SessionId};

use crate::run::workspace::{
    Store,
    record::{read_json, write_json},
    snapshot::Snapshot,
};

/// Limit (sessions): Turns of a session that `diff --turn` and `undo` know. The oldest is forgotten.
const MOST_TURNS: usize = 1000;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct History {
    /// Those that changed files, oldest first.
    pub turns: Vec<Turn>,
    /// How many turns have ended, whether or not they changed files.
    pub count: u32,
    /// What the present turn is compared with.
    pub last: Option<Snapshot>,
    pub phase: Phase,
    /// The harness says when a turn begins, so what changes between two turns is known to be someone else's.
    pub hears_beginnings: bool,
    /// The number of the last turn that the journal and the checks have been told of.
    pub reported: u32,
    /// The first snapshot failed or came late, so the turns may lack what the agent did first.
    pub has_missed_start: bool,
    /// The last snapshot was taken after the harness had exited.
    pub has_ended: bool,
    /// Why the latest snapshot failed.
    pub problem: Option<String>,
}

/// Times are in milliseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    #[default]
    Started,
    Working {
        since: i64,
    },
    /// The keeper says that the agent is working, and no hook has yet.
    SeemsWorking {
        since: i64,
    },
    Stopped,
    /// The keeper says that the turn has ended. Its Stop hook may be yet to come.
    SeemsStopped,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Turn {
    pub number: u32,
    pub workdir: PathBuf,
    /// The tree that it began with, and what others changed meanwhile.
    pub before: String,
    pub after: String,
    /// `after`, without any of the session's work.
    pub baseline: String,
    pub head: Option<String>,
    /// In milliseconds.
    pub began: i64,
    pub ended: i64,
    /// The turn that it took back, if it is an undo.
    pub undoes: Option<u32>,
    /// Changed files and folders that the trees do not hold.
    pub left_out: Vec<String>,
    /// Files that another session was editing at the same time.
    pub shared: Vec<String>,
}

impl History {
    pub(crate) fn load(paths: &Paths, id: &SessionId) -> Result<Self> {
        Ok(read_json(&Self::file(paths, id))?.unwrap_or_default())
    }

    pub(in crate::run::workspace) fn save(&self, paths: &Paths, id: &SessionId) -> Result<()> {
        write_json(&Self::file(paths, id), self)
    }

    pub(in crate::run::workspace) fn file(paths: &Paths, id: &SessionId) -> PathBuf {
        Store::folder(paths, id).join("history.json")
    }

    pub(in crate::run::workspace) fn add(&mut self, turn: Turn) {
        self.count = turn.number;
        self.turns.push(turn);
        self.turns.drain(..self.turns.len().saturating_sub(MOST_TURNS));
    }

    /// `None` if that turn changed no file.
    pub(in crate::run::workspace) fn turn(&self, number: u32) -> Result<Option<&Turn>> {
        let is_forgotten = self.turns.len() == MOST_TURNS && number < self.turns[0].number;
        if number == 0 || number > self.count || is_forgotten {
            let numbers: Vec<String> = self.turns.iter().rev().take(20).rev().map(|it| it.number.to_string()).collect();
            let next = match &numbers[..] {
                [] => "none of its turns has changed a file".to_owned(),
                numbers => format!("these turns changed files: {}", numbers.join(", ")),
            };
            return Err(Error::new(Code::NotFound, format!("the session has no turn {number}")).next(next));
        }
        Ok(self.turns.iter().find(|turn| turn.number == number))
    }

    /// What any turn has changed and no snapshot holds.
    pub(in crate::run::workspace) fn left_out(&self) -> Vec<String> {
        let paths: BTreeSet<&String> = self.turns.iter().flat_map(|turn| &turn.left_out).collect();
        paths.into_iter().cloned().collect()
    }

    /// Whether what has changed since the last snapshot is taken for the agent's work if the session ends now.
    pub(super) fn may_be_in_turn(&self) -> bool {
        !self.hears_beginnings || self.phase.working_since().is_some()
    }
}

impl Phase {
    pub(crate) fn working_since(self) -> Option<i64> {
        match self {
            Self::Working { since } | Self::SeemsWorking { since } => Some(since),
            Self::Started | Self::Stopped | Self::SeemsStopped => None,
        }
    }
}
