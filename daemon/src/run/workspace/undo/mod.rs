//! `tommy undo`: takes a turn's changes out of the files as they are now, or changes nothing.

mod apply;

use std::{collections::HashSet, path::Path};

pub(super) use apply::finish_begun;
use tommy_proto::{
    Code, Error, Result,
    ops::{
        details::Activity,
        session::{Session, Steering},
        workspace::{Undo, Undone},
    },
    text::one_line,
};

use super::{
    Turn, diff,
    snapshot::{Change, Snapshot},
    turns::Tracker,
};
use crate::{
    base::service::Context,
    state::session::{self, Link},
};

pub(super) async fn handle(cx: Context, op: Undo) -> Result<Undone> {
    session::refuse_inside_session(&cx, "undo a turn").await?;
    let session = session::find(&cx.core, &op.id).await?;
    let mut tracker = diff::open_snapshots(&cx, &session).await?;
    if diff::is_in_turn(&tracker, &session) {
        record_turn_so_far(&mut tracker, &session, op.turn).await?;
    }
    let turn = choose(&tracker, &session, op.turn)?;
    let now = tracker.snapshot().await?;
    let changes = changes_to_make(&tracker, &turn, &now).await?;
    let after = Snapshot { tree: tracker.store.with_changes(&now.tree, &changes).await?, ..now.clone() };
    let undo = Turn { undoes: Some(turn.number), ..tracker.next_turn(now.tree.clone(), &after).await? };

    let mut undone = Undone::default();
    undone.files = changes.iter().map(Change::name).collect();
    undone.turn = turn.number;
    undone.undo_turn = undo.number;
    apply::apply(&mut tracker, &changes, undo, after).await?;
    diff::warn_of_left_out(&cx, turn.left_out.clone());
    if let Err(error) = tracker.save_and_report(&session).await {
        cx.warn(format!("the session's record does not show the undo yet: {error}"));
    }
    if session.state.is_final() {
        tracker.store.forget_index();
    }
    for live in session::unfinished(&cx.core).await.unwrap_or_default() {
        if live.id == session.id || live.resumed_from.as_ref() == Some(&session.id) {
            tell_agent(&cx, &live, &turn, &undone.files).await;
        }
    }
    Ok(undone)
}

/// The undo is a turn of its own, so what the agent has done since the last one has to become one first.
async fn record_turn_so_far(tracker: &mut Tracker<'_>, session: &Session, named: Option<u32>) -> Result<()> {
    let id = &session.id;
    let is_working =
        session::detailed(&tracker.cx.core, session.clone()).await?.added.activity == Some(Activity::Working);
    if is_working && named.is_none() {
        let now = tracker.snapshot().await?;
        if tracker.turn_until(&now).await?.is_some() {
            return Err(Error::new(Code::Conflict, format!("the agent of {id} is in the middle of a turn"))
                .next("wait for the turn to end or interrupt it, or name an earlier one with --turn"));
        }
    }
    tracker.record_changes().await?;
    tracker.save_and_report(session).await
}

fn choose(tracker: &Tracker, session: &Session, named: Option<u32>) -> Result<Turn> {
    let Tracker { history, workspace, .. } = tracker;
    let id = &workspace.id;
    let nothing = |problem: String| Error::new(Code::NotFound, format!("{problem}, so there is nothing to undo"));
    let turn = match named {
        Some(number) => {
            history.turn(number)?.ok_or_else(|| nothing(format!("turn {number} of {id} changed no file")))?
        }
        None => history.turns.last().ok_or_else(|| {
            let refusal = nothing(format!("no turn of {id} has changed a file"));
            match &session.resumed_from {
                Some(earlier) => {
                    refusal.next(format!("`tommy undo {earlier}` has the turns from before it was resumed"))
                }
                None => refusal,
            }
        })?,
    };
    if !turn.workdir.is_dir() {
        return Err(Error::new(Code::NotFound, format!("{} is gone, with the files to undo", turn.workdir.display()))
            .next("if the work has landed, `git revert` takes it back"));
    } else if turn.workdir != workspace.workdir {
        let problem = format!("turn {} was in {}, which the session has left", turn.number, turn.workdir.display());
        let next = format!("in that folder, run `tommy diff {id} --turn {} | git apply --reverse`", turn.number);
        return Err(Error::new(Code::Conflict, problem).next(next));
    } else if let Some(problem) = history.problem.as_ref().filter(|_| named.is_none()) {
        let next = format!("`tommy undo {id} --turn {}` takes back the last turn that has one", turn.number);
        return Err(Error::new(Code::Conflict, problem).next(next));
    }
    Ok(turn.clone())
}

/// What has to change in the files of `now`.
async fn changes_to_make(tracker: &Tracker<'_>, turn: &Turn, now: &Snapshot) -> Result<Vec<Change>> {
    let store = &tracker.store;
    let number = turn.number;
    let refuse = |what: &str, files: &[String]| {
        let problem = format!("cannot undo turn {number}: {what} {}", one_line(&files.join(", "), 400));
        let next = format!("nothing was changed; `tommy diff {} --turn {number}` shows the turn", tracker.workspace.id);
        Err(Error::new(Code::Conflict, problem).next(next))
    };
    if !turn.shared.is_empty() {
        return refuse("another session was also editing", &turn.shared);
    }
    let made = store.changes(&turn.before, &turn.after).await?;
    let names: Vec<String> = made.iter().map(Change::name).collect();
    let reversed: Vec<Change> = real_changes(tracker, turn, made).into_iter().map(Change::reversed).collect();
    let without_turn = store.with_changes(&turn.after, &reversed).await?;
    let merged = store.repo.replay(&turn.after, &without_turn, &now.tree).await?;
    if !merged.conflicts.is_empty() {
        return refuse("later edits overlap its changes to", &merged.conflicts);
    }
    let changes = store.changes(&now.tree, &merged.tree).await?;
    let unseen: Vec<&String> = now.left_out.iter().map(|file| &file.path).chain(&turn.left_out).collect();
    let is_unseen = |change: &&Change| unseen.iter().any(|path| change.path.starts_with(path));
    let unseen: Vec<String> = changes.iter().filter(is_unseen).map(Change::name).collect();
    if !unseen.is_empty() {
        return refuse("the snapshots lack a version of", &unseen);
    }
    let removed: HashSet<&Path> = changes.iter().filter(|it| !it.new.exists()).map(|it| it.path.as_path()).collect();
    let is_blocked = |change: &&Change| !change.old.exists() && is_in_the_way(&turn.workdir, &change.path, &removed);
    let blocked: Vec<String> = changes.iter().filter(is_blocked).map(Change::name).collect();
    if !blocked.is_empty() {
        return refuse("something that git ignores is in the way of", &blocked);
    } else if changes.is_empty() && reversed.is_empty() {
        return refuse(
            "it changed only submodules, or what no snapshot holds:",
            &[&turn.left_out[..], &names].concat(),
        );
    } else if changes.is_empty() {
        return Err(Error::new(Code::Conflict, format!("the changes of turn {number} are already gone")));
    }
    Ok(changes)
}

/// Leaves out submodules, and files that only seem to come or go because the turn changed what git ignores.
fn real_changes(tracker: &Tracker, turn: &Turn, mut made: Vec<Change>) -> Vec<Change> {
    for submodule in made.iter().filter(|change| change.is_of_submodule()) {
        tracker.cx.warn(format!("the submodule {} stays as it is", submodule.name()));
    }
    made.retain(|change| !change.is_of_submodule());
    if turn.undoes.is_none() && made.iter().any(|change| change.path.ends_with(".gitignore")) {
        // A file that the turn moved is as old as it ever was.
        let may_have_moved =
            made.iter().any(|change| !change.new.exists() && !turn.workdir.join(&change.path).exists());
        let is_older_than_turn = |path: &Path| {
            let Ok(file) = turn.workdir.join(path).symlink_metadata() else { return false };
            let born = file.created().ok().and_then(|born| jiff::Timestamp::try_from(born).ok());
            let was_born_earlier = born.is_some_and(|born| born.as_millisecond() < turn.began);
            apply::changed_at(&file) < turn.began || was_born_earlier && !may_have_moved
        };
        let is_still_there = |path: &Path| turn.workdir.join(path).symlink_metadata().is_ok_and(|file| !file.is_dir());
        made.retain(|Change { path, old, new }| match (old.exists(), new.exists()) {
            (false, _) => !is_older_than_turn(path),
            (_, false) => !is_still_there(path),
            _ => true,
        });
    }
    made
}

/// Whether something that stays would have to make way for a new file at `path`.
fn is_in_the_way(root: &Path, path: &Path, removed: &HashSet<&Path>) -> bool {
    let stays = |path: &Path| {
        let found = root.join(path).symlink_metadata();
        !removed.contains(path) && found.is_ok_and(|found| !found.is_dir())
    };
    let is_folder = root.join(path).symlink_metadata().is_ok_and(|found| found.is_dir());
    let below = || super::worktree::walk(&root.join(path)).build().flatten();
    path.ancestors().any(stays) || is_folder && below().any(|entry| entry.path().strip_prefix(root).is_ok_and(stays))
}

/// What an agent should know of an undo.
fn notice(undone: &Turn, files: &[String]) -> String {
    let what = match undone.undoes {
        Some(_) => "The user took back an earlier undo with `tommy undo`".to_owned(),
        None => format!("The user undid your turn {} with `tommy undo`. Do not redo it unless they ask", undone.number),
    };
    format!(
        "{what}. These files have changed, so read them again before you edit them: {}",
        one_line(&files.join(", "), 2000)
    )
}

/// It starts no turn, so the agent hears of it at its next step.
async fn tell_agent(cx: &Context, session: &Session, undone: &Turn, files: &[String]) {
    let message = notice(undone, files);
    if let Err(error) = Link::new(&cx.core, &session.id).steer(Steering::Inform { message }, false).await {
        cx.warn(format!("the agent could not be told: {error}"));
    }
}

/// What the agent of a resumed session has missed: the undos since its own last turn.
pub(crate) async fn missed_notices(cx: &Context, earlier: &Session) -> Result<Vec<String>> {
    let history = super::History::load(&cx.core.paths, &earlier.id)?;
    let undos: Vec<&Turn> = history.turns.iter().rev().take_while(|turn| turn.undoes.is_some()).collect();
    let mut notices = Vec::new();
    for undo in undos.into_iter().rev() {
        let Some(tracker) = Tracker::open(cx, &earlier.id).await? else { break };
        let files = tracker.store.repo.changed_files(&undo.before, &undo.after).await?;
        let undone = history.turns.iter().find(|turn| Some(turn.number) == undo.undoes);
        notices.extend(undone.map(|undone| notice(undone, &files)));
    }
    Ok(notices)
}
