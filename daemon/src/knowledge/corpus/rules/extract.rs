//! Finds the rules in a Markdown or plain-text document.

use tommy_proto::{Result, ops::corpus::Check, text::one_line};

use super::{Draft, check, check_size, decision_record, wording};

/// Limit (rules): Bytes in a rule from a document. It is cut.
const LONGEST_RULE: usize = 2000;
/// A full stop after these does not end a sentence.
const ABBREVIATIONS: [&str; 7] = ["e.g", "i.e", "vs", "cf", "approx", "no", "incl"];
/// A line that ends in one of these goes on in the next.
const CONNECTIVES: [&str; 14] =
    ["and", "or", "but", "the", "a", "an", "of", "to", "that", "which", "by", "in", "with", "not"];

pub(crate) fn rules(text: &str) -> Result<Vec<Draft>> {
    let mut reader = Reader::default();
    let mut fence = None::<&str>;
    let mut comment = None::<String>;
    let is_unaccepted = decision_record::unaccepted_lines(text);
    for (line, number) in text.lines().zip(1..).skip(front_matter(text)) {
        let line = if is_unaccepted[number as usize - 1] { "" } else { line };
        let bare = line.trim_start_matches(|c: char| c.is_whitespace() || c == '>');
        match (fence, fence_of(bare)) {
            (Some(open), Some(close)) if close.starts_with(open) && bare.trim_end() == close => fence = None,
            (Some(_), _) => {}
            (None, Some(open)) if comment.is_none() => {
                reader.end_block();
                fence = Some(open);
            }
            _ => reader.line_with_comments(line, number, &mut comment)?,
        }
    }
    reader.end_block();
    if comment.is_some_and(|text| check::from_comment(&text).is_some()) {
        let problem = "the comment that holds this check is never closed with `-->`".to_owned();
        reader.attach(Check::Invalid { problem }, text.lines().count() as u32);
    }
    let mut rules = reader.sentences;
    let mut seen = std::collections::HashSet::new();
    rules.retain(|it| it.check.is_some() || wording::kind(&it.content).is_some() && seen.insert(it.content.clone()));
    check_size(rules.len(), rules.iter().map(|rule| rule.content.len()).sum())?;
    Ok(rules)
}

/// The marker, if the line opens or closes a code block.
pub(crate) fn fence_of(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let rest = line.trim_start_matches(mark);
    Some(&line[..line.len() - rest.len()]).filter(|marker| marker.len() >= 3 && !rest.contains('`'))
}

/// Where `marker` first occurs outside a code span.
pub(crate) fn outside_code(line: &str, marker: &str) -> Option<usize> {
    let mut counted_to = 0;
    let mut ticks = 0;
    line.match_indices(marker).map(|(at, _)| at).find(|&at| {
        ticks += line[counted_to..at].matches('`').count();
        counted_to = at;
        ticks % 2 == 0 || !line[at..].contains('`')
    })
}

/// How many lines it takes up.
fn front_matter(text: &str) -> usize {
    let mut lines = text.lines().map(str::trim_end);
    let is_key = |line: &str| line.split_once(':').is_some_and(|(key, _)| !key.contains(' '));
    match (lines.next(), lines.next()) {
        (Some("---"), Some(first)) if is_key(first) => lines.position(|line| line == "---").map_or(0, |end| end + 3),
        _ => 0,
    }
}

#[derive(Default)]
struct Reader {
    /// Every sentence is kept for now, since a check that follows makes a rule of any sentence.
    sentences: Vec<Draft>,
    /// Where in `sentences` the last finished block starts.
    last_block: usize,
    /// The paragraph or list item so far, on one line.
    block: String,
    /// Where each of its lines starts, with that line's number.
    starts: Vec<(usize, u32)>,
    /// How far the block is indented, if it is a list item.
    item_indent: Option<usize>,
    /// "Handlers MUST:", which each item of the list below completes, with its own indent if it is an item.
    lead_in: Option<(String, Option<usize>)>,
    /// The checks so far, each of which had to be compiled.
    checks: usize,
    /// The text that rules have taken over from a lead-in, which is not bounded by the document's size.
    repeated_bytes: usize,
}

impl Reader {
    fn line_with_comments(&mut self, mut rest: &str, number: u32, comment: &mut Option<String>) -> Result<()> {
        loop {
            check_size(self.checks, self.repeated_bytes)?;
            if let Some(body) = comment {
                let Some((end, after)) = rest.split_once("-->") else {
                    body.extend([rest, " "]);
                    return Ok(());
                };
                body.push_str(end);
                if let Some(check) = comment.take().as_deref().and_then(check::from_comment) {
                    self.end_block();
                    self.attach(check, number);
                }
                if after.trim().is_empty() {
                    return Ok(());
                }
                rest = after;
            }
            let Some(at) = outside_code(rest, "<!--") else {
                self.line(rest, number);
                return Ok(());
            };
            if !rest[..at].trim().is_empty() {
                self.line(&rest[..at], number);
            }
            *comment = Some(String::new());
            rest = &rest[at + 4..];
        }
    }

    fn line(&mut self, line: &str, number: u32) {
        let text = line.trim_start_matches(|c: char| c.is_whitespace() || c == '>');
        let indent = line.len() - text.len();
        let text = text.trim_end();
        if !text.chars().any(char::is_alphanumeric) {
            self.end_block();
        } else if let Some(item) = list_item(text) {
            self.end_block();
            self.item_indent = Some(indent);
            self.push(item, number);
        } else if text.starts_with('|') || text.trim_start_matches('#').starts_with(' ') {
            let cells = text.trim_start_matches('#').split('|').map(str::trim).filter(|cell| !cell.is_empty());
            self.end_block();
            self.push(&cells.collect::<Vec<_>>().join(": "), number);
            self.end_block();
        } else {
            if self.stands_apart(text) {
                self.end_block();
            }
            self.push(text, number);
        }
    }

    /// Whether `next` starts a new rule. A plain-text list has a rule on each line and no full stops.
    fn stands_apart(&self, next: &str) -> bool {
        let Some(&(start, _)) = self.starts.last() else { return false };
        let last = &self.block[start..];
        let runs_on = last.ends_with(',') || last.rsplit(' ').next().is_some_and(|word| CONNECTIVES.contains(&word));
        let is_routing = wording::is_routing(last) || wording::is_routing(next);
        let both_bind = || wording::kind(last).is_some() && wording::kind(next).is_some();
        !runs_on && next.starts_with(char::is_uppercase) && (is_routing || both_bind())
    }

    fn push(&mut self, text: &str, number: u32) {
        if !self.block.is_empty() {
            self.block.push(' ');
        }
        self.starts.push((self.block.len(), number));
        let spans =
            text.split('`').enumerate().map(|(n, span)| if n % 2 == 0 { span.replace("**", "") } else { span.into() });
        self.block.push_str(&spans.collect::<Vec<_>>().join("`"));
    }

    fn end_block(&mut self) {
        if self.block.is_empty() {
            return;
        }
        let block = std::mem::take(&mut self.block);
        let starts = std::mem::take(&mut self.starts);
        let indent = self.item_indent.take();
        self.lead_in.take_if(|(_, lead_indent)| indent <= *lead_indent);
        for (position, (at, sentence)) in sentences(&block).into_iter().enumerate() {
            let line = Some(starts[starts.partition_point(|(start, _)| *start <= at) - 1].1);
            let content = match &self.lead_in {
                Some((lead_in, _)) if position == 0 && wording::kind(sentence).is_none() => {
                    // Its first item shows that the lead-in was not a rule by itself.
                    self.sentences.pop_if(|last| last.content == *lead_in && last.check.is_none());
                    self.repeated_bytes += lead_in.len();
                    format!("{lead_in} {sentence}")
                }
                _ => sentence.to_owned(),
            };
            if position == 0 {
                self.last_block = self.sentences.len();
            }
            self.sentences.push(Draft { content: one_line(&content, LONGEST_RULE), line, check: None });
        }
        let is_lead_in = |last: &&Draft| last.content.ends_with(':') && wording::kind(&last.content).is_some();
        if let Some(last) = self.sentences.last().filter(is_lead_in) {
            self.lead_in = Some((last.content.clone(), indent));
        }
    }

    /// A check belongs to the last rule of the block before it, or failing that to the last sentence.
    fn attach(&mut self, check: Check, number: u32) {
        self.checks += 1;
        let block = &self.sentences[self.last_block..];
        let owner = block.iter().rposition(|draft| draft.check.is_some() || wording::kind(&draft.content).is_some());
        let owner = owner.map(|at| self.last_block + at).or(self.sentences.len().checked_sub(1));
        match owner.map(|at| &mut self.sentences[at]) {
            Some(draft @ Draft { check: None, .. }) => draft.check = Some(check),
            Some(draft) => {
                let second = Draft { check: Some(check), ..draft.clone() };
                self.sentences.push(second);
            }
            None => {
                let content = one_line(&check.to_string(), LONGEST_RULE);
                self.sentences.push(Draft { content, line: Some(number), check: Some(check) });
            }
        }
    }
}

fn list_item(line: &str) -> Option<&str> {
    let (marker, rest) = line.split_once(char::is_whitespace)?;
    let is_number = |digits: &str| digits.len() <= 3 && digits.parse::<u32>().is_ok();
    let is_marker = matches!(marker, "-" | "*" | "+" | "•") || marker.strip_suffix(['.', ')']).is_some_and(is_number);
    let rest = rest.trim_start();
    is_marker.then(|| ["[ ] ", "[x] "].iter().find_map(|checkbox| rest.strip_prefix(checkbox)).unwrap_or(rest))
}

/// Each sentence, with its offset.
fn sentences(block: &str) -> Vec<(usize, &str)> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut in_code = false;
    for (at, c) in block.char_indices() {
        let after = &block[at + c.len_utf8()..];
        let ends = match c {
            '`' => {
                in_code = !in_code && after.contains('`');
                false
            }
            '。' | '！' | '？' => true,
            '.' | '!' | '?' if !in_code && after.starts_with(' ') => {
                let word = block[start..at].rsplit([' ', '(']).next().unwrap_or_default();
                let is_abbreviated = word == "etc" && after.trim_start().starts_with(char::is_lowercase)
                    || ABBREVIATIONS.iter().any(|short| word.eq_ignore_ascii_case(short));
                !is_abbreviated
            }
            _ => false,
        };
        if ends {
            found.push((start, &block[start..at + c.len_utf8()]));
            start = block.len() - after.trim_start().len();
        }
    }
    if start < block.len() {
        found.push((start, &block[start..]));
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[track_caller]
    fn check(document: &str, wanted: &[&str]) {
        assert_eq!(rules(document).unwrap().iter().map(|rule| rule.content.as_str()).collect::<Vec<_>>(), wanted);
    }

    #[test]
    fn rules_are_whole_sentences_however_they_are_laid_out() {
        check("It is fast. Handlers MUST NOT call\nunwrap. Fine.", &["Handlers MUST NOT call unwrap."]);
        check("Jobs MUST retry\nWorkers SHALL log", &["Jobs MUST retry", "Workers SHALL log"]);
        check("Jobs MUST retry and\nMUST NOT loop.", &["Jobs MUST retry and MUST NOT loop."]);
        check("> **Never** log keys, e.g. `a. b`.", &["Never log keys, e.g. `a. b`."]);
        check("Jobs MUST:\n\n- retry\n- log\n\nSee:\n- this", &["Jobs MUST: retry", "Jobs MUST: log"]);
        check("| R1 | Ids MUST be ULIDs |\n|---|---|", &["R1: Ids MUST be ULIDs"]);
        check("Routing: docs -> low\nRouting: auth -> high", &["Routing: docs -> low", "Routing: auth -> high"]);
        check("概要。密码不得写入日志。", &["密码不得写入日志。"]);
    }

    #[test]
    fn code_comments_questions_and_history_are_not_rules() {
        check("---\nstatus: required\n---\n```\nyou MUST not\n```\n<!-- it MUST\ngo -->", &[]);
        check("Should we shard? It never worked. We have never tried. Set `required`. Mustard.", &[]);
    }

    #[test]
    fn a_decision_record_gives_only_the_rules_that_it_accepted() {
        let record = |status: &str| {
            format!(
                "{status}\n\n## Context\nToday users must sign in again.\n\n## Decision Outcome\n\
                 Chosen option: \"A table\", because we have one. Sessions must be in Postgres.\n\n\
                 ### Logging context\nLogs must name the session.\n\n## Pros and Cons of the Options\n\n\
                 ### Sticky sessions\nSessions must be in memory.\n\n### A table\nRows must expire.\n\n\
                 ## Consequences\nBackups must cover it.\n"
            )
        };
        let accepted = [
            "Sessions must be in Postgres.",
            "Logs must name the session.",
            "Rows must expire.",
            "Backups must cover it.",
        ];
        for status in
            ["# Session options", "---\nstatus: accepted\n---\n# Sessions", "# Sessions\n## Status\n\nAccepted", ""]
        {
            check(&record(status), &accepted);
        }
        for status in [
            "---\nstatus: rejected\n---\n# Sessions",
            "# Sessions\n* **Status:** Superseded by ADR-9",
            "Sessions\n========\n\n## Status\n\nProposed",
            "# Sessions\n| Status | deprecated |",
        ] {
            check(&record(status), &[]);
        }
        let log = "# Log\n## One\nStatus: rejected\n### Decision\nIds must be numbers.\n\
                   ## Two\nStatus: accepted\n### Decision\nIds must be ULIDs.\n### Alternatives\nIds must be short.";
        check(log, &["Ids must be ULIDs."]);
        check("# Tool\nStatus: draft\n## Options\nFlags must be long.", &["Flags must be long."]);
    }

    #[test]
    fn a_check_belongs_to_the_rule_before_it() {
        let found = rules(
            "Never unwrap. It panics.\n<!-- tommy: forbid `a` --> <!-- tommy: forbid `b` -->\n\nUse `<!-- tommy: x -->`.",
        ).unwrap();
        let shown: Vec<_> =
            found.iter().map(|rule| (&*rule.content, rule.check.as_ref().map(Check::to_string))).collect();
        assert_eq!(shown, [("Never unwrap.", Some("forbid `a`".into())), ("Never unwrap.", Some("forbid `b`".into()))]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn wrapping_does_not_change_a_rule(words in prop::collection::vec(("[b-k]{3,8}", any::<bool>()), 1..20)) {
            let wrapped: String = words.iter().map(|(word, wraps)| format!("{}{word}", if *wraps { '\n' } else { ' ' })).collect();
            check(&format!("It MUST{wrapped}."), &[&format!("It MUST{}.", wrapped.replace('\n', " "))]);
        }

        #[test]
        fn any_text_gives_one_line_rules(text in "(<!--|-->|tommy: |forbid |```|`|\\*\\*|- |MUST|Never|[.:|#> \né。]){0,60}") {
            crate::knowledge::corpus::invariants::document(text.as_bytes());
        }
    }
}
