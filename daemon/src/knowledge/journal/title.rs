//! Gives a session whose harness reports no prompt a title, from its transcript.

use tommy_proto::{Result, text};

use super::{Run, follow::Follower};
use crate::{knowledge::memory, state::session};

/// The first prompt is among a session's first few turns.
const TURNS_READ: usize = 10;

/// A session that is off the record never gets one.
pub(super) async fn is_missing(run: &Run<'_>) -> Result<bool> {
    let title = session::detailed(run.core, run.session.clone()).await?.added.title;
    Ok(title.is_none() && !session::is_off_record(run.core, &run.session.id).await?)
}

pub(super) async fn fill_in(follower: &Follower<'_>) -> Result<()> {
    let Follower { run, recorder, .. } = follower;
    if !is_missing(run).await? {
        return Ok(());
    }
    let turns = memory::session_turns(&run.core.store, &recorder.collection, &recorder.session, TURNS_READ).await?;
    let Some(prompt) = turns.iter().find(|turn| turn.speaker == "user") else { return Ok(()) };
    let title = text::one_line(&prompt.text, session::LONGEST_TITLE);
    session::update_details(run.core, &run.session.id, |details| details.title = Some(title)).await
}
