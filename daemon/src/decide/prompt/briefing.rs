//! What a launch is told about its project: its memories, and the handoffs that wait for it.

use tommy_proto::{
    Result,
    ops::{
        memory::{Brief, Briefing},
        session::{Mode, Session},
    },
};

use crate::{
    base::service::Context,
    knowledge::{handoff, memory},
    state::config::Scope,
};

/// Empty if there is nothing to tell.
pub(crate) async fn briefing(scope: &Scope, session: &Session, task: Option<&str>) -> Result<String> {
    let (memories, offers) = tokio::try_join!(
        memory::briefing(scope, &session.id, session.mode, task),
        handoff::briefing(scope, Some(&session.harness), session.mode),
    )?;
    Ok(joined(&memories, &offers))
}

pub(super) async fn show(cx: Context, op: Brief) -> Result<Briefing> {
    let scope = Scope::of(&cx).await?;
    let (memories, offers) = tokio::try_join!(
        memory::preview_briefing(&scope, Mode::Headless, op.task.as_deref()),
        handoff::briefing(&scope, None, Mode::Headless),
    )?;
    Ok(Briefing { briefing: joined(&memories, &offers) })
}

fn joined(memories: &str, offers: &str) -> String {
    format!("{memories}\n\n{offers}").trim().to_owned()
}
