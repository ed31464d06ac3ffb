//! Finds what a conversation decided: in one sentence, by answering a question, or by approving a plan.

use std::ops::Range;

use tommy_proto::text;

use super::{
    Conversation, answers, cues,
    stance::Stance,
    statement::Statement,
    wording::{self, Kind, Place},
};
use crate::knowledge::journal::transcript::{PROPOSED_PLAN, split_pick};

const APPROVED_PLAN: &str = "Approved plan: ";
const DECISION_BYTES: usize = 400;
const PLAN_BYTES: usize = 600;
/// A longer turn sets out a new task or reports a bug.
const REPLY_SENTENCES: usize = 5;
/// An agent that lists more than this as decisions is describing its work.
const MOST_LISTED: usize = 5;

#[derive(Debug)]
pub(super) struct Decision {
    /// The statement that settles it.
    pub index: usize,
    pub text: String,
    pub kind: Kind,
    /// The user made or approved it.
    pub by_user: bool,
    pub stance: Stance,
}

/// In order.
pub(super) fn find(conversation: &Conversation) -> Vec<Decision> {
    let statements = &conversation.statements;
    let mut found = Vec::new();
    let mut plan = None;
    let mut has_agent_spoken = false;
    for (position, turn) in conversation.turns.iter().enumerate() {
        let first = &statements[turn.start];
        has_agent_spoken |= !first.by_user;
        let place = if has_agent_spoken && turn.len() <= REPLY_SENTENCES { Place::Reply } else { Place::Request };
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
                _ => answers::line(&statements[asked], first),
            };
            if let Some(text) = answered {
                let stance = stance_of(&Statement::new(true, &text));
                found.push(Decision { index: turn.start, text, kind: Kind::Choice, by_user: true, stance });
            }
        }
        found.extend(stated(statements, turn.clone(), place));
    }
    found
}

/// What a decision is for and against, read from its text.
pub(super) fn stance_of(decision: &Statement) -> Stance {
    // Only its title speaks for a whole plan. To drop one step does not take the rest back.
    if let Some(plan) = decision.text.strip_prefix(APPROVED_PLAN) {
        let title = plan.split_once(". ").map_or(plan, |(title, _)| title);
        return Stance::of(&Statement::new(true, title));
    }
    answers::stance(&decision.text).unwrap_or_else(|| Stance::of(decision))
}

pub(super) fn is_approved_plan(decision: &Statement) -> bool {
    decision.text.starts_with(APPROVED_PLAN)
}

pub(super) fn is_plan(first: &Statement) -> bool {
    !first.by_user && first.text == PROPOSED_PLAN
}

pub(super) fn is_approval(reply: &Statement) -> bool {
    cues::APPROVING.is_match(&reply.words) || cues::YES.is_match(&reply.words)
}

fn stated(statements: &[Statement], turn: Range<usize>, place: Place) -> Vec<Decision> {
    let mut found = Vec::<Decision>::new();
    for index in turn {
        let statement = &statements[index];
        let follows_rule = found.last().is_some_and(|last| last.index + 1 == index && last.kind == Kind::Rule);
        let kind = match split_pick(&statement.text) {
            Some((answer, question)) if statement.by_user => {
                answers::is_lasting_pick(answer, question).then_some(Kind::Choice)
            }
            _ => wording::judge(statement, place, follows_rule),
        };
        let Some(kind) = kind else { continue };
        let is_labelled = cues::LABEL.is_match(&statement.words);
        let unlabelled = if is_labelled { statement.text.split_once(": ").map(|(_, rest)| rest) } else { None };
        let text = text::one_line(unlabelled.unwrap_or(&statement.text).trim_end_matches(','), DECISION_BYTES);
        let stance = stance_of(statement);
        found.push(Decision { index, text, kind, by_user: statement.by_user, stance });
    }
    if found.first().is_some_and(|first| !first.by_user) {
        found.truncate(MOST_LISTED);
    }
    found
}

/// Its title, and then the start of each step. The whole plan is a turn, which recall finds.
fn approved_plan(plan: &[Statement]) -> Option<String> {
    let (title, body) = plan.split_first()?;
    let mut steps: Vec<&Statement> = body.iter().filter(|it| it.number.is_some()).collect();
    if steps.is_empty() {
        steps = body.iter().filter(|it| !it.is_heading).collect();
    }
    let mut line =
        format!("{APPROVED_PLAN}{}", text::one_line(title.text.trim_start_matches("Plan: "), DECISION_BYTES));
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
