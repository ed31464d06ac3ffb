//! What a project remembers: notes, the turns of its sessions and their summaries. docs/guide/memory.md describes it.

mod briefing;
mod collection;
pub(crate) mod constraints;
mod forget;
mod frame;
mod hits;
mod index;
mod key;
mod notes;
mod prose;
mod query;
mod rank;
mod recall;
mod remote;
mod search;
mod seen;
pub(crate) mod terms;
mod transfer;
mod turns;

pub use briefing::briefing;
pub(crate) use briefing::preview_briefing;
pub use collection::Collection;
pub use frame::{framed_lines, strip_recalled};
pub use prose::{excerpt, is_correction};
pub use query::Query;
pub use recall::{context, on_hook, search};
pub use tommy_proto::ops::memory::Hit;
pub use turns::{Turn, add_turns, rate_session, rejected_among, session_turns, set_summary};

use crate::base::service::Routes;

#[derive(Default)]
pub(crate) struct InMemory {
    seen: seen::Seen,
}

pub fn routes(routes: &mut Routes) {
    routes.add(notes::remember).add(recall::recall).add(forget::forget);
    routes.add(transfer::import).add(transfer::export);
}
