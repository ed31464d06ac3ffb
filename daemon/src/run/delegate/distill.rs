//! With `DISTILL=on`, has a session's own harness turn it into a few notes once it has ended.

use std::time::Duration;

use tommy_proto::{
    Caller, Result,
    ops::{routing::Tier, session::Session},
};

use super::structured::{JsonRequest, ask_for_json};
use crate::{
    base::service::{Context, Core, spawn_logged},
    decide::routing,
    knowledge::journal::Distillation,
    state::config::Scope,
};

/// Limit (journal): US cents that `DISTILL` spends on one session. It is stopped, and gives no notes.
const BUDGET_CENTS: u32 = 25;
/// Limit (journal): Time that `DISTILL` takes for one session. It is stopped, and gives no notes.
const TIMEOUT: Duration = Duration::from_secs(300);

/// Returns at once. Only sessions that a person started are distilled, so a swarm does not pay for each of its agents.
pub(crate) fn after_session(core: &Core, caller: &Caller, ended: &Session) {
    if ended.parent.is_some() || ended.read_only || ended.started_at.is_none() {
        return;
    }
    let cx = Context::background(core.clone(), caller.clone());
    let session = ended.clone();
    spawn_logged("distilling a session", async move { distill(&cx, &session).await });
}

async fn distill(cx: &Context, session: &Session) -> Result<()> {
    // The folder may be gone by now, and with it the setting.
    let Some(scope) = Scope::of(cx).await.ok().filter(|scope| scope.config.distill) else { return Ok(()) };
    let Some(distillation) = Distillation::of(&scope, session).await? else { return Ok(()) };
    let request = JsonRequest {
        workspace: "",
        // It has already seen the conversation, so no other provider comes to.
        harness: Some(&session.harness),
        tier: Some(Tier::Low),
        sensitive: routing::was_sensitive(&cx.core, &session.id).await?,
        instructions: Distillation::instructions(),
        prompt: distillation.prompt(),
        schema: Distillation::schema(),
        budget_usd: f64::from(BUDGET_CENTS) / 100.0,
        timeout: TIMEOUT,
        with_briefing: false,
        with_tools: false,
        parent: Some(session.id.clone()),
        chore: format!("Distill session {}", session.id),
    };
    let answer = ask_for_json(cx, request).await?;
    let (accepted, proposed) = distillation.accept(&scope, &answer.text).await?;
    tracing::info!("session {} was distilled: {accepted} of {proposed} notes were borne out", session.id);
    Ok(())
}
