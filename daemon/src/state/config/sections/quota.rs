//! Settings for a subscription's quota.

use std::{fmt, str::FromStr, time::Duration};

use tommy_proto::Result;

use crate::state::config::Reader;

#[derive(Debug, Clone)]
pub(crate) struct Settings {
    /// `QUOTA_RESERVE`: the percentage of each window in which no headless run starts.
    pub reserve: f64,
    /// `QUOTA_WAIT`: the furthest reset that a run waits for.
    pub longest_wait: Duration,
}

pub(crate) fn read(r: &mut Reader) -> Result<Settings> {
    Ok(Settings {
        reserve: r.parsed("QUOTA_RESERVE", Percent(20.0))?.0,
        // A day more than the longest window.
        longest_wait: r.conf("QUOTA_WAIT", Duration::from_secs(8 * 86_400))?,
    })
}

struct Percent(f64);

impl FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("off") {
            return Ok(Self(0.0));
        }
        match text.strip_suffix('%').unwrap_or(text).trim().parse::<f64>() {
            Ok(share) if share > 0.0 && share < 1.0 && !text.ends_with('%') => {
                Err("a fraction could be misread, so write a percentage such as 20%")
            }
            Ok(percent @ 0.0..100.0) => Ok(Self(percent)),
            _ => Err("write a percentage from 0% to 99%, such as 20%"),
        }
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}
