//! What a launch and its supervisor ask of the session's workspace.

use std::{path::PathBuf, time::Duration};

use tokio::{task::JoinHandle, time::timeout};
use tommy_proto::{
    Code, Error, OsText, Result, SessionId,
    ops::{
        details::Activity,
        hook::{ExtendedHook, HookEvent},
        session::{ExtendedLaunch, Mode, Session},
    },
};

use super::{Extras, supervisor::Supervisor};
use crate::{
    base::{
        disk,
        platform::ProcessId,
        service::{Context, Core},
    },
    run::workspace::{self, Planned, Wish, Workspace, turns},
    state::config::Scope,
};

/// With these, a harness goes on with a conversation of this folder, or makes a worktree itself.
const CHOOSES_ITS_FOLDER: [&str; 10] =
    ["-c", "--continue", "-r", "--resume", "resume", "fork", "--from-pr", "--teleport", "-w", "--worktree"];
/// Limit (sessions): Time that a harness with no prompt hook waits for the session's first snapshot. It starts.
const FIRST_SNAPSHOT_WAIT: Duration = Duration::from_secs(10);
/// Limit (sessions): Time that an agent waits for the snapshot at either end of a turn. It goes on.
const SNAPSHOT_WAIT: Duration = Duration::from_millis(2500);
/// Well within the time that such a hook waits for the daemon.
const OTHER_HOOKS_WAIT: Duration = Duration::from_millis(700);

/// `None` if the session's turns will not be followed.
pub(super) async fn plan(
    cx: &Context,
    scope: &Scope,
    id: &SessionId,
    op: &ExtendedLaunch,
    extras: &Extras,
    earlier: Option<&Session>,
    is_enclosed: bool,
) -> Result<Option<Planned>> {
    // A swarm captures its own subtasks' work.
    if extras.dir.is_some() || extras.read_only {
        return Ok(None);
    }
    // Whoever dispatched the work expects to find it in their own folder.
    let is_dispatched = cx.caller.is_mcp() || extras.parent.is_some() || is_enclosed;
    let names_folder = op.added.start_dir.is_some();
    let wish = match (op.added.isolate, worktree_to_resume(&cx.core, earlier)?) {
        (Some(false), _) => Wish::Checkout,
        (_, Some(earlier)) if scope.dir.starts_with(&earlier.checkout) => Wish::SameAs(Box::new(earlier)),
        (Some(true), _) if names_folder => {
            return Err(Error::new(
                Code::Usage,
                "the harness's arguments name a folder, which --isolate cannot replace",
            )
            .next("go to that folder, and leave the argument out"));
        }
        (Some(true), _) => Wish::Worktree,
        _ if is_dispatched || names_folder || earlier.is_some() || chooses_its_folder(&op.args) => Wish::Checkout,
        _ => Wish::BySetting,
    };
    let planned = workspace::plan(cx, scope, id, wish).await?;
    // What the user changes while a run is queued must not count as that run's work.
    let may_be_queued = is_dispatched || op.mode == Mode::Headless;
    if planned.as_ref().is_some_and(|planned| planned.workspace.worktree.is_none()) && !may_be_queued {
        // It is taken while the rest of the launch is prepared.
        let cx = Context::background(cx.core.clone(), (*cx.caller).clone());
        let id = id.clone();
        follow(async move { turns::take_first_snapshot(&cx, &id).await });
    }
    Ok(planned)
}

/// Codex's `-c` sets a value, and Claude Code's continues.
fn chooses_its_folder(args: &[OsText]) -> bool {
    let words: Vec<_> = args.iter().map(|arg| arg.0.to_string_lossy()).collect();
    let sets_a_value = |at: usize| words[at] == "-c" && words.get(at + 1).is_some_and(|next| next.contains('='));
    let is_listed = |word: &str| CHOOSES_ITS_FOLDER.contains(&word.split('=').next().unwrap_or(word));
    (0..words.len()).any(|at| is_listed(&words[at]) && !sets_a_value(at))
}

/// Tommy makes its own worktree again if that has gone, and leaves a harness's to the harness.
fn worktree_to_resume(core: &Core, earlier: Option<&Session>) -> Result<Option<Workspace>> {
    let Some(earlier) = earlier else { return Ok(None) };
    let is_usable =
        |found: &Workspace| found.has_worktree() || found.worktree.as_ref().is_some_and(|own| own.is_tommys);
    Ok(Workspace::load(&core.paths, &earlier.id)?.filter(is_usable))
}

/// The folder whose settings a resumed session gets. For one in a worktree, that is in the user's checkout.
pub(super) fn folder_to_resume(core: &Core, earlier: &Session, config_dir: PathBuf) -> Result<PathBuf> {
    let was_isolated = worktree_to_resume(core, Some(earlier))?.is_some();
    // Its record may have been deleted, with its worktree.
    Ok(if was_isolated || !earlier.workspace.exists() && config_dir.is_dir() {
        config_dir
    } else {
        earlier.workspace.clone()
    })
}

impl Supervisor {
    /// It may have to wait for other sessions' snapshots, and the board must not wait with it.
    pub(super) fn follow_activity(&mut self, activity: Activity, since: jiff::Timestamp) {
        let earlier = self.following.take();
        let cx = self.context();
        let session = self.session.clone();
        self.following = Some(follow(async move {
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            turns::on_activity(&cx, &session, activity, since).await
        }));
    }

    /// An agent's first changes would otherwise be taken for the user's.
    pub(super) async fn await_first_snapshot(&self) {
        let cx = self.context();
        let session = self.session.clone();
        let may_have_begun = self.may_have_begun;
        let snapshot = follow(async move { turns::start(&cx, &session, may_have_begun).await });
        // Such a harness waits at its first prompt instead, for a snapshot of that moment.
        if self.session.mode == Mode::Interactive && turns::reports_every_prompt(&self.session) {
            return;
        }
        if timeout(FIRST_SNAPSHOT_WAIT, snapshot).await.is_err() && !may_have_begun {
            let cx = self.context();
            let id = self.session.id.clone();
            follow(async move { turns::note_missed_start(&cx, &id).await });
        }
    }
}

/// A slow snapshot goes on by itself, so that it cannot cost the agent the rest of its hook's answer.
pub(super) async fn follow_hook(cx: &Context, session: Option<&Session>, hook: &ExtendedHook) {
    let Some(session) = session.cloned() else { return };
    // A hook that gave up on a slow daemon has let the agent begin, and a snapshot now would take its work for the user's.
    let has_given_up = || cx.peer_pid.is_some_and(|hook| ProcessId::of(hook).is_none());
    if hook.event == HookEvent::UserPromptSubmit && has_given_up() {
        return;
    }
    let is_turns_edge = matches!(hook.event, HookEvent::UserPromptSubmit | HookEvent::Stop | HookEvent::StopFailure);
    let cx = Context::background(cx.core.clone(), (*cx.caller).clone());
    let hook = hook.clone();
    let following = follow(async move { turns::on_hook(&cx, &session, &hook).await });
    let _ = timeout(if is_turns_edge { SNAPSHOT_WAIT } else { OTHER_HOOKS_WAIT }, following).await;
}

/// The session goes on whether or not its turns can be followed, so a failure is only logged.
fn follow(step: impl Future<Output = Result<()>> + Send + 'static) -> JoinHandle<()> {
    disk::spawn(async move { step.await.unwrap_or_else(|error| tracing::warn!("following a turn: {error}")) })
}
