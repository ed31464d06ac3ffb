//! Cuts turns into sentences, and judges from their wording what each one does.

use std::collections::HashSet;

use super::cues::{self, Cues};
use crate::{base::words, knowledge::memory};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    Hinted,
    Committed,
    Declared,
}

#[derive(Debug)]
pub(super) struct Statement {
    pub turn: usize,
    pub by_user: bool,
    pub text: String,
    /// How plainly it decides something.
    pub weight: Option<Weight>,
    /// How plainly it goes against something earlier.
    pub disagreement: Option<Disagreement>,
    /// It says why something happens.
    pub is_finding: bool,
    /// The starts of the words that say what it is about.
    pub topics: HashSet<String>,
    /// Lower case, with a space on each side of every word.
    words: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Disagreement {
    /// It denies or limits something, which matters only if it is about the same thing.
    Denies,
    /// It changes course.
    Replaces,
    /// It calls something wrong.
    Corrects,
}

impl Statement {
    pub(super) fn is_open_question(&self) -> bool {
        self.text.ends_with(['?', '？']) || self.has(&cues::PROPOSING)
    }

    /// Whether it reads as a yes, a no or a pick.
    pub(super) fn is_verdict(&self) -> bool {
        self.starts(&cues::VERDICTS) || self.words.trim().len() == 1
    }

    /// Whether its subject is something that was said, which it need not name.
    pub(super) fn refers_back(&self) -> bool {
        self.topics.len() <= 2 || self.has(&cues::REFERRING)
    }

    fn new(turn: usize, by_user: bool, text: &str, is_listed_decision: bool) -> Self {
        let lower = text.to_lowercase().replace('’', "'");
        let words = words::padded(words::split_keeping_apostrophes(&lower));
        let topic_words = words.split([' ', '\'']).filter(|word| word.len() > 2 && !cues::FILLER.holds(word));
        let topics = topic_words.map(|word| word.trim_end_matches('s').chars().take(4).collect()).collect();
        let text = text.to_owned();
        let mut it = Self { turn, by_user, text, weight: None, disagreement: None, is_finding: false, topics, words };
        it.is_finding = it.has(&cues::FINDINGS);
        it.weight = if is_listed_decision { Some(Weight::Declared) } else { it.weigh() };
        it.disagreement = if memory::is_correction(&it.text) || it.has(&cues::CONCEDING) {
            Some(Disagreement::Corrects)
        } else if it.has(&cues::REPLACING) {
            Some(Disagreement::Replaces)
        } else {
            (it.has(&cues::DENYING) || it.words.contains("n't ")).then_some(Disagreement::Denies)
        };
        it
    }

    fn weigh(&self) -> Option<Weight> {
        if self.starts(&cues::LABELS) {
            return Some(Weight::Declared);
        }
        if self.is_open_question() || self.has(&cues::UNSURE) || self.words.starts_with(" if ") {
            return None;
        }
        let is_order = self.starts(&cues::ORDERS) || self.has(&cues::RULES) || self.words.ends_with(" it is ");
        let sets_a_figure = self.words.split(" is ").skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        if self.has(&cues::DECLARED) {
            Some(Weight::Declared)
        } else if self.is_finding || self.has(&cues::COMMITTED) || (self.by_user && (is_order || sets_a_figure)) {
            Some(Weight::Committed)
        } else {
            (is_order || sets_a_figure || self.has(&cues::HINTED)).then_some(Weight::Hinted)
        }
    }

    fn has(&self, cues: &Cues) -> bool {
        cues.is_in(&self.words)
    }

    fn starts(&self, cues: &Cues) -> bool {
        let after_lead = self.words[1..].split_once(' ').filter(|(lead, _)| cues::LEADS.holds(lead));
        cues.starts(&self.words[1..]) || after_lead.is_some_and(|(_, rest)| cues.starts(rest))
    }
}

/// The sentences of one turn, without its code blocks.
pub(super) fn split(turn: usize, by_user: bool, text: &str) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut under_decisions = false;
    let mut in_list = false;
    for line in prose_lines(text) {
        let item = without_bullet(&line);
        let plain = item.trim_start_matches(['#', '>', ' ']).replace("**", "");
        if line.starts_with('#') || plain.ends_with(':') {
            let heading = Statement::new(turn, by_user, &plain, false);
            under_decisions = heading.weight >= Some(Weight::Committed);
            let is_bare_label = (under_decisions || line.starts_with('#')) && plain.split(' ').count() <= 2;
            in_list = false;
            if !is_bare_label {
                statements.push(heading);
            }
            continue;
        }
        let is_item = item.len() < line.len();
        under_decisions &= is_item || !in_list;
        in_list = is_item;
        for (index, sentence) in sentences(&plain).enumerate() {
            statements.push(Statement::new(turn, by_user, sentence, under_decisions && index == 0));
        }
        under_decisions &= is_item;
    }
    statements
}

/// With hard-wrapped lines joined again.
fn prose_lines(text: &str) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    let mut in_code = false;
    for line in text.lines().map(str::trim) {
        let is_fence = line.starts_with("```") && line.matches("```").count() == 1;
        in_code ^= is_fence;
        if is_fence || in_code || !line.contains(char::is_alphanumeric) {
            continue;
        }
        let is_unfinished = |last: &str| last.len() > 50 && !last.ends_with(['.', '!', '?', ':']);
        match lines.last_mut() {
            Some(last) if is_unfinished(last) && line.starts_with(char::is_lowercase) => last.extend([" ", line]),
            _ => lines.push(line.to_owned()),
        }
    }
    lines
}

fn without_bullet(line: &str) -> &str {
    let numbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[&str] = if numbered.len() < line.len() { &[". ", ") "] } else { &["- ", "* ", "• "] };
    marks.iter().find_map(|mark| numbered.strip_prefix(mark)).unwrap_or(line)
}

fn sentences(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let ends = |&(at, mark): &(usize, &str)| {
            let is_abbreviation = ["e.g", "i.e", "vs", "etc"].iter().any(|short| line[..at].ends_with(short));
            !mark.is_ascii() || (line[at + 1..].starts_with(' ') && !is_abbreviation)
        };
        let end = line.match_indices(['.', '!', '?', '。', '！', '？']).find(ends).map(|(at, mark)| at + mark.len());
        let (sentence, rest) = line.split_at(end.unwrap_or(line.len()));
        line = rest.trim_start();
        (!sentence.is_empty()).then_some(sentence)
    })
}
