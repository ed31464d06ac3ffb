//! Writes a draft's guidance from the evidence, with no model. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use tommy_proto::{ops::learning::Lane, text};

use super::work::{Work, mean_quality};

/// The most guidance that a prompt gets.
/// Limit (learned agents): Characters of guidance. Your own text is refused, and a draft is cut.
pub(super) const MAX_GUIDANCE_CHARS: usize = 2400;
const EXAMPLES: usize = 3;
const MOST_CHANGED_SHOWN: usize = 5;

/// A shared agent's guidance is used in other projects, so it names nothing from this one.
pub(super) fn instructions(pattern: &str, lane: Lane, runs: &[Work]) -> String {
    let good: Vec<&Work> = runs.iter().filter(|run| run.succeeded).collect();
    let mut lines = vec![format!("For tasks like: {}\n", text::clip(pattern, 300))];
    let went_well = format!("{} of the last {} went well", good.len(), runs.len());
    lines.push(format!("- {went_well}, with no rework (mean quality {:.2}).", mean_quality(runs)));
    if lane == Lane::Cost {
        lines.push("- The low tier was enough each time. Make the change directly, and keep it small.".into());
    } else if let Some(tier) = good.iter().filter_map(|run| run.tier).max() {
        lines.push(format!("- None needed more than the {tier} tier."));
    }
    let mut add_most_changed = |what: &str, part: fn(&Path) -> Option<String>| {
        let most_changed = most_changed(&good, part);
        if !most_changed.is_empty() {
            lines.push(format!("- Most changed {what}: {}.", most_changed.join(", ")));
        }
    };
    if lane == Lane::Shared {
        add_most_changed("files of these kinds", |path| Some(format!("*.{}", path.extension()?.display())));
    } else {
        add_most_changed("these files, so check whether this task must too", |path| Some(path.display().to_string()));
        add_most_changed("files in", |path| {
            Some(format!("{}/", path.parent()?.display())).filter(|folder| folder != "/")
        });
        lines.push("\nEarlier tasks, and how they ended:".into());
        lines.extend(good.iter().take(EXAMPLES).map(|run| example(run)));
    }
    lines.join("\n").chars().take(MAX_GUIDANCE_CHARS).collect()
}

fn example(run: &Work) -> String {
    let task = text::clip(&run.task, 160);
    if run.output.is_empty() { format!("- {task}") } else { format!("- {task} → {}", text::clip(&run.output, 200)) }
}

/// What more than half of the runs have among their files, commonest first.
fn most_changed(runs: &[&Work], part: fn(&Path) -> Option<String>) -> Vec<String> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for run in runs {
        let parts: BTreeSet<String> = run.files.iter().filter_map(|file| part(file.as_ref())).collect();
        parts.into_iter().for_each(|part| *counts.entry(part).or_default() += 1);
    }
    let mut most_changed: Vec<(String, usize)> =
        counts.into_iter().filter(|(_, count)| count * 2 > runs.len()).collect();
    most_changed.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    most_changed.into_iter().take(MOST_CHANGED_SHOWN).map(|(part, _)| text::one_line(&part, 100)).collect()
}
