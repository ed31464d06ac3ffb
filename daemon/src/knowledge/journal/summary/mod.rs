//! A session's short record, made with no language model: what was asked, what was decided, the files, and the outcome.
//!
//! It only quotes, and it prefers silence to a guess. What was taken back is left out, or is on one line with the words
//! that took it back.

mod answers;
mod classifier;
mod cues;
mod decisions;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod overturn;
mod stance;
mod statement;
#[cfg(test)]
mod tests;
mod wording;

use std::{collections::HashMap, ops::Range};

pub(super) use overturn::{overturned_by, reversed_by};
use statement::Statement;
pub(super) use statement::without_marked_pastes;
use tommy_proto::{
    ops::session::{Mode, Session, State},
    text,
};

use super::{observed::Observed, recorder::PIECE_BYTES};
use crate::knowledge::memory::{self, Belief, DECIDED, Inferred, REVERSED, Turn};

const SENTENCE_BYTES: usize = 360;
const ASKED_BYTES: usize = 400;
const FOLLOW_UPS: usize = 3;
const FOLLOW_UP_BYTES: usize = 200;
/// Limit (journal): Decisions inferred from one session. The user's are kept, and then the latest.
const MOST_DECISIONS: usize = 20;
const FILES_BYTES: usize = 400;
const OUTCOME_BYTES: usize = 500;
const NOT_LANDED: &str = "It worked on a branch of its own, which Tommy has not landed.";
const MAY_BE_MERGED: &str = "It worked in a worktree, so the checkout has its changes only if they were merged.";
const UNANSWERED: &str = "The last request has no answer. Before it:";
const OVERTAKEN: &str = "A decision that it rested on has since been replaced.";

/// What a record is made from.
#[derive(Default)]
pub(super) struct SessionFacts {
    pub session: String,
    pub task: Option<String>,
    /// When the task was given, in milliseconds.
    pub began: Option<i64>,
    /// Its prompts come from another agent or from a swarm, and not from a person.
    pub is_delegated: bool,
    /// It worked in a worktree of Tommy's.
    pub is_isolated: bool,
    pub turns: Vec<Turn>,
    pub files: Vec<String>,
    pub ending: Option<String>,
    pub left_out: Option<String>,
    pub observed: Observed,
    /// The decisions of other sessions, oldest first.
    pub beliefs: Vec<Belief>,
}

/// A record whose decisions are found. Its text also depends on which of them the store has since retired.
pub(super) struct Draft {
    pub inferred: Vec<Inferred>,
    /// The id of each decision that no longer holds, and that of its successor.
    pub replaced: Vec<(String, String)>,
    /// The statement that each of `inferred` comes from.
    sources: Vec<usize>,
    conversation: Conversation,
    facts: SessionFacts,
}

impl Draft {
    pub(super) fn new(facts: SessionFacts) -> Self {
        let conversation = Conversation::new(&facts);
        let mut decisions = decisions::find(&conversation);
        decisions.retain(|it| {
            let at = facts.time_of(conversation.statements[it.index].turn);
            it.kind == wording::Kind::Rule || !facts.observed.is_gone(at, it.by_user)
        });
        while decisions.len() > MOST_DECISIONS {
            decisions.remove(decisions.iter().position(|it| !it.by_user).unwrap_or(0));
        }
        let overturn::Outcome { inferred, replaced } = overturn::settle(&conversation, decisions, &facts);
        let (sources, inferred) = inferred.into_iter().unzip();
        Self { inferred, replaced, sources, conversation, facts }
    }

    /// Empty if nothing happened. `retired` is what `memory::retired_among` gives.
    pub(super) fn text(&self, retired: &HashMap<String, Option<String>>) -> String {
        let Self { conversation, facts, .. } = self;
        let is_gone =
            |it: &Inferred| retired.contains_key(&it.id) || self.replaced.iter().any(|(old, _)| *old == it.id);
        let is_reversal = |it: &Inferred| it.text.starts_with(REVERSED);
        let with_sources = || self.sources.iter().copied().zip(&self.inferred);
        let taken_back: Vec<usize> =
            with_sources().filter(|(_, it)| is_gone(it) || is_reversal(it)).map(|it| it.0).collect();

        let requests = conversation.requests(&taken_back, &self.sources);
        let mut lines: Vec<String> = requests.into_iter().map(|asked| format!("Asked: {asked}")).collect();
        let line = |it: &Inferred| if is_reversal(it) { it.text.clone() } else { format!("{DECIDED} {}", it.text) };
        lines.extend(self.inferred.iter().filter(|it| !is_gone(it)).map(line));
        if !facts.files.is_empty() {
            lines.push(format!("Files: {}", listed(&facts.files, FILES_BYTES)));
        }
        let answer = conversation.answer(&self.sources, facts);
        let answer =
            answer.map(|answer| if self.is_overtaken(&answer, retired) { OVERTAKEN.to_owned() } else { answer });
        if !lines.is_empty() || answer.is_some() || facts.left_out.is_some() {
            // A run that was done once is not to be read as done now.
            let ending =
                facts.ending.clone().filter(|ending| !(facts.observed.is_lost() && ending.starts_with("done")));
            let is_apart = facts.is_isolated && !facts.files.is_empty() && facts.observed.landed.is_none();
            let apart = is_apart.then(|| if facts.is_delegated { MAY_BE_MERGED } else { NOT_LANDED }.to_owned());
            let outcome: Vec<String> =
                ending.into_iter().chain(facts.observed.remarks()).chain(apart).chain(answer).collect();
            if !outcome.is_empty() {
                lines.push(format!("Outcome: {}", outcome.join(" ")));
            }
        }
        lines.extend(facts.left_out.iter().map(|left_out| format!("Skipped: {left_out}")));
        lines.iter().map(|line| text::one_line(line, usize::MAX)).collect::<Vec<_>>().join("\n")
    }

    /// Whether the agent's last words are about a decision that something after this session overturned.
    fn is_overtaken(&self, answer: &str, retired: &HashMap<String, Option<String>>) -> bool {
        self.inferred.iter().any(|decision| {
            let new = self.replaced.iter().find(|(old, _)| *old == decision.id).map(|(_, new)| new);
            let belief = self.facts.beliefs.iter().find(|belief| Some(&belief.id) == new).map(|belief| &belief.text);
            let successor = retired.get(&decision.id).and_then(Option::as_ref).or(belief);
            successor.is_some_and(|successor| overturn::rests_on(answer, &decision.text, successor))
        })
    }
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

impl SessionFacts {
    /// Statements count their turns from 1, since the task comes first.
    fn turn(&self, number: usize) -> Option<&Turn> {
        self.turns.get(number.checked_sub(1)?)
    }

    fn time_of(&self, number: usize) -> Option<i64> {
        self.turn(number).map_or(self.began, |turn| turn.at)
    }
}

/// A conversation, sentence by sentence.
struct Conversation {
    statements: Vec<Statement>,
    /// The statements of each turn that has any.
    turns: Vec<Range<usize>>,
    is_delegated: bool,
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
        let mut number = 1;
        // A long turn is stored in pieces, and a paste or a code block may span them.
        let goes_on = |piece: &Turn, next: &Turn| piece.speaker == next.speaker && piece.text.len() > PIECE_BYTES / 2;
        for pieces in facts.turns.chunk_by(goes_on) {
            let text = pieces.iter().map(|piece| piece.text.as_str()).collect::<Vec<_>>().join("\n");
            statements.extend(statement::split(number, pieces[0].speaker == "user", &text));
            number += pieces.len();
        }
        let mut end = 0;
        let range = |turn: &[Statement]| {
            end += turn.len();
            end - turn.len()..end
        };
        let turns = statements.chunk_by(|a, b| a.turn == b.turn).map(range).collect();
        Self { statements, turns, is_delegated: facts.is_delegated }
    }

    /// The first request, and the last few that say something which is not `quoted` elsewhere in the record.
    fn requests(&self, taken_back: &[usize], quoted: &[usize]) -> Vec<String> {
        let without = |turn: &Range<usize>, left_out: &[usize]| -> Vec<usize> {
            turn.clone().filter(|index| !left_out.contains(index)).collect()
        };
        let mut asked = self.turns.iter().filter(|turn| self.statements[turn.start].by_user);
        let first = asked.next().map(|turn| without(turn, taken_back)).unwrap_or_default();
        let later: Vec<Vec<usize>> =
            asked.map(|turn| without(turn, quoted)).filter(|turn| !self.is_reply(turn)).collect();
        let latest = later[later.len().saturating_sub(FOLLOW_UPS)..].iter();
        let latest = latest.filter_map(|turn| self.excerpt(turn, FOLLOW_UP_BYTES));
        self.excerpt(&first, ASKED_BYTES).into_iter().chain(latest).collect()
    }

    /// What the user last said before the turn that has this statement, and in that turn up to it.
    fn request_before(&self, index: usize) -> &[Statement] {
        let request = self.turns.iter().rfind(|turn| turn.start < index && self.statements[turn.start].by_user);
        request.map_or(&[], |turn| &self.statements[turn.start..turn.end.min(index)])
    }

    /// Whether the user only asked things in these turns, as one does before thinking better of a choice.
    fn has_only_questions(&self, turns: Range<usize>) -> bool {
        self.statements.iter().filter(|it| it.by_user && turns.contains(&it.turn)).all(Statement::is_question)
    }

    fn sentences_in(&self, turn: usize) -> usize {
        self.turns.iter().find(|range| self.statements[range.start].turn == turn).map_or(0, Range::len)
    }

    /// Whether the user has not yet replied to the agent when this statement is made.
    fn is_in_first_exchange(&self, index: usize) -> bool {
        !self.statements[..=index].iter().skip_while(|it| it.by_user).any(|it| it.by_user)
    }

    /// The agent's last words, less its reply to a mere thanks, and less what Tommy or the agent knows better by now.
    fn answer(&self, quoted: &[usize], facts: &SessionFacts) -> Option<String> {
        let mut turns = &self.turns[..];
        if let [earlier @ .., thanks, last] = turns
            && !earlier.is_empty()
            && cues::THANKS.is_match(&self.statements[thanks.start].words)
            && self.statements[thanks.start].words.starts_with(" thank")
            && thanks.len() == 1
            && last.len() == 1
        {
            turns = earlier;
        }
        // A rule that is laid down at the end gets a mere acknowledgement, so the outcome is in the turn before.
        if let [earlier @ .., rule, last] = turns
            && rule.clone().all(|index| quoted.contains(&index))
            && last.len() == 1
            && cues::ACKNOWLEDGING.is_match(&self.statements[last.start].words)
            && !self.statements[rule.clone()].iter().any(wording::is_reversal)
        {
            turns = earlier;
        }
        let last = turns.iter().rfind(|turn| !self.statements[turn.start].by_user)?;
        let first = &self.statements[last.start];
        if decisions::is_plan(first) || facts.observed.outdates_answer(facts.time_of(first.turn)) {
            return None;
        }
        let concedes = |index: &usize| cues::CONCEDING.is_match(&self.statements[*index].words);
        let is_claim =
            |index: &usize| facts.observed.check.is_some() && cues::CLAIMING.is_match(&self.statements[*index].words);
        let start = last.clone().rfind(concedes).unwrap_or(last.start);
        let is_told = |index: &usize| quoted.contains(index) || self.statements[*index].is_heading;
        // What such a sentence leads up to, a quotation or code, is not among the statements.
        let is_dangling = |index: &usize| index + 1 == last.end && self.statements[*index].text.ends_with(':');
        let kept: Vec<usize> =
            (start..last.end).filter(|index| !is_told(index) && !is_claim(index) && !is_dangling(index)).collect();
        let answer = self.excerpt(&kept, OUTCOME_BYTES)?;
        // The user had the last word, and it was to disagree.
        let objection =
            (last.end..self.statements.len()).find(|index| self.statements[*index].by_user && concedes(index));
        let later =
            objection.map(|index| format!(" [Later: {}]", shorten(&self.statements[index].text, SENTENCE_BYTES)));
        let after: Vec<usize> = (last.end..self.statements.len()).filter(|index| !quoted.contains(index)).collect();
        let is_unanswered = after.iter().all(|&index| self.statements[index].by_user) && !self.is_reply(&after);
        Some(match later {
            Some(later) => answer + &later,
            None if is_unanswered => format!("{UNANSWERED} {answer}"),
            None => answer,
        })
    }

    /// Whether the sentences say no more than yes, no, thanks or something for the moment.
    fn is_reply(&self, turn: &[usize]) -> bool {
        let is_empty = |statement: &Statement| {
            decisions::is_approval(statement)
                || cues::NO.is_match(&statement.words)
                || cues::THANKS.is_match(&statement.words)
                || cues::PASSING.is_match(&statement.words)
        };
        turn.iter().all(|&index| is_empty(&self.statements[index]))
    }

    /// The first sentences and the last, as far as they fit.
    fn excerpt(&self, turn: &[usize], max_bytes: usize) -> Option<String> {
        let fitting = |indexes: &mut dyn Iterator<Item = &usize>, mut room: usize| {
            let fits = |index: &&usize| {
                room = room.saturating_sub(self.statements[**index].text.len().min(SENTENCE_BYTES));
                room > 0
            };
            indexes.take_while(fits).count()
        };
        // What was typed around a paste is the request.
        let typed: Vec<usize> = turn.iter().copied().filter(|&index| !self.statements[index].may_be_pasted).collect();
        let turn = if typed.is_empty() { turn } else { &typed };
        let head = fitting(&mut turn.iter(), max_bytes * 2 / 3).max(1);
        let tail = fitting(&mut turn.get(head..)?.iter().rev(), max_bytes / 3);
        let mut line = String::new();
        let mut previous = None;
        for &index in turn[..head].iter().chain(&turn[turn.len() - tail..]) {
            line += match previous.replace(index) {
                None => "",
                Some(before) if before + 1 < index => " … ",
                Some(_) if line.ends_with(char::is_alphanumeric) => "; ",
                Some(_) => " ",
            };
            line += &shorten(&self.statements[index].text, SENTENCE_BYTES);
        }
        if tail == 0 && head < turn.len() {
            line += " …";
        }
        Some(line)
    }
}

pub(super) fn listed(files: &[String], max_bytes: usize) -> String {
    let mut bytes = 0;
    let fits = |file: &&String| {
        bytes += file.len() + 2;
        bytes <= max_bytes
    };
    let shown = files.iter().take_while(fits).count().max(1);
    let names = files[..shown].join(", ");
    if shown < files.len() { format!("{names} and {} more", files.len() - shown) } else { names }
}
