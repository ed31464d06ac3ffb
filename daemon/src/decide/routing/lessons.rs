//! Each project's tuning and evidence, kept in memory until either changes.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde_json::{Map, Value};
use tokio::sync::Mutex;
use tommy_proto::{
    Result,
    ops::routing::{Kind, Learned, Tier, Tuning},
};

use super::evidence::{Evidence, MIN_OUTCOMES, TierStats};
use crate::base::{service::Core, store::from_variant_name};

/// Far more than a moving average remembers, even when spread over every group.
/// Limit (routing): Outcomes of a project that routing learns from. Older ones no longer count.
const NEWEST_OUTCOMES: u32 = 2000;

pub(super) struct Lessons {
    pub tuning: Tuning,
    /// By kind of task and first guess.
    pub groups: BTreeMap<(Kind, Tier), Evidence>,
}

/// Loading happens under the lock, so that a load cannot overwrite a later `expire`.
pub(super) type Cache = Mutex<HashMap<String, Arc<Lessons>>>;

pub(super) async fn of(core: &Core, project_id: &str) -> Result<Arc<Lessons>> {
    let mut projects = core.in_memory.routing.lessons.lock().await;
    if let Some(lessons) = projects.get(project_id) {
        return Ok(lessons.clone());
    }
    let lessons =
        Arc::new(Lessons { tuning: tuning(core, project_id).await?, groups: groups(core, project_id).await? });
    projects.insert(project_id.to_owned(), lessons.clone());
    Ok(lessons)
}

/// Call this after committing a change to the project's outcomes or tuning.
pub(super) async fn expire(core: &Core, project_id: &str) {
    core.in_memory.routing.lessons.lock().await.remove(project_id);
}

impl Lessons {
    pub(super) fn learned(&self) -> Vec<Learned> {
        let all = self.groups.iter().flat_map(|(&(kind, guess), evidence)| {
            Tier::ALL.map(|tier| {
                let TierStats { samples, average, .. } = evidence.at(tier);
                let success_rate = (average * 100.0).round() / 100.0;
                Learned { kind, guess, tier, samples, success_rate, counts: samples >= MIN_OUTCOMES }
            })
        });
        all.filter(|learned| learned.samples > 0).collect()
    }
}

async fn tuning(core: &Core, project_id: &str) -> Result<Tuning> {
    let query = sqlx::query_as("SELECT key, value FROM project_tuning WHERE project_id = ?").bind(project_id);
    let rows: Vec<(String, String)> = query.fetch_all(core.store.reader()).await?;
    let settings = rows.into_iter().map(|(key, value)| Ok((key, serde_json::from_str(&value)?)));
    Ok(serde_json::from_value(Value::Object(settings.collect::<Result<Map<_, _>>>()?))?)
}

async fn groups(core: &Core, project_id: &str) -> Result<BTreeMap<(Kind, Tier), Evidence>> {
    let query = sqlx::query_as(
        "SELECT kind, guess, tier, lesson FROM routed_attempts JOIN routed_tasks ON id = task_id
         WHERE project_id = ? AND lesson IS NOT NULL AND guess IS NOT NULL AND tier IS NOT NULL
         ORDER BY judged_at DESC, routed_attempts.rowid DESC LIMIT ?",
    );
    let rows: Vec<(String, String, String, bool)> =
        query.bind(project_id).bind(NEWEST_OUTCOMES).fetch_all(core.store.reader()).await?;
    let mut groups: BTreeMap<(Kind, Tier), Evidence> = BTreeMap::new();
    for (kind, guess, tier, succeeded) in rows.into_iter().rev() {
        let group = (from_variant_name(&kind)?, from_variant_name(&guess)?);
        groups.entry(group).or_default().add(from_variant_name(&tier)?, succeeded);
    }
    Ok(groups)
}
