//! What a launch is told about its project: its memories, and the handoffs that wait for it.

use tommy_proto::{
    Extended, Result,
    ops::{
        curate::{ExplainBriefing, Reasons},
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

pub(super) async fn show(cx: Context, brief: Brief) -> Result<Briefing> {
    Ok(explain(cx, ExplainBriefing { brief }).await?.released)
}

pub(super) async fn explain(cx: Context, op: ExplainBriefing) -> Result<Extended<Briefing, Reasons>> {
    let scope = Scope::of(&cx).await?;
    let ((memories, reasons), offers) = tokio::try_join!(
        memory::preview_briefing(&scope, op.brief.task.as_deref()),
        handoff::briefing(&scope, None, Mode::Headless),
    )?;
    Ok(Extended { released: Briefing { briefing: joined(&memories, &offers) }, added: Reasons { reasons } })
}

fn joined(memories: &str, offers: &str) -> String {
    format!("{memories}\n\n{offers}").trim().to_owned()
}
