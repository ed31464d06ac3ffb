//! All the waits for memnos within one interactive call share one short allowance.

use std::{
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use tommy_proto::{Caller, ops::session::Mode};

use super::client::DEFAULT_DEADLINE;
use crate::{base::service::lock, state::config::Scope};

/// memnos may delay an interactive launch by 300 ms, some of which goes on recording the lease and the outbox.
/// Limit (teams): Time that an interactive launch waits for memnos in all. It goes on without it.
pub const INTERACTIVE_DEADLINE: Duration = Duration::from_millis(220);

/// The time spent so far by each call in progress. A call is known by its `Caller`, which no two calls share.
pub(super) type Spent = Mutex<Vec<(Weak<Caller>, Duration)>>;

/// Someone at a terminal is kept waiting for less time than a headless run is.
pub(crate) fn deadline_for(mode: Mode) -> Duration {
    if mode == Mode::Interactive { INTERACTIVE_DEADLINE } else { DEFAULT_DEADLINE }
}

/// Waits for `work` until `deadline`. One that is as short as an interactive call's comes out of its allowance.
pub(crate) async fn within<T>(scope: &Scope, deadline: Duration, work: impl Future<Output = T>) -> Option<T> {
    match deadline <= INTERACTIVE_DEADLINE {
        true => within_allowance(scope, work).await,
        false => tokio::time::timeout(deadline, work).await.ok(),
    }
}

/// Waits for `work` for as long as the call has allowance left. None means that it was too late.
pub async fn within_allowance<T>(scope: &Scope, work: impl Future<Output = T>) -> Option<T> {
    let began = Instant::now();
    let left = INTERACTIVE_DEADLINE.saturating_sub(add_time_spent(scope, Duration::ZERO));
    let outcome = tokio::time::timeout(left, work).await.ok();
    add_time_spent(scope, began.elapsed());
    outcome
}

/// Gives the call's new total.
fn add_time_spent(scope: &Scope, more: Duration) -> Duration {
    let caller = Arc::downgrade(&scope.caller);
    let mut calls = lock(&scope.core.in_memory.memnos.time_spent);
    calls.retain(|(call, _)| call.strong_count() > 0);
    if let Some((_, total)) = calls.iter_mut().find(|(call, _)| call.ptr_eq(&caller)) {
        *total += more;
        return *total;
    }
    calls.push((caller, more));
    more
}
