//! Decisions that the user makes by answering the agent: with a yes or a no, or by picking an option.

use tommy_proto::text;

use super::{
    cues,
    stance::{self, Stance},
    statement::{self, Statement},
    wording,
};
use crate::knowledge::journal::transcript::split_pick;

/// Stands between the agent's question or option and the reply.
const REPLIED: &str = " User: ";
const QUESTION_BYTES: usize = 400;
const REPLY_BYTES: usize = 120;
/// How far back from its end an agent's turn is searched for the question that the user answers.
const CLOSING_SENTENCES: usize = 2;

/// The agent's question or option, with the user's short reply.
pub(super) fn line(asked: &[Statement], reply: &Statement) -> Option<String> {
    let mut questions = asked.iter().rev().take(CLOSING_SENTENCES).filter(|it| it.is_question());
    let question = questions.next().xor(questions.next()).filter(|question| wording::is_proposal(question));
    let subject = if cues::YES.is_match(&reply.words) || cues::NO.is_match(&reply.words) {
        question.filter(|question| !question.words.contains(" or "))?
    } else if reply.is_question() || cues::PASSING.is_match(&reply.words) {
        return None;
    } else {
        picked_option(asked, reply).or(question.filter(|question| picked_alternative(question, reply).is_some()))?
    };
    let (subject, reply) = (text::one_line(&subject.text, QUESTION_BYTES), text::one_line(&reply.text, REPLY_BYTES));
    Some(format!("{subject}{REPLIED}{reply}"))
}

/// For the answer to a harness's multiple-choice question, where the user may also skip it or type a question back.
pub(super) fn is_lasting_pick(answer: &str, question: &str) -> bool {
    let answer = Statement::new(true, answer);
    let is_open = answer.is_question() || cues::UNDECIDED.is_match(wording::without_lead(&answer.words));
    let mut asked = statement::split(0, false, question);
    // What leads up to a question does not say what kind of question it is.
    if asked.iter().any(Statement::is_question) {
        asked.retain(Statement::is_question);
    }
    let is_fleeting = |it: &Statement| cues::PROCEDURE.is_match(&it.words) || cues::PASSING.is_match(&it.words);
    !is_open && !is_fleeting(&answer) && !asked.iter().any(is_fleeting)
}

/// What a decision's line is for and against, if it holds an answer. The question alone would say the wrong thing.
pub(super) fn stance(line: &str) -> Option<Stance> {
    if let Some((answer, question)) = split_pick(line) {
        return Some(stance_of_pick(&Statement::new(false, question), &Statement::new(true, answer)));
    }
    let (asked, reply) = line.rsplit_once(REPLIED)?;
    let asked = Statement::new(false, asked);
    let reply = Statement::new(true, reply);
    if cues::NO.is_match(&reply.words) {
        Some(Stance::of(&asked).opposite())
    } else if cues::YES.is_match(&reply.words) || option_in(&reply).is_some() {
        Some(Stance::of(&asked))
    } else {
        picked_alternative(&asked, &reply)
    }
}

fn stance_of_pick(question: &Statement, answer: &Statement) -> Stance {
    // An option's label often goes on, as in "Yes, with a slider (Recommended)".
    let opening = answer.words.split_inclusive(" ,").next().unwrap_or_default().trim_end_matches(',');
    if cues::NO.is_match(opening) {
        return Stance::of(question).opposite();
    } else if cues::YES.is_match(opening) && !question.words.contains(" or ") {
        return Stance::of(question);
    }
    let own = Stance::of(answer);
    let chosen = own.affirmed();
    // Several questions may be about one thing, so all of a question is its subject.
    let subject = &(&stance::topics(&question.words) - &chosen) - &own.rejected;
    Stance { chosen, subject, rejected: own.rejected }
}

/// For a question such as "Should I use Redis or SQS?", and a reply that repeats words from only one side of its "or".
fn picked_alternative(question: &Statement, reply: &Statement) -> Option<Stance> {
    let [before, after] = question.words.split(" or ").collect::<Vec<_>>()[..] else { return None };
    let named = cues::NAMING.captures(wording::without_lead(&reply.words))?;
    let is_named = |side: &str| format!(" {side} ").contains(&format!(" {} ", &named[1]));
    let (picked, other) = match (is_named(before), is_named(after)) {
        (true, false) => (before, after),
        (false, true) => (after, before),
        _ => return None,
    };
    let chosen = stance::topics(&named[1]);
    let offered = Stance::of(question);
    let rejected = &(&offered.chosen & &stance::topics(other)) - &stance::topics(picked);
    let is_firm = !chosen.is_empty() && !cues::UNSURE.is_match(&reply.words);
    is_firm.then(|| Stance { subject: &offered.subject - &chosen, chosen, rejected })
}

fn picked_option<'a>(asked: &'a [Statement], reply: &Statement) -> Option<&'a Statement> {
    let pick = option_in(reply)?;
    if asked.iter().any(|it| it.is_question() && it.words.contains(" next ")) {
        return None;
    }
    let is_named = |it: &&Statement| cues::OPTION.captures(&it.words).is_some_and(|option| &option[1] == pick);
    let mut numbered = asked.iter().filter(|it| it.number.as_deref() == Some(pick));
    // With two lists, the number could mean either.
    asked.iter().find(is_named).or_else(|| numbered.next().xor(numbered.next()))
}

/// The number or letter of the option that a reply picks.
fn option_in(reply: &Statement) -> Option<&str> {
    let pick = cues::PICK.captures(wording::without_lead(&reply.words))?;
    Some(pick.get(1).or(pick.get(2))?.as_str())
}
