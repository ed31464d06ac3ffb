//! Moves a person's session to another harness, as when it has met a usage limit.

use tommy_proto::{
    Code, Error, Result,
    ops::{
        quota::MoveSession,
        session::{Launch, Launched, Mode, Size, Terminal},
    },
};

use super::Extras;
use crate::{
    base::service::Context,
    decide::routing,
    harness::Registry,
    state::{config::Scope, session},
};

/// The new session resumes the old one, and so gets its folder, its ticket and an account of its work.
pub(super) async fn handle(cx: Context, op: MoveSession) -> Result<Launched> {
    session::refuse_inside_session(&cx, "move a session").await?;
    let old = session::find(&cx.core, &op.id).await?;
    let id = &old.id;
    if old.mode == Mode::Headless {
        return Err(Error::new(Code::Usage, format!("session {id} is headless, and such a run moves by itself"))
            .next("list the harnesses that it may move to in FAILOVER"));
    }
    // What can be refused now is refused while the old session still runs.
    let scope = Scope::at(&cx, &old.workspace.to_string_lossy()).await?;
    scope.check_launchable(old.ticket.is_some())?;
    let registry = Registry::load(&cx.core.paths)?;
    let harness = match op.harness {
        Some(name) => registry.pick(&name, &cx.caller.process.env)?.name.clone(),
        None => routing::harness_with_room(&scope, &registry, &old).await?,
    };
    if let Some(limit) = session::detailed(&cx.core, old.clone()).await?.added.usage_limit {
        routing::rest_after_limit(&scope, &old.harness, limit.resets_at).await?;
    }
    session::stop(&cx.core, id).await?;
    let usual = || Terminal { size: Size { rows: 24, cols: 80, ..Size::default() }, settings: None };
    let launch = Launch {
        mode: Mode::Interactive,
        harness: Some(harness),
        resume: Some(id.clone()),
        terminal: Some(op.terminal.unwrap_or_else(usual)),
        ..Launch::default()
    };
    let launched = super::start(&cx, launch, Extras::default()).await;
    launched.map_err(|error| error.next(format!("session {id} has ended; `tommy resume {id}` continues it")))
}
