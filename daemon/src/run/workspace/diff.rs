//! `tommy diff`: what a session changed, as a whole or in one turn.

use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tommy_proto::{
    Code, Error, IoContext, Result,
    ops::{
        session::Session,
        workspace::{ChangedFile, Changes, Diff},
    },
    text::one_line,
};

use super::{
    History, Store,
    turns::{Phase, Tracker},
};
use crate::{
    base::{git, service::Context},
    state::session,
};

/// Limit (sessions): Bytes of a patch that `tommy diff` shows. It ends before the file that passes this, with a warning.
const LONGEST_PATCH: usize = 4 << 20;
/// Limit (sessions): Files that `tommy diff` lists. A warning gives the number of the others.
const MOST_FILES: usize = 20_000;

pub(super) async fn handle(cx: Context, op: Diff) -> Result<Changes> {
    let session = session::find(&cx.core, &op.id).await?;
    let mut tracker = open_snapshots(&cx, &session).await?;
    let mut changes = Changes::default();
    changes.turns = tracker.history.turns.iter().map(|turn| turn.number).collect();
    let mut left_out = Vec::new();
    let trees = match op.turn {
        Some(number) => tracker.history.turn(number)?.map(|turn| {
            left_out.clone_from(&turn.left_out);
            (turn.before.clone(), turn.after.clone())
        }),
        None => whole(&mut tracker, &session, &mut left_out).await?,
    };
    if let Some(problem) = &tracker.history.problem {
        cx.warn(problem);
    }
    if tracker.history.has_missed_start {
        cx.warn("the session's first snapshot failed or came late, so its earliest changes may be missing");
    }
    warn_of_left_out(&cx, left_out);
    if let Some((from, to)) = trees {
        changes.files = files(&tracker.store, &from, &to).await?;
        changes.patch = patch(&cx, &tracker.store, &from, &to).await?;
    }
    if changes.files.len() > MOST_FILES {
        cx.warn(format!("{} more changed files are not listed", changes.files.len() - MOST_FILES));
        changes.files.truncate(MOST_FILES);
    }
    Ok(changes)
}

/// Says why, if the session has no snapshots.
pub(super) async fn open_snapshots<'a>(cx: &'a Context, session: &Session) -> Result<Tracker<'a>> {
    let id = &session.id;
    let has_history = History::file(&cx.core.paths, id).exists();
    let tracker = if has_history || !session.state.is_final() { Tracker::open(cx, id).await? } else { None };
    tracker.ok_or_else(|| {
        Error::new(Code::NotFound, format!("session {id} has no snapshots")).next(
            "Tommy takes them in a git repository, outside swarms, and keeps them until `tommy clean` or KEEP_OUTPUT_DAYS",
        )
    })
}

pub(super) fn warn_of_left_out(cx: &Context, mut paths: Vec<String>) {
    paths.sort();
    paths.dedup();
    if !paths.is_empty() {
        let paths = one_line(&paths.join(", "), 400);
        cx.warn(format!(
            "these changed too, but no snapshot has them, as they are too large or are repositories: {paths}"
        ));
    }
}

/// The trees without and with the session's work, that of a turn under way included.
async fn whole(
    tracker: &mut Tracker<'_>,
    session: &Session,
    left_out: &mut Vec<String>,
) -> Result<Option<(String, String)>> {
    left_out.extend(tracker.history.left_out());
    if tracker.workspace.has_worktree() {
        let now = tracker.snapshot().await?;
        left_out.extend(now.left_out.iter().map(|file| file.path.clone()));
        let baseline = tracker.baseline(&now.tree, now.head.as_deref()).await?;
        let is_merged_by_hand = baseline == now.tree && now.head != tracker.workspace.base_commit;
        if !is_merged_by_hand {
            return Ok(Some((baseline, now.tree)));
        }
    } else if is_in_turn(tracker, session) {
        let now = tracker.snapshot().await?;
        if let Some(turn) = tracker.turn_until(&now).await? {
            left_out.extend(turn.left_out);
            return Ok(Some((turn.baseline, turn.after)));
        }
    }
    Ok(tracker.history.turns.last().map(|turn| (turn.baseline.clone(), turn.after.clone())))
}

/// With a harness that has no hooks, the whole session is one turn.
pub(super) fn is_in_turn(tracker: &Tracker, session: &Session) -> bool {
    let History { phase, hears_beginnings, .. } = tracker.history;
    let is_open = phase.working_since().is_some() || phase == Phase::Started && !hears_beginnings;
    is_open && !session.state.is_final() && tracker.workspace.workdir.is_dir()
}

async fn files(store: &Store, from: &str, to: &str) -> Result<Vec<ChangedFile>> {
    let list = ["diff-tree", "-r", "-z", "--numstat", "--find-renames", "--ignore-submodules=none", from, to];
    let listed = git::output(&mut store.git(list)).await?;
    let mut fields = git::fields(&listed).map(String::from_utf8_lossy);
    let next = || {
        let counts = fields.next()?;
        let [added, removed, path] = counts.splitn(3, '\t').collect::<Vec<_>>()[..] else { return None };
        let mut file = ChangedFile::default();
        file.added = added.parse().unwrap_or(0);
        file.removed = removed.parse().unwrap_or(0);
        file.path = path.to_owned();
        if path.is_empty() {
            file.old_path = Some(fields.next()?.into_owned());
            file.path = fields.next()?.into_owned();
        }
        Some(file)
    };
    Ok(std::iter::from_fn(next).collect())
}

async fn patch(cx: &Context, store: &Store, from: &str, to: &str) -> Result<String> {
    let mut diff = store.git(["diff-tree", "--patch", "--find-renames", "--ignore-submodules=none", from, to]);
    let mut child = diff.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().doing("run", "git")?;
    let mut patch = Vec::new();
    if let Some(output) = child.stdout.take() {
        output.take(LONGEST_PATCH as u64 + 1).read_to_end(&mut patch).await?;
    }
    if patch.len() > LONGEST_PATCH {
        patch.truncate(memchr::memmem::rfind(&patch, b"\ndiff --git ").map_or(0, |at| at + 1));
        cx.warn(format!("the patch is over {} MiB, so it lacks the last files", LONGEST_PATCH >> 20));
    } else if !child.wait().await?.success() {
        return Err(Error::new(Code::Io, "git cannot compare the snapshots, since the repository has lost some files"));
    }
    Ok(String::from_utf8(patch).unwrap_or_else(|error| {
        cx.warn("some lines are not UTF-8, and show replacement characters, so do not apply this patch");
        String::from_utf8_lossy(error.as_bytes()).into_owned()
    }))
}
