//! The table of operations, and the few that concern the daemon itself.

use jiff::Timestamp;
use tommy_proto::{
    Empty, RELEASE, Result,
    frame::PROTOCOL,
    ops::daemon::{Changes, DaemonInfo, Status, Stop},
};

use crate::service::{Context, Core, Routes};

pub fn all() -> Routes {
    let mut routes = Routes::default();
    routes.add(status).add(stop).add(changes).on_start(note_start);
    crate::config::routes(&mut routes);
    crate::corpus::routes(&mut routes);
    crate::delegate::routes(&mut routes);
    crate::handoff::routes(&mut routes);
    crate::harness::routes(&mut routes);
    crate::journal::routes(&mut routes);
    crate::kv::routes(&mut routes);
    crate::launch::routes(&mut routes);
    crate::learning::routes(&mut routes);
    crate::lease::routes(&mut routes);
    crate::memnos::routes(&mut routes);
    crate::memory::routes(&mut routes);
    crate::plan::routes(&mut routes);
    crate::prompt::routes(&mut routes);
    crate::routing::routes(&mut routes);
    crate::session::routes(&mut routes);
    crate::setup::routes(&mut routes);
    crate::spend::routes(&mut routes);
    crate::swarm::routes(&mut routes);
    routes
}

struct StartedAt(Timestamp);

impl Default for StartedAt {
    fn default() -> Self {
        Self(Timestamp::now())
    }
}

async fn note_start(core: Core) -> Result<()> {
    core.state::<StartedAt>();
    Ok(())
}

async fn status(cx: Context, _: Status) -> Result<DaemonInfo> {
    let started_at = cx.core.state::<StartedAt>().0;
    Ok(DaemonInfo { pid: std::process::id(), version: RELEASE.to_owned(), protocol: PROTOCOL.1, started_at })
}

async fn stop(cx: Context, _: Stop) -> Result<DaemonInfo> {
    let held = crate::lease::held(&cx.core).await.unwrap_or_default();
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
