//! Which subtasks declare a file in common, and so must never run side by side.

use std::collections::HashMap;

use fixedbitset::FixedBitSet;
use tommy_proto::ops::plan::Subtask;

use super::paths;

/// For each subtask, the others that it clashes with. Two that only read do not clash.
pub(super) fn find(subtasks: &[&Subtask]) -> Vec<FixedBitSet> {
    let nobody = || FixedBitSet::with_capacity(subtasks.len());
    let claims: Vec<Vec<String>> =
        subtasks.iter().map(|task| task.target_files.iter().map(|path| claim(path)).collect()).collect();
    // For each claimed path: who claims exactly that, and who claims it or something inside it.
    let mut claimants: HashMap<&str, (FixedBitSet, FixedBitSet)> = HashMap::new();
    let each_claim = || claims.iter().enumerate().flat_map(|(at, own)| own.iter().map(move |path| (at, path.as_str())));
    for (at, path) in each_claim() {
        claimants.entry(path).or_insert_with(|| (nobody(), nobody())).0.insert(at);
    }
    let mut clashes = vec![nobody(); subtasks.len()];
    for (at, path) in each_claim() {
        for enclosing in paths::with_parent_folders(path).chain([""]) {
            if let Some((exact, inside)) = claimants.get_mut(enclosing) {
                clashes[at].union_with(exact);
                inside.insert(at);
            }
        }
    }
    for (at, path) in each_claim() {
        clashes[at].union_with(&claimants[path].1);
    }
    let readers: FixedBitSet = (0..subtasks.len()).filter(|&at| subtasks[at].is_read_only()).collect();
    for (at, others) in clashes.iter_mut().enumerate() {
        others.remove(at);
        if readers.contains(at) {
            others.difference_with(&readers);
        }
    }
    clashes
}

/// A glob claims its whole folder. Case is ignored, as macOS ignores it.
fn claim(path: &str) -> String {
    let parts = path.split('/').take_while(|part| !paths::is_glob(part)).filter(|part| !matches!(*part, "" | "."));
    parts.collect::<Vec<_>>().join("/").to_lowercase()
}
