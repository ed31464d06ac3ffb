//! Reads the changed files once, and shows each line to every rule. It blocks.

use std::collections::{BTreeMap, HashSet};

use tommy_proto::{Code, Error, Result, ops::corpus::Entry};

use super::{
    Outcome,
    overlap::{ADDED, Overlap, REMOVED},
    pattern::PatternCheck,
};
use crate::{
    base::redact::Redactor,
    knowledge::corpus::{
        rules::words,
        tree::{
            Changed, Repository,
            lines::{Comparison, Line},
        },
    },
};

/// Asking memnos about this many takes about a minute.
/// Limit (rules): Different words in a change, with memnos. The verdict is `unverified`.
const LARGEST_VOCABULARY: usize = 300_000;

#[derive(Default)]
pub(super) struct Scan {
    pub patterns: Vec<PatternCheck>,
    pub words: Overlap,
    pub redactor: Redactor,
    pub unseen: Vec<String>,
}

impl Scan {
    /// What was found, and how many characters changed.
    pub(super) fn run(mut self, repository: &Repository, changed: &[Changed]) -> Result<(Vec<(Outcome, Entry)>, u64)> {
        let mut contents = repository.contents()?;
        let mut characters = 0;
        for file in changed {
            characters += file.path.chars().count() as u64;
            let mut covering: Vec<&mut PatternCheck> =
                self.patterns.iter_mut().filter_map(|pattern| pattern.enter(file)).collect();
            // Files in Git LFS are large, so they are read only for a pattern that covers them.
            let mut read = |id: &Option<String>| match covering.is_empty() {
                true => contents.get(id.as_deref()).map(Some),
                false => contents.get_unfiltered(id.as_deref()),
            };
            let (Some(old), Some(new)) = (read(&file.old)?, read(&file.new)?) else {
                self.unseen.push(file.path.clone());
                continue;
            };
            let Comparison { mut old, mut new } = Comparison::new(old, new)?;
            // A file that states rules shares every word with them.
            let states_rules = [&file.path, &file.old_path].into_iter().any(|path| self.words.sources.contains(path));
            let reads_words = !old.is_binary && !new.is_binary && !states_rules;
            let mut count =
                |line: &Line| characters += if line.is_changed { line.text.chars().count() as u64 + 1 } else { 0 };
            old.visit(|line| {
                count(&line);
                if reads_words {
                    self.words.see(REMOVED, &line);
                }
            })?;
            new.visit(|line| {
                count(&line);
                covering.iter_mut().for_each(|pattern| pattern.see(file, &line, &self.redactor));
                if reads_words {
                    self.words.see(ADDED, &line);
                }
            })?;
            covering.into_iter().for_each(|pattern| pattern.leave(file));
            self.words.leave(file, &self.redactor);
        }
        let checked = self.patterns.into_iter().map(|pattern| pattern.conclude(&self.unseen));
        Ok((checked.chain(self.words.conclude()).collect(), characters))
    }
}

/// One word for each stem in the changed lines, in alphabetical order and without secrets.
pub(super) fn vocabulary(repository: &Repository, changed: &[Changed], redactor: &Redactor) -> Result<Vec<String>> {
    let mut contents = repository.contents()?;
    let mut seen = HashSet::<String>::new();
    for file in changed {
        let old = contents.get(file.old.as_deref())?;
        let new = contents.get(file.new.as_deref())?;
        let Comparison { old, new } = Comparison::new(old, new)?;
        for mut version in [old, new].into_iter().filter(|version| !version.is_binary) {
            // As a stream, since a private key is known by a line before it.
            let mut cleaned = crate::base::redact::Stream::new(redactor.clone());
            let mut learn = |text: &str| {
                // Long runs of letters, digits and nothing else are hashes or encoded data.
                for run in crate::base::words::split(text).filter(|run| run.len() <= 60) {
                    words::each_word(run, |word| {
                        let is_wanted = word.len() >= 4 && word.is_ascii();
                        if is_wanted && seen.len() <= LARGEST_VOCABULARY && !seen.contains(word) {
                            seen.insert(word.to_owned());
                        }
                    });
                }
            };
            version.visit(|line| {
                if line.is_changed {
                    learn(&cleaned.push(format!("{}\n", line.text).as_bytes()));
                }
            })?;
            learn(&cleaned.finish());
        }
    }
    if seen.len() > LARGEST_VOCABULARY {
        return Err(Error::new(Code::TooLarge, format!("the change has over {LARGEST_VOCABULARY} different words")));
    }
    let by_stem: BTreeMap<_, _> =
        seen.iter().filter_map(|word| Some((words::stem(word)?, word.to_lowercase()))).collect();
    Ok(by_stem.into_values().collect())
}
