//! The record of attempts and of the tokens that they used.

use sqlx::{Row, SqliteConnection, sqlite::SqliteRow};
use tommy_proto::{Result, SessionId, ops::routing::Tier};

use super::{Prices, Terms};
use crate::base::{
    agent::Usage,
    service::Core,
    store::{self, Store},
};

/// More than any run uses, and small enough that no sum overflows.
const MOST_TOKENS: u64 = 1 << 40;

#[derive(Debug, Clone, Default)]
pub struct Attempt {
    /// The id of a session or of a delegated call.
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

/// The source that reported some tokens. Several may report the same ones, and `measure` chooses between them.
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
    record_on(db, work_id, attempt, reading, Terms::default()).await
}

pub(crate) async fn record_on(
    db: &mut SqliteConnection,
    work_id: &str,
    attempt: u32,
    reading: &Reading,
    terms: Terms,
) -> Result<()> {
    // A call is often written down before it has finished, so the larger count is the later one.
    let sql = "INSERT INTO spend_readings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET is_fast = max(is_fast, excluded.is_fast),
        hour_cache_write_tokens = max(hour_cache_write_tokens, excluded.hour_cache_write_tokens),
        input_tokens = max(input_tokens, excluded.input_tokens),
        cache_read_tokens = max(cache_read_tokens, excluded.cache_read_tokens),
        cache_write_tokens = max(cache_write_tokens, excluded.cache_write_tokens),
        output_tokens = max(output_tokens, excluded.output_tokens),
        cost_usd = ifnull(excluded.cost_usd, cost_usd), model = ifnull(excluded.model, model)";
    let usage = &reading.usage;
    let count = |tokens: u64| tokens.min(MOST_TOKENS) as i64;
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
        .bind(count(terms.hour_cache_write_tokens))
        .bind(terms.is_fast)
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

/// Makes a review's usage attempt 0 of the work that it reviewed, so that it counts against that work's budget and
/// savings. Repeating it changes nothing.
pub(crate) async fn charge_review(core: &Core, review: &SessionId, work: &SessionId) -> Result<()> {
    let statements = [
        "INSERT OR IGNORE INTO spend_attempts
         SELECT ?2, 0, project_id, ticket, harness, tier, model, failed, started_at FROM spend_attempts WHERE work_id = ?1",
        "UPDATE spend_readings SET work_id = ?2, attempt = 0, key = 'review ' || key WHERE work_id = ?1",
        "DELETE FROM spend_attempts WHERE work_id = ?1 AND work_id != ?2",
    ];
    let mut tx = core.store.begin().await?;
    for sql in statements {
        sqlx::query(sql).bind(review.as_str()).bind(work.as_str()).execute(&mut *tx).await?;
    }
    Ok(tx.commit().await?)
}

/// An attempt with its readings, added up for each conversation, witness and model. A call that may have a
/// long-context rate stays apart.
pub(super) type Entry = (Attempt, Vec<(Reading, Terms)>);

macro_rules! entries_where {
    ($condition:literal) => {
        concat!(
            "SELECT a.*, conversation, witness, r.model AS used_model, sum(input_tokens) AS input,
                sum(cache_read_tokens) AS cache_read, sum(cache_write_tokens) AS cache_write,
                sum(output_tokens) AS output, sum(cost_usd) AS cost, max(estimated) AS estimated,
                sum(hour_cache_write_tokens) AS hour_cache_write, is_fast, witness = 'calls' AND count(*) = 1 AS is_one_call
             FROM spend_attempts a LEFT JOIN spend_readings r USING (work_id, attempt) WHERE ",
            $condition,
            " GROUP BY work_id, attempt, conversation, witness, r.model, cost_usd IS NULL, is_fast,
                iif(witness = 'calls' AND input_tokens + cache_read_tokens + cache_write_tokens > ?, key, '')
             ORDER BY work_id, attempt"
        )
    };
}

/// All attempts of the work that began an attempt at or after `since`.
pub(super) async fn since(store: &Store, since: i64, prices: &Prices) -> Result<Vec<Entry>> {
    let sql = entries_where!("work_id IN (SELECT work_id FROM spend_attempts WHERE started_at >= ?)");
    entries(sqlx::query(sql).bind(since).bind(long_context(prices)).fetch_all(store.reader()).await?)
}

pub(super) async fn of_work(store: &Store, work_id: &str, prices: &Prices) -> Result<Vec<Entry>> {
    let query = sqlx::query(entries_where!("work_id = ?")).bind(work_id).bind(long_context(prices));
    entries(query.fetch_all(store.reader()).await?)
}

fn long_context(prices: &Prices) -> i64 {
    prices.shortest_long_context().min(MOST_TOKENS) as i64
}

fn entries(rows: Vec<SqliteRow>) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    for row in rows {
        let attempt = attempt_in(&row)?;
        let reading = reading_in(&row, &attempt)?;
        match entries.last_mut() {
            Some((last, readings)) if last.work_id == attempt.work_id && last.number == attempt.number => {
                readings.extend(reading);
            }
            _ => entries.push((attempt, Vec::from_iter(reading))),
        }
    }
    Ok(entries)
}

fn attempt_in(row: &SqliteRow) -> Result<Attempt> {
    Ok(Attempt {
        work_id: row.try_get("work_id")?,
        number: row.try_get("attempt")?,
        project_id: row.try_get("project_id")?,
        ticket: row.try_get("ticket")?,
        harness: row.try_get("harness")?,
        tier: row.try_get::<Option<&str>, _>("tier")?.and_then(|tier| tier.parse().ok()),
        model: row.try_get("model")?,
        failed: row.try_get("failed")?,
        started_at: row.try_get("started_at")?,
    })
}

/// `None` for the one row of an attempt that has no readings.
fn reading_in(row: &SqliteRow, attempt: &Attempt) -> Result<Option<(Reading, Terms)>> {
    let Some(witness) = row.try_get::<Option<&str>, _>("witness")? else { return Ok(None) };
    let usage = Usage {
        model: row.try_get::<Option<String>, _>("used_model")?.or_else(|| attempt.model.clone()),
        input_tokens: row.try_get("input")?,
        cache_read_tokens: row.try_get("cache_read")?,
        cache_write_tokens: row.try_get("cache_write")?,
        output_tokens: row.try_get("output")?,
        cost_usd: row.try_get("cost")?,
        estimated: row.try_get("estimated")?,
    };
    let witness = store::from_variant_name(witness)?;
    let terms = Terms {
        hour_cache_write_tokens: row.try_get("hour_cache_write")?,
        is_fast: row.try_get("is_fast")?,
        is_one_call: row.try_get("is_one_call")?,
    };
    let reading = Reading { conversation: row.try_get("conversation")?, witness, key: String::new(), usage, at: None };
    Ok(Some((reading, terms)))
}
