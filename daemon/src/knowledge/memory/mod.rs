//! What a project remembers: notes, the turns of its sessions and their summaries. docs/guide/memory.md describes it.

mod aftermath;
mod briefing;
mod collection;
mod commits;
mod compact;
pub(crate) mod constraints;
mod curate;
mod decisions;
mod forget;
mod frame;
mod freshness;
mod hits;
mod ids;
mod index;
mod key;
mod korean;
mod layout;
mod list;
mod marks;
mod notes;
mod offer;
mod prose;
mod query;
mod rank;
mod recall;
mod reindex;
mod remote;
mod search;
mod seen;
pub(crate) mod terms;
mod transfer;
mod turns;

pub(crate) use aftermath::{Remark, set_remarks};
pub use briefing::briefing;
pub(crate) use briefing::{briefing_for_one_call, preview_briefing};
pub use collection::Collection;
pub(crate) use commits::{CommitNote, add_commits, remove_commits, retire_commits, stored_commits};
pub(crate) use decisions::{
    Belief, DECIDED, Inferred, REVERSED, add_inferred, beliefs, inferred_id, replaceable, retire_notes, retired_among,
    set_inferred,
};
pub use frame::{framed_lines, strip_recalled};
pub use prose::{excerpt, is_correction};
pub use query::Query;
pub use recall::{context, on_hook, search};
pub(crate) use reindex::reindex;
pub use tommy_proto::ops::memory::Hit;
pub(crate) use turns::remove_turns;
pub use turns::{Turn, add_turns, rate_session, rejected_among, session_turns, set_summary};

use crate::base::service::Routes;

#[derive(Default)]
pub(crate) struct InMemory {
    growth: compact::Growth,
    seen: seen::Seen,
    unsaved_counts: marks::Unsaved,
}

pub fn routes(routes: &mut Routes) {
    routes.add(notes::remember).add(recall::recall).add(forget::forget).add(forget::forget_session);
    routes.add(list::list).add(list::show).add(curate::edit).add(curate::pin).add(curate::confirm);
    routes.add(transfer::import).add(transfer::export);
}
