//! The windows of each harness's subscription: the latest readings, their pace, and the room that they leave.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use tommy_proto::{
    Result,
    ops::quota::{Quota, Window},
};

use crate::base::{service::Core, store};

/// Limit (spend): Age of a quota reading. It is shown as old, with no pace.
const FRESH_FOR: Duration = Duration::from_secs(30 * 60);
/// Limit (spend): Time that a window is kept after its harness has stopped reporting it. It is forgotten.
const UNREPORTED_LIFE: Duration = Duration::from_secs(30 * 86_400);
/// Limit (spend): Windows in one report of a harness. The rest are ignored.
const MOST_WINDOWS: usize = 16;
/// A reset that is given as a time from now wanders by this much between readings.
const RESET_SLACK_MS: u64 = 120_000;

#[derive(Serialize, Deserialize)]
struct Reading {
    window: Window,
    at: i64,
    /// The times and percentages of some earlier readings of this window, oldest first.
    earlier: Vec<(i64, f64)>,
}

/// Takes note of what a harness said at the time `at`. A window keeps its newest reading.
pub(crate) async fn record(core: &Core, harness: &str, windows: &[Window], at: i64) -> Result<()> {
    if windows.is_empty() {
        return Ok(());
    }
    let at = at.min(store::now());
    let mut tx = core.store.begin().await?;
    for window in windows.iter().filter(|it| it.minutes > 0 && it.used_percent >= 0.0).take(MOST_WINDOWS) {
        let stored = sqlx::query_scalar("SELECT reading FROM quota_windows WHERE harness = ? AND name = ?");
        let last: Option<Json<Reading>> = stored.bind(harness).bind(window.name()).fetch_optional(&mut *tx).await?;
        let earlier = match last {
            Some(last) if last.at > at || (last.at == at && last.window == *window) => continue,
            Some(Json(last)) if last.is_same_period(window) => last.into_history(),
            _ => Vec::new(),
        };
        let reading = Reading { window: window.clone(), at, earlier };
        let save = sqlx::query("INSERT OR REPLACE INTO quota_windows VALUES (?, ?, ?, ?)");
        save.bind(harness).bind(window.name()).bind(at).bind(Json(reading)).execute(&mut *tx).await?;
    }
    let forget = sqlx::query("DELETE FROM quota_windows WHERE harness = ? AND observed_at < ?");
    forget.bind(harness).bind(at - UNREPORTED_LIFE.as_millis() as i64).execute(&mut *tx).await?;
    tx.commit().await?;
    core.announce_change();
    Ok(())
}

pub(crate) async fn list(core: &Core) -> Result<Vec<Quota>> {
    let now = store::now();
    Ok(readings(core).await?.into_iter().map(|(harness, reading)| reading.describe(harness, now)).collect())
}

/// A window that is used up to some share, and so bars work until it resets.
pub(crate) struct Full {
    pub harness: String,
    pub window: Window,
    pub until: Timestamp,
}

/// The windows that have at least `percent` used. An old reading counts, since use only grows until the reset.
pub(crate) async fn used_up_to(core: &Core, percent: f64) -> Result<Vec<Full>> {
    let full = |(harness, Json(Reading { window, .. })): (String, Json<Reading>)| {
        let until = window.resets_at.filter(|&reset| reset > Timestamp::now())?;
        (window.models.is_none() && window.used_percent >= percent).then_some(Full { harness, window, until })
    };
    Ok(readings(core).await?.into_iter().filter_map(full).collect())
}

async fn readings(core: &Core) -> Result<Vec<(String, Json<Reading>)>> {
    let sql = "SELECT harness, reading FROM quota_windows ORDER BY harness, reading ->> '$.window.minutes', name";
    Ok(sqlx::query_as(sql).fetch_all(core.store.reader()).await?)
}

impl Reading {
    fn length_ms(&self) -> i64 {
        i64::from(self.window.minutes) * 60_000
    }

    fn is_same_period(&self, next: &Window) -> bool {
        let resets = self.window.resets_at.zip(next.resets_at);
        resets.is_some_and(|(one, other)| one.as_millisecond().abs_diff(other.as_millisecond()) < RESET_SLACK_MS)
    }

    /// Keeps at most one reading for each fiftieth of the window.
    fn into_history(mut self) -> Vec<(i64, f64)> {
        if self.earlier.last().is_none_or(|(at, _)| self.at - at >= self.length_ms() / 50) {
            self.earlier.push((self.at, self.window.used_percent));
        }
        self.earlier
    }

    fn describe(&self, harness: String, now: i64) -> Quota {
        let ends = self.window.resets_at.map_or(self.at + self.length_ms(), Timestamp::as_millisecond);
        let mut quota = Quota::default();
        quota.harness = harness;
        quota.window = self.window.name();
        quota.used_percent = self.window.used_percent;
        quota.resets_at = self.window.resets_at;
        quota.observed_at = store::timestamp(self.at);
        quota.has_reset = ends <= now;
        quota.stale = quota.has_reset || now - self.at > FRESH_FOR.as_millis() as i64;
        if !quota.stale {
            quota.runs_out_at = self.runs_out_at().map(store::timestamp);
        }
        quota
    }

    /// The pace is that since a reading at least a tenth of the window ago, or else since the window began.
    fn runs_out_at(&self) -> Option<i64> {
        let reset = self.window.resets_at?.as_millisecond();
        let used = self.window.used_percent;
        let recent = self.earlier.iter().rfind(|(at, _)| self.at - at >= self.length_ms() / 10);
        let (since, used_then) = recent.copied().unwrap_or((reset - self.length_ms(), 0.0));
        if used <= used_then || used >= 100.0 || since >= self.at {
            return None;
        }
        let left_ms = (100.0 - used) * (self.at - since) as f64 / (used - used_then);
        (left_ms < (reset - self.at) as f64).then(|| self.at + left_ms as i64)
    }
}
