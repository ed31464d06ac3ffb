//! The tables of agents and of what was done with them.

use serde_json::Value;
use sqlx::{Row, SqliteExecutor, sqlite::SqliteRow, types::Json};
use tommy_proto::{Code, Error, Result, ops::learning::Agent, text};

use crate::base::store::{self, Transaction};

const PREVIEW_BYTES: usize = 240;

/// The project's agents and drafts, and every shared one that has been decided, oldest first.
pub(super) async fn visible(db: impl SqliteExecutor<'_>, project_id: &str) -> Result<Vec<Agent>> {
    let query = sqlx::query(
        "SELECT a.*, p.root FROM learned_agents AS a JOIN projects AS p ON p.id = a.project_id
         WHERE a.project_id = ? OR (lane = 'shared' AND status != 'pending') ORDER BY a.id",
    );
    query.bind(project_id).fetch_all(db).await?.iter().map(agent).collect()
}

pub(super) fn numbered(agents: &[Agent], queue_id: i64) -> Result<&Agent> {
    agents.iter().find(|agent| agent.id == queue_id).ok_or_else(|| {
        Error::new(Code::NotFound, format!("this project has no draft {queue_id}"))
            .next("`tommy inspect approvals --all` lists them")
    })
}

fn agent(row: &SqliteRow) -> Result<Agent> {
    Ok(Agent {
        id: row.try_get("id")?,
        agent_id: row.try_get("agent_id")?,
        name: row.try_get("name")?,
        fingerprint: row.try_get("fingerprint")?,
        status: store::from_variant_name(row.try_get("status")?)?,
        lane: store::from_variant_name(row.try_get("lane")?)?,
        project_id: row.try_get("root")?,
        pattern: row.try_get("pattern")?,
        instructions_preview: text::one_line(row.try_get("instructions")?, PREVIEW_BYTES),
        instructions: row.try_get("instructions")?,
        merged_into: row.try_get("merged_into")?,
        skill_path: row.try_get("skill_path")?,
        created_at: store::timestamp(row.try_get("created_at")?),
    })
}

/// `details` must hold no secrets.
pub(super) async fn log(tx: &mut Transaction, agent_id: &str, event_type: &str, details: Value) -> Result<()> {
    let insert =
        sqlx::query("INSERT INTO learning_events (agent_id, event_type, details, created_at) VALUES (?, ?, ?, ?)");
    insert.bind(agent_id).bind(event_type).bind(Json(details)).bind(store::now()).execute(&mut **tx).await?;
    Ok(())
}
