//! Whether Tommy may be removed now. The client removes it, since the daemon has to be gone by then.

use tommy_proto::{
    Code, Error, Result,
    ops::setup::{CheckUninstall, RemoveCheckWorktrees},
};

use crate::{
    base::{disk, service::Context, store},
    run::workspace::checks,
    state::session,
};

pub(super) async fn handle_check(cx: Context, op: CheckUninstall) -> Result<()> {
    session::refuse_inside_session(&cx, "uninstall Tommy").await?;
    let mut is_running = !session::unfinished(&cx.core).await?.is_empty();
    // A swarm has a keeper even between its sessions.
    for id in session::keepers(&cx.core) {
        is_running |= session::Link::new(&cx.core, &id).connect().await.is_ok();
    }
    if is_running {
        return Err(Error::new(Code::Conflict, "a session or a swarm is still running")
            .next("stop those that `tommy ps` and `tommy swarm list` show"));
    }
    let mut worktrees = disk::entries(&cx.core.paths.worktrees()).filter(|folder| disk::entries(folder).count() > 0);
    match worktrees.next() {
        Some(folder) if op.must_have_no_worktree => {
            Err(Error::new(Code::Refused, format!("{} may hold work that is nowhere else", folder.display()))
                .next("land or clean up that work first, or add --force to delete it"))
        }
        _ => Ok(()),
    }
}

pub(super) async fn handle_remove_check_worktrees(cx: Context, _: RemoveCheckWorktrees) -> Result<()> {
    session::refuse_inside_session(&cx, "uninstall Tommy").await?;
    checks::remove_unused(cx.core, store::now()).await
}
