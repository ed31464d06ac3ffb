//! Cuts turns into sentences, and judges from their wording what each one does.

use std::collections::HashSet;

use crate::memory;

/// Says in so many words that something was decided.
const DECLARED: &[&str] = &[
    "decision",
    "decisions",
    "decided",
    "decide to",
    "decide on",
    "agreed",
    "we agree",
    "settled on",
    "settle on",
    "chose",
    "chosen",
    "opted",
    "opting for",
    "going with",
    "go with",
    "went with",
    "stick with",
    "sticking with",
    "from now on",
    "going forward",
    "remember that",
    "remember to",
    "for the record",
    "conclusion",
    "concluded",
    "standardise on",
    "standardize on",
    "决定",
    "決定",
    "採用",
    "采用",
];

/// Commits to a course, or states what was found.
const COMMITTED: &[&str] = &[
    "we will",
    "we'll",
    "we won't",
    "we use",
    "we are using",
    "we're using",
    "we are going to",
    "we're going to",
    "we should",
    "we must",
    "we never",
    "we always",
    "we don't",
    "we do not",
    "we keep",
    "we store",
    "we picked",
    "i picked",
    "let's use",
    "lets use",
    "let us use",
    "let's keep",
    "let's not",
    "let's make",
    "let's store",
    "switched to",
    "switch to",
    "switching to",
    "migrate to",
    "instead of",
    "rather than",
    "in favour of",
    "in favor of",
    "root cause",
    "caused by",
    "the cause",
    "the fix is",
    "the plan is",
    "the rule is",
    "convention",
    "policy is",
    "must",
    "will use",
    "will be stored",
    "source of truth",
];

/// May be a decision, and is kept if there is room.
const HINTED: &[&str] = &[
    "i'll use",
    "i will",
    "i'll keep",
    "i used",
    "i kept",
    "i went",
    "let's",
    "now uses",
    "now use",
    "should",
    "because",
    "prefer",
    "the bug is",
    "the problem is",
    "on purpose",
    "deliberately",
    "by design",
    "default is",
];

/// How a user lays down a rule.
const ORDERS: &[&str] = &[
    "use",
    "always",
    "never",
    "don't",
    "do not",
    "avoid",
    "keep",
    "prefer",
    "only",
    "stop using",
    "no more",
    "store",
    "remember",
    "note",
    "important",
    "rule",
    "constraint",
    "make sure",
    "i want",
    "i prefer",
    "i don't want",
];

const UNSURE: &[&str] = &[
    "maybe",
    "perhaps",
    "might",
    "could",
    "not sure",
    "whether",
    "not decided",
    "haven't decided",
    "undecided",
    "not yet",
    "no decision",
    "need to decide",
    "let me",
];

const PROPOSING: &[&str] = &["i suggest", "i recommend", "i propose", "i'd suggest", "i'd recommend", "we could"];

const VERDICTS: &[&str] = &[
    "yes",
    "yep",
    "yeah",
    "sure",
    "ok",
    "okay",
    "agreed",
    "approved",
    "go ahead",
    "go for it",
    "do it",
    "do that",
    "sounds good",
    "lgtm",
    "please do",
    "no",
    "nope",
    "option",
    "the first",
    "the second",
    "the former",
    "the latter",
];

/// Changes course without calling the old one wrong.
const REPLACING: &[&str] = &[
    "change of plan",
    "scrap",
    "switch to",
    "switching to",
    "switched to",
    "instead",
    "not anymore",
    "wait",
    "oops",
    "didn't work",
    "doesn't work",
    "did not work",
    "does not work",
    "won't work",
    "is not the",
    "isn't the",
    "was not the",
    "wasn't the",
    "is fine",
    "was fine",
    "not right",
    "wrong",
    "withdraw",
    "drop that",
    "undo",
];

const FILLER: &[&str] = &[
    "the", "and", "for", "that", "this", "with", "was", "were", "are", "not", "but", "you", "use", "will", "have",
    "has", "from", "now", "all", "our", "its", "into", "then", "than", "there", "they", "what", "when", "which",
    "should", "would", "can", "let", "actually", "instead", "decision", "decided", "because", "after", "before", "out",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Hinted,
    Committed,
    Declared,
}

#[derive(Debug)]
pub struct Statement {
    pub turn: usize,
    pub by_user: bool,
    pub text: String,
    /// How plainly it decides something.
    pub weight: Option<Weight>,
    pub corrects: bool,
    /// Lower case, with a space on each side of every word.
    words: String,
}

impl Statement {
    pub fn is_open_question(&self) -> bool {
        self.text.ends_with(['?', '？']) || self.has(PROPOSING)
    }

    /// Whether it reads as a yes, a no or a pick.
    pub fn is_verdict(&self) -> bool {
        self.starts(VERDICTS) || self.words.trim().len() == 1
    }

    /// The starts of the words that say what it is about.
    pub fn topics(&self) -> HashSet<&str> {
        let telling = self.words.split([' ', '\'']).filter(|word| word.len() > 2 && !FILLER.contains(word));
        telling.map(|word| word.trim_end_matches('s')).map(|word| &word[..word.floor_char_boundary(4)]).collect()
    }

    fn new(turn: usize, by_user: bool, text: &str, is_listed_decision: bool) -> Self {
        let lower = text.to_lowercase().replace('’', "'");
        let words = lower.split(|c: char| !c.is_alphanumeric() && c != '\'').filter(|word| !word.is_empty());
        let words = words.fold(" ".to_owned(), |all, word| all + word + " ");
        let mut statement = Self { turn, by_user, text: text.to_owned(), weight: None, corrects: false, words };
        statement.corrects = memory::is_correction(text) || statement.has(REPLACING);
        statement.weight = if is_listed_decision { Some(Weight::Declared) } else { statement.weigh() };
        statement
    }

    fn weigh(&self) -> Option<Weight> {
        if self.starts(&["decision", "decided", "chose"]) {
            return Some(Weight::Declared);
        }
        if self.is_open_question() || self.has(UNSURE) || self.starts(&["if"]) {
            return None;
        }
        let is_order =
            self.by_user && (self.starts(ORDERS) || self.has(&["always", "never", "please use", "use only"]));
        [
            (self.has(DECLARED), Weight::Declared),
            (is_order || self.has(COMMITTED), Weight::Committed),
            (self.has(HINTED) || (self.by_user && self.has(&["use", "don't", "do not"])), Weight::Hinted),
        ]
        .into_iter()
        .find_map(|(holds, weight)| holds.then_some(weight))
    }

    fn has(&self, cues: &[&str]) -> bool {
        let is_whole = |at: usize, cue: &str| {
            !cue.is_ascii() || (self.words[..at].ends_with(' ') && self.words[at + cue.len()..].starts_with(' '))
        };
        let holds = |cue: &&str| memchr::memmem::find_iter(self.words.as_bytes(), cue).any(|at| is_whole(at, cue));
        cues.iter().any(holds)
    }

    fn starts(&self, cues: &[&str]) -> bool {
        let leads = [" please", " ok", " okay", " so", " and", " also", " actually", " no", " yes", " just", " then"];
        let led = leads.iter().filter_map(|lead| self.words.strip_prefix(lead).filter(|rest| rest.starts_with(' ')));
        let begins = |words: &str, cue: &str| words[1..].strip_prefix(cue).is_some_and(|rest| rest.starts_with(' '));
        led.chain([self.words.as_str()]).any(|words| cues.iter().any(|cue| begins(words, cue)))
    }
}

/// The sentences of one turn, without its code blocks.
pub fn split(turn: usize, by_user: bool, text: &str) -> Vec<Statement> {
    let (mut statements, mut under_decisions) = (Vec::new(), false);
    for line in prose_lines(text) {
        let item = without_bullet(&line);
        let plain = item.trim_start_matches(['#', '>', ' ']).replace("**", "");
        if line.starts_with('#') || plain.ends_with(':') {
            let heading = Statement::new(turn, by_user, &plain, false);
            under_decisions = heading.weight >= Some(Weight::Committed);
            let is_bare_label = under_decisions && plain.split(' ').count() <= 3;
            statements.extend((!is_bare_label).then_some(heading));
            continue;
        }
        let is_item = item.len() < line.len();
        for (index, sentence) in sentences(&plain).enumerate() {
            statements.push(Statement::new(turn, by_user, sentence, under_decisions && index == 0));
        }
        under_decisions &= is_item;
    }
    statements
}

/// With hard-wrapped lines joined again.
fn prose_lines(text: &str) -> Vec<String> {
    let (mut lines, mut in_code) = (Vec::<String>::new(), false);
    for line in text.lines().map(str::trim) {
        let is_fence = line.starts_with("```") && line.matches("```").count() == 1;
        in_code ^= is_fence;
        if is_fence || in_code || !line.contains(char::is_alphanumeric) {
            continue;
        }
        match lines.last_mut() {
            Some(last)
                if last.len() > 50 && !last.ends_with(['.', '!', '?', ':']) && line.starts_with(char::is_lowercase) =>
            {
                last.extend([" ", line]);
            }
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
