//! Cuts turns into sentences, and leaves out what the speaker did not write: code, quotations and pastes.

use super::cues;
use crate::{base::words, knowledge::journal::transcript::split_pick};

/// A paragraph of this size is taken for a paste, where the harness does not mark one.
const PASTED_LINES: usize = 6;
const PASTED_BYTES: usize = 450;
/// So is the middle of a message of this size.
const LONG_MESSAGE_BYTES: usize = 1500;
const LONGEST_QUOTATION_BYTES: usize = 400;
/// What is shorter, such as "OK", only leads into a sentence.
const LEAD_BYTES: usize = 12;
const PASTE_START: &str = "<pasted_content";
const PASTE_END: &str = "</pasted_content";

#[derive(Debug, Clone, Default)]
pub(super) struct Statement {
    pub turn: usize,
    pub by_user: bool,
    pub text: String,
    /// In lower case, with a space on each side of every word, and a `,` or `:` between clauses.
    pub words: String,
    /// It may have been pasted, so it is part of a request but decides nothing.
    pub may_be_pasted: bool,
    /// The heading of the list in which it starts an item.
    pub heading: Option<String>,
    /// The number of the item that it starts.
    pub number: Option<String>,
    pub is_heading: bool,
}

impl Statement {
    pub(super) fn new(by_user: bool, text: &str) -> Self {
        let lower = text.to_lowercase().replace('’', "'").replace(": ", " : ").replace([';', '—', '(', ')'], ",");
        let spaced = lower.replace(" - ", ",").replace(',', " , ");
        let runs = words::runs(&spaced, |c| c.is_alphanumeric() || "',:._/-+#".contains(c));
        let trimmed = runs.map(|word| if word == ":" { word } else { word.trim_matches(['.', '\'', '-', ':']) });
        let words = words::padded(trimmed.filter(|word| !word.is_empty()));
        Self { by_user, text: text.to_owned(), words, ..Self::default() }
    }

    pub(super) fn is_question(&self) -> bool {
        self.text.trim_end_matches(['!', ')', '"', '*', '_']).ends_with(['?', '？'])
    }
}

/// The sentences of one turn.
pub(super) fn split(turn: usize, by_user: bool, text: &str) -> Vec<Statement> {
    let text = without_marked_pastes(text);
    let paragraphs = paragraphs(&text);
    let mut pasted = if by_user { pasted(&paragraphs) } else { 0..0 };
    // A message that opens with "Decisions:" is the user's own list, however long.
    let opening = paragraphs.first().map(|lines| lines[0].trim_matches(['#', '*', ':', ' ']).to_lowercase());
    if opening.is_some_and(|opening| cues::DECISIONS_HEADING.is_match(&opening)) {
        pasted = 0..0;
    }
    let mut statements = Vec::new();
    let mut heading = None::<String>;
    for (index, paragraph) in paragraphs.iter().enumerate() {
        for line in unwrapped(paragraph) {
            // All of the question is the agent's, so none of its sentences may stand alone as the user's.
            if by_user && let Some((_, question)) = split_pick(&line) {
                let remark = question.rsplit_once('?').map_or("", |(_, remark)| remark);
                statements.push(Statement { turn, ..Statement::new(by_user, &line[..line.len() - remark.len()]) });
                continue;
            }
            let (number, item) = without_bullet(&line);
            let plain = item.trim_start_matches(['#', ' ']).replace("**", "");
            let is_item = item.len() < line.len();
            let is_bold = line.starts_with("**") && line.ends_with("**") && !plain.ends_with('.');
            let is_heading = line.starts_with('#') || plain.ends_with(':') || is_bold;
            if !is_item {
                heading = is_heading.then(|| plain.trim_end_matches(':').to_lowercase());
            }
            for (position, sentence) in sentences(&plain).enumerate() {
                let starts_item = is_item && position == 0;
                statements.push(Statement {
                    turn,
                    may_be_pasted: pasted.contains(&index),
                    heading: if starts_item { heading.clone() } else { None },
                    number: if starts_item { number.map(String::from) } else { None },
                    is_heading: is_heading && sentence.len() == plain.len(),
                    ..Statement::new(by_user, sentence)
                });
            }
        }
    }
    statements
}

/// Claude Code marks what was pasted.
pub(crate) fn without_marked_pastes(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    while let Some((before, paste)) = rest.split_once(PASTE_START) {
        kept.extend([before, "\n\n"]);
        let after = paste.split_once(PASTE_END).and_then(|(_, after)| after.split_once('>'));
        rest = after.map_or("", |(_, after)| after);
    }
    kept + rest
}

/// The lines of each paragraph, without code blocks and quotations.
fn paragraphs(text: &str) -> Vec<Vec<&str>> {
    let mut paragraphs = vec![Vec::new()];
    let mut in_code = false;
    for line in text.lines().map(str::trim) {
        let is_fence = ["```", "~~~", "\"\"\""].iter().any(|fence| line.matches(fence).count() == 1);
        in_code ^= is_fence;
        let is_prose = !is_fence && !in_code && !line.starts_with(['>', '|']) && line.contains(char::is_alphanumeric);
        match paragraphs.last_mut() {
            Some(paragraph) if is_prose => paragraph.push(line),
            _ => paragraphs.push(Vec::new()),
        }
    }
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs
}

/// Which paragraphs may have been pasted. People type before a paste, or one line after it.
fn pasted(paragraphs: &[Vec<&str>]) -> std::ops::Range<usize> {
    let bytes = |paragraph: &Vec<&str>| paragraph.iter().map(|line| line.len()).sum::<usize>();
    let is_large = |paragraph: &Vec<&str>| paragraph.len() >= PASTED_LINES || bytes(paragraph) >= PASTED_BYTES;
    let is_long = paragraphs.iter().map(bytes).sum::<usize>() >= LONG_MESSAGE_BYTES;
    let [first, .., before_last, last] = paragraphs else {
        let is_typed = |paragraph: &Vec<&str>| !is_large(paragraph) || (paragraph.len() == 1 && !is_long);
        return match paragraphs {
            [first, second] => usize::from(!is_large(first))..1 + usize::from(is_large(second)),
            [only] if !is_typed(only) => 0..1,
            _ => 0..0,
        };
    };
    if !is_long && !paragraphs.iter().any(is_large) {
        return 0..0;
    }
    let is_first_typed = !is_large(first) && !first[0].starts_with('#');
    let is_last_typed = last.len() == 1 && !is_large(last) && (is_large(before_last) || before_last.len() > 1);
    usize::from(is_first_typed)..paragraphs.len() - usize::from(is_last_typed)
}

/// With hard-wrapped lines joined again.
fn unwrapped(paragraph: &[&str]) -> Vec<String> {
    let is_unfinished = |last: &str| last.len() > 65 && !last.ends_with(['.', '!', '?', ':']);
    let mut lines = Vec::<String>::new();
    for &line in paragraph {
        match lines.last_mut() {
            Some(last) if is_unfinished(last) && line.starts_with(char::is_lowercase) => last.extend([" ", line]),
            _ => lines.push(line.to_owned()),
        }
    }
    lines
}

/// The item's number, if it has one, and its text.
fn without_bullet(line: &str) -> (Option<&str>, &str) {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = &line[..line.len() - rest.len()];
    let marks: &[&str] = if number.is_empty() { &["- ", "* ", "• "] } else { &[". ", ") "] };
    match marks.iter().find_map(|mark| rest.strip_prefix(mark)) {
        Some(item) => ((!number.is_empty()).then_some(number), item),
        None => (None, line),
    }
}

/// A full stop inside a quotation ends nothing. A request that is tacked on with a comma is a sentence of its own.
fn sentences(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut scanned = 0;
        let mut in_quotes = false;
        let ends = |&(at, mark): &(usize, &str)| {
            in_quotes ^= line[scanned..at].matches('"').count() % 2 == 1;
            scanned = at;
            let rest = &line[at + mark.len()..];
            if in_quotes && rest[..rest.floor_char_boundary(LONGEST_QUOTATION_BYTES)].contains('"') {
                return false;
            }
            if mark == "," {
                return at > LEAD_BYTES
                    && [" can you ", " could you ", " can u "].iter().any(|request| rest.starts_with(request));
            }
            let is_abbreviation = ["e.g", "i.e", "vs", "etc"].iter().any(|short| line[..at].ends_with(short));
            // A mark that stands alone is being spoken of, as in "use ! as the prefix".
            let is_named =
                line[..at].ends_with(' ') && rest.trim_start().starts_with(char::is_lowercase) && mark != "?";
            !mark.is_ascii() || (rest.starts_with(' ') && !is_abbreviation && !is_named)
        };
        let end =
            line.match_indices(['.', ',', '!', '?', '。', '！', '？']).find(ends).map(|(at, mark)| at + mark.len());
        let (sentence, rest) = line.split_at(end.unwrap_or(line.len()));
        line = rest.trim_start();
        (!sentence.is_empty()).then_some(sentence)
    })
}
