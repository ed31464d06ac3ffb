//! When a pattern has proved itself. No I/O.

use tommy_proto::ops::{learning::Lane, routing::Tier};

use super::{Work, pattern};

/// Only a pattern's latest runs are judged, so an old rework is lived down.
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
    match pattern::speaks_of_own_code(pattern) {
        true => local.map(|runs| (Lane::Project, runs)),
        false => SHARED.met_by(everywhere).map(|runs| (Lane::Shared, runs)),
    }
}

impl Gate {
    fn met_by<'a>(&self, runs: &'a [Work]) -> Option<&'a [Work]> {
        // A sum of tenths may fall short of an equal threshold by a rounding error.
        let is_good = |latest: &&[Work]| mean_quality(latest) + 1e-9 >= self.quality;
        runs.get(..self.runs).filter(is_good).filter(|latest| latest.iter().all(|run| run.reworks == 0))
    }
}

pub(super) fn mean_quality(runs: &[Work]) -> f64 {
    runs.iter().map(quality).sum::<f64>() / runs.len().max(1) as f64
}

fn quality(run: &Work) -> f64 {
    let penalties = [(run.escalated, 0.25), (run.fell_back, 0.10), (run.output.trim().is_empty(), 0.20)];
    let penalty: f64 = penalties.iter().filter(|(applies, _)| *applies).map(|(_, penalty)| penalty).sum();
    let base = if run.succeeded { 1.0 } else { 0.2 };
    (base - penalty - (0.12 * f64::from(run.reworks)).min(0.30)).max(0.0)
}
