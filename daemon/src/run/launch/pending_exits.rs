//! A user's exit does not wait for the journal. Their next command does instead, so it sees the session as ended.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use tokio::time::{Instant, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};
use tommy_proto::{
    Result, SessionId,
    ops::{
        details::{Detailed, WithDetails},
        session::{List, Session},
    },
};

use crate::{
    base::{
        disk,
        service::{Context, Core, lock},
    },
    run::keeper::events::{self, Ending, Event},
    state::session,
};

/// A huge transcript takes longer than this, and is not worth making every other call wait for.
/// Limit (sessions): Time that a command waits for an ended session to be journalled. The command goes ahead.
const LONGEST_HOLD: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct PendingExits {
    holds: Mutex<Vec<(CancellationToken, Instant)>>,
    /// The event logs of the interactive sessions that are supervised.
    logs: Mutex<HashMap<SessionId, Log>>,
}

#[derive(Default)]
struct Log {
    /// How much of it has been saved, or has been searched for an exit or a detach.
    known: u64,
    /// Holds calls back until the supervisor has saved this much of it.
    hold: Option<(u64, DropGuard)>,
    ending: Option<Ending>,
}

/// Waits, briefly, until every exit and detach that a user may have seen is recorded.
pub async fn await_pending_exits(core: &Core) {
    let pending = &core.in_memory.launch.pending_exits;
    // A daemon that has just started knows its sessions only after the first wait.
    for _ in 0..2 {
        pending.read_logs(core);
        let holds = lock(&pending.holds).clone();
        let mut has_waited = false;
        for (token, deadline) in holds {
            has_waited |= !token.is_cancelled() && Instant::now() < deadline;
            let _ = timeout_at(deadline, token.cancelled()).await;
        }
        if !has_waited {
            break;
        }
    }
}

/// A session whose harness has exited is listed as ended, even if its journal is still being written.
pub(super) async fn handle_list(cx: Context, WithDetails(op): WithDetails<List>) -> Result<Vec<Detailed<Session>>> {
    // These come first, since a supervisor drops its log as soon as it has saved the end.
    let endings = cx.core.in_memory.launch.pending_exits.endings();
    let mut sessions = match op.all {
        true => session::list(&cx.core, op.limit).await?,
        false => session::unfinished(&cx.core).await?,
    };
    for session in sessions.iter_mut().filter(|session| !session.state.is_final()) {
        if let Some(ending) = endings.get(&session.id) {
            *session = ending.clone().applied_to(session);
        }
    }
    sessions.retain(|session| op.all || !session.state.is_final());
    session::with_details(&cx.core, sessions).await
}

impl PendingExits {
    /// Makes new calls wait, briefly, until the guard is dropped.
    pub(super) fn hold_calls(&self) -> DropGuard {
        let token = CancellationToken::new();
        let mut holds = lock(&self.holds);
        holds.retain(|(other, _)| !other.is_cancelled());
        holds.push((token.clone(), Instant::now() + LONGEST_HOLD));
        token.drop_guard()
    }

    /// Tells how much of an interactive session's log its stored record shows.
    pub(super) fn note_saved(&self, id: &SessionId, offset: u64) {
        let mut logs = lock(&self.logs);
        let log = logs.entry(id.clone()).or_default();
        log.known = log.known.max(offset);
        log.hold.take_if(|(until, _)| *until <= offset);
    }

    pub(super) fn forget(&self, id: &SessionId) {
        lock(&self.logs).remove(id);
    }

    fn endings(&self) -> HashMap<SessionId, Ending> {
        lock(&self.logs).iter().filter_map(|(id, log)| Some((id.clone(), log.ending.clone()?))).collect()
    }

    /// Looks for exits and detaches that a busy supervisor has not seen yet. A keeper logs them before its client hears.
    fn read_logs(&self, core: &Core) {
        let offsets: Vec<_> = lock(&self.logs).iter().map(|(id, log)| (id.clone(), log.known)).collect();
        if offsets.is_empty() {
            return;
        }
        disk::in_place(|| {
            for (id, offset) in offsets {
                for (end, event) in events::read(&core.paths.session(&id), offset).unwrap_or_default() {
                    self.note_event(&id, end, event);
                }
            }
        });
    }

    fn note_event(&self, id: &SessionId, end: u64, event: Event) {
        let mut logs = lock(&self.logs);
        let Some(log) = logs.get_mut(id).filter(|log| log.known < end) else { return };
        log.known = end;
        match event {
            Event::Ended(ending) => log.ending = Some(ending),
            Event::Status(status) if !status.attached => {}
            _ => return,
        }
        // A call may be waiting on the earlier hold, which has to last until this event is saved too.
        let guard = log.hold.take().map_or_else(|| self.hold_calls(), |(_, earlier)| earlier);
        log.hold = Some((end, guard));
    }
}
