//! Which tier, harness and model do a task, what follows a failure, and what outcomes teach. No model is asked.

mod escalation;
mod evaluation;
mod evidence;
mod guard;
mod harnesses;
mod host;
mod lessons;
mod outcomes;
mod policy;
mod providers;
mod records;
mod room;
mod route;
mod router;
mod rules;
mod signals;
mod tune;
mod vocabulary;
mod words;

pub(crate) use escalation::{REJECTED, after_pause};
pub use escalation::{after_failure, may_fail_over};
pub use guard::{guard_is_on, guard_plan, guards_host, lift_guard, on_hook};
pub use host::Host;
pub use outcomes::{outcome_coverage, record_check, record_outcome, record_session_check};
pub use records::{Route, was_sensitive};
pub(crate) use room::{Pause, harness_with_room, pause_after_limit, pause_before_start, rest_after_limit};
pub(crate) use route::route_launch;
pub use route::{LaunchRequest, for_launch, track};
pub use router::{Router, is_sensitive, tier_for};
pub use tune::tuning;

use crate::base::service::Routes;

#[derive(Default)]
pub(crate) struct InMemory {
    lessons: lessons::Cache,
}

pub fn routes(routes: &mut Routes) {
    routes.add(route::handle_route).add(guard::handle_validate).add(tune::handle_show).add(tune::handle_tune);
    routes.add(evaluation::handle_evaluate);
    routes.add(outcomes::handle_record).add(outcomes::handle_stats).add(outcomes::handle_inspect);
    routes.add(providers::handle_check).add(providers::handle_status).on_start(records::prune);
}
