//! Starts sessions and supervises them to their end. This is where config, memory, leases and routing meet.

mod attempt;
mod claim;
mod drop_in;
mod ending;
mod find;
mod hooks;
mod moving;
mod pending_exits;
mod queue;
mod quota_wait;
mod recovery;
mod request;
mod retention;
mod retry;
mod review;
mod start;
mod supervisor;
mod swarm_keeper;
mod workspace;

use std::path::PathBuf;

pub use claim::inherit_from_session;
pub use pending_exits::await_pending_exits;
pub use retention::DailySweep;
pub use start::start;
pub(crate) use start::{start_as, start_extended};
pub use swarm_keeper::{start_swarm_keeper, stop_swarm_keeper};
use tommy_proto::{
    Result, SessionId,
    ops::session::{ExtendedLaunch, Launched},
};

use crate::base::service::{Context, Routes};

#[derive(Default)]
pub(crate) struct InMemory {
    callers: claim::Callers,
    pending_exits: pending_exits::PendingExits,
    queues: queue::Queues,
    sweep: DailySweep,
}

pub fn routes(routes: &mut Routes) {
    routes.add(find::handle_latest).add(find::handle_find_continued).add(ending::handle_summarise);
    routes.add(handle_launch).add(pending_exits::handle_list).add(hooks::handle).on_start(recovery::resume_supervision);
    routes.add(moving::handle);
    routes.add(drop_in::is_harness).add(drop_in::plan);
}

/// What only the daemon's own swarms and delegations can ask of a launch.
#[derive(Default)]
pub struct Extras {
    /// A swarm or session. By default, the session that the caller is inside.
    pub parent: Option<SessionId>,
    /// From `session::new_id`, for a caller that has to record the id first.
    pub id: Option<SessionId>,
    /// Run here, but with the settings and project of the caller's folder.
    pub dir: Option<PathBuf>,
    /// Further layers of the prompt, each with its label.
    pub layers: Vec<(String, String)>,
    pub model: Option<String>,
    /// The caller checks the work itself.
    pub skip_verify: bool,
    /// The run may look but not change.
    pub read_only: bool,
    /// Harnesses that neither routing nor a failover may choose.
    pub barred_harnesses: Vec<String>,
}

async fn handle_launch(cx: Context, op: ExtendedLaunch) -> Result<Launched> {
    start::start_extended(&cx, op, Extras::default()).await
}
