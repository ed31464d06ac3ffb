//! The table of operations, and the few that concern the daemon itself.

use tommy_proto::{
    Empty, RELEASE, Result,
    frame::PROTOCOL,
    ops::daemon::{Changes, DaemonInfo, Status, Stop},
};

use crate::base::service::{Context, Routes};

pub(super) fn all() -> Routes {
    let mut routes = Routes::default();
    routes.add(status).add(stop).add(changes);
    crate::state::config::routes(&mut routes);
    crate::knowledge::corpus::routes(&mut routes);
    crate::run::delegate::routes(&mut routes);
    crate::knowledge::handoff::routes(&mut routes);
    crate::harness::routes(&mut routes);
    crate::knowledge::journal::routes(&mut routes);
    crate::knowledge::kv::routes(&mut routes);
    crate::run::workspace::routes(&mut routes);
    crate::run::launch::routes(&mut routes);
    crate::decide::learning::routes(&mut routes);
    crate::team::lease::routes(&mut routes);
    crate::team::memnos::routes(&mut routes);
    crate::knowledge::memory::routes(&mut routes);
    crate::run::notify::routes(&mut routes);
    crate::decide::plan::routes(&mut routes);
    crate::decide::prompt::routes(&mut routes);
    crate::decide::routing::routes(&mut routes);
    crate::state::session::routes(&mut routes);
    crate::setup::routes(&mut routes);
    crate::state::spend::routes(&mut routes);
    crate::run::swarm::routes(&mut routes);
    crate::knowledge::usage::routes(&mut routes);
    crate::run::unmanaged::routes(&mut routes);
    routes
}

async fn status(cx: Context, _: Status) -> Result<DaemonInfo> {
    let started_at = cx.core.in_memory.started_at.0;
    Ok(DaemonInfo { pid: std::process::id(), version: RELEASE.to_owned(), protocol: PROTOCOL.1, started_at })
}

async fn stop(cx: Context, _: Stop) -> Result<DaemonInfo> {
    let held = crate::team::lease::held(&cx.core).await.unwrap_or_default();
    if !held.is_empty() {
        cx.warn(format!("these leases will lapse unless the daemon is started again: {}", held.join(", ")));
    }
    cx.core.stopping.cancel();
    status(cx, Status {}).await
}

async fn changes(cx: Context, _: Changes) -> Result<Empty> {
    let mut changes = cx.core.changes();
    loop {
        cx.send_event(&Empty {}).await?;
        cx.unless_cancelled(changes.changed()).await??;
    }
}
