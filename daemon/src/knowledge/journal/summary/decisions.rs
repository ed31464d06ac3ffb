//! Finds what a conversation decided: in one sentence, by answering a question, or by approving a plan.

use std::ops::Range;

use tommy_proto::text;

use super::{
    Conversation, cues,
    statement::Statement,
    wording::{self, Kind},
};
use crate::knowledge::journal::transcript::PROPOSED_PLAN;

const DECISION_BYTES: usize = 400;
const PLAN_BYTES: usize = 600;
/// An agent that lists more than this as decisions is describing its work.
const MOST_LISTED: usize = 5;
/// How far back from its end an agent's turn is searched for the question that the user answers.
const CLOSING_SENTENCES: usize = 2;

#[derive(Debug)]
pub(super) struct Decision {
    /// The statement that settles it.
    pub index: usize,
    pub text: String,
    pub kind: Kind,
    /// The user made or approved it.
    pub by_user: bool,
    /// Its text is one sentence, which says what it is for and against.
    pub is_sentence: bool,
}

/// In order.
pub(super) fn find(conversation: &Conversation) -> Vec<Decision> {
    let statements = &conversation.statements;
    let mut found = Vec::new();
    let mut plan = None;
    for (position, turn) in conversation.turns.iter().enumerate() {
        let first = &statements[turn.start];
        if is_plan(first) {
            plan = Some(turn.start + 1..turn.end);
            continue;
        }
        if first.by_user {
            // The prompts of a delegated session are another agent's, or Tommy's.
            if conversation.is_delegated {
                continue;
            }
            let previous = position.checked_sub(1).map(|before| conversation.turns[before].clone());
            let asked = previous.filter(|before| !statements[before.start].by_user).unwrap_or_default();
            let answered = match plan.take() {
                Some(plan) if is_approval(first) => approved_plan(&statements[plan]),
                _ => answer(&statements[asked], first),
            };
            let settled =
                |text| Decision { index: turn.start, text, kind: Kind::Choice, by_user: true, is_sentence: false };
            found.extend(answered.map(settled));
        }
        found.extend(stated(statements, turn.clone()));
    }
    found
}

pub(super) fn is_plan(first: &Statement) -> bool {
    !first.by_user && first.text == PROPOSED_PLAN
}

pub(super) fn is_approval(reply: &Statement) -> bool {
    cues::APPROVING.is_match(&reply.words) || cues::YES.is_match(&reply.words)
}

fn stated(statements: &[Statement], turn: Range<usize>) -> Vec<Decision> {
    let mut found = Vec::<Decision>::new();
    for index in turn {
        let statement = &statements[index];
        let follows_rule = found.last().is_some_and(|last| last.index + 1 == index && last.kind == Kind::Rule);
        let kind = match statement.text.strip_prefix("Chose \"") {
            Some(_) if statement.by_user => is_lasting_pick(statement).then_some(Kind::Choice),
            _ => wording::judge(statement, follows_rule),
        };
        let Some(kind) = kind else { continue };
        let is_labelled = cues::LABEL.is_match(&statement.words);
        let unlabelled = if is_labelled { statement.text.split_once(": ").map(|(_, rest)| rest) } else { None };
        let text = text::one_line(unlabelled.unwrap_or(&statement.text).trim_end_matches(','), DECISION_BYTES);
        let is_sentence = !statement.is_question();
        found.push(Decision { index, text, kind, by_user: statement.by_user, is_sentence });
    }
    if found.first().is_some_and(|first| !first.by_user) {
        found.truncate(MOST_LISTED);
    }
    found
}

/// For the answer to a harness's multiple-choice question.
fn is_lasting_pick(pick: &Statement) -> bool {
    pick.text.contains("\" for: ") && !cues::PROCEDURE.is_match(&pick.words) && !cues::PASSING.is_match(&pick.words)
}

/// The agent's question or option, with the user's short reply.
fn answer(asked: &[Statement], reply: &Statement) -> Option<String> {
    let subject = if cues::YES.is_match(&reply.words) || cues::NO.is_match(&reply.words) {
        let mut questions = asked.iter().rev().take(CLOSING_SENTENCES).filter(|it| it.is_question());
        let only = questions.next().filter(|question| wording::is_proposal(question))?;
        questions.next().is_none().then_some(only)?
    } else {
        picked_option(asked, reply)?
    };
    Some(format!("{} User: {}", text::one_line(&subject.text, DECISION_BYTES), text::one_line(&reply.text, 120)))
}

fn picked_option<'a>(asked: &'a [Statement], reply: &Statement) -> Option<&'a Statement> {
    let pick = cues::PICK.captures(wording::without_lead(&reply.words))?;
    let pick = pick.get(1).or(pick.get(2))?.as_str();
    let is_procedure = asked.iter().any(|it| it.is_question() && it.words.contains(" next "));
    if reply.is_question() || cues::PASSING.is_match(&reply.words) || is_procedure {
        return None;
    }
    let is_named = |it: &&Statement| cues::OPTION.captures(&it.words).is_some_and(|option| &option[1] == pick);
    let mut numbered = asked.iter().filter(|it| it.number.as_deref() == Some(pick));
    // With two lists, the number could mean either.
    asked.iter().find(is_named).or_else(|| numbered.next().xor(numbered.next()))
}

/// Its title, and then the start of each step. The whole plan is a turn, which recall finds.
fn approved_plan(plan: &[Statement]) -> Option<String> {
    let (title, body) = plan.split_first()?;
    let mut steps: Vec<&Statement> = body.iter().filter(|it| it.number.is_some()).collect();
    if steps.is_empty() {
        steps = body.iter().filter(|it| !it.is_heading).collect();
    }
    let mut line =
        format!("Approved plan: {}", text::one_line(title.text.trim_start_matches("Plan: "), DECISION_BYTES));
    for step in steps {
        if line.len() + step.text.len() > PLAN_BYTES {
            line += " …";
            break;
        }
        line += if line.ends_with(['.', '!', ':']) { " " } else { ". " };
        line += &text::one_line(&step.text, PLAN_BYTES);
    }
    Some(line)
}
