//! What every Claude Code and Codex session on this machine used, from the harnesses' own transcripts.
//!
//! Only counts, times and names are kept, and nothing that was said. Prices are applied when a report is made.

mod claude;
mod codex;
mod count;
mod files;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod log;
mod report;
mod scan;

use std::path::Path;

use tommy_proto::{Env, Result, ops::spend::Used};

use super::journal::Format;
use crate::{
    base::{
        service::{Core, Routes},
        store,
    },
    state::spend::Prices,
};

pub(crate) fn routes(routes: &mut Routes) {
    routes.add(report::handle);
}

/// What one conversation has cost so far, with its subagents. `None` if that is not known.
pub(crate) async fn cost_of(core: &Core, format: Format, transcript: &Path) -> Result<Option<f64>> {
    let main = transcript.to_owned();
    let found = tokio::task::spawn_blocking(move || files::of_conversation(format, &main)).await?;
    let Some(name) = found.first().map(|file| file.name.clone()) else { return Ok(None) };
    scan::update_some(core, found).await?;
    // A fork begins with copies of calls that another conversation of its folder made.
    let logs = log::in_folder_of(core, &name).await?;
    let Some(main) = logs.iter().find(|log| log.name == name) else { return Ok(None) };
    let mut total = Used::default();
    count::each_call(&logs, &*Prices::load(&core.paths)?, |log, _, used| {
        if log.session == main.session {
            total.add(used);
        }
    });
    Ok(total.cost_usd)
}

/// Takes the quota readings of the Codex transcripts that were written last, whoever started their sessions.
pub(crate) async fn read_latest_codex_quota(core: &Core, env: &Env) -> Result<()> {
    const LATEST: usize = 3;
    const LONGEST_WINDOW_MS: i64 = 7 * 86_400_000;
    let env = env.clone();
    let mut found = tokio::task::spawn_blocking(move || files::of_harness(Format::Codex, &env)).await?;
    found.retain(|file| file.modified > store::now() - LONGEST_WINDOW_MS);
    found.sort_by_key(|file| -file.modified);
    found.truncate(LATEST);
    scan::update_some(core, found).await
}
