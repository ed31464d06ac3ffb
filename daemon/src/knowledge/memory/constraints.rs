//! Tells constraints to an agent that lacks them: a subagent, or one whose conversation was cleared, compacted
//! or resumed.

use std::{
    collections::HashSet,
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
};

use tommy_proto::{Result, SessionId};

use super::{briefing, frame, remote, seen};
use crate::state::config::Scope;

/// A subagent is not given the briefing. What it is told never reaches the main agent, so nothing counts as seen.
pub(crate) async fn for_subagent(scope: &Scope) -> Result<String> {
    Ok(briefing::constraints_except(scope, &HashSet::new()).await?.0)
}

/// The constraints that are in none of the files that the conversation is now made of. Any other memory that is not in
/// them may be offered again.
pub(crate) async fn missing_from(scope: &Scope, session: &SessionId, files: Vec<PathBuf>) -> Result<String> {
    let known = tokio::task::spawn_blocking(move || ids_in_files(&files)).await?;
    let (text, shown) = briefing::constraints_except(scope, &known).await?;
    remote::mark_told(&scope.core, session, &shown).await?;
    seen::reset(&scope.core, session, known.into_iter().chain(shown));
    Ok(text)
}

/// An unreadable file is skipped, because giving a constraint twice is better than not giving it.
fn ids_in_files(paths: &[PathBuf]) -> HashSet<String> {
    let files = paths.iter().filter_map(|path| File::open(path).ok());
    let lines = files.flat_map(|file| BufReader::new(file).lines().map_while(std::io::Result::ok));
    lines.flat_map(|line| frame::ids_in(&line)).collect()
}
