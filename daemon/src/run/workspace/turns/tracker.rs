//! Turns snapshots into a session's turns, and passes those on.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use tokio::sync::OwnedMutexGuard;
use tommy_proto::{
    Error, Result, SessionId,
    ops::{check::CheckState, details::Details, land::Landing, session::Session},
    text::one_line,
};

use super::{History, Phase, Turn, others};
use crate::{
    base::{
        service::{Context, Core},
        store,
    },
    knowledge::journal::{self, Observation},
    run::workspace::{Store, Workspace, checks, outcome, record::show_place, snapshot::Snapshot},
    state::session,
};

/// While it exists, no other session's turn in the same folder can end.
pub(crate) struct Tracker<'a> {
    pub cx: &'a Context,
    pub workspace: Workspace,
    pub store: Store,
    pub history: History,
    _lock: OwnedMutexGuard<()>,
}

pub(crate) async fn lock_workdir(core: &Core, workdir: &Path) -> OwnedMutexGuard<()> {
    core.in_memory.workspace.locks.lock(workdir.to_owned()).await
}

impl<'a> Tracker<'a> {
    /// `None` if the session's turns are not followed.
    pub(crate) async fn open(cx: &'a Context, id: &SessionId) -> Result<Option<Self>> {
        let paths = &cx.core.paths;
        let mut locked: Option<(PathBuf, OwnedMutexGuard<()>)> = None;
        // The session may move to a worktree, or be deleted, while this waits.
        while let Some(workspace) = Workspace::load(paths, id)? {
            if let Some((_, guard)) = locked.take().filter(|(workdir, _)| *workdir == workspace.workdir) {
                let store = Store::open(paths, &cx.caller.process.env, &workspace)?;
                return Ok(Some(Self { cx, workspace, store, history: History::load(paths, id)?, _lock: guard }));
            }
            locked = Some((workspace.workdir.clone(), lock_workdir(&cx.core, &workspace.workdir).await));
        }
        Ok(None)
    }

    pub(crate) fn save(&self) -> Result<()> {
        self.history.save(&self.cx.core.paths, &self.workspace.id)
    }

    pub(crate) async fn snapshot(&mut self) -> Result<Snapshot> {
        // Where turns begin with a snapshot, the one at their end need not refresh the index too.
        let is_within_turn = self.history.hears_beginnings && matches!(self.history.phase, Phase::Working { .. });
        self.store.snapshot(self.history.last.as_ref(), !is_within_turn).await
    }

    /// Whatever has changed until now is no part of the next turn.
    pub(super) async fn start_afresh(&mut self) -> Result<()> {
        self.history.last = Some(self.snapshot().await?);
        self.history.problem = None;
        Ok(())
    }

    /// Records what has changed since the last snapshot as a turn. Returns whether anything has.
    pub(crate) async fn record_changes(&mut self) -> Result<bool> {
        let now = self.snapshot().await?;
        self.history.has_missed_start |= self.history.last.is_none();
        let turn = self.turn_until(&now).await?;
        let has_changed = turn.is_some();
        self.history.last = Some(now);
        self.history.problem = None;
        if let Some(turn) = turn {
            self.history.add(turn);
        }
        Ok(has_changed)
    }

    /// The turn as it would be if it ended with `now`. `None` if it would have changed nothing.
    pub(crate) async fn turn_until(&self, now: &Snapshot) -> Result<Option<Turn>> {
        let Some(last) = &self.history.last else { return Ok(None) };
        let mut left_out = now.unseen_changes(last);
        if last.tree == now.tree && left_out.is_empty() {
            return Ok(None);
        }
        let theirs = others::work_since(self, last, now).await?;
        left_out.retain(|path| !theirs.left_out.contains(path));
        let before = self.store.with_changes(&last.tree, &theirs.changes).await?;
        if before == now.tree && left_out.is_empty() {
            return Ok(None);
        }
        let began = self.history.phase.working_since().map_or(last.taken_at, |since| since.min(last.taken_at));
        Ok(Some(Turn { began, left_out, shared: theirs.shared, ..self.next_turn(before, now).await? }))
    }

    pub(crate) async fn next_turn(&self, before: String, after: &Snapshot) -> Result<Turn> {
        Ok(Turn {
            number: self.history.count + 1,
            workdir: self.workspace.workdir.clone(),
            baseline: self.baseline(&before, after.head.as_deref()).await?,
            before,
            after: after.tree.clone(),
            head: after.head.clone(),
            began: after.taken_at,
            ended: store::now(),
            ..Turn::default()
        })
    }

    /// The tree `files`, without the work of the turns so far.
    pub(crate) async fn baseline(&self, files: &str, head: Option<&str>) -> Result<String> {
        let store = &self.store;
        // All that is in a worktree lands, whoever wrote it.
        if let Some(shared) = self.workspace.shared_with_base(&store.repo, head).await {
            return store.tree_of(&shared).await;
        }
        let Some(latest) = self.history.turns.last().filter(|turn| turn.workdir == self.workspace.workdir) else {
            return Ok(files.to_owned());
        };
        if latest.after == files {
            return Ok(latest.baseline.clone());
        }
        let merged = store.repo.replay(&latest.after, &latest.baseline, files).await?;
        // Where the user has edited the session's own lines, the file counts as the session's.
        let mut entangled = store.changes(&merged.tree, &latest.baseline).await?;
        entangled.retain(|change| merged.conflicts.contains(&change.name()));
        store.with_changes(&merged.tree, &entangled).await
    }

    /// Saves the history, and passes on the turns that are new. Each step may repeat after a crash.
    pub(crate) async fn save_and_report(&mut self, session: &Session) -> Result<()> {
        self.save()?;
        let reported = self.history.reported;
        let new: Vec<Turn> = self.history.turns.iter().filter(|turn| turn.number > reported).cloned().collect();
        for turn in new {
            self.after_turn(session, &turn).await?;
            self.history.reported = turn.number;
            self.save()?;
        }
        self.show_place().await
    }

    async fn show_place(&self) -> Result<()> {
        let Workspace { id, workdir, .. } = &self.workspace;
        if !workdir.is_dir() {
            return Ok(());
        }
        let mut place = Details::default();
        show_place(&mut place, workdir, &self.cx.caller.process.env);
        session::update_details(&self.cx.core, id, |details| {
            details.workdir = place.workdir;
            details.branch = place.branch;
        })
        .await
    }

    async fn after_turn(&self, session: &Session, turn: &Turn) -> Result<()> {
        let core = &self.cx.core;
        if !session::is_off_record(core, &session.id).await? {
            for observation in self.observations(turn).await? {
                journal::observe(core, &session.id, observation).await?;
            }
        }
        if turn.undoes.is_some() {
            outcome::undone(core, &session.id, turn).await?;
        }
        if self.workspace.worktree.is_some()
            && let Some(landing) = checks::details_of(core, &session.id).await?.landing
        {
            // Git may have pruned what was landed.
            let is_outdated = self.differs_from(&landing, turn).await.unwrap_or(true);
            outcome::compared_with_landing(core, &session.id, is_outdated).await?;
        }
        checks::on_turn(self.cx, session, &self.workspace, turn).await
    }

    /// Only the session's own files count, since an agent may have merged the base.
    async fn differs_from(&self, landing: &Landing, turn: &Turn) -> Result<bool> {
        let repo = &self.store.repo;
        let mut own: HashSet<String> = repo.changed_files(&turn.baseline, &turn.after).await?.into_iter().collect();
        own.extend(repo.changed_files(&format!("{}^", landing.commit), &landing.commit).await?);
        Ok(repo.changed_files(&landing.work, &turn.after).await?.iter().any(|file| own.contains(file)))
    }

    async fn observations(&self, turn: &Turn) -> Result<Vec<Observation>> {
        let repo = &self.store.repo;
        let mut files = repo.changed_files(&turn.baseline, &turn.after).await?;
        files.extend(self.history.left_out());
        files.sort();
        files.dedup();
        let mut observations = vec![Observation::Files(files)];
        // An undo of an undo brings the first turn back, and so on.
        let mut first = turn;
        let mut is_gone = false;
        while let Some(undone) = first.undoes.and_then(|number| self.history.turn(number).ok()?) {
            first = undone;
            is_gone = !is_gone;
        }
        if is_gone {
            let files = repo.changed_files(&first.before, &first.after).await?;
            observations.push(Observation::Undone {
                turn: first.number,
                began: first.began,
                ended: first.ended,
                files,
            });
        } else if turn.undoes.is_some() {
            observations.push(Observation::Redone { turn: first.number });
        }
        Ok(observations)
    }

    /// The changes stay for the next turn to record. Until then, an earlier pass must not stand for them.
    pub(super) async fn note_failure(&mut self, error: &Error) -> Result<()> {
        let why = one_line(&format!("the last snapshot failed: {}", error.message), 500);
        self.history.problem = Some(why.clone());
        checks::cancel(&self.cx.core, &self.workspace);
        session::update_details(&self.cx.core, &self.workspace.id, |details| {
            if let Some(check) = &mut details.check {
                check.state = CheckState::Unverified;
                check.notes = vec![why];
            }
        })
        .await?;
        self.save()
    }
}
