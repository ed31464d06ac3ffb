//! The record of attempts and of the tokens that they used.

use sqlx::SqliteConnection;
use tommy_proto::{Result, ops::routing::Tier};

use crate::base::{
    agent::Usage,
    store::{self, Store, impl_from_row},
};

/// More than any run uses, and small enough that no sum overflows.
const MOST_TOKENS: u64 = 1 << 40;

#[derive(Debug, Clone, Default)]
pub struct Attempt {
    /// A session's or a delegated call's.
    pub work_id: String,
    pub number: u32,
    pub project_id: String,
    pub ticket: Option<String>,
    pub harness: String,
    pub tier: Option<Tier>,
    pub model: Option<String>,
    pub failed: bool,
    pub started_at: i64,
}

/// Who says that tokens were used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Witness {
    /// The harness's protocol, while it ran.
    Live,
    /// The same in a resumed conversation, where some harnesses report its past again.
    LiveResumed,
    /// A transcript's record of each model call.
    Calls,
    /// The growth of a transcript's running total.
    Totals,
}

#[derive(Debug, Clone)]
pub struct Reading {
    pub conversation: String,
    pub witness: Witness,
    /// A reading under a key that is known corrects the earlier one.
    pub key: String,
    pub usage: Usage,
    pub at: Option<i64>,
}

/// Does nothing if the attempt is known.
pub async fn begin(db: &mut SqliteConnection, attempt: &Attempt) -> Result<()> {
    sqlx::query("INSERT OR IGNORE INTO spend_attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")
        .bind(&attempt.work_id)
        .bind(attempt.number)
        .bind(&attempt.project_id)
        .bind(&attempt.ticket)
        .bind(&attempt.harness)
        .bind(attempt.tier.map(Tier::as_str))
        .bind(&attempt.model)
        .bind(attempt.failed)
        .bind(attempt.started_at)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn set_failed(db: &mut SqliteConnection, work_id: &str, attempt: u32, failed: bool) -> Result<()> {
    let sql = "UPDATE spend_attempts SET failed = ? WHERE work_id = ? AND attempt = ?";
    sqlx::query(sql).bind(failed).bind(work_id).bind(attempt).execute(db).await?;
    Ok(())
}

pub async fn record(db: &mut SqliteConnection, work_id: &str, attempt: u32, reading: &Reading) -> Result<()> {
    // A call is often written down before it has finished, so the larger count is the later one.
    let sql = "INSERT INTO spend_readings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        input_tokens = max(input_tokens, excluded.input_tokens),
        cache_read_tokens = max(cache_read_tokens, excluded.cache_read_tokens),
        cache_write_tokens = max(cache_write_tokens, excluded.cache_write_tokens),
        output_tokens = max(output_tokens, excluded.output_tokens),
        cost_usd = ifnull(excluded.cost_usd, cost_usd), model = ifnull(excluded.model, model)";
    let (usage, count) = (&reading.usage, |tokens: u64| tokens.min(MOST_TOKENS) as i64);
    sqlx::query(sql)
        .bind(work_id)
        .bind(attempt)
        .bind(&reading.conversation)
        .bind(store::variant_name(&reading.witness))
        .bind(&reading.key)
        .bind(&usage.model)
        .bind(count(usage.input_tokens))
        .bind(count(usage.cache_read_tokens))
        .bind(count(usage.cache_write_tokens))
        .bind(count(usage.output_tokens))
        .bind(usage.cost_usd.filter(|cost| (0.0..1e9).contains(cost)))
        .bind(usage.estimated)
        .bind(reading.at)
        .execute(db)
        .await?;
    Ok(())
}

/// Takes back the readings that a conversation brought along from before the attempt began.
pub async fn drop_inherited(db: &mut SqliteConnection, work_id: &str, attempt: u32, began: i64) -> Result<()> {
    let sql = "DELETE FROM spend_readings WHERE work_id = ? AND attempt = ? AND at < ?";
    sqlx::query(sql).bind(work_id).bind(attempt).bind(began).execute(db).await?;
    Ok(())
}

/// An attempt with its readings, added up for each conversation, witness and model.
pub(super) type Entry = (Attempt, Vec<Reading>);

macro_rules! entries_where {
    ($condition:literal) => {
        concat!(
            "SELECT a.*, conversation, witness, r.model AS used_model, sum(input_tokens) AS input,
                sum(cache_read_tokens) AS cache_read, sum(cache_write_tokens) AS cache_write,
                sum(output_tokens) AS output, sum(cost_usd) AS cost, max(estimated) AS estimated
             FROM spend_attempts a LEFT JOIN spend_readings r USING (work_id, attempt) WHERE ",
            $condition,
            " GROUP BY work_id, attempt, conversation, witness, r.model, cost_usd IS NULL ORDER BY work_id, attempt"
        )
    };
}

/// All attempts of the work that began an attempt at or after `since`.
pub(super) async fn since(store: &Store, since: i64) -> Result<Vec<Entry>> {
    let sql = entries_where!("work_id IN (SELECT work_id FROM spend_attempts WHERE started_at >= ?)");
    entries(sqlx::query_as(sql).bind(since).fetch_all(store.reader()).await?)
}

pub(super) async fn of_work(store: &Store, work_id: &str) -> Result<Vec<Entry>> {
    entries(sqlx::query_as(entries_where!("work_id = ?")).bind(work_id).fetch_all(store.reader()).await?)
}

struct Row {
    work_id: String,
    attempt: u32,
    project_id: String,
    ticket: Option<String>,
    harness: String,
    tier: Option<String>,
    model: Option<String>,
    failed: bool,
    started_at: i64,
    conversation: Option<String>,
    witness: Option<String>,
    used_model: Option<String>,
    input: Option<u64>,
    cache_read: Option<u64>,
    cache_write: Option<u64>,
    output: Option<u64>,
    cost: Option<f64>,
    estimated: Option<bool>,
}

impl_from_row!(Row {
    work_id,
    attempt,
    project_id,
    ticket,
    harness,
    tier,
    model,
    failed,
    started_at,
    conversation,
    witness,
    used_model,
    input,
    cache_read,
    cache_write,
    output,
    cost,
    estimated
});

fn entries(rows: Vec<Row>) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    for row in rows {
        let usage = Usage {
            model: row.used_model.or_else(|| row.model.clone()),
            input_tokens: row.input.unwrap_or(0),
            cache_read_tokens: row.cache_read.unwrap_or(0),
            cache_write_tokens: row.cache_write.unwrap_or(0),
            output_tokens: row.output.unwrap_or(0),
            cost_usd: row.cost,
            estimated: row.estimated.unwrap_or(false),
        };
        let witness = row.witness.as_deref().map(store::from_variant_name).transpose()?;
        let conversation = row.conversation.unwrap_or_default();
        let reading = witness.map(|witness| Reading { conversation, witness, key: String::new(), usage, at: None });
        match entries.last_mut() {
            Some((last, readings)) if last.work_id == row.work_id && last.number == row.attempt => {
                readings.extend(reading);
            }
            _ => {
                let Row { work_id, attempt: number, project_id, ticket, harness, model, failed, started_at, .. } = row;
                let tier = row.tier.and_then(|tier| tier.parse().ok());
                let attempt = Attempt { work_id, number, project_id, ticket, harness, tier, model, failed, started_at };
                entries.push((attempt, reading.into_iter().collect()));
            }
        }
    }
    Ok(entries)
}
