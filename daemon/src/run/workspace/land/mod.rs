//! `tommy land`: puts a session's work on its base branch as one checked commit, or changes nothing.

mod branch;
mod commit;
mod fix;
mod lander;
mod lineage;
mod pull_request;

pub(super) use branch::{remove_landed_worktree, resume};
pub(super) use lineage::Lineage;
use tommy_proto::{
    Code, Error, Result,
    ops::{
        land::{Land, Landed},
        session::Session,
    },
    text::one_line,
};

use self::lander::Lander;
use super::{
    Workspace,
    checks::{self, CheckWorktree, Queue},
};
use crate::{
    base::service::{Context, Core},
    state::session,
};

pub(super) async fn handle(cx: Context, op: Land) -> Result<Landed> {
    let named = session::find(&cx.core, &op.id).await?;
    let mut reply = Landed::default();
    match land(&cx, &op, named, &mut reply).await {
        Ok(()) => reply.landed = true,
        Err(error) if error.code == Code::Cancelled => return Err(error),
        Err(error) => {
            reply.reason = Some(error.message);
            reply.next = error.next;
        }
    }
    Ok(reply)
}

async fn land(cx: &Context, op: &Land, named: Session, reply: &mut Landed) -> Result<()> {
    session::refuse_inside_session(cx, "land work").await?;
    let core = &cx.core;
    let workspace = isolated_workspace(core, &named)?;
    let queue = Queue::of(core, &workspace);
    if queue.has_landings() {
        cx.progress("waiting for an earlier landing", 0, None);
    }
    let _slot = cx.unless_cancelled(queue.landing_slot()).await?;
    let worktree = CheckWorktree::open(core, &cx.caller.process.env, &workspace).await?;
    let session = newest_in_worktree(core, named, &workspace).await?;
    let workspace = isolated_workspace(core, &session)?;
    branch::finish_begun(cx, &worktree.repo, &workspace).await?;

    let mut lander = Lander::new(cx, op, &session, &workspace, &worktree, reply).await?;
    let Err(refusal) = lander.land().await else {
        checks::follow_up(cx, &session.id);
        return Ok(());
    };
    let Some(instructions) = lander.instructions.take() else { return Err(refusal) };
    if !op.fix {
        return Err(refusal.next(format!("`tommy land {} --fix` hands this to the agent", session.id)));
    }
    match fix::hand_over(cx, &session, instructions).await {
        Ok(id) => {
            reply.handed_to = Some(id.to_string());
            Err(refusal.next(format!("the agent of {id} has been told; once it is done, run `tommy land {id}`")))
        }
        Err(error) => Err(refusal.next(format!("mend it in {}: {}", workspace.workdir.display(), error.message))),
    }
}

fn isolated_workspace(core: &Core, session: &Session) -> Result<Workspace> {
    let id = &session.id;
    let Some(workspace) = Workspace::load(&core.paths, id)? else {
        return Err(Error::new(Code::NotFound, format!("session {id} has no worktree, so there is nothing to land")));
    };
    if workspace.worktree.is_none() {
        let problem = format!("session {id} works in your own checkout, so its changes are already there");
        return Err(
            Error::new(Code::Usage, problem).next("commit them with git; `--isolate` gives a session work to land")
        );
    }
    Ok(workspace)
}

/// A resumed session goes on in the same worktree, and its work includes the earlier one's.
async fn newest_in_worktree(core: &Core, named: Session, workspace: &Workspace) -> Result<Session> {
    let since = named.created_at.as_millisecond();
    let mut later = session::in_project(core, &named.project_id, since).await?.into_iter().rev();
    let shares_it = |other: &Session| {
        let found = Workspace::load(&core.paths, &other.id).ok().flatten();
        other.resumed_from.is_some() && found.is_some_and(|found| found.workdir == workspace.workdir)
    };
    Ok(later.find(shares_it).unwrap_or(named))
}

fn listed(files: &[String]) -> String {
    one_line(&files.join(", "), 400)
}
