//! Turns a model's answer into a file's new text, or says why it must not be written. No I/O happens here.

use tommy_proto::{Result, ops::delegate::WriteMode};

use super::refusal::Refusal;
use crate::redact::MARK;

/// What the model is told to answer with, after the prompt.
pub fn instructions(mode: WriteMode, name: &str, original: &str) -> String {
    let form = match mode {
        WriteMode::Write => "It is a new file. Reply with its whole content in one fenced code block",
        WriteMode::Rewrite => "Reply with its whole new content, leaving nothing out, in one fenced code block",
        WriteMode::Blocks => {
            "Reply with one block for each change: a line `<<<<<<< SEARCH`, lines that occur exactly once in the file, \
             a line `=======`, the lines to put in their place, and a line `>>>>>>> REPLACE`. Send these blocks"
        }
        WriteMode::Patch => "Reply with a unified diff of this one file, with three lines of context",
    };
    let fence = "`".repeat(original.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    let shown =
        format!("\n\nIt now holds:\n{fence}\n{}\n{fence}", original.replace("\r\n", "\n").trim_end_matches('\n'));
    let shown = if mode == WriteMode::Write { "" } else { &shown };
    format!("Your reply is applied to the file {name}, so do not edit it yourself. {form}, and nothing else.{shown}")
}

pub fn apply(mode: WriteMode, original: &str, answer: &str) -> Result<String> {
    let uses_crlf = original.contains('\n') && original.matches('\n').count() == original.matches("\r\n").count();
    let before = if uses_crlf { original.replace("\r\n", "\n") } else { original.to_owned() };
    let answer = answer.replace("\r\n", "\n");
    let after = match mode {
        WriteMode::Write | WriteMode::Rewrite => Ok(format!("{}\n", unfenced(&answer).trim_end())),
        WriteMode::Blocks => blocks(&answer).and_then(|changes| change(&before, &changes)),
        WriteMode::Patch => hunks(&answer).and_then(|changes| change(&before, &changes)),
    };
    let checked = after.and_then(|after| match mode {
        WriteMode::Write if after.trim().is_empty() => Err("the answer is empty".into()),
        WriteMode::Rewrite if after.len() * 2 < before.len() => {
            Err(format!("the answer has {} bytes, under half of the file's {}", after.len(), before.len()))
        }
        _ if after.matches(MARK).count() > before.matches(MARK).count() => {
            Err(format!("the answer has {MARK} where a secret was removed"))
        }
        _ => Ok(if uses_crlf { after.replace('\n', "\r\n") } else { after }),
    });
    checked.map_err(|problem| Refusal::InvalidOutput.because(format!("nothing was written: {problem}")))
}

/// The content of the code block, if the answer is one, with at most a line or two of chatter around it.
fn unfenced(answer: &str) -> String {
    const CHATTER_LINES: usize = 3;
    let lines: Vec<&str> = answer.lines().skip_while(|line| line.trim().is_empty()).collect();
    let is_fence = |line: &&str| line.starts_with("```");
    let is_chatter = |part: &[&str]| {
        part.iter().filter(|line| !line.trim().is_empty()).count() <= CHATTER_LINES
            && !part.iter().any(|line| line.starts_with('#'))
    };
    match (lines.iter().position(is_fence), lines.iter().rposition(is_fence)) {
        (Some(open), Some(close)) if open < close && is_chatter(&lines[..open]) && is_chatter(&lines[close + 1..]) => {
            lines[open + 1..close].join("\n")
        }
        _ => lines.join("\n"),
    }
}

#[derive(Default)]
struct Change<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    /// Where a hunk says that it starts, from 0. It settles which of several matches is meant.
    line: Option<usize>,
}

fn blocks(answer: &str) -> Result<Vec<Change<'_>>, String> {
    let (mut changes, mut lines) = (Vec::new(), answer.lines());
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
        changes.push(Change { old: until("=", "")?, new: until(">", "REPLACE")?, line: None });
    }
    if changes.is_empty() { Err("the answer has no search/replace block".into()) } else { Ok(changes) }
}

/// Goes by each hunk's lines and not by its counts, which models often get wrong.
fn hunks(answer: &str) -> Result<Vec<Change<'_>>, String> {
    let lines: Vec<&str> = answer.trim_end().lines().collect();
    let (mut changes, mut in_hunk) = (Vec::<Change>::new(), false);
    for (index, line) in lines.iter().enumerate() {
        let is_file_header = line.starts_with("--- ") && lines.get(index + 1).is_some_and(|it| it.starts_with("+++ "));
        if is_file_header && !changes.is_empty() {
            return Err("the diff changes more than one file".into());
        }
        if let Some(header) = line.strip_prefix("@@") {
            let mut range = header.trim_start_matches([' ', '-']).split(' ').next().unwrap_or_default().split(',');
            let (start, is_insertion) =
                (range.next().and_then(|it| it.parse::<usize>().ok()), range.next() == Some("0"));
            let line = start.map(|start| if is_insertion { start } else { start.saturating_sub(1) });
            changes.push(Change { line, ..Change::default() });
            in_hunk = true;
        } else if let Some(change) = changes.last_mut().filter(|_| in_hunk) {
            match line.split_at_checked(line.len().min(1)) {
                Some(("-", old)) => change.old.push(old),
                Some(("+", new)) => change.new.push(new),
                Some((" " | "", same)) => [&mut change.old, &mut change.new].into_iter().for_each(|it| it.push(same)),
                Some(("\\", _)) => {}
                _ => in_hunk = false,
            }
        } else if !changes.is_empty() && line.starts_with('+') {
            return Err("a hunk is interrupted by a line that is not part of a diff".into());
        }
    }
    for change in &mut changes {
        while change.old.len() > 1 && change.old.last() == Some(&"") && change.new.last() == Some(&"") {
            change.old.pop();
            change.new.pop();
        }
    }
    if changes.is_empty() { Err("the answer has no unified diff".into()) } else { Ok(changes) }
}

/// All of the changes, or none.
fn change(original: &str, changes: &[Change]) -> Result<String, String> {
    let mut lines: Vec<&str> = original.split_terminator('\n').collect();
    let original_length = lines.len();
    for (number, Change { old, new, line }) in (1..).zip(changes) {
        let expected = line.map(|line| line.saturating_add(lines.len()).saturating_sub(original_length));
        let places = 0..(lines.len() + 1).saturating_sub(old.len());
        let fits = |&at: &usize| lines[at..].iter().zip(old).all(|(there, old)| there.trim_end() == old.trim_end());
        let found: Vec<usize> = places.filter(fits).collect();
        let at = match found[..] {
            [only] => only,
            [] => return Err(format!("change {number} does not match the file")),
            _ => {
                expected.filter(|at| found.contains(at)).ok_or(format!("change {number} matches in several places"))?
            }
        };
        lines.splice(at..at + old.len(), new.iter().copied());
    }
    let ends_line = !lines.is_empty() && (original.is_empty() || original.ends_with('\n'));
    Ok(lines.join("\n") + if ends_line { "\n" } else { "" })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_true_diff_gives_the_new_text(before in "([abc]\n){0,20}", after in "([abc]\n){0,20}") {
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
