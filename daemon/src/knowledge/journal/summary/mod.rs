//! A session's short record, made with no model: what was asked, what was decided, the files, and the outcome.
//!
//! It only quotes. A reader may be shown some of its lines and not others, so whatever took a sentence back later is
//! quoted on that sentence's own line.

mod cues;
mod statement;
#[cfg(test)]
mod tests;

use std::{cmp::Reverse, collections::HashSet};

use statement::{Disagreement, Statement, Weight};
use tommy_proto::{
    ops::session::{Mode, Session, State},
    text,
};

use crate::knowledge::memory::{self, Turn};

const SENTENCE_BYTES: usize = 360;
const ASKED_BYTES: usize = 400;
const FOLLOW_UPS: usize = 3;
const FOLLOW_UP_BYTES: usize = 200;
const DECISIONS_BYTES: usize = 2000;
/// Mere hints are added only while the decisions take less than this.
const HINTS_BYTES: usize = 700;
const FILES_BYTES: usize = 400;
const OUTCOME_BYTES: usize = 500;
const MOST_CORRECTIONS: usize = 3;
/// A correction with no words in common, such as "Scratch that", reaches back this many turns.
const NEARBY_TURNS: usize = 2;

/// What a summary is made from.
#[derive(Default)]
pub(super) struct SessionFacts {
    pub task: Option<String>,
    pub turns: Vec<Turn>,
    /// Turns are missing before this one, and may have taken back what came earlier.
    pub gap: Option<usize>,
    pub files: Vec<String>,
    pub ending: Option<String>,
    pub left_out: Option<String>,
}

/// Empty if nothing happened.
pub(super) fn write(facts: &SessionFacts) -> String {
    let conversation = Conversation::new(facts);
    let decisions = conversation.decisions(facts.gap.unwrap_or(0));
    let mut lines: Vec<String> = conversation.requests().into_iter().map(|asked| format!("Asked: {asked}")).collect();
    lines.extend(decisions.iter().map(|(_, decision)| format!("Decided: {decision}")));
    if !facts.files.is_empty() {
        lines.push(format!("Files: {}", listed(&facts.files)));
    }
    let answer = conversation.answer(&decisions.iter().map(|(index, _)| *index).collect::<Vec<_>>());
    if lines.is_empty() && answer.is_none() && facts.left_out.is_none() {
        return String::new();
    }
    let outcome: Vec<&str> = [&facts.ending, &answer].into_iter().flatten().map(String::as_str).collect();
    if !outcome.is_empty() {
        lines.push(format!("Outcome: {}", outcome.join(" ")));
    }
    lines.extend(facts.left_out.iter().map(|left_out| format!("Skipped: {left_out}")));
    lines.iter().map(|line| text::one_line(line, usize::MAX)).collect::<Vec<_>>().join("\n")
}

pub(super) fn ending(session: &Session) -> Option<String> {
    let state = match session.state {
        State::Done if session.mode == Mode::Interactive => "ended",
        state if state.is_final() => state.as_str(),
        _ if session.mode == Mode::Interactive => "detached, still running",
        _ => "an attempt failed",
    };
    let exit = session.exit_code.filter(|&code| code != 0).map(|code| format!("exit {code}"));
    let reason = session.reason.as_deref().map(|reason| text::one_line(reason, 200)).or(exit);
    let attempts = if session.attempt > 1 { format!(" on attempt {}", session.attempt) } else { String::new() };
    Some(format!("{state}{attempts}{}.", reason.map(|it| format!(" ({it})")).unwrap_or_default()))
}

pub(super) fn left_out(skipped_lines: u64, problem: Option<&str>) -> Option<String> {
    let skipped =
        (skipped_lines > 0).then(|| format!("{skipped_lines} unreadable or oversized line(s) of the transcript"));
    let parts: Vec<String> = skipped.into_iter().chain(problem.map(|problem| text::one_line(problem, 200))).collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}

/// The start and the end of a text, or only its end if cutting the middle would lose a correction.
pub(super) fn shorten(said: &str, max_bytes: usize) -> String {
    if said.len() <= max_bytes {
        return said.to_owned();
    }
    let head = said.floor_char_boundary(max_bytes * 2 / 3);
    let tail = said.ceil_char_boundary(said.len() - max_bytes / 3);
    let cut = &said[said.floor_char_boundary(head.saturating_sub(20))..said.ceil_char_boundary(tail + 20)];
    if memory::is_correction(cut) {
        format!("…{}", &said[tail..])
    } else {
        format!("{}…{}", &said[..head], &said[tail..])
    }
}

/// A conversation, sentence by sentence.
struct Conversation {
    statements: Vec<Statement>,
    /// The statements that could overturn an earlier one.
    corrections: Vec<usize>,
}

impl Conversation {
    fn new(facts: &SessionFacts) -> Self {
        let first = facts.turns.iter().find(|turn| turn.speaker == "user");
        let is_said = |task: &&String| {
            let start = task.trim().trim_end_matches('…');
            first.is_some_and(|turn| turn.text.contains(&start[..start.floor_char_boundary(200)]))
        };
        let task = facts.task.as_ref().filter(|task| !is_said(task));
        let mut statements = task.map(|task| statement::split(0, true, task)).unwrap_or_default();
        for (index, turn) in facts.turns.iter().enumerate() {
            statements.extend(statement::split(index + 1, turn.speaker == "user", &turn.text));
        }
        let corrections = (1..statements.len())
            .filter(|&index| statements[index].disagreement.is_some() || statements[index].weight.is_some())
            .collect();
        Self { statements, corrections }
    }

    /// The first request, and the last few that say more than yes or no.
    fn requests(&self) -> Vec<String> {
        let mut asked = self.turns().filter(|turn| self.statements[turn[0]].by_user);
        let first = asked.next().map(|turn| self.quote(&self.excerpt(&turn, ASKED_BYTES), false));
        let later: Vec<_> = asked.filter(|turn| !self.is_reply(turn)).collect();
        let latest = later[later.len().saturating_sub(FOLLOW_UPS)..].iter();
        first.into_iter().chain(latest.map(|turn| self.quote(&self.excerpt(turn, FOLLOW_UP_BYTES), false))).collect()
    }

    /// The agent's last words, less those that are quoted as decisions, and less its reply to a mere thanks.
    fn answer(&self, decided: &[usize]) -> Option<String> {
        let mut turns: Vec<Vec<usize>> = self.turns().collect();
        if let [_, .., thanks, last] = &turns[..]
            && self.is_reply(thanks)
            && self.is_reply(last)
        {
            turns.truncate(turns.len() - 2);
        }
        let mut last = turns.into_iter().rfind(|turn| !self.statements[turn[0]].by_user)?;
        last.retain(|index| !decided.contains(index));
        (!last.is_empty()).then(|| self.quote(&self.excerpt(&last, OUTCOME_BYTES), true))
    }

    /// The decisions, in order. If not all fit, the most explicit are kept, then the user's, then the latest.
    fn decisions(&self, after_turn: usize) -> Vec<(usize, String)> {
        let stated = self.statements.iter().enumerate().filter_map(|(index, it)| Some((it.weight?, vec![index])));
        let mut candidates: Vec<(Weight, Vec<usize>)> = stated.chain(self.settled_questions()).collect();
        candidates.retain(|(_, parts)| self.statements[parts[0]].turn > after_turn || after_turn == 0);
        candidates.sort_by_key(|(weight, parts)| {
            Reverse((*weight, self.statements[parts[parts.len() - 1]].by_user, parts.len(), parts[0]))
        });
        let mut kept = Vec::new();
        let mut seen = HashSet::new();
        let mut bytes = 0;
        for (weight, parts) in candidates {
            if bytes >= if weight == Weight::Hinted { HINTS_BYTES } else { DECISIONS_BYTES } {
                break;
            }
            let texts = parts.iter().map(|&index| self.statements[index].text.to_lowercase());
            if texts.filter(|text| seen.insert(text.clone())).count() > 0 {
                let line = self.quote(&parts, true);
                let labels = ["Decided: ", "Decision: ", "DECISION: "];
                let line = labels.iter().find_map(|label| line.strip_prefix(label)).unwrap_or(&line);
                bytes += line.len();
                kept.push((parts[0], line.to_owned()));
            }
        }
        kept.sort();
        kept
    }

    /// What the agent asked or proposed, with the user's short reply.
    fn settled_questions(&self) -> Vec<(Weight, Vec<usize>)> {
        let turns: Vec<Vec<usize>> = self.turns().collect();
        let settled = |pair: &[Vec<usize>]| {
            let reply = &self.statements[pair[1][0]];
            let mut open: Vec<usize> = pair[0].iter().rev().take(4).copied().collect();
            open.retain(|&index| !self.statements[index].by_user && self.statements[index].is_open_question());
            let picks = |&index: &usize| !self.statements[index].topics.is_disjoint(&reply.topics);
            let is_answer = reply.is_verdict() || (reply.text.len() < 60 && open.iter().any(picks));
            (reply.by_user && !open.is_empty() && is_answer && !reply.is_open_question())
                .then(|| (Weight::Committed, open.into_iter().take(2).rev().chain([pair[1][0]]).collect()))
        };
        turns.windows(2).filter_map(settled).collect()
    }

    fn turns(&self) -> impl Iterator<Item = Vec<usize>> {
        let mut next = 0;
        self.statements.chunk_by(|a, b| a.turn == b.turn).map(move |turn| {
            next += turn.len();
            (next - turn.len()..next).collect()
        })
    }

    fn is_reply(&self, turn: &[usize]) -> bool {
        matches!(turn, &[only] if self.statements[only].text.len() < 24 && self.statements[only].is_verdict())
    }

    /// The first sentences and the last, as far as they fit.
    fn excerpt(&self, turn: &[usize], max_bytes: usize) -> Vec<usize> {
        let fitting = |indexes: &mut dyn Iterator<Item = &usize>, mut room: usize| {
            let fits = |index: &&usize| {
                room = room.saturating_sub(self.statements[**index].text.len().min(SENTENCE_BYTES));
                room > 0
            };
            indexes.take_while(fits).count()
        };
        let head = fitting(&mut turn.iter(), max_bytes * 2 / 3).max(1);
        let tail = fitting(&mut turn[head..].iter().rev(), max_bytes / 3);
        [&turn[..head], &turn[turn.len() - tail..]].concat()
    }

    /// The sentences, and after them whatever may have taken them back. A request is only corrected by name, or by
    /// the user, since what the agent finds wrong is usually the code.
    fn quote(&self, parts: &[usize], is_claim: bool) -> String {
        let mut line = String::new();
        for (position, &index) in parts.iter().enumerate() {
            line += match position.checked_sub(1).map(|before| parts[before]) {
                None => "",
                Some(before) if self.statements[before].turn != self.statements[index].turn => " User: ",
                Some(before) if before + 1 < index => " … ",
                Some(_) if line.ends_with(char::is_alphanumeric) => "; ",
                Some(_) => " ",
            };
            line += &shorten(&self.statements[index].text, SENTENCE_BYTES);
        }
        let mut later: Vec<_> = parts.iter().flat_map(|&index| self.corrections_of(index, is_claim)).collect();
        later.retain(|(_, index)| !parts.contains(index));
        later.sort_by_key(|&found| Reverse(found));
        let mut quoted = std::collections::BTreeSet::new();
        let mut seen = HashSet::new();
        for (_, index) in later.into_iter().filter(|(_, index)| seen.insert(*index)).take(MOST_CORRECTIONS) {
            // "I was wrong." needs the sentence after it.
            let goes_on = self.statements.get(index + 1).is_some_and(|next| next.turn == self.statements[index].turn);
            let is_short = self.statements[index].text.len() < 80;
            quoted.insert(index);
            if goes_on && is_short {
                quoted.insert(index + 1);
            }
        }
        if !quoted.is_empty() {
            let texts: Vec<_> =
                quoted.iter().map(|&index| text::clip(&self.statements[index].text, 2 * SENTENCE_BYTES)).collect();
            line += &format!(" [Later: {}]", texts.join(" "));
        }
        line
    }

    /// Each with a rank that is higher the surer it is to be about `claim`. In doubt, a sentence counts.
    fn corrections_of(&self, claim: usize, is_claim: bool) -> Vec<(usize, usize)> {
        let said = &self.statements[claim];
        let mut found = Vec::new();
        let mut is_latest = true;
        for &index in self.corrections.iter().filter(|&&index| index > claim) {
            let later = &self.statements[index];
            let shared = later.topics.intersection(&said.topics).count();
            let is_near = later.turn - said.turn <= NEARBY_TURNS;
            let is_afterwards = later.turn > said.turn;
            let takes_its_place = later.weight.is_some() || (later.by_user && is_afterwards) || said.is_finding;
            let is_unnamed_target = (later.refers_back() && (is_near || is_latest)) || (is_near && takes_its_place);
            let is_about_it = match later.disagreement {
                Some(Disagreement::Corrects) => {
                    shared > 0 || (is_unnamed_target && !self.is_about_something_else(claim, index))
                }
                Some(Disagreement::Replaces) => {
                    shared > 1
                        || (shared == 1 && (is_afterwards || said.is_finding))
                        || (is_near && is_latest && later.refers_back())
                }
                Some(Disagreement::Denies) => is_afterwards && shared >= if said.is_finding { 1 } else { 2 },
                None => false,
            };
            // Two diagnoses of one problem need have no word in common.
            let is_rival = said.is_finding && later.is_finding && is_afterwards;
            let may_correct =
                is_claim || later.by_user || (later.disagreement >= Some(Disagreement::Replaces) && shared > 1);
            if (is_about_it || is_rival) && may_correct {
                let plainness = later.disagreement.map_or(0, |disagreement| 2 * disagreement as usize);
                found.push((plainness + shared + usize::from(is_near) + usize::from(later.refers_back()), index));
            }
            is_latest &= later.weight < Some(Weight::Committed) || later.disagreement == Some(Disagreement::Corrects);
        }
        found
    }

    /// For a correction that shares no word with `claim`: the agent cannot take back what the user laid down, and a
    /// correction that names a finding leaves the decisions around it standing.
    fn is_about_something_else(&self, claim: usize, correction: usize) -> bool {
        let said = &self.statements[claim];
        let later = &self.statements[correction];
        let is_named = |other: &Statement| other.is_finding && !other.topics.is_disjoint(&later.topics);
        let is_users_word = said.by_user && !later.by_user;
        !said.is_finding && (is_users_word || self.statements[claim..correction].iter().any(is_named))
    }
}

fn listed(files: &[String]) -> String {
    let mut bytes = 0;
    let fits = |file: &&String| {
        bytes += file.len() + 2;
        bytes <= FILES_BYTES
    };
    let shown = files.iter().take_while(fits).count().max(1);
    let names = files[..shown].join(", ");
    if shown < files.len() { format!("{names} and {} more", files.len() - shown) } else { names }
}
