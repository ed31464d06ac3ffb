//! When a pattern has proved itself. No I/O.

use tommy_proto::ops::{learning::Lane, routing::Tier};

use super::{
    pattern,
    work::{Work, mean_quality},
};

/// Only a pattern's latest runs are judged, so an old rework stops counting.
const LOCAL: Gate = Gate { runs: 5, quality: 0.70 };
const SHARED: Gate = Gate { runs: 10, quality: 0.85 };

struct Gate {
    runs: usize,
    quality: f64,
}

/// The first lane whose gate is met, and the runs that meet it. Both lists are newest first.
pub(super) fn passed<'a>(pattern: &str, here: &'a [Work], everywhere: &'a [Work]) -> Option<(Lane, &'a [Work])> {
    let local = LOCAL.met_by(here);
    if let Some(runs) = local.filter(|runs| runs.iter().all(|run| run.tier == Some(Tier::Low))) {
        return Some((Lane::Cost, runs));
    }
    if pattern::is_about_own_code(pattern) {
        local.map(|runs| (Lane::Project, runs))
    } else {
        SHARED.met_by(everywhere).map(|runs| (Lane::Shared, runs))
    }
}

impl Gate {
    fn met_by<'a>(&self, runs: &'a [Work]) -> Option<&'a [Work]> {
        // A sum of tenths may fall short of an equal threshold by a rounding error.
        let is_good = |latest: &&[Work]| mean_quality(latest) + 1e-9 >= self.quality;
        runs.get(..self.runs).filter(is_good).filter(|latest| latest.iter().all(|run| run.reworks == 0))
    }
}
