//! The tables of agents and of what was done with them.

use serde_json::Value;
use sqlx::{SqliteExecutor, types::Json};
use tommy_proto::{Code, Error, Result, ops::learning::Agent, text};

use crate::base::store::{self, Transaction, impl_from_row};

const PREVIEW_BYTES: usize = 240;

struct Row {
    id: i64,
    agent_id: String,
    root: String,
    fingerprint: String,
    lane: String,
    status: String,
    name: String,
    pattern: String,
    instructions: String,
    merged_into: Option<String>,
    skill_path: Option<String>,
    created_at: i64,
}

impl_from_row!(Row {
    id,
    agent_id,
    root,
    fingerprint,
    lane,
    status,
    name,
    pattern,
    instructions,
    merged_into,
    skill_path,
    created_at
});

/// The project's agents and drafts, and every shared one that has been decided, oldest first.
pub(super) async fn visible(db: impl SqliteExecutor<'_>, project_id: &str) -> Result<Vec<Agent>> {
    let query = sqlx::query_as(
        "SELECT a.*, p.root FROM learned_agents AS a JOIN projects AS p ON p.id = a.project_id
         WHERE a.project_id = ? OR (lane = 'shared' AND status != 'pending') ORDER BY a.id",
    );
    query.bind(project_id).fetch_all(db).await?.into_iter().map(agent).collect()
}

pub(super) fn numbered(agents: &[Agent], queue_id: i64) -> Result<&Agent> {
    agents.iter().find(|agent| agent.id == queue_id).ok_or_else(|| {
        Error::new(Code::NotFound, format!("this project has no draft {queue_id}"))
            .next("`tommy inspect approvals --all` lists them")
    })
}

fn agent(row: Row) -> Result<Agent> {
    Ok(Agent {
        id: row.id,
        agent_id: row.agent_id,
        name: row.name,
        fingerprint: row.fingerprint,
        status: store::from_variant_name(&row.status)?,
        lane: store::from_variant_name(&row.lane)?,
        project_id: row.root,
        pattern: row.pattern,
        instructions_preview: text::one_line(&row.instructions, PREVIEW_BYTES),
        instructions: Some(row.instructions),
        merged_into: row.merged_into,
        skill_path: row.skill_path,
        created_at: store::timestamp(row.created_at),
    })
}

/// `details` must hold no secrets.
pub(super) async fn log(tx: &mut Transaction, agent_id: &str, event_type: &str, details: Value) -> Result<()> {
    let insert =
        sqlx::query("INSERT INTO learning_events (agent_id, event_type, details, created_at) VALUES (?, ?, ?, ?)");
    insert.bind(agent_id).bind(event_type).bind(Json(details)).bind(store::now()).execute(&mut **tx).await?;
    Ok(())
}
