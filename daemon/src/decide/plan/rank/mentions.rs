//! The files that a text points at: by a path, a link, a frame of a traceback, or a module's dotted name.

use std::collections::{HashMap, HashSet};

use super::terms;
use crate::{
    base::words,
    decide::plan::{file_kind, listing::Listing, paths},
};

/// More files than this with one name, and the name says nothing.
const MAX_NAMESAKES: usize = 5;

/// Each file once, in the order of the text, with how sure it is, from 0 to 1, that this file is meant.
pub(super) fn files(text: &str, listing: &Listing) -> Vec<(usize, f64)> {
    let is_in_mention = |c: char| terms::is_in_word(c) || "-./\\:".contains(c);
    let mentions: Vec<Vec<&str>> = words::runs(text, is_in_mention)
        .map(|mention| words::runs(mention, |c| !"./\\:".contains(c)).collect::<Vec<_>>())
        .filter(|pieces| pieces.len() > 1)
        .collect();
    let pieces: HashSet<&str> = mentions.iter().flatten().copied().collect();
    if pieces.is_empty() {
        return Vec::new();
    }
    let mut by_stem: HashMap<&str, Vec<usize>> = HashMap::new();
    for (file, path) in listing.files.iter().enumerate() {
        if let Some(stem) = pieces.get(file_kind::stem(path)) {
            by_stem.entry(stem).or_default().push(file);
        }
    }
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for mention in &mentions {
        let mut fitting = Vec::new();
        for (at, piece) in mention.iter().enumerate() {
            let namesakes = by_stem.get(piece).into_iter().flatten();
            fitting.extend(namesakes.filter_map(|&file| Some((file, fit(mention, at, &listing.files[file])?))));
        }
        let best = fitting.iter().map(|(_, fit)| *fit).max();
        fitting.retain(|(_, fit)| Some(*fit) == best);
        if fitting.len() <= MAX_NAMESAKES {
            let sureness = 1.0 / fitting.len() as f64;
            found.extend(fitting.iter().filter(|(file, _)| seen.insert(*file)).map(|(file, _)| (*file, sureness)));
        }
    }
    found
}

/// How many pieces of a mention agree with `path`, whose stem is the piece at `at`. `None` if it means another file.
fn fit(mention: &[&str], at: usize, path: &str) -> Option<usize> {
    let (folder, name) = paths::split(path);
    let folders: Vec<&str> = folder.split('/').filter(|part| !matches!(*part, "" | "src" | "lib")).collect();
    let before: Vec<&str> = mention[..at].iter().copied().filter(|part| !matches!(*part, "src" | "lib")).collect();
    let shared = folders.iter().rev().zip(before.iter().rev()).take_while(|(a, b)| a == b).count();
    let has_ending = name.contains('.') && mention[at..].starts_with(&name.split('.').collect::<Vec<_>>());
    // One folder in common is not enough: `pandas/core/common.py` is not `xarray/core/common.py`.
    let folders_agree = shared == folders.len() || shared == before.len() || shared > 1;
    let is_module = shared > 0 && file_kind::is_code(path);
    (folders_agree && (has_ending || is_module)).then_some(shared + usize::from(has_ending))
}
