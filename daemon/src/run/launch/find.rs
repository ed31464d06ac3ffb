//! Finds the session that a command means when it names none.

use tommy_proto::{
    Code, Error, Result,
    ops::session::{FindContinued, Latest, Session},
};

use crate::{
    base::service::Context,
    harness::{Purpose, Registry},
    state::{config::Scope, session},
};

pub(super) async fn handle_latest(cx: Context, op: Latest) -> Result<Session> {
    let scope = Scope::of(&cx).await?;
    if op.attachable {
        let own = cx.caller.session();
        let others = attachable(&scope).await?.into_iter().filter(|session| Some(&session.id) != own.as_ref());
        return others.max_by_key(|session| (!session.attached, session.created_at)).ok_or_else(|| {
            Error::new(Code::NotFound, "no interactive session is running in this project")
                .next("`tommy resume` continues the latest one, and `tommy ps` lists those of all projects")
        });
    }
    let sessions = session::in_project(&cx.core, &scope.project.id, 0).await?;
    // What a swarm or another session started is meant only if there is nothing else.
    let rank = |session: &Session| (session.depth == 0 && session.parent.is_none(), session.created_at);
    sessions.into_iter().max_by_key(rank).ok_or_else(|| {
        Error::new(Code::NotFound, "this project has no session yet")
            .next("`tommy ps --all` lists those of all projects")
    })
}

pub(super) async fn handle_find_continued(cx: Context, op: FindContinued) -> Result<Option<Session>> {
    let scope = Scope::of(&cx).await?;
    let registry = Registry::load(&cx.core.paths)?;
    let profile = registry.pick(op.harness.as_ref().unwrap_or(&scope.config.harness), &cx.caller.process.env)?;
    if profile.purpose(&op.args, true) != Purpose::Conversation {
        return Ok(None);
    }
    let is_continued =
        |session: &Session| profile.continues(&op.args, session.native_id.as_deref(), session.workspace == scope.dir);
    let mut sessions = attachable(&scope).await?.into_iter();
    Ok(sessions.rfind(|session| !session.attached && session.harness == profile.name && is_continued(session)))
}

/// Oldest first.
async fn attachable(scope: &Scope) -> Result<Vec<Session>> {
    let mut sessions = session::unfinished(&scope.core).await?;
    sessions.retain(|session| session.project_id == scope.project.id && session.can_attach());
    Ok(sessions)
}
