//! Turns a model's answer into a file's new text, or says why it must not be written. No I/O happens here.

use tommy_proto::{Result, ops::delegate::WriteMode, text::one_line};

use super::refusal::Refusal;
use crate::{base::redact::MARK, state::session::outcome};

/// Eight times the largest file that may be edited.
/// Limit (delegation): Bytes in an answer that edits a file. It is `InvalidOutput`, and nothing is written.
const LARGEST_EDIT_ANSWER: usize = 1 << 20;
/// The most changes in one answer, since each costs a search of the file.
/// Limit (delegation): Blocks or hunks in an answer. It is `InvalidOutput`, and nothing is written.
const MOST_CHANGES: usize = 1000;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// What the model is told to answer with, after the prompt.
pub(super) fn instructions(mode: WriteMode, name: &str, original: &str) -> String {
    let form = match mode {
        WriteMode::Write => "It is a new file. Reply with its whole content in one fenced code block",
        WriteMode::Rewrite => "Reply with its whole new content, leaving nothing out, in one fenced code block",
        WriteMode::Blocks => {
            "Reply with one block for each change: a line `<<<<<<< SEARCH`, lines that occur exactly once in the file, \
             a line `=======`, the lines to put in their place, and a line `>>>>>>> REPLACE`. Send these blocks"
        }
        WriteMode::Patch => "Reply with a unified diff of this one file, with three lines of context",
    };
    let original = original.strip_prefix(BYTE_ORDER_MARK).unwrap_or(original);
    let fence = "`".repeat(original.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    let shown =
        format!("\n\nIt now holds:\n{fence}\n{}\n{fence}", original.replace("\r\n", "\n").trim_end_matches('\n'));
    let shown = if mode == WriteMode::Write { "" } else { &shown };
    format!("Your reply is applied to the file {name}, so do not edit it yourself. {form}, and nothing else.{shown}")
}

pub(super) fn apply(mode: WriteMode, original: &str, answer: &str) -> Result<String> {
    let (mark, original) = original.strip_prefix(BYTE_ORDER_MARK).map_or(("", original), |it| (BYTE_ORDER_MARK, it));
    let uses_crlf = original.contains('\n') && original.matches('\n').count() == original.matches("\r\n").count();
    let before = if uses_crlf { original.replace("\r\n", "\n") } else { original.to_owned() };
    let answer = answer.replace("\r\n", "\n");
    let after = match mode {
        _ if mode != WriteMode::Write && answer.len() > LARGEST_EDIT_ANSWER => {
            Err(format!("the answer is over {} MiB", LARGEST_EDIT_ANSWER >> 20))
        }
        WriteMode::Write | WriteMode::Rewrite if is_a_refusal(&answer) => {
            Err(format!("the answer is a report, and no file: {}", one_line(&answer, 200)))
        }
        WriteMode::Write | WriteMode::Rewrite => Ok(format!("{}\n", unfenced(&answer).trim_end())),
        WriteMode::Blocks => blocks(&answer).and_then(|changes| apply_changes(&before, &changes)),
        WriteMode::Patch => hunks(&answer).and_then(|changes| apply_changes(&before, &changes)),
    };
    let checked = after.and_then(|after| match mode {
        WriteMode::Write if after.trim().is_empty() => Err("the answer is empty".into()),
        WriteMode::Rewrite if after.len() * 2 < before.len() => {
            Err(format!("the answer has {} bytes, under half of the file's {}", after.len(), before.len()))
        }
        _ if after == before || mode == WriteMode::Rewrite && after.trim_end() == before.trim_end() => {
            Err("the answer changes nothing".into())
        }
        _ if after.matches(MARK).count() > before.matches(MARK).count() => {
            Err(format!("the answer has {MARK} where a secret was removed"))
        }
        _ => Ok(mark.to_owned() + &if uses_crlf { after.replace('\n', "\r\n") } else { after }),
    });
    checked.map_err(|problem| Refusal::InvalidOutput.because(format!("nothing was written: {problem}")))
}

/// Whether it opens with "not done", and has no code block.
fn is_a_refusal(answer: &str) -> bool {
    let first_line = answer.trim_start().lines().next().unwrap_or_default();
    !answer.contains("```") && !first_line.starts_with(['#', '/']) && outcome::admission(first_line).is_some()
}

/// The content of the code block, if the answer is one, with at most a line or two of chatter around it.
fn unfenced(answer: &str) -> String {
    const MAX_REMARK_LINES: usize = 3;
    let lines: Vec<&str> = answer.lines().skip_while(|line| line.trim().is_empty()).collect();
    let is_fence = |line: &&str| line.starts_with("```");
    let is_remark = |part: &[&str]| {
        part.iter().filter(|line| !line.trim().is_empty()).count() <= MAX_REMARK_LINES
            && !part.iter().any(|line| line.starts_with('#'))
    };
    match (lines.iter().position(is_fence), lines.iter().rposition(is_fence)) {
        (Some(open), Some(close)) if open < close && is_remark(&lines[..open]) && is_remark(&lines[close + 1..]) => {
            lines[open + 1..close].join("\n")
        }
        _ => lines.join("\n"),
    }
}

#[derive(Default)]
struct Change<'a> {
    old: Vec<&'a str>,
    new: Vec<NewLine<'a>>,
    /// Where a hunk says that it starts, from 0. It settles which of several matches is meant.
    line: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum NewLine<'a> {
    /// This one of the old lines, as the file has it: models drop white space from the ends of lines.
    Kept(usize),
    Added(&'a str),
}

impl<'a> Change<'a> {
    fn replacing(old: Vec<&'a str>, new: &[&'a str]) -> Self {
        let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
        let added = new[head..new.len() - tail].iter().map(|line| NewLine::Added(line));
        let new = (0..head).map(NewLine::Kept).chain(added).chain((old.len() - tail..old.len()).map(NewLine::Kept));
        Self { new: new.collect(), old, line: None }
    }

    fn keep(&mut self, line: &'a str) {
        self.new.push(NewLine::Kept(self.old.len()));
        self.old.push(line);
    }
}

fn blocks(answer: &str) -> Result<Vec<Change<'_>>, String> {
    let mut changes = Vec::new();
    let mut lines = answer.lines();
    let is_mark = |line: &str, mark: &str, word: &str| {
        line.starts_with(&mark.repeat(5)) && line.trim_start_matches(mark).trim() == word
    };
    while lines.any(|line| is_mark(line, "<", "SEARCH")) {
        let mut until = |mark: &str, word: &str| {
            let mut taken = Vec::new();
            for line in lines.by_ref() {
                if is_mark(line, mark, word) {
                    return Ok(taken);
                }
                taken.push(line);
            }
            Err("a search/replace block is not finished".to_owned())
        };
        changes.push(Change::replacing(until("=", "")?, &until(">", "REPLACE")?));
    }
    if changes.is_empty() { Err("the answer has no search/replace block".into()) } else { Ok(changes) }
}

/// Goes by each hunk's lines and not by its counts, which models often get wrong.
fn hunks(answer: &str) -> Result<Vec<Change<'_>>, String> {
    let lines: Vec<&str> = answer.trim_end_matches('\n').lines().collect();
    let mut changes = Vec::<Change>::new();
    let mut in_hunk = false;
    for (index, line) in lines.iter().enumerate() {
        let is_file_header = line.starts_with("--- ") && lines.get(index + 1).is_some_and(|it| it.starts_with("+++ "));
        if is_file_header && !changes.is_empty() {
            return Err("the diff changes more than one file".into());
        }
        if let Some(header) = line.strip_prefix("@@") {
            let mut range = header.trim_start_matches([' ', '-']).split(' ').next().unwrap_or_default().split(',');
            let start = range.next().and_then(|it| it.parse::<usize>().ok());
            let is_insertion = range.next() == Some("0");
            let line = start.map(|start| if is_insertion { start } else { start.saturating_sub(1) });
            changes.push(Change { line, ..Change::default() });
            in_hunk = true;
        } else if in_hunk && let Some(change) = changes.last_mut() {
            match line.split_at_checked(line.len().min(1)) {
                Some(("-", old)) => change.old.push(old),
                Some(("+", new)) => change.new.push(NewLine::Added(new)),
                Some((" " | "", same)) => change.keep(same),
                Some(("\\", _)) => {}
                _ => in_hunk = false,
            }
        } else if !changes.is_empty() && (line.starts_with('+') || is_removal(line)) {
            return Err("a hunk is interrupted by a line that is not part of a diff".into());
        }
    }
    // Blank lines after a hunk may only set it off from what follows.
    for Change { old, new, .. } in &mut changes {
        while old.len() > 1 && old[old.len() - 1].trim().is_empty() && new.last() == Some(&NewLine::Kept(old.len() - 1))
        {
            old.pop();
            new.pop();
        }
    }
    if changes.is_empty() { Err("the answer has no unified diff".into()) } else { Ok(changes) }
}

/// Whether a line outside a hunk is a diff's removal, and not a bullet or a rule in the model's closing remarks.
fn is_removal(line: &str) -> bool {
    let is_bullet = line.strip_prefix("- ").is_some_and(|item| !item.starts_with(char::is_whitespace));
    line.starts_with('-') && !is_bullet && !line.trim_start_matches('-').trim().is_empty()
}

/// Applies all of the changes, or fails.
fn apply_changes(original: &str, changes: &[Change]) -> Result<String, String> {
    if changes.len() > MOST_CHANGES {
        return Err(format!("the answer has {} changes, and the most is {MOST_CHANGES}", changes.len()));
    }
    let mut lines: Vec<&str> = original.split_terminator('\n').collect();
    let original_length = lines.len();
    for (number, Change { old, new, line }) in (1..).zip(changes) {
        let expected = line.map(|line| line.saturating_add(lines.len()).saturating_sub(original_length));
        let at = find_lines(&lines, old, expected).map_err(|problem| format!("change {number} {problem}"))?;
        let text_of = |line: &_| match *line {
            NewLine::Kept(offset) => lines[at + offset],
            NewLine::Added(text) => text,
        };
        let new: Vec<&str> = new.iter().map(text_of).collect();
        lines.splice(at..at + old.len(), new);
    }
    let ends_line = !lines.is_empty() && (original.is_empty() || original.ends_with('\n'));
    Ok(lines.join("\n") + if ends_line { "\n" } else { "" })
}

/// Where `wanted` is among `lines`, whatever white space they end in: at `expected`, or else in just one place.
fn find_lines(lines: &[&str], wanted: &[&str], expected: Option<usize>) -> Result<usize, &'static str> {
    // The lines are joined, since text can be searched in linear time however alike the lines are.
    let joined = |lines: &[&str]| lines.iter().fold("\n".to_owned(), |text, line| text + line.trim_end() + "\n");
    let needle = joined(wanted);
    let fits =
        |&at: &usize| lines.get(at..).and_then(|it| it.get(..wanted.len())).is_some_and(|it| joined(it) == needle);
    if let Some(at) = expected.filter(fits) {
        return Ok(at);
    }
    let text = joined(lines);
    let first = text.find(&needle).ok_or("does not match the file")?;
    if text[first + 1..].contains(&needle) {
        return Err("matches in several places");
    }
    Ok(text[..first].matches('\n').count())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn lines_that_a_change_only_quotes_stay_as_they_were() {
        let before = "\u{feff}one  \ntwo\nthree\r\n";
        let after = "\u{feff}one  \n2 \nthree\r\n";
        assert_eq!(apply(WriteMode::Patch, before, "@@\n one\n-two\n+2 \n three").unwrap(), after);
        assert_eq!(apply(WriteMode::Patch, before, "@@\n one\n-two\n+2 \n").unwrap(), after);
        let block = "<<<<<<< SEARCH\none\ntwo\nthree\n=======\none\n2 \nthree\n>>>>>>> REPLACE";
        assert_eq!(apply(WriteMode::Blocks, before, block).unwrap(), after);
    }

    #[test]
    fn a_hunk_is_never_applied_in_part() {
        let patch = |answer| apply(WriteMode::Patch, "a\nb\nc\n", answer).map_err(|error| error.message);
        assert!(patch("@@\n-a\nb\n-c").unwrap_err().contains("interrupted"));
        assert_eq!(patch("```diff\n@@\n-a\n b\n```\n---\n- I removed a").unwrap(), "b\nc\n");
    }

    #[test]
    fn a_long_change_to_a_file_of_equal_lines_is_placed_or_refused() {
        let before = "a\n".repeat(65_000) + "b\n";
        let search = "a\n".repeat(30_000);
        let block = |old: &str| format!("<<<<<<< SEARCH\n{old}=======\n>>>>>>> REPLACE\n");
        let edit = |answer: &str| apply(WriteMode::Blocks, &before, answer).map_err(|error| error.message);
        assert_eq!(edit(&block(&format!("{search}b\n"))), Ok("a\n".repeat(35_000)));
        assert!(edit(&block(&search)).unwrap_err().contains("several places"));
        assert!(edit(&block("b\n").repeat(MOST_CHANGES + 1)).unwrap_err().contains("the most is 1000"));
        assert!(edit(&block(&search).repeat(20)).unwrap_err().contains("over 1 MiB"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_block_changes_only_the_lines_that_it_names(lines in 1..20usize, at: prop::sample::Index, new in "([a é]{0,3}\n){0,4}") {
            let numbered = |range: std::ops::Range<usize>| range.map(|n| format!("line {n}\n")).collect::<String>();
            let at = at.index(lines);
            let answer = format!("Sure:\n<<<<<<< SEARCH\nline {at}\n=======\n{new}>>>>>>> REPLACE\nDone.");
            let after = numbered(0..at) + &new + &numbered(at + 1..lines);
            prop_assert_eq!(apply(WriteMode::Blocks, &numbered(0..lines), &answer), Ok(after));
        }

        #[test]
        fn a_true_diff_gives_the_new_text(before in "([ab]? ?\n){0,20}", after in "([ab]? ?\n){0,20}") {
            prop_assume!(before != after);
            let diff = diffy::create_patch(&before, &after).to_string();
            prop_assert_eq!(apply(WriteMode::Patch, &before, &diff), Ok(after));
        }

        #[test]
        fn an_answer_of_any_shape_is_applied_or_refused(
            answer in "(<<<<<<< SEARCH|=======|>>>>>>> REPLACE|```|@@ -[0-9]{1,20},0 @@|[-+ ]?[aé]|\n|\n){0,30}",
        ) {
            for mode in [WriteMode::Write, WriteMode::Rewrite, WriteMode::Blocks, WriteMode::Patch] {
                if let Ok(after) = apply(mode, "a\r\né\r\n", &answer) {
                    prop_assert_eq!(after.matches('\n').count(), after.matches("\r\n").count());
                }
            }
        }
    }
}
