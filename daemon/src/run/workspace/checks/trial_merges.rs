//! Merges the work of each two live sessions, to find a clash before either lands.
//!
//! Each session's work is first put on the newest base. Otherwise what one has landed, or has merged from the base,
//! would count against the other.

use std::{
    collections::{HashMap, HashSet},
    mem::take,
};

use tokio_util::sync::CancellationToken;
use tommy_proto::{
    Result, SessionId,
    ops::{
        check::CheckState,
        details::{Conflict, ConflictKind, Detailed, Details},
        session::Session,
    },
};

use super::{CheckWorktree, Queue, launchers_context, scope_of};
use crate::{
    base::service::Context,
    run::workspace::{
        History, Store, Turn, Workspace,
        gate::{self, Before, Builds, WorkStatus},
        land::Lineage,
        repo::Repo,
    },
    state::{
        check::{self, Runner},
        session,
    },
};

/// Limit (checks): Files that a conflict names. The rest are left out.
const MOST_FILES: usize = 20;
const MESSAGE: &str = "A trial merge by Tommy";

/// What is known of a repository's live sessions. Each look keeps only what it has used.
#[derive(Default)]
pub(super) struct Trials {
    work: HashMap<SessionId, Work>,
    /// By the commits of the two.
    pairs: HashMap<[String; 2], Trial>,
}

/// A session's latest turn, on the tip of its base.
#[derive(Clone)]
struct Work {
    snapshot: String,
    tip: String,
    /// It has conflict markers unless `fits_base`.
    commit: String,
    files: Vec<String>,
    fits_base: bool,
}

#[derive(Clone)]
enum Trial {
    TextConflict(Vec<String>),
    /// They merge into this commit.
    Unchecked(String),
    FailsTogether(Vec<String>),
    NoClash,
}

#[derive(Clone)]
struct Party {
    workspace: Workspace,
    details: Details,
    work: Work,
}

/// Two sessions that each pass alone, and have not been checked together.
struct Due {
    parties: [Party; 2],
    merged: String,
}

/// Shows what is known so far on the rows, and clears the session's own if it has ended.
pub(super) async fn show_conflicts(cx: &Context, workspace: &Workspace) -> Result<()> {
    compare_all(cx, workspace).await.map(drop)
}

/// Checks every pair that is due, and shows each result as it comes.
pub(super) async fn check_together(cx: &Context, workspace: &Workspace) -> Result<()> {
    let core = &cx.core;
    let queue = Queue::of(core, workspace);
    while let Some(due) = compare_all(cx, workspace).await? {
        let about = due.parties.iter().map(|party| party.workspace.id.clone()).collect();
        let slot = queue.background_slot(core, about).await;
        if core.stopping.is_cancelled() {
            break;
        } else if compare_all(cx, workspace).await?.is_none_or(|still| still.merged != due.merged) {
            continue;
        }
        let trial = match check_pair(cx, &due, &slot.cancelled).await {
            _ if slot.cancelled.is_cancelled() => continue,
            Ok(trial) => trial,
            Err(error) => {
                tracing::warn!("cannot check two sessions' work together: {error}");
                Trial::NoClash
            }
        };
        queue.trials.lock().await.pairs.insert(due.parties.map(|party| party.work.commit), trial);
    }
    Ok(())
}

async fn compare_all(cx: &Context, workspace: &Workspace) -> Result<Option<Due>> {
    let core = &cx.core;
    let queue = Queue::of(core, workspace);
    let mut trials = queue.trials.lock().await;
    let live = live_sessions(cx, workspace).await?;
    let mut conflicts: HashMap<SessionId, Vec<Conflict>> = HashMap::new();
    let mut first_due = None;
    if live.iter().any(|(_, other)| other.workdir != live[0].1.workdir) {
        let mut repo = Repo::open(&cx.caller.process.env, &workspace.checkout)?;
        repo.ensure_identity().await;
        let parties = parties(cx, &repo, &live, &mut trials).await?;
        let mut earlier = take(&mut trials.pairs);
        for (at, one) in parties.iter().enumerate() {
            for other in &parties[at + 1..] {
                if !could_clash(one, other) {
                    continue;
                }
                let key = [one, other].map(|party| party.work.commit.clone());
                let trial = match earlier.remove(&key).or_else(|| trials.pairs.get(&key).cloned()) {
                    Some(trial) => trial,
                    None => merge(&repo, &one.work, &other.work).await?,
                };
                if let Trial::Unchecked(merged) = &trial
                    && [one, other].iter().all(|party| party.passes_alone())
                {
                    first_due
                        .get_or_insert_with(|| Due { parties: [one.clone(), other.clone()], merged: merged.clone() });
                }
                for (own, with) in [(one, other), (other, one)] {
                    conflicts.entry(own.workspace.id.clone()).or_default().extend(conflict(&trial, own, with));
                }
                trials.pairs.insert(key, trial);
            }
        }
    }
    let mut ids: HashSet<&SessionId> = live.iter().map(|(session, _)| &session.id).collect();
    ids.insert(&workspace.id);
    for id in ids {
        let found = conflicts.remove(id).unwrap_or_default();
        session::update_details(core, id, |details| details.conflicts = found).await?;
    }
    Ok(first_due)
}

/// Those that work in the same repository, oldest first.
async fn live_sessions(cx: &Context, workspace: &Workspace) -> Result<Vec<(Detailed<Session>, Workspace)>> {
    let mut live = Vec::new();
    for session in session::with_details(&cx.core, session::unfinished(&cx.core).await?).await? {
        let found = Workspace::load(&cx.core.paths, &session.id).ok().flatten();
        live.extend(found.filter(|found| found.common_dir == workspace.common_dir).map(|found| (session, found)));
    }
    Ok(live)
}

/// The sessions that have work which their base lacks.
async fn parties(
    cx: &Context,
    repo: &Repo,
    live: &[(Detailed<Session>, Workspace)],
    trials: &mut Trials,
) -> Result<Vec<Party>> {
    let mut earlier = take(&mut trials.work);
    let mut tips = HashMap::new();
    let mut parties = Vec::new();
    for (session, workspace) in live {
        let Some(turn) = History::load(&cx.core.paths, &session.id)?.turns.pop() else { continue };
        let base = workspace.base_branch.as_ref().map_or("HEAD".to_owned(), |name| format!("refs/heads/{name}"));
        if !tips.contains_key(&base) {
            tips.insert(base.clone(), repo.resolve(&base).await);
        }
        let Some(tip) = tips[&base].clone() else { continue };
        let work = match earlier.remove(&session.id) {
            Some(work) if work.snapshot == turn.after && work.tip == tip => work,
            _ => put_on_tip(cx, repo, workspace, turn, tip).await?,
        };
        trials.work.insert(session.id.clone(), work.clone());
        if !work.files.is_empty() {
            parties.push(Party { workspace: workspace.clone(), details: session.added.clone(), work });
        }
    }
    Ok(parties)
}

async fn put_on_tip(cx: &Context, repo: &Repo, workspace: &Workspace, turn: Turn, tip: String) -> Result<Work> {
    let store = Store::open(&cx.core.paths, &cx.caller.process.env, workspace)?;
    let after = store.export(&turn.after, turn.head.as_deref()).await?;
    let merged = if workspace.worktree.is_some() {
        let accounted_for = Lineage::of(&cx.core, workspace).await?.accounted_for(repo, workspace, &tip).await;
        repo.merge_since(&accounted_for, &tip, &after).await?
    } else {
        // The user's checkout also holds changes that are not this session's.
        let baseline = store.export(&turn.baseline, turn.head.as_deref()).await?;
        repo.replay(&baseline, &after, &tip).await?
    };
    Ok(Work {
        snapshot: turn.after,
        commit: repo.commit(&merged.tree, &[&tip], MESSAGE).await?,
        files: repo.changed_files(&tip, &merged.tree).await?,
        fits_base: merged.conflicts.is_empty(),
        tip,
    })
}

/// Two sessions in one folder already see each other's work.
fn could_clash(one: &Party, other: &Party) -> bool {
    one.workspace.workdir != other.workspace.workdir && one.work.tip == other.work.tip
}

async fn merge(repo: &Repo, one: &Work, other: &Work) -> Result<Trial> {
    let merged = repo.merge(&one.commit, &other.commit).await?;
    Ok(if !merged.conflicts.is_empty() {
        Trial::TextConflict(merged.conflicts)
    } else if one.fits_base && other.fits_base {
        Trial::Unchecked(repo.commit(&merged.tree, &[&one.commit, &other.commit], MESSAGE).await?)
    } else {
        Trial::NoClash
    })
}

/// What `own`'s row is to say of `with`.
fn conflict(trial: &Trial, own: &Party, with: &Party) -> Option<Conflict> {
    let shown = |kind, files: &[String]| {
        Some(Conflict {
            with: with.workspace.id.clone(),
            kind,
            files: files.iter().take(MOST_FILES).cloned().collect(),
        })
    };
    let may_pass_alone = |party: &Party| party.passes_alone() || party.state() == Some(CheckState::Running);
    match trial {
        Trial::TextConflict(files) => shown(ConflictKind::Text, files),
        Trial::FailsTogether(files) => shown(ConflictKind::Check, files),
        // An earlier failure stands until the check shows that it is mended.
        Trial::Unchecked(_) if may_pass_alone(own) && may_pass_alone(with) => {
            let mut earlier = own.details.conflicts.iter().filter(|it| it.kind == ConflictKind::Check);
            earlier.find(|it| it.with == with.workspace.id).cloned()
        }
        Trial::Unchecked(_) | Trial::NoClash => None,
    }
}

async fn check_pair(cx: &Context, due: &Due, cancelled: &CancellationToken) -> Result<Trial> {
    let core = &cx.core;
    let [one, other] = &due.parties;
    let cx = launchers_context(core, &one.workspace.id).await?;
    let scope = scope_of(&cx, &one.workspace).await?;
    let worktree = CheckWorktree::open(core, &cx.caller.process.env, &one.workspace).await?;
    let scope = worktree.with_ports(&scope);
    let runner = Runner::background(&scope, cancelled.clone());
    let mut gate = worktree.gate(&scope, check::for_turns(&scope)?, runner, Builds::Kept);
    let before = Before { repo: &worktree.repo, tip: &one.work.tip, start: &one.work.tip };
    let is_broken = |report: &gate::GateReport| gate::work_status(report) == WorkStatus::Broken;
    let Some(together) = gate.judge_commit(&due.merged, before).await?.filter(is_broken) else {
        return Ok(Trial::NoClash);
    };
    for Party { work, .. } in [one, other] {
        // Its own check saw an older base, and the newer one may be what breaks it.
        let is_checked =
            worktree.repo.resolve(&format!("{}^{{tree}}", work.commit)).await == Some(work.snapshot.clone());
        if !is_checked && gate.judge_commit(&work.commit, before).await?.as_ref().is_some_and(is_broken) {
            return Ok(Trial::NoClash);
        }
    }
    let evidence = gate::evidence(&together);
    let mut files = [&one.work.files[..], &other.work.files[..]].concat();
    files.sort_by_cached_key(|file| (!evidence.contains(file), file.clone()));
    files.dedup();
    Ok(Trial::FailsTogether(files))
}

impl Party {
    fn state(&self) -> Option<CheckState> {
        self.details.check.as_ref().map(|check| check.state)
    }

    fn passes_alone(&self) -> bool {
        matches!(self.state(), Some(CheckState::Passed | CheckState::FailedBefore))
    }
}
