//! All the waits for memnos within one interactive call share one short allowance.

use std::{
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use tommy_proto::Caller;

use crate::{base::service::lock, state::config::Scope};

/// memnos may delay an interactive launch by 300 ms, some of which goes on recording the lease and the outbox.
/// Limit (teams): Time that an interactive launch waits for memnos in all. It goes on without it.
pub const INTERACTIVE_DEADLINE: Duration = Duration::from_millis(220);

/// The time spent so far by each call in progress. A call is known by its `Caller`, which no two calls share.
#[derive(Default)]
pub(super) struct Spent(Mutex<Vec<(Weak<Caller>, Duration)>>);

/// Waits for `work` for as long as the call has allowance left. None means that it was too late.
pub async fn within_allowance<T>(scope: &Scope, work: impl Future<Output = T>) -> Option<T> {
    let spent = &scope.core.in_memory.memnos.time_spent;
    let began = Instant::now();
    let left = INTERACTIVE_DEADLINE.saturating_sub(spent.add(&scope.caller, Duration::ZERO));
    let outcome = tokio::time::timeout(left, work).await.ok();
    spent.add(&scope.caller, began.elapsed());
    outcome
}

impl Spent {
    /// Gives the call's new total.
    fn add(&self, caller: &Arc<Caller>, more: Duration) -> Duration {
        let caller = Arc::downgrade(caller);
        let mut calls = lock(&self.0);
        calls.retain(|(call, _)| call.strong_count() > 0);
        if let Some((_, total)) = calls.iter_mut().find(|(call, _)| call.ptr_eq(&caller)) {
            *total += more;
            return *total;
        }
        calls.push((caller, more));
        more
    }
}
