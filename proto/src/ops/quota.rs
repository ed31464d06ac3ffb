//! The windows of a subscription, as the harnesses report them.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::session::{Launched, Terminal};
use crate::{Empty, op, text};

/// The latest reading of each window. It waits for no transcript and no harness.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ListQuota {}
op!(ListQuota, "quota.list" => Vec<Quota>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Quota {
    pub harness: String,
    /// Its length, such as `5h` or `7d`, and then the models that it is for, unless it is for all.
    pub window: String,
    /// At `observed_at`.
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
    pub observed_at: Timestamp,
    /// The reading is too old to be relied on.
    pub stale: bool,
    /// The window has ended since the reading, and nothing is known of the next.
    pub has_reset: bool,
    /// When the present pace uses it up, if that is before the reset.
    pub runs_out_at: Option<Timestamp>,
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let left = |until: Timestamp| text::span(until.as_second() - Timestamp::now().as_second());
        write!(f, "{} {}: ", self.harness, self.window)?;
        if self.has_reset {
            return write!(f, "has reset since an old reading of {:.0}%", self.used_percent);
        }
        write!(f, "{:.0}% used", self.used_percent)?;
        if let Some(reset) = self.resets_at {
            write!(f, ", resets in {}", left(reset))?;
        }
        match self.runs_out_at {
            _ if self.stale => write!(f, " (old reading, {} ago)", text::age(self.observed_at)),
            Some(end) => write!(f, ", runs out in {} at this pace", left(end)),
            None if self.used_percent < 100.0 && self.resets_at.is_some() => write!(f, ", lasts at this pace"),
            None => Ok(()),
        }
    }
}

/// Asks the harnesses that can be asked, if their readings are not recent. No model is called.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RefreshQuota {}
op!(RefreshQuota, "quota.refresh" => Empty);

/// What the harness of the caller's session has just said.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReportQuota {
    pub windows: Vec<Window>,
}
op!(ReportQuota, "quota.report" => Empty);

/// One window, in terms that are the same for every harness.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Window {
    pub minutes: u32,
    /// `None` if it limits all models.
    pub models: Option<String>,
    pub used_percent: f64,
    pub resets_at: Option<Timestamp>,
}

impl Window {
    /// From an object of Claude Code's with members such as `five_hour` and `seven_day_opus`. Each place that has one
    /// spells the used share in its own way, so `percent` reads that.
    pub fn of_claude(windows: &Value, percent: impl Fn(&Value) -> Option<f64>) -> Vec<Self> {
        let read = |(name, window): (&String, &Value)| {
            let lengths = [("five_hour", 300), ("seven_day", 10_080)];
            let (rest, minutes) =
                lengths.iter().find_map(|(start, minutes)| Some((name.strip_prefix(start)?, *minutes)))?;
            let reset = window.get("resets_at").unwrap_or(&window["resetsAt"]);
            let resets_at = match reset.as_str() {
                Some(date) => date.parse().ok(),
                None => reset.as_f64().and_then(|second| Timestamp::from_second(second as i64).ok()),
            };
            let models = rest.strip_prefix('_').map(str::to_owned);
            Some(Self { minutes, models, used_percent: percent(window)?, resets_at })
        };
        windows.as_object().into_iter().flatten().filter_map(read).collect()
    }

    pub fn name(&self) -> String {
        let length = match self.minutes {
            minutes if minutes % 1440 == 0 => format!("{}d", minutes / 1440),
            minutes if minutes % 60 == 0 => format!("{}h", minutes / 60),
            minutes => format!("{minutes}m"),
        };
        match &self.models {
            Some(models) => format!("{length} {}", text::one_line(models, 40)),
            None => length,
        }
    }
}

/// Ends an interactive session, and continues its work in a new, detached one on another harness.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MoveSession {
    pub id: String,
    /// By default, one that has room.
    pub harness: Option<String>,
    /// The new session gets a PTY like this one.
    pub terminal: Option<Terminal>,
}
op!(MoveSession, "session.move" => Launched);
