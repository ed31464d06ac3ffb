//! Tommy's own attempts, as a report of all usage needs them.

use std::{collections::HashMap, path::Path};

use tommy_proto::Result;

use super::{Attempt, Prices, ledger, measure, tokens};
use crate::base::{agent::Usage, service::Core};

pub(crate) struct Launched {
    pub attempt: Attempt,
    /// No later than its first model call.
    pub began_at: i64,
    /// The harness's ids for the conversations that it had.
    pub conversations: Vec<String>,
    /// What Tommy measured, each with its cost if that is known.
    pub usages: Vec<Usage>,
}

pub(crate) async fn launched(core: &Core, prices: &Prices) -> Result<Vec<Launched>> {
    let sql = "SELECT id, created_at, record ->> 'attempt', record ->> 'native_id' FROM sessions";
    let sessions: Vec<(String, i64, u32, Option<String>)> = sqlx::query_as(sql).fetch_all(core.store.reader()).await?;
    let sessions: HashMap<&str, _> =
        sessions.iter().map(|(id, created, last, native)| (&**id, (*created, *last, native))).collect();
    let describe = |entry: &ledger::Entry| {
        let (attempt, readings) = entry;
        let mut began_at = attempt.started_at;
        let mut conversations: Vec<String> = readings.iter().filter_map(|(it, _)| id_in(&it.conversation)).collect();
        if let Some(&(created_at, last_attempt, native_id)) = sessions.get(attempt.work_id.as_str()) {
            // The daemon may have heard of the start long after it.
            if attempt.number == 1 {
                began_at = created_at;
            }
            if attempt.number == last_attempt {
                conversations.extend(native_id.clone());
            }
        }
        conversations.dedup();
        let lines = measure::lines(std::slice::from_ref(entry), prices).into_iter();
        let usages =
            lines.map(|line| Usage { cost_usd: line.cost, ..line.usage }).filter(|it| tokens(it) > 0).collect();
        Launched { attempt: attempt.clone(), began_at, conversations, usages }
    };
    Ok(ledger::since(&core.store, 0, prices).await?.iter().map(describe).collect())
}

/// Claude Code names a transcript by the conversation's id, and Codex puts the time before that.
fn id_in(transcript: &str) -> Option<String> {
    let name = Path::new(transcript).file_stem()?.to_str()?;
    let id = name.strip_prefix("rollout-").and_then(|rest| rest.get("2026-12-31T23-59-59-".len()..));
    Some(id.unwrap_or(name).to_owned())
}
