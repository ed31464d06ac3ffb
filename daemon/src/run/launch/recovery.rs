//! Takes up the keepers that an earlier daemon left running.

use std::{fs, sync::Arc};

use tommy_proto::{
    Caller, Process, Result, SessionId,
    ops::session::{State, Steering},
};

use super::{
    claim::Claim,
    queue::Place,
    supervisor::{Supervision, Supervisor},
    swarm_keeper,
};
use crate::{
    base::service::{Core, spawn_logged},
    run::keeper::protocol::Order,
    state::session::{self, Link},
};

/// Calls start waiting before this returns, and so before the first of them is accepted.
pub(super) fn resume_supervision(core: Core) -> impl Future<Output = Result<()>> {
    let held_calls = core.in_memory.launch.pending_exits.hold_calls();
    async move {
        let mut sessions = session::unfinished(&core).await?;
        // Running sessions have to take their places in a queue before the queued ones do.
        sessions.sort_by_key(|session| session.state == State::Queued);
        for session in sessions {
            let Some(mut claim) = Claim::take(&core, &session.id) else { continue };
            let supervision: Supervision = session::supervision(&core, &session.id).await?;
            let place = supervision.wave.clone().map(|wave| Place::join(&core, &session.id, wave));
            // This stands in for the real caller only if the keeper has gone.
            let process = Process { env: std::env::vars_os().collect(), ..Process::default() };
            let caller = Arc::new(Caller { cwd: supervision.config_dir.clone().into(), process, ..Caller::default() });
            claim.held_calls = Some(core.in_memory.launch.pending_exits.hold_calls());
            Supervisor {
                core: core.clone(),
                may_have_begun: session.state != State::Queued,
                session,
                supervision,
                caller,
                redactor: None,
                place,
                claim,
                is_unsaved: false,
                following: None,
            }
            .spawn();
        }
        drop(held_calls);
        for id in session::keepers(&core) {
            if swarm_keeper::exists(&core, &id) {
                swarm_keeper::follow(&core, &id);
            } else if let Some(claim) = Claim::take(&core, &id) {
                spawn_logged("stopping a leftover keeper", stop_leftover(core.clone(), id, claim));
            }
        }
        Ok(())
    }
}

/// Stops a keeper whose session is finished, or was never recorded.
async fn stop_leftover(core: Core, id: SessionId, _claim: Claim) -> Result<()> {
    let link = Link::new(&core, &id);
    if link.steer(Steering::Abort, false).await.is_err() || link.call(&Order::Release).await.is_err() {
        let _ = fs::remove_file(core.paths.keeper_socket(&id));
    }
    if session::get(&core, &id).await?.is_none() {
        let _ = fs::remove_dir_all(core.paths.run_files(&id));
    }
    Ok(())
}
