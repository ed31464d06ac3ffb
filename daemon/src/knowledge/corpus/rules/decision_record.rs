//! Tells which parts of an architecture decision record were not accepted, and so give no rules.

use std::ops::Range;

use super::extract::fence_of;
use crate::base::words;

const DECISION: [&str; 6] =
    ["decision", "decisions", "decision outcome", "the decision", "decision and rationale", "outcome"];
/// A heading with one of these words is over what was only weighed.
const WEIGHED: &str = "options option alternatives alternative pros context background drivers rejected";
const NOT_IN_FORCE: &str =
    "rejected declined withdrawn abandoned superseded superceded deprecated obsolete proposed draft";

/// A heading and all that is under it.
struct Section {
    level: usize,
    /// In lower case, without its number or punctuation.
    title: String,
    lines: Range<usize>,
}

/// For each line, whether it is left out. A document may hold several records, or none.
pub(super) fn unaccepted_lines(text: &str) -> Vec<bool> {
    let lines: Vec<&str> = text.lines().collect();
    let sections = sections(&lines);
    let mut is_left_out = vec![false; lines.len()];
    let mut done_to = 0;
    for (index, decision) in sections.iter().enumerate().filter(|(_, it)| DECISION.contains(&&*it.title)) {
        if decision.lines.start < done_to {
            continue;
        }
        let parent = sections[..index].iter().rfind(|it| it.level < decision.level);
        // The first record's status may be in the front matter, above its title.
        let start = parent.filter(|it| it.lines.start > sections[0].lines.start).map_or(done_to, |it| it.lines.start);
        let record = start..parent.map_or(lines.len(), |it| it.lines.end);
        done_to = record.end;
        if status(&lines[record.clone()]).is_some_and(|status| words::listed(NOT_IN_FORCE, &status)) {
            is_left_out[record].fill(true);
            continue;
        }
        let chosen = lines[decision.lines.clone()].iter().find_map(|line| chosen_option(line));
        let below_title = parent.map_or(record.start, |it| it.lines.start + 1);
        let first = sections.partition_point(|it| it.lines.start < below_title);
        for section in sections[first..].iter().take_while(|it| it.lines.start < record.end) {
            if is_chosen(section, chosen.as_deref()) {
                is_left_out[section.lines.clone()].fill(false);
            } else if is_weighed(section, decision) {
                is_left_out[section.lines.clone()].fill(true);
            }
        }
    }
    is_left_out
}

/// Under the decision itself, a heading such as "Logging context" or "Command options" is part of what was decided.
fn is_weighed(section: &Section, decision: &Section) -> bool {
    let has = |list: &str| words::split(&section.title).any(|word| words::listed(list, word));
    if decision.lines.contains(&section.lines.start) { has("alternatives rejected considered") } else { has(WEIGHED) }
}

fn is_chosen(section: &Section, chosen: Option<&str>) -> bool {
    let is_marked = [" chosen", " selected", " accepted"].iter().any(|mark| section.title.ends_with(mark));
    let is_named =
        chosen.is_some_and(|chosen| section.title == chosen || section.title.ends_with(&format!(" {chosen}")));
    (is_marked && !words::split(&section.title).any(|word| word == "not"))
        || is_named
        || section.title == "chosen option"
}

/// From MADR's `Chosen option: "A table", because …`.
fn chosen_option(line: &str) -> Option<String> {
    let (label, rest) = line.split_once(':')?;
    (plain(label) == "chosen option").then(|| plain(rest.split(", because").next().unwrap_or(rest)))
}

/// The first word after a line's leading "Status", which may be on a later line.
fn status(record: &[&str]) -> Option<String> {
    let at = record.iter().position(|line| {
        let label = line.trim_start_matches(['|', ' ']).split([':', '|']).next().unwrap_or_default();
        plain(label) == "status"
    })?;
    let said = record[at..].iter().flat_map(|line| words::split(line));
    said.filter(|word| word.contains(char::is_alphabetic)).nth(1).map(str::to_lowercase)
}

fn sections(lines: &[&str]) -> Vec<Section> {
    let mut sections = Vec::<Section>::new();
    let mut open = Vec::<usize>::new();
    let mut in_code = false;
    for (number, line) in lines.iter().enumerate() {
        in_code ^= fence_of(line.trim_start()).is_some();
        let Some(level) = heading_level(line, lines.get(number + 1).unwrap_or(&"")).filter(|_| !in_code) else {
            continue;
        };
        while let Some(closed) = open.pop_if(|last| sections[*last].level >= level) {
            sections[closed].lines.end = number;
        }
        open.push(sections.len());
        sections.push(Section { level, title: plain(line), lines: number..lines.len() });
    }
    sections
}

fn heading_level(line: &str, next: &str) -> Option<usize> {
    let title = line.trim_start_matches('#');
    let is_underlined = |mark: char| next.trim_end().len() >= 3 && next.trim_end().chars().all(|c| c == mark);
    // The last line of front matter has a colon, and dashes below it too.
    let may_be_title = line.starts_with(char::is_alphanumeric) && !line.contains(": ");
    match line.len() - title.len() {
        0 if is_underlined('=') => Some(1),
        0 if may_be_title && is_underlined('-') => Some(2),
        level => (level > 0 && title.starts_with(' ')).then_some(level),
    }
}

fn plain(text: &str) -> String {
    let lower = text.to_lowercase();
    words::split(&lower).skip_while(|word| word.parse::<u32>().is_ok()).collect::<Vec<_>>().join(" ")
}
