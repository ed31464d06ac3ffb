//! What Tommy itself saw of a session's work. In the session's record, it outranks what the agent said.

use serde::{Deserialize, Serialize};
use tommy_proto::{OsText, Result, SessionId, text};

use super::{record, records};
use crate::{
    base::{service::Core, store},
    knowledge::memory::Remark,
    state::session,
};

/// Limit (journal): Changed files that a session's record knows of. Later ones are left out.
const MOST_FILES: usize = 500;
/// What an agent says with no time of its own is dated when it is read, which is a moment after its turn ends.
const READING_DELAY_MS: i64 = 2000;
const PUT_BACK: &str = "This work is not in the checkout: its files are back as they were before it.";

pub(crate) enum Observation {
    /// All the files that the session's work changes now.
    Files(Vec<String>),
    /// The result of the latest check.
    Checked {
        passed: bool,
        failed_before: bool,
    },
    /// The work has changed since the latest check.
    Unchecked,
    /// `began` and `ended` are the turn's, in milliseconds.
    Undone {
        turn: u32,
        began: i64,
        ended: i64,
        files: Vec<String>,
    },
    Redone {
        turn: u32,
    },
    Landed {
        commit: String,
    },
    /// Whether a turn after the landing has left the work different from what landed.
    ComparedWithLanding {
        is_outdated: bool,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Observed {
    pub files: Option<Vec<String>>,
    pub check: Option<Check>,
    pub undone: Vec<UndoneTurn>,
    pub landed: Option<String>,
    pub is_landing_outdated: bool,
    pub reverts: Vec<Revert>,
    /// The checkout that `changes` were made in.
    pub root: Option<OsText>,
    pub changes: Vec<FileChange>,
    /// Every one of `changes` is as it was before the session.
    pub is_put_back: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FileChange {
    pub path: String,
    /// Git's ids of the content before and after the session. `None` where the file is absent.
    pub old: Option<String>,
    pub new: Option<String>,
    /// The size and digest of the old content, by which it is known without starting git.
    pub before: Option<(u64, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Check {
    Passed,
    Failed,
    FailedBefore,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct UndoneTurn {
    pub turn: u32,
    pub began: i64,
    pub ended: i64,
    pub files: Vec<String>,
    pub undone_at: i64,
}

/// A commit that reverted some of the session's work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Revert {
    pub commit: String,
    /// It covers most of the files that the session changed.
    pub is_whole: bool,
}

/// Takes note of it, and writes the session's record anew if it has one yet.
pub(crate) async fn observe(core: &Core, id: &SessionId, what: Observation) -> Result<()> {
    let Some(session) = session::get(core, id).await? else { return Ok(()) };
    change(core, &session.project_id, id.as_str(), |observed| observed.add(what)).await
}

pub(super) async fn change(
    core: &Core,
    project_id: &str,
    session: &str,
    how: impl FnOnce(&mut Observed),
) -> Result<()> {
    if records::change_observed(core, project_id, session, how).await? {
        record::rewrite(core, project_id, session).await?;
    }
    Ok(())
}

/// The project's own sessions whose work a commit has reverted whole, each with that commit.
pub(crate) async fn whole_reverts(core: &Core, project_id: &str) -> Result<Vec<(SessionId, String)>> {
    let sql = "SELECT session, min(revert.value ->> 'commit') FROM journal_sessions, json_each(observed, '$.reverts') AS revert
               WHERE project_id = ? AND revert.value ->> 'is_whole' GROUP BY session";
    let rows: Vec<(String, String)> = sqlx::query_as(sql).bind(project_id).fetch_all(core.store.reader()).await?;
    Ok(rows.into_iter().filter_map(|(session, commit)| Some((session.parse().ok()?, commit))).collect())
}

impl Observed {
    fn add(&mut self, what: Observation) {
        let shown = |files: Vec<String>| files.iter().take(MOST_FILES).map(|file| text::one_line(file, 300)).collect();
        match what {
            Observation::Files(files) => self.files = Some(shown(files)),
            Observation::Unchecked => self.check = None,
            Observation::Checked { passed: true, .. } => self.check = Some(Check::Passed),
            Observation::Checked { failed_before: true, .. } => self.check = Some(Check::FailedBefore),
            Observation::Checked { .. } => self.check = Some(Check::Failed),
            Observation::Undone { turn, began, ended, files } => {
                self.undone.retain(|undone| undone.turn != turn);
                self.undone.push(UndoneTurn { turn, began, ended, files: shown(files), undone_at: store::now() });
                // The check was of work that is gone.
                self.check = None;
            }
            Observation::Redone { turn } => self.undone.retain(|undone| undone.turn != turn),
            Observation::Landed { commit } => {
                self.landed = Some(commit);
                self.is_landing_outdated = false;
            }
            Observation::ComparedWithLanding { is_outdated } => self.is_landing_outdated = is_outdated,
        }
    }

    /// Sentences for the record's `Outcome:` line.
    pub(super) fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::from_iter(self.undone.iter().map(UndoneTurn::remark));
        remarks.extend(self.loss());
        if !self.is_lost() {
            remarks.extend(self.check.map(|check| check.remark().to_owned()));
        }
        match self.landed.as_deref().map(short) {
            Some(commit) if self.is_landing_outdated => {
                remarks.push(format!("An earlier state landed as {commit}; what changed afterwards has not landed."));
            }
            Some(commit) if !self.is_lost() => remarks.push(format!("Landed as {commit}.")),
            _ => {}
        }
        remarks
    }

    /// What is shown after a turn that speaks of work which is gone.
    pub(super) fn remarks_on_turns(&self) -> Vec<Remark> {
        let undone = self.undone.iter().map(|turn| Remark {
            began: turn.began,
            ended: turn.ended + READING_DELAY_MS,
            text: turn.remark(),
        });
        undone.chain(self.loss().map(|text| Remark { began: 0, ended: i64::MAX, text })).collect()
    }

    /// Whether a choice that was made at this time went with its work. A user may only have set the work aside.
    pub(super) fn is_gone(&self, at: Option<i64>, by_user: bool) -> bool {
        let delay = if by_user { 0 } else { READING_DELAY_MS };
        let is_undone =
            at.is_some_and(|at| self.undone.iter().any(|turn| (turn.began..=turn.ended + delay).contains(&at)));
        is_undone || self.reverts.iter().any(|revert| revert.is_whole) || (self.is_put_back && !by_user)
    }

    /// Whether what the agent said at this time may report work that is gone.
    pub(super) fn outdates_answer(&self, at: Option<i64>) -> bool {
        let is_undone = self.undone.iter().any(|turn| at.is_none_or(|at| (turn.began..=turn.undone_at).contains(&at)));
        is_undone || self.is_put_back || !self.reverts.is_empty()
    }

    pub(super) fn is_lost(&self) -> bool {
        let is_all_undone = !self.undone.is_empty() && self.files.as_ref().is_some_and(Vec::is_empty);
        is_all_undone || self.is_put_back || self.reverts.iter().any(|revert| revert.is_whole)
    }

    fn loss(&self) -> Option<String> {
        if self.reverts.is_empty() {
            return (self.is_put_back && self.undone.is_empty()).then(|| PUT_BACK.to_owned());
        }
        let what = if self.is_lost() { "This work" } else { "Part of this work" };
        let commits: Vec<&str> = self.reverts.iter().take(3).map(|revert| short(&revert.commit)).collect();
        Some(format!("{what} was reverted in git, by {}.", commits.join(", ")))
    }
}

impl Check {
    fn remark(self) -> &'static str {
        match self {
            Self::Passed => "The project's check passed.",
            Self::Failed => "The project's check failed.",
            Self::FailedBefore => "The project's check failed, as it did before this work.",
        }
    }
}

impl UndoneTurn {
    fn remark(&self) -> String {
        format!("Turn {} was undone, so its changes are gone ({}).", self.turn, text::clip(&self.files.join(", "), 120))
    }
}

fn short(commit: &str) -> &str {
    commit.get(..8).unwrap_or(commit)
}
