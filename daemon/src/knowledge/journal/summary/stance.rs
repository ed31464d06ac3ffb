//! What a decision is for and against, and whether a later sentence overturns it.

use std::collections::BTreeSet;

use super::{cues, statement::Statement, wording::without_lead};
use crate::base::words;

pub(super) type Topics = BTreeSet<String>;

/// "Use Redis for the queue, not a table" chooses `redis`, on the subject `queue`, and rejects `table`.
#[derive(Debug, Default)]
pub(super) struct Stance {
    pub chosen: Topics,
    pub subject: Topics,
    pub rejected: Topics,
}

impl Stance {
    pub(super) fn of(statement: &Statement) -> Self {
        let mut rest = without_reason(without_lead(&statement.words));
        let mut affirmed = String::new();
        let mut rejected = Topics::new();
        while let Some(marker) = cues::REJECTING.find(rest) {
            affirmed += &rest[..marker.start()];
            let phrase = &rest[marker.end() - 1..];
            let ends = [" , ", " : ", " with ", " to ", " and ", " but "].iter().filter_map(|end| phrase.find(end));
            let (phrase, after) = phrase.split_at(ends.min().unwrap_or(phrase.len() - 1));
            let package = cues::PACKAGE.captures(phrase).filter(|it| !words::is_general(&words::stem(&it[1])));
            rejected.extend(topics(package.as_ref().map_or(phrase, |it| &it[1])));
            rest = after;
        }
        affirmed += rest;
        let halves = |link: &str| {
            let mut halves =
                affirmed.match_indices(link).map(|(at, _)| (topics(&affirmed[..at]), topics(&affirmed[at..])));
            halves.find(|(before, after)| !before.is_empty() && !after.is_empty())
        };
        let subject_first = || [" as ", " in ", " is ", " are ", " uses ", " on ", " to "].into_iter().find_map(halves);
        let (chosen, subject) = halves(" for ")
            .or_else(|| subject_first().map(|(subject, chosen)| (chosen, subject)))
            .unwrap_or_else(|| (topics(&affirmed), Topics::new()));
        Self { chosen, subject, rejected }
    }

    /// What a no to it says.
    pub(super) fn opposite(self) -> Self {
        Self { chosen: self.rejected, subject: self.subject, rejected: self.chosen }
    }

    pub(super) fn affirmed(&self) -> Topics {
        &self.chosen | &self.subject
    }

    /// Whether this decision says the same as an earlier one, or something that cannot hold beside it.
    pub(super) fn supersedes(&self, earlier: &Self, are_choices: bool) -> bool {
        let affirmed = self.affirmed();
        let without_figures = |topics: &Topics| -> Topics {
            topics.iter().filter(|topic| !topic.starts_with(|c: char| c.is_ascii_digit())).cloned().collect()
        };
        let is_restated = without_figures(&affirmed) == without_figures(&earlier.affirmed())
            && self.rejected == earlier.rejected
            && !(affirmed.is_empty() && self.rejected.is_empty());
        let takes_rejected = !earlier.rejected.is_empty()
            && earlier.rejected.is_subset(&affirmed)
            && !earlier.rejected.is_disjoint(&self.chosen)
            && self.shares_subject(earlier);
        let is_rival = are_choices
            && !self.subject.is_empty()
            && self.subject == earlier.subject
            && !earlier.chosen.is_subset(&self.chosen);
        is_restated || takes_rejected || is_rival || self.rejects(earlier)
    }

    /// Whether it turns down what the earlier one chose, and names nothing else while doing so.
    pub(super) fn rejects(&self, earlier: &Self) -> bool {
        self.rejected.is_subset(&earlier.affirmed())
            && !self.rejected.is_disjoint(&earlier.chosen)
            && self.chosen.is_disjoint(&earlier.chosen)
            && (self.shares_subject(earlier) || self.chosen.is_empty())
    }

    /// Whether a sentence about going back names the earlier decision's subject, and no other.
    pub(super) fn reverts(&self, earlier: &Self) -> bool {
        let has_subject = |named: &Topics| !earlier.subject.is_empty() && earlier.subject.is_subset(named);
        let names_both = has_subject(&self.rejected) && !self.rejected.is_disjoint(&earlier.chosen);
        let is_same_subject = |named: &Topics| !named.is_empty() && named.is_subset(&earlier.subject);
        let goes_elsewhere = !self.chosen.is_empty() && !earlier.chosen.is_subset(&self.chosen);
        names_both || (goes_elsewhere && (is_same_subject(&self.subject) || is_same_subject(&self.rejected)))
    }

    fn shares_subject(&self, other: &Self) -> bool {
        self.subject.is_empty() || other.subject.is_empty() || !self.subject.is_disjoint(&other.subject)
    }
}

/// The roots of the words that say what a text is about.
pub(super) fn topics(text: &str) -> Topics {
    let lower = text.to_lowercase();
    let telling = words::split(&lower).filter(|word| !words::is_stop(word) && !words::listed(cues::FILLER, word));
    telling.map(words::stem).collect()
}

pub(super) fn without_reason(words: &str) -> &str {
    let reasons =
        [" because ", " since ", " so that ", " , so ", " , as ", " , which ", " , it's ", " , it was ", " , i "];
    let start = reasons.iter().filter_map(|reason| words.find(reason)).filter(|&at| at > 0).min();
    start.map_or(words, |at| &words[..=at])
}
